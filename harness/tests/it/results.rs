//! Reading `result.json`.

use dwellbench_record::{Command, ReadError, Record};
use serde_json::Value;

use crate::support::Sandbox;

/// Written by version 0.1.0. It must open for as long as format 1 is read, so never renew it.
const FORMAT_1: &str = include_str!("../data/run-format-1.json");

#[test]
fn a_stored_result_of_format_1_opens() {
    let Command::Run(run) = Record::from_json(FORMAT_1).unwrap().command else { panic!("no run") };
    let stored: Value = serde_json::from_str(FORMAT_1).unwrap();
    assert_eq!(stored["counts"]["rows"], run.load.latency.ack_us.histogram_ns.len());
    assert_eq!(stored["layers"][1]["rows_out"], run.layers[1].work.as_ref().unwrap().rows_out);
    let figures = run.fidelity.unwrap().fleet.figures;
    assert_eq!(stored["fidelity"]["true_changes"], figures.true_changes);
}

#[test]
fn unknown_keys_are_skipped_and_a_newer_format_is_refused() {
    let mut later: Value = serde_json::from_str(FORMAT_1).unwrap();
    for place in ["", "/latency", "/layers/0", "/scenario/noise", "/fidelity"] {
        later.pointer_mut(place).unwrap()["added_later"] = true.into();
    }
    Record::from_json(&later.to_string()).unwrap();
    later["format"] = 2.into();
    assert!(matches!(Record::from_json(&later.to_string()), Err(ReadError::Newer(2))));
}

#[test]
fn a_result_that_is_read_and_written_again_is_the_same() {
    let sandbox = Sandbox::new();
    sandbox.exits(0, "run factory --devices 10 --duration 2h --rate 100k --out r");
    let text = sandbox.read("r/result.json");
    assert!(Record::from_json(&text).unwrap().to_json() == text);
}
