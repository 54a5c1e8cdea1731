//! `dwellbench sweep FILE` with goals: without evidence, with a log and with a truth.

use std::fmt::Write;

use serde_json::Value;

use crate::workshop::{DEVICES, FEW_FALSE, FEW_MISSED, Workshop, assert_says, id, number, time};

const GOALS: [&str; 2] = [FEW_FALSE, FEW_MISSED];

fn findings(shop: &Workshop) -> Value {
    shop.sandbox.json("out/result.json")["recommendation"]["pick"]["findings"].take()
}

#[test]
fn a_clear_gap_gets_an_answer_that_starts_with_its_assumption() {
    let shop = Workshop::with_a_clear_gap();
    let shown = shop.sweep(0, "", &GOALS).stdout;
    let first = shown.split(". ").next().unwrap();
    assert!(
        first.starts_with("Assuming that FAULT runs under ")
            && first.ends_with("use a dwell of 10s"),
        "{shown}"
    );
    shop.assert_ranges_hold();
    assert!(shop.sandbox.read("out/estimates.csv").starts_with(
        "min_dwell_s,status,reported,false_low,false_per_device_day,false_high,miss_low,miss_rate,miss_high,basis\n"
    ));
    let at_zero = &shop.estimates()[0];
    assert_eq!(at_zero["reported"], shop.faults.len().to_string());
    assert_eq!([&*at_zero["false_per_device_day"], &*at_zero["basis"]], ["", "assumption"]);
    assert_says(&shop.sandbox.read("out/pipeline.kql"), &["10s"]);
    let report = shop.sandbox.read("out/report.html");
    assert_says(
        &report,
        &[
            "Assuming that",
            "These devices are from your file",
            "<dt>At most 1 false FAULT change per device-day</dt>",
        ],
    );
    shop.sandbox.exits(0, "report out");
    assert_eq!(shop.sandbox.read("out/report.html"), report);
}

#[test]
fn runs_that_may_be_either_get_no_answer_but_a_pointer_to_label() {
    let shop = Workshop::with_jams();
    let shown = shop.sweep(3, "", &GOALS).stdout;
    assert_says(
        &shown,
        &["Inconclusive", "`dwellbench label FILE --status FAULT", "will settle it"],
    );
    shop.assert_ranges_hold();
    assert!(!shop.sandbox.path("out/pipeline.kql").exists());
    // An assumption cannot break a goal either.
    shop.sweep(3, "--min-dwell 0s", &GOALS);
}

#[test]
fn the_users_own_lines_give_the_ends_of_the_range() {
    let shop = Workshop::with_jams();
    let shown = shop.sweep(0, "--flap-below 35s --real-above 55s", &GOALS).stdout;
    assert!(
        shown.starts_with(
            "Assuming that FAULT runs under 35s are flaps and those of 55s or more are real, use"
        ),
        "{shown}"
    );
    let at_zero = &shop.estimates()[0];
    for (end, line) in [("false_low", 35_000), ("false_high", 55_000)] {
        let shorter = shop.faults.iter().filter(|fault| fault.length < line).count() as f64;
        assert!((number(at_zero, end) * 47.875 / shorter - 1.0).abs() < 1e-3, "{at_zero:?}");
    }
    shop.sweep(2, "--flap-below 2m --real-above 1m", &[]).complains(&["exceeds --real-above"]);
}

#[test]
fn a_truth_gives_the_exact_figures_although_clocks_are_off() {
    let shop = Workshop::with_jams();
    let shown = shop.sweep(0, "--truth truth.csv", &GOALS).stdout;
    assert_says(&shown, &["clocks of 6 devices are off by up to 2m50s", "again on the even days"]);
    shop.assert_ranges_hold();
    shop.assert_pick_holds();
    for (line, cell) in shop.estimates().iter().zip(shop.lines("out/sweep.csv")) {
        assert_eq!(
            [&line["false_low"], &line["miss_low"]],
            [&line["false_high"], &line["miss_rate"]]
        );
        let (falses, _) = shop.truth(number(&cell, "min_dwell_s"));
        assert!((number(&cell, "false_per_device_day") - falses).abs() < 0.01, "{cell:?}");
        assert!((number(&cell, "timing_error_p95_s") - 170.0).abs() < 1.0, "{cell:?}");
    }
    shop.sweep(1, "--truth truth.csv", &["no false FAULT", "no missed FAULT"]);
}

