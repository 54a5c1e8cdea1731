//! `dwellbench compare` on results of `capacity`. Their rates are written, not measured.

use serde_json::{Value, json};

use crate::compare::{RESULT, STEADY, check, store};
use crate::support::Sandbox;

const RATE: &str = "highest_per_s";

/// Stores a search that confirmed `rate`, and failed 2% above it.
pub fn store_capacity(sandbox: &Sandbox, folder: &str, rate: f64, edit: impl Fn(&mut Value)) {
    let run: Value = serde_json::from_str(RESULT).expect("it is JSON");
    let mut result = json!({
        "format": 1, "version": "0.1.0", "command": "capacity", "machine": run["machine"],
        "verdict": "pass", "problems": [], "name": run["setup"]["scenario"], "target": "engine",
        "devices": 10, "lookback": "1h", "p99_limit_us": 1e5, "fills": [{"devices": 10}],
        "searches": [{
            "last_pass": rate, "first_fail": rate * 1.02, "confirmed": true,
            "gave_way": "latency", "reason": "p99 was 140 ms",
        }],
        "conformance": dwellbench_checker::Conformance::default(),
        "wall_s": 60.0, "scenario": run["scenario"],
    });
    edit(&mut result);
    sandbox.write(&format!("{folder}/result.json"), result.to_string());
}

fn with_baseline() -> Sandbox {
    let sandbox = Sandbox::new();
    store_capacity(&sandbox, "a", 1e5, |_| {});
    sandbox
}

#[test]
fn a_lower_capacity_fails_once_its_whole_bracket_is_beyond_the_threshold() {
    let sandbox = with_baseline();
    for (rate, flags, status) in [
        (2e5, "", 0),
        (8e4, "", 0),
        (8e4, "--threshold 10%", 1),
        (7e4, "", 3),
        (7e4, "--on-inconclusive pass", 0),
        (5e4, "--exact", 0),
        (5e4, "--gate p99", 3),
        (5e4, "", 1),
    ] {
        store_capacity(&sandbox, "b", rate, |_| {});
        sandbox.exits(status, &format!("compare a b {flags}"));
    }
    assert_eq!(check(&sandbox, 1, "a b", RATE)["change"], -0.5);
    sandbox.exits(0, "compare a b --accept").says(&["100 k/s", "50.0 k/s"]);
    sandbox.exits(0, "compare a b");
}

#[test]
fn a_rate_that_is_unconfirmed_a_lower_bound_or_from_another_machine_fails_nothing() {
    let sandbox = with_baseline();
    store_capacity(&sandbox, "b", 5e4, |it| it["searches"][0]["gave_way"] = json!("generator"));
    sandbox.exits(3, "compare a b").says(&["the candidate's limit was not reached"]);
    store_capacity(&sandbox, "b", 5e4, |it| it["searches"][0]["confirmed"] = json!(false));
    sandbox.exits(3, "compare b a --on-inconclusive pass").says(&["baseline has no confirmed"]);
    store_capacity(&sandbox, "b", 5e4, |it| it["machine"]["cores"] = json!(64));
    assert_eq!(check(&sandbox, 0, "a b", RATE)["verdict"], "advisory");
}

#[test]
fn a_failed_search_or_another_limit_fails_and_other_inputs_are_refused() {
    let sandbox = with_baseline();
    store_capacity(&sandbox, "b", 1e5, |result| {
        (result["verdict"], result["problems"]) = (json!("fail"), json!(["a wrong answer"]));
    });
    sandbox.exits(1, "compare a b").says(&["a wrong answer"]);
    store_capacity(&sandbox, "b", 1e5, |result| result["p99_limit_us"] = json!(1e6));
    assert_eq!(check(&sandbox, 1, "a b", "--p99")["candidate"], "1.00 s");
    store_capacity(&sandbox, "b", 1e5, |result| result["scenario"]["fleet"]["seed"] = json!(77));
    sandbox.exits(2, "compare a b").complains(&["the inputs are different"]);
    store(&sandbox, "run", &STEADY, |_| {});
    sandbox.exits(2, "compare a run").complains(&["`run`", "`capacity`", "--side-by-side"]);
}
