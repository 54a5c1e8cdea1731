//! The `[limits]` table of a scenario.

use serde_json::Value;

use crate::support::{Finished, Sandbox};

const FLEET: &str = "[fleet]\ndevices = 5\nduration = \"1h\"\n[noise.flaps]\n[limits]\n";

#[track_caller]
fn run(sandbox: &Sandbox, status: i32, limits: &str, flags: &str) -> Finished {
    sandbox.write("s.toml", format!("{FLEET}{limits}\n"));
    sandbox.exits(status, &format!("run s.toml --out r {flags}"))
}

#[test]
fn a_run_passes_within_its_limits_and_fails_when_one_is_broken() {
    let sandbox = Sandbox::new();
    let kept = "p99 = '<= 1h'\nrate = 'at least 1/s'\nmemory = ['> 1MB', '< 100GB']\n\
                layers.dedup.check.differences = '= 0'\n'counts.rows' = '>= 1k'";
    run(&sandbox, 0, kept, "");
    let result = sandbox.json("r/result.json");
    assert_eq!(result["limits"].as_array().unwrap().len(), 6);
    let rows = result["counts"]["rows"].as_u64().unwrap();

    run(&sandbox, 0, &format!("counts.rows = '<= {rows}'"), "");
    run(&sandbox, 1, &format!("counts.rows = '< {rows}'"), "")
        .says(&["a limit is broken: counts.rows"]);
    let result = sandbox.json("r/result.json");
    assert_eq!(result["verdict"], "fail");
    assert_eq!(result["limits"][0]["value"], rows as f64);
}

#[test]
fn a_limit_on_a_figure_without_samples_does_not_pass() {
    let sandbox = Sandbox::new();
    // No schedule; too few changes for that percentile; no time that is old enough to judge.
    run(&sandbox, 3, "latency.lateness.held_back_us.max = '<= 1h'", "");
    run(&sandbox, 3, "fidelity.detection_delay.p999_s = '<= 1d'", "");
    run(&sandbox, 3, "false_changes = '<= 10'", "--duration 5m");
    assert_eq!(sandbox.json("r/result.json")["limits"][0]["value"], Value::Null);
}

#[test]
fn a_limit_that_makes_no_sense_is_refused_before_the_run() {
    let sandbox = Sandbox::new();
    for (limit, advice) in [
        ("fidelity.flase_changes = '<= 1'", "did you mean `false_changes`?"),
        ("memroy = '<= 1GB'", "did you mean `memory`?"),
        ("counts.duplicate = '<= 1'", "did you mean `duplicates`?"),
        ("layers.dedpu.rows_in = '<= 1'", "did you mean `dedup`?"),
        ("fidelity.by_status.fault.false_changes = '= 0'", "did you mean `FAULT`?"),
        ("equipment.alert_latency_us.p98 = '<= 1s'", "unknown figure `p98`"),
        ("latency.ack_us = '<= 1s'", "add one of count, p50"),
        ("verdict = '= 0'", "not a number"),
        ("p99 = '<= 50'", "like \"<= 50ms\""),
        ("rate = 5000", "like \">= 250k\""),
    ] {
        run(&sandbox, 2, limit, "").complains(&["s.toml:6:", advice]);
    }
    assert!(!sandbox.path("r").exists());
}

#[test]
fn every_number_of_a_real_result_takes_a_limit() {
    fn numbers(path: &str, value: &Value, found: &mut Vec<String>) {
        match value {
            Value::Number(_) => found.push(format!("'{}' = '>= 0'", &path[1..])),
            Value::Object(table) => {
                for (key, inner) in table {
                    numbers(&format!("{path}.{key}"), inner, found);
                }
            }
            Value::Array(items) if !items.is_empty() => {
                let name = items[0]["name"].as_str().unwrap_or("0");
                numbers(&format!("{path}.{name}"), &items[0], found);
            }
            _ => {}
        }
    }
    let sandbox = Sandbox::new();
    let fleet = "--devices 6 --duration 2h --rate 500k";
    let (mut result, mut limits) = (sandbox.result(0, &format!("run equipment {fleet}")), vec![]);
    for key in ["format", "machine", "samples", "scenario", "timelines"] {
        result[key].take();
    }
    result["fidelity"]["by_group"].take();
    numbers("", &result, &mut limits);
    // How many samples a query gets depends on the machine, and with that its percentiles.
    limits.retain(|limit| !limit.contains("latency_us.p") && !limit.contains("series"));
    limits.retain(|limit| !limit.contains("service_us.p") && !limit.contains("wait_us.p"));
    assert!(limits.len() > 200);
    let scenario = sandbox.exits(0, "scenarios equipment").stdout;
    sandbox.write("s.toml", format!("{scenario}\n[limits]\n{}", limits.join("\n")));
    sandbox.exits(0, &format!("run s.toml {fleet} --out r"));
}