#[test]
fn a_truth_that_does_not_belong_to_the_export_is_refused_and_a_short_one_is_not_stretched() {
    let shop = Workshop::with_a_clear_gap();
    let truth = shop.sandbox.read("truth.csv");
    shop.sandbox.write("local.csv", truth.replace("Z,", "+05:00,"));
    shop.sweep(2, "--truth local.csv", &[]).complains(&["--timezone"]);
    shop.sandbox.write("spelt.csv", truth.replacen("FAULT", "FAULT.", 1));
    shop.sweep(0, "--truth spelt.csv --min-dwell 1m", &[]).complains(&["\"FAULT.\"", "spelling"]);
    let early = truth.lines().take_while(|line| !line.contains("2026-03-06"));
    shop.sandbox.write("early.csv", early.collect::<Vec<_>>().join("\n"));
    shop.sweep(0, "--truth early.csv --min-dwell 1m", &[]).complains(&["seems to end"]);
    assert_eq!(shop.estimates()[0]["false_high"], "0");
}

#[test]
fn a_pick_that_fails_on_the_days_held_back_is_not_recommended() {
    let shop = Workshop::with_a_clear_gap();
    // On the second day, every breakdown was false.
    let truth = shop.sandbox.read("truth.csv");
    let kept =
        truth.lines().filter(|line| !(line.contains("2026-03-05") && line.ends_with("FAULT")));
    shop.sandbox.write("truth.csv", kept.collect::<Vec<_>>().join("\n"));
    let goal = ["at most 2 false FAULTs per device-day"];
    let shown = shop.sweep(3, "--truth truth.csv --min-dwell 1m", &goal).stdout;
    assert_says(&shown, &["in the file as a whole, but is not shown to on the even days"]);
}

#[test]
fn a_log_shows_flaps_only_where_it_is_complete() {
    let shop = Workshop::with_jams();
    let mut log = "device_id,started_at,ended_at,status\n".to_owned();
    let logged = shop.faults.iter().filter(|fault| fault.is_real && fault.device < DEVICES - 3);
    for (fault, late) in logged.zip([-150_000, 40_000, 200_000].into_iter().cycle()) {
        let [start, end] =
            [fault.start, fault.start + fault.length].map(|at| time((at + late) / 60_000 * 60_000));
        writeln!(log, "{},{start},{end},fault", id(fault.device)).unwrap();
    }
    shop.sandbox.write("log.csv", log);
    let options = "--incidents log.csv --tolerance 8m";
    shop.sweep(
        3,
        options,
        &["at most 0.5 false FAULTs per device-day", "at most 15% of FAULTs missed"],
    );
    let unstated = shop.estimates();
    shop.assert_ranges_hold();

    let shown = shop.sweep(0, &format!("{options} --complete-above 20s"), &GOALS).stdout;
    assert_says(&shown, &["every FAULT of 20s or more on the 9 devices"]);
    shop.assert_ranges_hold();
    shop.assert_pick_holds();
    let at_30s = |lines: &[crate::workshop::Line]| number(&lines[4], "false_low");
    assert!(at_30s(&unstated) < 0.1 && at_30s(&shop.estimates()) > 1.5);
    shop.sandbox.write("local.csv", shop.sandbox.read("log.csv").replace("Z,", "+05:00,"));
    shop.sweep(2, "--incidents local.csv --complete-above 1m", &[]).complains(&["--timezone"]);
}

