//! Commands that take a scenario or a file, and `sweep` on a file.

use serde_json::{Value, json};

use crate::support::Sandbox;

/// `a` settles on RUN, and on STOP until a late row takes that back. `b` only flaps. The id 1 comes
/// again after 50 s.
const EVENTS: &str = "event_id,device_id,timestamp,arrival,status
1,a,1700000000,1700000000,RUN
1,a,1700000000,1700000050,RUN
2,a,1700000100,1700000100,STOP
1,b,1700000280,1700000280,RUN
2,b,1700000290,1700000290,STOP
3,a,1700000110,1700000300,RUN
";

fn cells(sandbox: &Sandbox, figures: &[&str]) -> Value {
    let result = sandbox.json("out/result.json");
    let of_cell = |cell: &Value| figures.iter().map(|name| cell[name].clone()).collect::<Value>();
    result["grids"][0]["cells"].as_array().expect("a list").iter().map(of_cell).collect()
}

#[test]
fn a_sweep_of_a_file_counts_what_needs_no_truth() {
    let sandbox = Sandbox::new();
    sandbox.write("log.txt", EVENTS);
    let said = sandbox.exits(0, "sweep log.txt --lookback 10s,1m --min-dwell 0s,1m --out out");
    assert!(said.stdout.contains("does not say what really happened"), "{}", said.stdout);
    assert_eq!(
        cells(&sandbox, &["duplicates", "changes", "retractions", "vanished"]),
        json!([[0, 3, 0, 0], [0, 0, 1, 1], [1, 3, 0, 0], [1, 0, 1, 1]])
    );
    assert!(sandbox.read("out/sweep.csv").contains("\n60,0,1,3,,,"));
}

#[test]
fn a_sweep_of_a_generated_file_agrees_with_that_of_its_scenario() {
    let sandbox = Sandbox::new();
    let (fleet, axes) =
        ("factory --devices 12 --duration 2h", "--lookback 10s,1h --min-dwell 0s,1m");
    let figures = ["kept", "duplicates"];
    sandbox.exits(0, &format!("sweep {fleet} {axes} --out out"));
    let simulated = cells(&sandbox, &figures);
    sandbox.exits(0, &format!("generate {fleet} --out events.csv"));
    sandbox.exits(0, &format!("sweep events.csv {axes} --out out"));
    assert_eq!(cells(&sandbox, &figures), simulated);
}

#[test]
fn without_arrivals_a_sweep_gives_the_kql_in_place_of_lookbacks() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", EVENTS);
    let said = sandbox.exits(0, "sweep log.csv --column arrival= --out out").stdout;
    assert!(said.contains("ingestion_time()") && !said.contains("duplicates caught"), "{said}");
}

#[test]
fn a_flag_for_the_other_kind_of_input_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", EVENTS);
    sandbox.write("fleet.txt", "[fleet]\ndevices = 2\n");
    sandbox.exits(2, "sweep log.csv --seed 3").complains(&["--seed is for a scenario"]);
    sandbox.exits(2, "sweep log.csv --seeds 3").complains(&["dwellbench fit"]);
    sandbox.exits(2, "sweep fleet.txt --no-header").complains(&["fleet.txt is a scenario"]);
    sandbox.exits(2, "sweep gone.csv --no-header").complains(&["no file or built-in"]);
}

#[test]
fn a_pasted_lookalike_in_a_scenario_is_named() {
    let sandbox = Sandbox::new();
    for (line, said) in [
        ("devices\u{a0}= 5", "2:8: this is a no-break space"),
        ("devices =\u{a0}5", "2:10: this is a no-break space"),
        ("\u{a0} devices = 5", "2:1: this is a no-break space"),
        ("\u{a0}", "2:1: this is a no-break space"),
        ("devices = 5\u{200b}", "2:12: this is an invisible character"),
        ("duration = “1h”", "2:12: this is a curly quote"),
        ("devics = 5 #\u{a0}few", "did you mean `devices`"),
    ] {
        sandbox.write("fleet.toml", format!("[fleet]\n{line}\nseed = 1\n"));
        sandbox.exits(2, "sweep fleet.toml").complains(&[said]);
    }
}
