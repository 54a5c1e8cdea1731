//! `capacity` from the command line. What depends on timing is tested on simulated trials, beside
//! the search.

use serde_json::Value;

use crate::support::{Finished, Sandbox, named};

/// Limits that a slow machine meets too, and time for a few trials.
const BRIEFLY: &str = "--lookback 1h --shards 2 --p99 20s --trial 100ms --out out";

/// Whether a rate is confirmed in so little time depends on the machine.
fn capacity(sandbox: &Sandbox, arguments: &str) -> (Finished, Value) {
    let mut command = sandbox.command(&format!("capacity {arguments} {BRIEFLY}"));
    (Finished::of(&mut command), sandbox.json("out/result.json"))
}

#[test]
fn a_noisy_fleet_is_checked_in_mid_run_and_planned_at_a_hundred_million_devices() {
    let sandbox = Sandbox::new();
    let question = "--plan-devices 100M --outage 4h --outage-share 1/3 --message-bytes 1kB";
    let (finished, result) =
        capacity(&sandbox, &format!("factory --devices 40 --time 3s {question}"));
    assert!(matches!(finished.status, Some(0 | 3)), "{finished:?}");
    for (layer, tally) in result["conformance"]["layers"].as_object().unwrap() {
        assert!(tally["devices"].as_u64() > Some(0) && tally["differences"] == 0, "{layer}");
    }
    let estimate = |name| named(&result["plan"]["estimates"], name);
    let value = |name| estimate(name)["value"].as_f64().unwrap();
    // The groups' intervals and sensors make 0.16 rows a second, and noise adds a few.
    assert!((1.5e7..2e7).contains(&value("steady_per_s")));
    assert!((value("day_bytes") / value("steady_per_s") - 8.64e7).abs() < 1.0);
    assert_eq!(estimate("memory_bytes")["basis"], "extrapolated");
    assert_eq!(estimate("kafka_partitions")["basis"], "rule_of_thumb");
    finished.says(&["100,000,000 devices", "queries are left out", "Standard namespaces"]);
    finished.says(&["a rate may be only a burst"]);
    for chart in ["Latency against load", "Throughput against shards"] {
        assert!(sandbox.read("out/report.html").contains(chart), "{chart}");
    }
}

#[test]
fn a_stored_result_answers_another_question_with_its_dashboard_and_retention() {
    let sandbox = Sandbox::new();
    let (measured, first) =
        capacity(&sandbox, "dashboard --devices 40 --duration 2m --time 5s --headroom 50%");
    let plan = |flags: &str| {
        let result = sandbox.result(measured.status.unwrap(), &format!("plan out {flags}"));
        assert_eq!(result["searches"], first["searches"]);
        result["plan"].clone()
    };
    assert_eq!(plan(""), first["plan"]);
    let [week, month] = ["7d", "28d"]
        .map(|kept| plan(&format!("--plan-devices 2M --memory 8GB --retention {kept}")));
    let value = |plan: &Value, name| named(&plan["estimates"], name)["value"].as_f64().unwrap();
    let further = value(&month, "retained_memory_bytes") - value(&week, "retained_memory_bytes");
    assert!((further / value(&week, "memory_per_day_bytes") - 21.0).abs() < 1e-6);
    assert_eq!(month["question"]["headroom"], 0.5);
    assert!(value(&month, "nodes") * 8e9 >= 1.5 * value(&month, "retained_memory_bytes"));
    assert!(value(&month, "kafka_partitions") >= value(&month, "nodes"));
    assert!(value(&month, "tile_p99_s") > 0.0 && value(&month, "recover_s") > 0.0);

    // A rollup gains 1,440 bins a day, of some 40 bytes each, however short the scenario is.
    assert!((6e4..2e5).contains(&(value(&week, "memory_per_day_bytes") / 2e6)));

    sandbox.exits(2, "plan out --out out").complains(&["result.json"]);
    sandbox.exits(0, "run clean --devices 2 --out run");
    sandbox.exits(2, "plan run").complains(&["not a result of `dwellbench capacity`"]);
}

#[test]
fn a_node_with_too_little_memory_shrinks_the_fleet_and_passes_no_rate() {
    let (finished, result) = capacity(&Sandbox::new(), "bench --memory 1MB --time 1m");
    assert!(finished.with(1).stdout.contains("the fleet of 5,000 devices was shrunk"));
    assert_eq!(result["searches"][0]["gave_way"], "memory");
    assert_eq!(result["searches"][0]["last_pass"], Value::Null);
}

#[test]
fn a_limited_target_never_takes_more_than_its_rate_and_cannot_pass_unchecked() {
    let (finished, result) = capacity(&Sandbox::new(), "bench --target null:50k --time 1s");
    assert!(finished.with(3).stdout.contains("not checked: clean"));
    let fill = &result["fills"][0];
    // It may make up for a short idle time.
    assert!(fill["rows"].as_f64().unwrap() <= 5e4 * (fill["wall_s"].as_f64().unwrap() + 0.02));
}

#[test]
fn a_bad_question_is_refused_before_any_work() {
    let sandbox = Sandbox::with("plant.toml", "[plan]\nheadroom = 30\n");
    for (arguments, complaint) in [
        ("plant.toml", "plant.toml:2"),
        ("bench --outage-share 120%", "write a share"),
        ("bench --plan-devices 0", "whole number of devices"),
        ("bench --memory 16", "like 16GB"),
        ("bench --p99 100", "unit"),
        ("bench --lookback unlimited", "shorter --lookback"),
        ("bench --retention unlimited", "up to"),
        ("bench --interval 0", "--interval"),
        ("bench --target null:fast", "null:RATE"),
    ] {
        sandbox.exits(2, &format!("capacity {arguments} --out out")).complains(&[complaint]);
    }
    assert!(!sandbox.path("out").exists());
}

#[test]
fn a_fleet_that_rests_at_night_is_planned_at_its_rate_on_shift() {
    let shifts = "{ hours = ['Mon-Fri 06:00-22:00'], state = 'IDLE', silent = true }";
    let fleet = "[fleet]\ndevices = 10\n[[group]]\nname = 'pump'\ninterval = '10s'";
    let sandbox = Sandbox::with("s.toml", format!("{fleet}\n[behaviour.pump]\nshifts = {shifts}"));
    let (finished, result) = capacity(&sandbox, "s.toml --target null --time 1s");
    finished.complains(&["always on shift"]);
    let steady = named(&result["plan"]["estimates"], "steady_per_s")["value"].as_f64().unwrap();
    assert!((steady - 1.0).abs() < 0.02, "{steady}");
    assert_eq!(result["searches"][0]["shards"], Value::Null);
}

#[test]
fn a_target_that_is_too_slow_for_so_short_a_trial_is_not_failed() {
    let sandbox = Sandbox::new();
    let flags = "--devices 2 --lookback 1h --target null:1000 --trial 100ms --p99 25ms --time 1m";
    let finished = sandbox.exits(3, &format!("capacity bench {flags} --out out"));
    finished.complains(&["give a longer --trial"]);
}
