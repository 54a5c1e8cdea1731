//! `dwellbench compare`. Timings are written into the results, so that no test depends on a clock.

use serde_json::{Value, json};

use crate::servers::Engine;
use crate::support::{Finished, Sandbox};

/// Any real result will do.
pub const RESULT: &str = include_str!("../data/run-format-1.json");
pub const STEADY: [f64; 5] = [100.0, 101.0, 99.0, 100.5, 99.5];
const NOISY: [f64; 5] = [100.0, 130.0, 75.0, 115.0, 85.0];
const SMALL: &str = "factory --devices 5 --duration 1h";

/// Stores a result with a sample for each rate, changed by `edit`.
pub fn store(sandbox: &Sandbox, folder: &str, rates: &[f64], edit: impl Fn(&mut Value)) {
    let mut result: Value = serde_json::from_str(RESULT).expect("it is JSON");
    let sample = |rate: &f64| {
        let mut sample = result["samples"][0].clone();
        sample["events_per_s"] = json!(rate);
        sample
    };
    result["samples"] = rates.iter().map(sample).collect();
    edit(&mut result);
    sandbox.write(&format!("{folder}/result.json"), result.to_string());
}

fn with_baseline() -> Sandbox {
    let sandbox = Sandbox::new();
    store(&sandbox, "a", &STEADY, |_| {});
    sandbox
}

/// The check of one figure, from a comparison that must end with this status.
#[track_caller]
pub fn check(sandbox: &Sandbox, status: i32, arguments: &str, figure: &str) -> Value {
    let printed = sandbox.exits(status, &format!("compare --format json {arguments}")).stdout;
    let report: Value = serde_json::from_str(&printed).expect("it is JSON");
    let checks = report["scenarios"][0]["checks"].as_array().expect("a list");
    checks.iter().find(|check| check["figure"] == figure).expect(&printed).clone()
}

#[test]
fn a_timing_fails_only_if_the_change_is_both_sure_and_beyond_the_threshold() {
    let sandbox = with_baseline();
    for (factor, flags, status) in [
        (0.8, "", 1),
        (0.97, "", 0),
        (1.5, "", 0),
        (0.97, "--threshold 2%", 1),
        (0.8, "--exact", 0),
    ] {
        store(&sandbox, "b", &STEADY.map(|rate| rate * factor), |_| {});
        sandbox.exits(status, &format!("compare a b {flags}"));
    }
    let rate = check(&sandbox, 1, "a b --on-inconclusive pass", "throughput.events_per_s");
    assert!((rate["change"].as_f64().unwrap() + 0.2).abs() < 1e-9);
    sandbox.exits(0, "compare a b --gate memory,dedup");
}

#[test]
fn noise_is_inconclusive_and_the_repeats_that_it_asks_for_suffice() {
    let sandbox = with_baseline();
    store(&sandbox, "b", &NOISY.map(|rate| rate * 0.9), |_| {});
    let rate = check(&sandbox, 3, "a b", "throughput.events_per_s");
    sandbox.exits(0, "compare a b --on-inconclusive pass");
    sandbox.exits(1, "compare a b --on-inconclusive fail");

    let needed = usize::try_from(rate["repeats_needed"].as_u64().unwrap()).unwrap();
    let more: Vec<_> = NOISY.iter().cycle().take(needed).map(|rate| rate * 0.9).collect();
    store(&sandbox, "b", &more, |_| {});
    sandbox.exits(1, "compare a b");
    store(&sandbox, "b", &[50.0], |_| {});
    assert_eq!(check(&sandbox, 3, "a b", "throughput.events_per_s")["repeats_needed"], 5);
}

#[test]
fn timings_from_another_machine_are_advisory_and_its_answers_are_not() {
    let sandbox = with_baseline();
    let moved = |result: &mut Value| result["machine"]["cores"] = json!(64);
    store(&sandbox, "b", &STEADY.map(|rate| rate / 2.0), moved);
    assert_eq!(check(&sandbox, 0, "a b", "throughput.events_per_s")["verdict"], "advisory");
    for place in ["/counts/duplicates", "/fidelity/by_status/IDLE/false_changes", "/digests/input"]
    {
        store(&sandbox, "b", &STEADY, |result| {
            moved(result);
            let figure = result.pointer_mut(place).unwrap();
            *figure = figure.as_u64().map_or(json!("00000000000000ff"), |count| json!(count + 1));
        });
        let figure = place[1..].replace('/', ".");
        assert_eq!(check(&sandbox, 1, "a b --on-inconclusive pass", &figure)["verdict"], "fail");
    }
}

