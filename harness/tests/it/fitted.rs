//! `fit`, and sweeps of what it writes, on exports that the simulator did not make.

use std::fmt::Write;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::support::{Finished, Sandbox};
use crate::workshop::{FEW_FALSE, FEW_MISSED, Workshop, assert_says, time};

const GOALS: [&str; 2] = [FEW_FALSE, FEW_MISSED];
const HOUR: i64 = 3_600_000;
/// This is a Wednesday, in milliseconds.
const START: i64 = 1_772_582_400_000;

/// Runs a command with these goals, and returns what it printed on one line.
#[track_caller]
fn said(sandbox: &Sandbox, status: i32, arguments: &str, goals: &[&str]) -> String {
    let mut command = sandbox.command(arguments);
    command.args(goals.iter().flat_map(|goal| ["--goal", goal]));
    let shown = Finished::from(command.output().expect("the binary starts")).with(status).stdout;
    shown.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Presses work around the clock and CNC machines from 06:00 to 22:00, on the weekdays among seven
/// days. They report on change and every 10 minutes. `PR000` blips ten times as often as the others,
/// and on the `busy` days every machine does.
fn plant(busy: &[i64]) -> Sandbox {
    let (mut random, mut rows) = (Xoshiro256PlusPlus::seed_from_u64(1), Vec::new());
    for device in 0..48 {
        let (id, hours) = match device {
            ..24 => (format!("PR{device:03}"), 0..24),
            _ => (format!("CNC_{device:03}"), 6..22),
        };
        rows.extend((hours.start > 0).then(|| (START, id.clone(), "OFF")));
        for day in [0, 1, 2, 5, 6] {
            let [mut at, end] =
                [hours.start, hours.end].map(|hour| START + (24 * day + hour) * HOUR);
            let calm = if device == 0 || busy.contains(&day) { HOUR / 5 } else { 2 * HOUR };
            while at < end {
                let stop = end.min(at + random.random_range(60_000..calm));
                rows.extend((at..stop).step_by(600_000).map(|at| (at, id.clone(), "RUNNING")));
                let (status, seconds) = match random.random_range(0..calm) {
                    odds if odds < calm - calm * calm / (4 * HOUR) => ("FAULT", 2..5),
                    _ => ("IDLE", 1200..2400),
                };
                at = end.min(stop + 1000 * random.random_range(seconds));
                rows.extend((stop..at).step_by(600_000).map(|at| (at, id.clone(), status)));
            }
            rows.extend((hours.end < 24 || day == 2).then(|| (end, id.clone(), "OFF")));
        }
    }
    rows.sort();
    let mut text = "event_id,device_id,timestamp,arrival,status\n".to_owned();
    for (row, (at, id, status)) in rows.into_iter().enumerate() {
        writeln!(text, "{row},{id},{},{},{status}", time(at), time(at + 100)).unwrap();
    }
    let sandbox = Sandbox::new();
    sandbox.write("export.csv", text);
    sandbox
}

#[test]
fn a_fit_finds_the_shifts_the_noisy_device_the_flaps_and_the_prefixes() {
    let sandbox = plant(&[]);
    let shown = said(&sandbox, 0, "fit export.csv --out fit.toml --report out", &[]);
    assert_says(&shown, &["The fit is close: in the 2d of the file that it did not see"]);
    let fitted = sandbox.read("fit.toml").parse::<toml::Table>().unwrap();
    let (press, cnc) = (&fitted["behaviour"]["PR"], &fitted["behaviour"]["CNC"]);
    assert_eq!(cnc["shifts"]["hours"].to_string(), r#"["Mon-Fri 06:00-22:00"]"#);
    assert_eq!(press["shifts"]["hours"].to_string(), r#"["Mon-Fri 00:00-24:00"]"#);
    let variants = press["variants"].as_array().unwrap().iter();
    assert_eq!(variants.filter(|own| own["flaps"].as_float() > Some(3.0)).count(), 1, "{press}");
    assert!(cnc.get("variants").is_none(), "{cnc}");
    let flaps = &cnc["flaps"][0];
    assert_eq!(
        [flaps["during"].as_str(), flaps["shows"].as_str()],
        [Some("RUNNING"), Some("FAULT")]
    );

    let result = sandbox.json("out/result.json");
    let [file, simulation] = ["file", "simulation"].map(|side| {
        result[side]["counts"]["rows"].as_f64().unwrap() / result[side]["devices"].as_f64().unwrap()
    });
    assert!((simulation / file - 1.0).abs() < 0.15, "{simulation} rows for {file}");
    assert_eq!(result["held_out"]["verdict"], "close");
    assert_says(
        &sandbox.read("out/report.html"),
        &["The fit is close", "The most transitions: PR000"],
    );

    let sweep = "sweep fit.toml --per-group --lookback 1h --min-dwell 0s,1m --out sweep";
    said(&sandbox, 0, sweep, &[FEW_FALSE]);
    let exported = sandbox.exits(0, "export kql fit.toml --group-dwell PR=7s --group-dwell CNC=8s");
    assert_says(&exported.stdout, &["\"PR\", 7s", "\"CNC_\", 8s"]);
}

#[test]
fn a_fit_that_missed_says_so_last_and_its_sweep_recommends_nothing() {
    let sandbox = plant(&[1]);
    let shown = said(&sandbox, 0, "fit export.csv --out fit.toml", &[]);
    let verdict = shown.split_once("Saved as fit.toml. ").unwrap().1;
    assert!(
        verdict.starts_with("The fit missed") && verdict.contains("too few changes"),
        "{shown}"
    );
    let shown =
        said(&sandbox, 3, "sweep fit.toml --lookback 1h --min-dwell 1m --out out", &[FEW_FALSE]);
    assert_says(&shown, &["cannot decide", "the fit may be off by"]);
}

#[test]
fn runs_that_may_be_either_get_no_advice_from_a_fitted_scenario() {
    let Workshop { sandbox, .. } = &Workshop::with_jams();
    sandbox.exits(0, "fit export.csv --out fit.toml");
    let shown = said(sandbox, 3, "sweep fit.toml --out out", &GOALS);
    assert_says(&shown, &["depends on which runs", "`dwellbench label", "will settle it"]);
    assert!(!sandbox.path("out/pipeline.kql").exists());
    // An assumption cannot break a goal either, whatever else is varied.
    said(sandbox, 3, "sweep fit.toml --min-dwell 30s --vary fleet.devices=60,70 --out out", &GOALS);

    let shown = said(sandbox, 0, "sweep fit.toml --lookback 1h --min-dwell 0s,1m --out out", &[]);
    assert_says(&shown, &["It assumes that FAULT runs", "= fewest real", "= most real"]);
    assert_says(&sandbox.read("out/report.html"), &["It assumes that FAULT runs"]);
    let grids = sandbox.json("out/result.json")["grids"].take();
    let cell = |grid: usize| &grids[grid]["cells"][0];
    assert_eq!([&cell(1)["changes"], &cell(2)["changes"]], [&cell(0)["changes"]; 2]);
    let falses = |grid| cell(grid)["fidelity"]["all"]["false_changes"].as_u64().unwrap();
    assert!(falses(1) > falses(0) && falses(0) > falses(2));
}

#[test]
fn a_clear_gap_gets_advice_that_holds_and_names_its_assumption() {
    let shop = Workshop::with_a_clear_gap();
    shop.sandbox.exits(0, "fit export.csv --out fit.toml --column event_id=");
    let shown = said(&shop.sandbox, 0, "sweep fit.toml --devices 60 --out out", &GOALS);
    let first = shown.split(". ").next().unwrap();
    assert!(
        first.starts_with("Assuming that FAULT runs under ") && first.contains("use a dwell of"),
        "{shown}"
    );
    shop.assert_pick_holds();
    // Without ids, the file says nothing about a lookback.
    assert_eq!(shop.sandbox.json("out/result.json")["recommendation"]["pick"]["lookback"], "6h");
    said(&shop.sandbox, 3, "sweep fit.toml --out out", &["no leaked duplicate"]);
    said(&shop.sandbox, 1, "sweep fit.toml --devices 60 --min-dwell 1h --out out", &GOALS);
}

#[test]
fn a_truth_or_labels_give_a_fit_its_flaps() {
    let shop = Workshop::with_jams();
    shop.sandbox.exits(0, "label export.csv --out labels.csv --status FAULT");
    shop.answer("labels.csv");
    let flaps = shop.faults.iter().filter(|fault| !fault.is_real).count() as f64;
    for (evidence, tolerance) in [("--labels labels.csv", 0.05), ("--truth truth.csv", 0.01)] {
        shop.sandbox.exits(0, &format!("fit export.csv --out fit.toml --report fit {evidence}"));
        let found = shop.sandbox.json("fit/result.json")["file"]["flaps"].as_f64().unwrap();
        assert!((found / flaps - 1.0).abs() < tolerance, "{found} of {flaps} with {evidence}");
    }
    let shown =
        said(&shop.sandbox, 0, "sweep fit.toml --devices 200 --lookback 1h --out out", &GOALS);
    assert_says(&shown, &["Assuming that FAULT runs are as often real as the evidence shows"]);
    shop.assert_pick_holds();
    shop.sandbox
        .exits(2, "fit export.csv --truth truth.csv --out truth.csv")
        .complains(&["the same file"]);
}

#[test]
fn a_scenario_that_an_earlier_fit_wrote_decides_only_what_needs_no_truth() {
    let sandbox = Sandbox::new();
    let scenario = "description = \"A fleet that resembles export\"\nfleet.duration = \"3h\"\n\
                    group = [{ interval = \"1m\" }]\nnoise = { resends = {}, delay = {} }\n";
    sandbox.write("old.toml", scenario);
    let sweep = "sweep old.toml --lookback 1h --min-dwell 0s --out out";
    assert_says(
        &said(&sandbox, 3, sweep, &[FEW_FALSE]),
        &["Run `dwellbench fit` again", "will settle it"],
    );
    assert_says(
        &said(&sandbox, 0, sweep, &["no leaked duplicate"]),
        &["use a lookback of 1h", "rest on a guess"],
    );
    sandbox.write("old.toml", scenario.replace("resembles", "is unlike"));
    said(&sandbox, 0, sweep, &["at most 50% of FAULTs missed"]);
}

#[test]
fn a_wrong_assumption_is_refused_with_the_fix() {
    let sandbox = Sandbox::new();
    for (band, fix) in [
        (r#"from = "5s", low = 0, high = 1"#, "must start at"),
        (r#"from = "0s", low = 1, high = 0"#, "low cannot be above high"),
    ] {
        sandbox.write(
            "fit.toml",
            format!("assumed.status.FAULT = {{ that = \"x\", real = [{{ {band} }}] }}"),
        );
        sandbox.exits(2, "sweep fit.toml").complains(&[fix]);
    }
}

#[test]
fn a_restless_detector_has_no_flaps_unless_the_user_draws_a_line() {
    let (sandbox, mut random) = (Sandbox::new(), Xoshiro256PlusPlus::seed_from_u64(1));
    let (mut text, mut at) = ("device_id,timestamp,status\n".to_owned(), START);
    for (status, millis) in [("ON", 200..900), ("OFF", 5000..60_000)].iter().cycle().take(600) {
        writeln!(text, "loop1,{},{status}", time(at)).unwrap();
        at += random.random_range(millis.clone());
    }
    sandbox.write("export.csv", text);
    for (line, flaps) in [("", 0), ("--flap-below 1s", 299)] {
        sandbox.exits(0, &format!("fit export.csv --out fit.toml --report out {line}"));
        let found = sandbox.json("out/result.json")["file"]["flaps"].as_u64().unwrap();
        assert!(found.abs_diff(flaps) <= 1, "{found} with {line:?}");
    }
}
