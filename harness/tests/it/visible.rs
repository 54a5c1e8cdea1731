//! Gates, limits and reports watch the latency until rows are visible, and not the ack.

use std::time::Duration;

use serde_json::{Value, json};

use crate::compare::{RESULT, STEADY, check, store};
use crate::driver::{Mishap, serve};
use crate::support::Sandbox;

const P50: &str = "latency.visible_us.p50";
const HELD: &str = "[fleet]\ndevices = 10\nduration = '2h'\n[pipeline.batching]\ntime = '1m'\n";

fn times(p50_ms: f64) -> Value {
    let latency = &serde_json::from_str::<Value>(RESULT).unwrap()["latency"];
    let (p50, p99) = (p50_ms * 1e3, p50_ms * 2e3);
    json!({"count": 1000, "p50": p50, "p99": p99, "histogram_ns": latency["ack_us"]["histogram_ns"]})
}

/// Stores a load of 10 s into a broker, with a repeat for each median until visible.
fn store_visible(sandbox: &Sandbox, folder: &str, medians_ms: &[f64], edit: impl Fn(&mut Value)) {
    store(sandbox, folder, &STEADY[..medians_ms.len()], |result| {
        result["setup"]["target"] = json!("kafka://broker/events");
        result["setup"]["events_per_s"] = json!(100);
        result["delivery"]["rows_acked"] = json!(1000);
        result["latency"]["scheduled"] = json!(true);
        result["latency"]["lateness"] =
            json!({"held_back_us": times(1.0), "generator_late_us": times(1.0)});
        result["latency"]["visible_us"] = times(medians_ms[0]);
        if medians_ms.len() > 1 {
            result["until_visible"]["samples"] = medians_ms.iter().map(|ms| times(*ms)).collect();
        }
        edit(result);
    });
}

#[test]
fn a_stall_behind_an_unchanged_ack_fails_the_gate_with_one_run_a_side_or_two() {
    let sandbox = Sandbox::new();
    for (before, after) in [(&[129.0][..], &[1060.0][..]), (&[129.0, 250.0], &[1060.0, 4000.0])] {
        store_visible(&sandbox, "a", before, |_| {});
        store_visible(&sandbox, "b", after, |_| {});
        assert_eq!(check(&sandbox, 1, "a b --on-inconclusive pass", P50)["verdict"], "fail");
        sandbox.exits(0, "compare b a --on-inconclusive pass");
    }
    store_visible(&sandbox, "a", &[129.0], |_| {});
    store_visible(&sandbox, "b", &[1060.0], |_| {});
    let printed = sandbox.exits(1, "compare a b").stdout;
    let row = printed.lines().find(|line| line.contains(P50)).expect(&printed);
    assert!(["fail", "129 ms", "1.06 s"].iter().all(|text| row.contains(text)), "{row}");
    assert!(printed.lines().all(|line| line.chars().count() <= 100), "{printed}");
    sandbox.exits(1, "compare a b --gate p50");
    sandbox.exits(0, "compare a b --gate ack_p50 --on-inconclusive pass");
    sandbox.exits(0, "compare a b --exact");
}

#[test]
fn one_run_a_side_does_not_fail_on_what_noise_or_the_harness_can_explain() {
    let sandbox = Sandbox::new();
    // Twice as long; ten times as long, but by little; a load of too few medians.
    for (before, after) in [(129.0, 260.0), (5.0, 50.0), (3000.0, 12_000.0)] {
        store_visible(&sandbox, "a", &[before], |_| {});
        store_visible(&sandbox, "b", &[after], |_| {});
        assert_eq!(check(&sandbox, 3, "a b", P50)["verdict"], "inconclusive");
    }
    store_visible(&sandbox, "a", &[129.0], |_| {});
    store_visible(&sandbox, "b", &[1060.0], |result| {
        result["latency"]["lateness"]["generator_late_us"] = times(450.0);
    });
    assert_eq!(check(&sandbox, 3, "a b", P50)["verdict"], "inconclusive");
    store_visible(&sandbox, "b", &[1060.0], |result| result["machine"]["cores"] = json!(64));
    assert_eq!(check(&sandbox, 0, "a b", P50)["verdict"], "advisory");
}

