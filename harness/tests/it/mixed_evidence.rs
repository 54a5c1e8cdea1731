//! Evidence that is partial, of two kinds at once, or of the wrong kind, on a file written here.

use std::fmt::Write;

use dwellbench_proto::FleetTime;

use crate::support::{Finished, Sandbox};

const DEVICES: i64 = 10;
const FAULTS: i64 = 40;

fn time(second: i64) -> FleetTime {
    FleetTime((1_767_225_600 + second) * 1_000_000)
}

/// Every other fault is real, whatever its length. The log has nine in ten of those, a fifth of all
/// faults have a label, and each false one ends 30 s before its end arrives.
fn plant() -> Sandbox {
    let mut rows = Vec::new();
    let mut truth = "device_id,started_at,status\n".to_owned();
    let mut log = "device_id,started_at,ended_at,status\n".to_owned();
    let mut labels = "device_id,started_at,status,real\n".to_owned();
    for device in 0..DEVICES {
        rows.extend([0, 74_000].map(|second| (second, second, device, "RUNNING")));
        writeln!(truth, "p{device},{},RUNNING", time(0)).unwrap();
        for nth in 0..FAULTS {
            let start = 900 + nth * 1800 + (nth * 37 + device * 53) % 300;
            let (end, is_real) = (start + 62 + (nth / 2 + device) % 20, nth % 2 == 0);
            rows.push((start, start, device, "FAULT"));
            rows.push((if is_real { end } else { end + 30 }, end, device, "RUNNING"));
            let (start, end) = (time(start), time(end));
            if is_real {
                writeln!(truth, "p{device},{start},FAULT\np{device},{end},RUNNING").unwrap();
            }
            if is_real && (nth / 2 + device) % 10 != 0 {
                writeln!(log, "p{device},{start},{end},FAULT").unwrap();
            }
            if nth / 2 % 5 == 0 {
                writeln!(labels, "p{device},{start},FAULT,{is_real}").unwrap();
            }
        }
    }
    rows.sort_unstable();
    let mut events = "event_id,device_id,timestamp,arrival,status\n".to_owned();
    for (id, (arrival, stamp, device, status)) in rows.into_iter().enumerate() {
        writeln!(events, "{id},p{device},{},{},{status}", time(stamp), time(arrival)).unwrap();
    }
    let sandbox = Sandbox::with("e.csv", events);
    for (name, text) in [("truth.csv", truth), ("log.csv", log), ("labels.csv", labels)] {
        sandbox.write(name, text);
    }
    sandbox
}

fn sweep(sandbox: &Sandbox, flags: &str, goals: &[&str]) -> Finished {
    let mut command = sandbox.command(&format!("sweep e.csv --out out {flags}"));
    Finished::of(command.args(goals.iter().flat_map(|goal| ["--goal", goal])))
}

#[test]
fn labels_beside_a_log_give_a_range_that_holds_the_true_rate_of_false_changes() {
    let sandbox = plant();
    let [exact, mixed] =
        ["--truth truth.csv", "--labels labels.csv --incidents log.csv"].map(|it| {
            sweep(&sandbox, &format!("--min-dwell 0s {it}"), &[]).with(0);
            let estimates = sandbox.read("out/estimates.csv");
            let line = estimates.lines().find(|line| line.contains("FAULT")).unwrap();
            [3, 5].map(|column| line.split(',').nth(column).unwrap().parse::<f64>().unwrap())
        });
    assert!(mixed[0] <= exact[0] && exact[0] <= mixed[1], "{exact:?} {mixed:?}");
}

#[test]
fn a_log_of_faults_is_refused_as_a_truth() {
    sweep(&plant(), "--truth log.csv", &["no false FAULT"]).with(2).complains(&["--incidents"]);
}

#[test]
fn a_truth_of_some_devices_or_hours_gives_the_same_rate_of_retractions() {
    let sandbox = plant();
    let truth = sandbox.read("truth.csv");
    let some = truth.lines().filter(|line| ["de", "p0", "p1"].contains(&&line[..2]));
    sandbox.write("some.csv", some.collect::<Vec<_>>().join("\n"));
    let is_late = |line: &&str| line.starts_with("de") || line[3..] > *"2026-01-01T10";
    sandbox.write("late.csv", truth.lines().filter(is_late).collect::<Vec<_>>().join("\n"));
    for file in ["truth.csv", "some.csv", "late.csv"] {
        let flags = format!("--min-dwell 90s --truth {file}");
        sweep(&sandbox, &flags, &["at most 40 retractions per device-day"]).with(0);
        sweep(&sandbox, &flags, &["at most 20 retractions per device-day"]).with(1);
    }
}

#[test]
fn a_search_for_rules_says_what_it_cannot_test_steer_by_or_keep() {
    let (sandbox, flags) = (plant(), "--truth truth.csv --rules");
    let goals = ["no leaked duplicate", "no false FAULT"];
    sweep(&sandbox, &format!("{flags} --lookback 24h"), &goals).with(3);
    let tested = sweep(&sandbox, &format!("{flags} --lookback 1h --status-dwell FAULT=0s"), &goals);
    tested.with(0).complains(&["yours are set aside"]);
    sweep(&sandbox, flags, &["no phantom FAULT"]).with(2).complains(&["steers its search"]);
}

#[test]
fn a_sheet_of_labels_is_read_back_whatever_the_encoding_of_the_export() {
    let sandbox = plant();
    let events = sandbox.read("e.csv").replace(",p", ",Prüf");
    let latin: Vec<_> = events.chars().map(|letter| u8::try_from(letter).unwrap()).collect();
    sandbox.write("e.csv", latin);
    sandbox.exits(0, "label e.csv --encoding windows-1252 --status FAULT --out sheet.csv");
    let sheet = sandbox.read("sheet.csv");
    let real = sheet.lines().next().unwrap().split(',').position(|name| name == "real").unwrap();
    let answered = |(number, line): (usize, &str)| {
        let mut cells: Vec<_> = line.split(',').collect();
        cells[real] = if number == 0 { "real" } else { "yes" };
        cells.join(",") + "\n"
    };
    sandbox.write("sheet.csv", sheet.lines().enumerate().map(answered).collect::<String>());
    sweep(&sandbox, "--encoding windows-1252 --labels sheet.csv", &[])
        .with(0)
        .says(&["200 labels"]);
}

#[test]
fn long_statuses_that_begin_alike_keep_their_ends() {
    let sandbox = plant();
    let events = sandbox.read("e.csv").replace("RUNNING", "UNPLANNED_STOP_MECH");
    sandbox.write("e.csv", events.replace("FAULT", "UNPLANNED_STOP_ELEC"));
    sweep(&sandbox, "", &[]).with(0).says(&["UNPLANN…P_MECH", "UNPLANN…P_ELEC"]);
}