#[test]
fn goals_of_a_plant_have_the_figures_that_the_faults_give() {
    let shop = Workshop::with_jams();
    let goals = [
        "no missed FAULT longer than 5m",
        "availability within 1%",
        "at most 99 false FAULTs per shift",
        "at most 99 FAULT pages per hour for 24 machines",
        "p95 detection within 4m",
        "at most 1% of time wrong",
    ];
    let total = |keep: &dyn Fn(i64, bool) -> bool, of: fn(i64) -> f64| -> f64 {
        shop.faults.iter().filter(|it| keep(it.length, it.is_real)).map(|it| of(it.length)).sum()
    };
    let (days, seconds) = (47.875, |length| length as f64 / 1000.0);
    let hidden = total(&|length, is_real| is_real && length < 45_000, seconds) / 86_400.0 / days;
    let invented =
        total(&|length, is_real| !is_real && length >= 45_000, seconds) / 86_400.0 / days;
    let pages = total(&|length, _| length >= 45_000, |_| 1.0) / days;
    let falses = shop.truth(45.0).0 * 120.0 / 3.0;
    let expected = [0.0, (hidden - invented).abs(), falses, pages, 0.0, hidden + invented];

    shop.sandbox.exits(0, "label export.csv --out all.csv --count 9999");
    shop.answer("all.csv");
    for evidence in ["--truth truth.csv", "--labels all.csv"] {
        let shown =
            shop.sweep(0, &format!("{evidence} --min-dwell 45s --plan-devices 120"), &goals).stdout;
        assert_says(&shown, &["per 8h shift in a fleet of 120", "A day of 120 devices"]);
        for (finding, expected) in findings(&shop).as_array().unwrap().iter().zip(expected) {
            let found = finding["upper"].as_f64().unwrap();
            assert!(
                (found - expected).abs()
                    <= 0.01 * expected + f64::from(finding["unit"] == "later") * 0.005,
                "{evidence}: {expected}: {finding}"
            );
        }
    }
}

#[test]
fn a_lookback_is_recommended_only_by_a_goal_and_only_with_ids_and_arrivals() {
    let shop = Workshop::with_a_clear_gap();
    let export = shop.sandbox.read("export.csv");
    let resend = |line: &str| {
        let mut cells: Vec<_> = line.split(',').map(str::to_owned).collect();
        let arrival: dwellbench_proto::FleetTime = cells[3].parse().unwrap();
        cells[3] = time(arrival.0 / 1000 + 300_000);
        cells.join(",") + "\n"
    };
    let resends: String = export.lines().skip(1).step_by(20).map(resend).collect();
    shop.sandbox.write("export.csv", export + &resends);
    let shown = shop.sweep(0, "", &[FEW_FALSE, "no leaked duplicate"]).stdout;
    assert_says(&shown, &["use a lookback of 10m and a dwell of 10s."]);
    for (lacking, needed) in [("event_id", "event ids"), ("arrival", "the arrival of each row")] {
        let option = format!("--column {lacking}=");
        shop.sweep(2, &option, &["no leaked duplicate"]).complains(&[needed]);
        let shown = shop.sweep(0, &option, &[FEW_FALSE]).stdout;
        assert!(
            !shown.contains("a lookback of") && !shown.contains("duplicates caught"),
            "{shown}"
        );
        assert_eq!(shop.sandbox.json("out/result.json")["estimates"]["advises_lookback"], false);
    }
}

#[test]
fn what_a_file_cannot_show_is_not_claimed() {
    let shop = Workshop::with_a_clear_gap();
    let shown = shop.sweep(3, "--truth truth.csv", &["1 false FAULT per 1000 device-days"]).stdout;
    assert_says(&shown, &["only a longer export"]);
    shop.sweep(2, "", &["no phantom change"]).complains(&["needs --truth"]);
    shop.sweep(2, "", &["no false FALT"]).complains(&["did you mean `FAULT`?"]);
    shop.sandbox.exits(2, "sweep factory --truth truth.csv").complains(&["--truth is for a file"]);
}

#[test]
fn a_generated_file_with_its_truth_gives_the_figures_of_its_scenario() {
    let sandbox = crate::support::Sandbox::new();
    let (fleet, axes) = ("clock-skew --devices 20 --duration 3h", "--lookback 1h --min-dwell 0s");
    sandbox.exits(0, &format!("generate {fleet} --out events.csv --truth truth.csv"));
    let [simulated, found] = [fleet, "events.csv --truth truth.csv"].map(|input| {
        sandbox.exits(0, &format!("sweep {input} {axes} --out out"));
        sandbox.json("out/result.json")["grids"][0]["cells"][0]["fidelity"]["all"].take()
    });
    for name in ["true_changes", "false_changes", "time_wrong"] {
        let ratio = found[name].as_f64().unwrap() / simulated[name].as_f64().unwrap();
        assert!((ratio - 1.0).abs() < 0.05, "{name}: {found} {simulated}");
    }
}
