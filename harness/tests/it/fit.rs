//! `profile` and `fit`, on files whose noise is known.

use std::fmt::Write;

use serde_json::json;

use crate::support::Sandbox;

const FLEET: &str = r#"
[fleet]
devices = 60
duration = "6h"
gateway_size = 2

[[group]]
name = "pump"
interval = "10s"

[noise.resends]
probability = 0.03

[noise.flaps]
every = "20m"
burst_every = "unlimited"
sustained_every = "unlimited"
noisy_devices = 0
noisy_share = 0

[noise.outages]
every = "1h"
lasts = { median = "3m", p99 = "10m" }
"#;

/// A reading every 10 s for 10 minutes. Those from 200 s to 290 s arrive at 300 s, the one at 400 s
/// is a flap, and the first comes again after 45 s.
fn one_device() -> String {
    let mut text = "event_id,device_id,timestamp,arrival,status\n".to_owned();
    let rows = (0..60).map(|id| (id, if (20..30).contains(&id) { 300 } else { 10 * id }));
    for (id, arrival) in rows.chain([(0, 45)]) {
        let status = if id == 40 { "FAULT" } else { "RUN" };
        let (stamped, arrived) = (1_700_000_000 + 10 * id, 1_700_000_000 + arrival);
        writeln!(text, "{id},=pump,{stamped},{arrived},{status}").unwrap();
    }
    text
}

#[test]
fn a_profile_finds_the_copy_the_outage_and_the_flap() {
    let sandbox = Sandbox::new();
    sandbox.write("events.csv", one_device());
    sandbox.exits(0, "profile events.csv --out out");
    let found = sandbox.json("out/result.json");
    let (timing, flapper) = (&found["timing"], &found["flappers"][0]);
    assert_eq!(json!([found["repeats"], found["copies"]["count"]]), json!([57, 1]));
    assert_eq!(json!([timing["buffered_rows"], timing["out_of_order"]]), json!([10, 0]));
    assert_eq!(
        json!([flapper["outages"], flapper["transitions"], flapper["changes"]]),
        json!([1, 2, 0])
    );
    assert!(sandbox.read("out/devices.csv").contains("\n'=pump,"));
    assert!(sandbox.read("out/report.html").contains("<svg"));
}

#[test]
fn a_profile_draws_run_lengths_and_gives_the_greatest_times() {
    let sandbox = Sandbox::new();
    sandbox.write("events.csv", one_device());
    let said = sandbox.exits(0, "profile events.csv --out out").stdout;
    let line = |start| said.lines().rfind(|line| line.trim_start().starts_with(start)).unwrap();
    assert!(line("from timestamp to arrival").ends_with("1m40s"), "{said}");
    // The one whole run lasts 10 s, which is twelve bands after the first.
    assert!(line("FAULT").contains(&format!(" {}█·", "·".repeat(12))), "{said}");
    assert!(sandbox.read("out/report.html").contains("Run lengths of FAULT"));
}

#[test]
fn without_arrivals_nothing_is_said_of_delays_or_outages() {
    let sandbox = Sandbox::new();
    sandbox.write("events.csv", one_device());
    for command in ["profile events.csv --out out", "fit events.csv --out fitted.toml"] {
        let said = sandbox.exits(0, &format!("{command} --column arrival=")).stdout;
        assert!(said.contains("ingestion_time()"), "{said}");
    }
    assert!(sandbox.json("out/result.json")["timing"].is_null());
    assert!(!sandbox.read("fitted.toml").contains("[noise.outages]"));
}

#[test]
fn a_fit_recovers_the_rates_of_resends_flaps_and_outages() {
    let sandbox = Sandbox::new();
    sandbox.write("fleet.toml", FLEET);
    sandbox.exits(0, "generate fleet.toml --out events.csv");
    sandbox.exits(0, "fit events.csv --out fitted.toml --report report");
    let text = sandbox.read("fitted.toml");
    let noise = &text.parse::<toml::Table>().unwrap()["noise"];
    let every = |kind: &str| {
        let span: dwellbench_proto::Span = noise[kind]["every"].as_str().unwrap().parse().unwrap();
        span.as_secs_f64()
    };
    let resends = noise["resends"]["probability"].as_float().unwrap();
    for (fitted, set) in [(resends, 0.03), (every("flaps"), 1200.0), (every("outages"), 3600.0)] {
        assert!((fitted / set - 1.0).abs() < 0.2, "{fitted} for {set} in:\n{text}");
    }
    assert!(text.contains("is an assumption"), "{text}");
    sandbox.exits(0, "run fitted.toml --duration 1h --out run");
}

#[test]
fn repeats_in_bursts_are_not_taken_for_a_reporting_interval() {
    let (sandbox, mut text) = (Sandbox::new(), "device_id,timestamp,status\n".to_owned());
    for row in 0..1000 {
        let (second, status) = (600 * (row / 10) + row % 10, ["ON", "OFF"][row / 10 % 2]);
        writeln!(text, "a,{},{status}", 1_700_000_000 + second).unwrap();
    }
    sandbox.write("events.csv", text);
    sandbox.exits(0, "fit events.csv --out fitted.toml");
    assert!(!sandbox.read("fitted.toml").contains("interval = \"1s\""));
}

#[test]
fn a_file_with_nothing_to_fit_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("events.csv", "device_id,timestamp,status\na,1700000000,RUN\n");
    sandbox.exits(2, "fit events.csv --out fitted.toml").complains(&["nothing to fit"]);
    assert!(!sandbox.path("fitted.toml").exists());
}
