//! `run` against its own engine.

use std::fs;

use crate::support::{Finished, Sandbox};

const FLEET: &str = "run factory --devices 30 --duration 2h";

#[test]
fn every_shipped_scenario_passes() {
    let sandbox = Sandbox::new();
    let listing = sandbox.exits(0, "scenarios").stdout;
    let names: Vec<_> =
        listing.lines().skip(1).filter_map(|l| l.split_whitespace().next()).collect();
    assert!(names.contains(&"factory") && names.contains(&"bench"), "{listing}");
    for name in names {
        let result = sandbox.result(0, &format!("run {name} --devices 20"));
        assert!(result["counts"]["kept"].as_u64() > Some(0), "{name}");
        assert_eq!(result["latency"]["ack_us"]["count"], result["counts"]["rows"], "{name}");
    }
}

#[test]
fn the_clean_scenario_has_nothing_false_missed_or_leaked() {
    let fidelity = &Sandbox::new().result(0, "run clean --devices 50")["fidelity"];
    assert!(fidelity["true_changes"].as_u64() > Some(50));
    let faults = ["false_changes", "missed_changes", "unseen_changes", "phantom_changes"];
    for figure in faults.into_iter().chain(["leaked_duplicates", "lost_readings", "retractions"]) {
        assert_eq!(fidelity[figure], 0, "{figure}");
    }
}

#[test]
fn no_answer_depends_on_shards_batch_size_or_rate() {
    let sandbox = Sandbox::new();
    let answers = |load: &str| {
        let result = sandbox.result(0, &format!("{FLEET} {load}"));
        let figures = ["counts", "digests", "fidelity"].map(|key| result[key].clone());
        (figures, sandbox.read("r/changes.csv"))
    };
    let expected = answers("--shards 1");
    for load in ["--shards 5 --batch-rows 7", "--batch-rows 65536", "--shards 2 --rate 100k"] {
        assert!(answers(load) == expected, "{load}");
    }
    assert!(answers("--seed 2") != expected);
}

#[test]
fn the_pipeline_flags_change_the_answers_and_not_the_input() {
    let sandbox = Sandbox::new();
    let usual = sandbox.result(0, FLEET);
    let bare = sandbox.result(0, &format!("{FLEET} --lookback 0 --min-dwell 0"));
    assert_eq!(bare["digests"]["input"], usual["digests"]["input"]);
    for figure in ["leaked_duplicates", "false_changes"] {
        assert!(bare["fidelity"][figure].as_u64() > usual["fidelity"][figure].as_u64(), "{figure}");
    }
}

#[test]
fn each_repeat_gives_a_sample() {
    let result = Sandbox::new().result(0, &format!("{FLEET} --repeat 3"));
    let samples = result["samples"].as_array().unwrap();
    let mut rates: Vec<_> = samples.iter().map(|s| s["events_per_s"].as_f64().unwrap()).collect();
    rates.sort_by(f64::total_cmp);
    assert_eq!(rates.len(), 3);
    assert_eq!(result["throughput"]["events_per_s"], rates[1]);
}

#[test]
fn one_device_alone_has_the_changes_that_it_has_in_the_fleet() {
    let sandbox = Sandbox::new();
    sandbox.result(0, FLEET);
    let all = sandbox.read("r/changes.csv");
    assert!(all.starts_with("device_id,changed_at,previous_status,status\n"));
    let ids: Vec<_> = all.lines().skip(1).filter_map(|row| row.split(',').next()).collect();
    assert!(ids.is_sorted());

    let id = ids[ids.len() / 2];
    sandbox.result(0, &format!("{FLEET} --device {id}"));
    let alone = sandbox.read("r/changes.csv");
    assert!(alone.lines().skip(1).eq(all.lines().filter(|row| row.starts_with(id))));
}

#[test]
fn the_summary_is_plain_in_a_pipe_and_fits_a_terminal() {
    let sandbox = Sandbox::new();
    let summary = sandbox.exits(0, &format!("{FLEET} --rate 200k")).stdout;
    assert!(summary.starts_with("PASS") && !summary.contains('\x1b'), "{summary}");
    assert!(summary.lines().all(|line| line.chars().count() <= 100), "{summary}");
    let folder = fs::read_dir(sandbox.path("results/runs")).unwrap().next().unwrap().unwrap();
    assert!(folder.path().join("result.json").exists());
    assert!(summary.contains(folder.file_name().to_str().unwrap()));
}

#[test]
fn the_summary_keeps_the_rules_apart_from_the_costs_and_shows_the_rest_on_request() {
    let sandbox = Sandbox::new();
    let brief = sandbox.exits(0, &format!("{FLEET} --out r")).stdout;
    let (rules, costs) = brief.split_once("What lookback").unwrap();
    assert!(rules.contains("Does the pipeline follow its rules?") && !rules.contains("missed"));
    assert!(costs.contains("no fault of the pipeline") && costs.contains("missed changes"));
    let whole = sandbox.exits(0, &format!("{FLEET} --out r --details")).stdout;
    for detail in ["per core", "in the queue", "changes query", "Fates", "Memory"] {
        assert!(whole.contains(detail) && !brief.contains(detail), "{detail}\n{brief}");
    }
}

#[test]
fn a_reader_that_leaves_costs_no_result() {
    let sandbox = Sandbox::new();
    let mut run = sandbox.start(&format!("{FLEET} --out r"));
    drop(run.stdout.take());
    Finished::from(run).with(0);
    assert_eq!(sandbox.json("r/result.json")["verdict"], "pass");
}

#[test]
fn a_dwell_beyond_the_score_margin_is_warned_of() {
    let finished = Sandbox::new().exits(0, &format!("{FLEET} --min-dwell 20m --out r"));
    finished.complains(&["warning", "20m exceeds the score margin 15m"]);
}

#[test]
fn extreme_settings_run_to_a_verdict() {
    let sandbox = Sandbox::new();
    for flags in [
        "--duration 1ms --rate 1000",
        "--duration 1h --lookback unlimited --min-dwell unlimited --start 1970-01-01T00:00:00Z",
        "--duration 1h --seed 18446744073709551615 --start now --rate 1e12",
    ] {
        let result = sandbox.result(0, &format!("run factory --devices 2 {flags}"));
        assert_eq!(result["verdict"], "pass");
    }
}