#[test]
fn a_run_that_was_cut_short_never_passes_and_is_never_accepted() {
    let sandbox = with_baseline();
    store(&sandbox, "b", &STEADY, |result| {
        result["verdict"] = json!("inconclusive");
        result["problems"] = json!(["interrupted"]);
        result["digests"] = json!({});
    });
    sandbox.exits(3, "compare a b --on-inconclusive pass");
    sandbox.exits(3, "compare b a --on-inconclusive pass");
    let before = sandbox.read("a/result.json");
    sandbox.exits(3, "compare a b --accept").complains(&["nothing was accepted"]);
    assert!(sandbox.read("a/result.json") == before);
}

#[test]
fn with_a_retention_only_what_cannot_expire_is_compared() {
    let sandbox = Sandbox::new();
    let store = |folder, layer: &str| {
        store(&sandbox, folder, &STEADY, |result| {
            result["scenario"]["pipeline"]["retention"]["rollup"] = json!("1h");
            result["digests"][layer] = json!("00000000000000ff");
        });
    };
    store("a", "changes");
    store("b", "rollup");
    sandbox.exits(0, "compare a b");
    store("b", "dedup");
    sandbox.exits(1, "compare a b");
}

#[test]
fn other_settings_fail_until_accepted_and_other_inputs_are_refused() {
    let sandbox = Sandbox::new();
    for flags in ["a", "dwell --min-dwell 0s", "seed --seed 2", "shards --shards 3"] {
        sandbox.exits(0, &format!("run {SMALL} --out {flags}"));
    }
    let dwell = check(&sandbox, 1, "a dwell", "pipeline.min_dwell");
    assert_eq!((&dwell["baseline"], &dwell["candidate"]), (&json!("2m"), &json!("0s")));
    assert_eq!(check(&sandbox, 1, "a dwell", "digests.changes")["verdict"], "fail");
    sandbox.exits(1, "compare a dwell").says(&["and so do the settings"]);
    assert_eq!(check(&sandbox, 2, "a seed", "fleet.seed")["candidate"], 2);
    sandbox.exits(1, "compare a shards");
    sandbox.exits(0, "compare a shards --exact");
    sandbox.exits(0, "compare a dwell --accept");
    sandbox.exits(0, "compare a dwell/result.json --exact");
    sandbox.exits(2, "compare nowhere a").complains(&["no result.json in nowhere"]);
}

#[test]
fn users_text_stays_text_in_every_output() {
    let sandbox = with_baseline();
    store(&sandbox, "b", &STEADY, |result| {
        result["setup"]["scenario"] = json!("<b>@all`|\u{1b}[2J\"&");
        result["counts"]["kept"] = json!(1);
    });
    assert!(!sandbox.exits(1, "compare a b --out o").stdout.contains('\u{1b}'));
    assert!(sandbox.read("o/gate.md").contains("other code or another target"));
    assert!(sandbox.read("o/gate.md").contains("### `<b>@all'\\|\\u{1b}[2J\"&`: fail"));
    let junit = sandbox.read("o/junit.xml");
    assert!(junit.contains(r#"name="&lt;b&gt;@all`|\u{1b}[2J&quot;&amp;""#), "{junit}");
    let case = junit.split("<testcase ").find(|case| case.starts_with(r#"name="counts.rows""#));
    assert!(
        case.is_some_and(|it| it.contains("<failure ") && it.contains(r#"type="exact""#)),
        "{junit}"
    );
    assert_eq!(sandbox.json("o/gate.json")["verdict"], "fail");
}

#[test]
fn a_binary_and_a_target_take_turns() {
    let sandbox = Sandbox::new();
    let engine = Engine::start(&sandbox);
    let mut command = sandbox.command("compare --repeat 2 --threshold 99% --on-inconclusive pass");
    command.args(["--out", "o", env!("CARGO_BIN_EXE_dwellbench"), &engine.address, "--"]);
    Finished::of(command.args(SMALL.split(' '))).with(0);
    let running = format!("grpc://{}", engine.address);
    for (side, target) in [("baseline", "engine"), ("candidate", &running)] {
        let result = sandbox.json(&format!("o/{side}/result.json"));
        assert_eq!(result["setup"]["target"], *target);
        assert_eq!(result["samples"].as_array().unwrap().len(), 2);
    }
    sandbox.exits(3, &format!("compare engine null --on-inconclusive pass -- {SMALL}"));
    sandbox.exits(2, "compare engine engine -- factory --target null").complains(&["--target"]);
    sandbox.write("limited.toml", "[limits]\ncounts.rows = '< 10'");
    sandbox.exits(2, "compare engine missing -- limited.toml").complains(&["[limits]"]);
    sandbox.exits(2, "compare engine missing -- factory").complains(&["missing is no binary"]);
}
