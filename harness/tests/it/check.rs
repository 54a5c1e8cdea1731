//! `check`, on tables that `shape` made and on spoilt ones.

use serde_json::json;

use crate::support::Sandbox;

const FLEET: &str = "factory --devices 20 --duration 2h";
const CHECK: &str = "check events.csv --changes changes.csv --now 2023-11-14T22:30:00Z";

/// A flap at 300 s, and two statuses at 600 s.
const EVENTS: &str = "event_id,device_id,timestamp,status
1,a,1700000000,RUN
2,a,1700000300,STOP
3,a,1700000310,RUN
4,a,1700000600,IDLE
5,a,1700000600,STOP
";
const HEADER: &str = "device_id,changed_at,previous_status,status\n";

fn shaped(flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let said = sandbox.exits(0, &format!("generate {FLEET} --out events.csv")).stdout;
    let end = said.split_whitespace().last().unwrap();
    sandbox.exits(0, &format!("shape events.csv --now {end} --out shaped {flags}"));
    sandbox
}

fn with_changes(rows: &str) -> Sandbox {
    let sandbox = Sandbox::with("events.csv", EVENTS);
    sandbox.write("changes.csv", format!("{HEADER}{rows}"));
    sandbox
}

#[test]
fn right_tables_pass_in_any_order_and_score_as_the_run_does() {
    let sandbox = shaped("");
    let changes = sandbox.read("shaped/changes.csv");
    let backwards: Vec<_> = changes.lines().skip(1).collect::<Vec<_>>().into_iter().rev().collect();
    sandbox.write("changes.csv", format!("{HEADER}{}", backwards.join("\r\n")));
    let tables = "--changes changes.csv --current shaped/current.csv --rollup shaped/rollup.csv";
    // The kept rows are not handed in.
    sandbox
        .exits(0, &format!("check {FLEET} --strict {tables} --out checked"))
        .says(&["not checked"]);
    let run = sandbox.result(0, &format!("run {FLEET}"));
    let checked = sandbox.json("checked/result.json");
    assert_eq!(checked["counts"], run["counts"]);
    for figure in ["true_changes", "false_changes", "missed_changes"] {
        assert!(run["fidelity"][figure].is_u64());
        assert_eq!(checked["fidelity"][figure], run["fidelity"][figure], "{figure}");
    }
}

#[test]
fn another_dwell_is_named_as_the_cause() {
    let sandbox = shaped("--min-dwell 30s");
    let check = format!("check {FLEET} --changes shaped/changes.csv");
    sandbox.exits(1, &check).says(&["a pipeline whose dwell is 30s"]);
    sandbox.exits(0, &format!("{check} --min-dwell 30s"));
}

#[test]
fn a_missing_third_pass_is_named_as_the_cause() {
    let sandbox = with_changes("a,1700000000,,RUN\na,1700000310,RUN,RUN\na,1700000600,RUN,STOP\n");
    sandbox.exits(1, CHECK).says(&["a pipeline without the third pass"]);
}

#[test]
fn missing_and_extra_rows_are_counted_also_for_a_device_that_was_never_sent() {
    let sandbox = with_changes("a,1700000000,,RUN\nghost,1700000000,,RUN\n");
    let changes = &sandbox.result(1, CHECK)["layers"]["changes"];
    assert_eq!(json!([changes["missing"], changes["extra"]]), json!([1, 1]));
}

#[test]
fn the_other_order_of_tied_rows_is_counted_apart_unless_strict() {
    let sandbox = with_changes("a,1700000000,,RUN\na,1700000600,RUN,IDLE\n");
    sandbox.exits(0, CHECK).says(&["Counted apart"]);
    sandbox.exits(1, &format!("{CHECK} --strict"));
}

#[test]
fn a_table_that_cannot_be_read_is_not_blamed_on_the_pipeline() {
    let sandbox = with_changes("a,1700000000,,RUN\na,soon,RUN,STOP\n");
    sandbox.write("short.csv", "device_id,changed_at,status\na,1700000000,RUN\n");
    sandbox.exits(2, "check events.csv --changes changes.csv").complains(&["line 3", "changed_at"]);
    sandbox.exits(2, "check events.csv --changes short.csv").complains(&["previous_status"]);
}