#[test]
fn repeats_show_a_small_change_and_a_slower_broker_alone_fails_nothing() {
    let sandbox = Sandbox::new();
    store_visible(&sandbox, "a", &STEADY, |_| {});
    store_visible(&sandbox, "b", &STEADY.map(|ms| ms * 1.2), |_| {});
    assert!((check(&sandbox, 1, "a b", P50)["change"].as_f64().unwrap() - 0.2).abs() < 1e-9);

    store_visible(&sandbox, "b", &STEADY, |result| {
        for sample in result["samples"].as_array_mut().unwrap() {
            sample["ack_us"]["p50"] = json!(sample["ack_us"]["p50"].as_f64().unwrap() * 2.0);
        }
    });
    assert_eq!(check(&sandbox, 0, "a b", "latency.ack_us.p50")["verdict"], "advisory");
    sandbox.exits(1, "compare a b --gate p50");
    sandbox.exits(0, "compare a b --gate visible_p50");
}

#[test]
fn a_side_without_latency_until_visible_is_named_and_never_passes_for_its_ack() {
    let sandbox = Sandbox::new();
    store_visible(&sandbox, "a", &STEADY, |_| {});
    store_visible(&sandbox, "b", &STEADY, |result| {
        result["latency"]["visible_us"].take();
        result["until_visible"] = json!({});
    });
    sandbox.exits(3, "compare a b --on-inconclusive pass").says(&["but not in the candidate"]);
    sandbox.exits(3, "compare b a").says(&["but not in the baseline"]);
    sandbox.exits(0, "compare a b --gate rate");
    sandbox.exits(0, "compare b b").says(&["only the ack is compared"]);
}

#[test]
fn each_repeat_and_each_turn_keeps_its_latency_and_the_report_charts_it() {
    let sandbox = Sandbox::with("all/s.toml", HELD);
    let result = sandbox.result(0, "run all/s.toml --repeat 2 --rate 50k");
    assert_eq!(result["until_visible"]["samples"].as_array().unwrap().len(), 2);
    let points = result["until_visible"]["series"].as_array().unwrap().iter();
    let rows: u64 = points.map(|point| point["rows_acked"].as_u64().unwrap()).sum();
    assert_eq!(result["counts"]["rows"], rows);
    let page = sandbox.read("r/report.html");
    assert!(page.contains("<dt>Latency until visible</dt>"));
    assert!(page.contains("<figcaption>Latency until visible over time"));

    // Whether so few runs pass depends on the machine.
    sandbox.command("compare engine engine --repeat 3 --out o -- all/s.toml").output().unwrap();
    let samples = &sandbox.json("o/candidate/result.json")["until_visible"]["samples"];
    assert_eq!(samples.as_array().unwrap().len(), 3);
    sandbox.exits(0, "suite all --baseline base --accept --out first");
    sandbox.command("suite all --baseline base --out second").output().unwrap();
    for folder in ["o", "second"] {
        let checks = &sandbox.json(&format!("{folder}/gate.json"))["scenarios"][0]["checks"];
        let median = checks.as_array().unwrap().iter().find(|check| check["figure"] == P50);
        assert_ne!(median.expect(folder)["verdict"], "advisory");
    }
}

#[test]
fn a_limit_on_p99_and_the_p99_of_capacity_bind_the_latency_until_visible() {
    let (flags, _, _runtime) = serve("/Visible", |_| Some(Mishap::Delay(Duration::from_secs(1))));
    let limits = "[limits]\np99 = '<= 500ms'\nack_p99 = '<= 1h'";
    let sandbox = Sandbox::with("s.toml", format!("{HELD}{limits}"));
    let failed = sandbox.exits(1, &format!("run s.toml --duration 20m {flags}"));
    failed.says(&["a limit is broken: latency.visible_us.p99\n", "latency.ack_us.p99"]);

    let briefly = "--lookback 1h --p99 500ms --trial 100ms --time 6s";
    sandbox.command(&format!("capacity s.toml {briefly} {flags}")).output().unwrap();
    let search = &sandbox.json("out/result.json")["searches"][0];
    assert!(search["trials"][0]["p99_us"].as_f64() >= Some(9e5), "{search}");
    assert!(search["last_pass"].is_null(), "{search}");

    sandbox.write("s.toml", "[fleet]\ndevices = 5\n[limits]\np99 = '<= 1h'\nvisible_p99 = '<= 1h'");
    let limits = &sandbox.result(3, "run s.toml --duration 1h")["limits"];
    assert_eq!(limits[0]["figure"], "latency.ack_us.p99");
    assert_eq!(limits[1]["verdict"], "inconclusive");
}
