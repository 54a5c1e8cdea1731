//! What the commands say of a pipeline that is not ours, and that answers only the changes.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

const FLEET: &str = "factory --devices 30 --duration 3h";

/// Insists on one of these exit statuses, and returns what was printed.
#[track_caller]
fn exits(folder: &TempDir, statuses: &[i32], arguments: &str) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_dwellbench-own-target"));
    let done = command.current_dir(folder).args(arguments.split(' ')).output().expect("it starts");
    let said = String::from_utf8([done.stdout, done.stderr].concat()).expect("it is text");
    assert!(statuses.iter().any(|status| done.status.code() == Some(*status)), "{said}");
    said
}

fn result(folder: &TempDir) -> Value {
    let text = std::fs::read(folder.path().join("out/result.json")).expect("there is a result");
    serde_json::from_slice(&text).expect("it is JSON")
}

#[test]
fn a_right_pipeline_passes_with_its_note_and_can_be_a_baseline() {
    let (folder, run) = (TempDir::new().unwrap(), format!("run {FLEET} --target memory:// --out"));
    let said = exits(&folder, &[0], &format!("{run} out"));
    assert!(
        said.contains("Not judged: clean, dedup, current, rollup, transitions, feed"),
        "{said}"
    );
    let found = result(&folder);
    assert_eq!(
        [&found["notes"], &found["problems"]],
        [&json!(["no row crosses a network"]), &json!([])]
    );
    exits(&folder, &[0], "compare baseline out --accept");
    exits(&folder, &[0], &format!("{run} again"));
    exits(&folder, &[0], "compare baseline again --exact");
    let said = exits(&folder, &[3], &format!("{run} out --layers changes,Rollup"));
    assert!(said.contains("--layers demands rollup"), "{said}");
}

#[test]
fn run_and_play_name_the_cause_of_wrong_answers() {
    let folder = TempDir::new().unwrap();
    exits(&folder, &[0], &format!("generate {FLEET} --out rows.csv"));
    exits(&folder, &[0], "play rows.csv --copies 2 --target memory:// --out out");
    for command in [&format!("run {FLEET}"), "play rows.csv --copies 2"] {
        let said =
            exits(&folder, &[1], &format!("{command} --target memory://?dwell=10s --out out"));
        assert!(said.contains("these match a pipeline whose dwell is 10s"), "{said}");
        assert_eq!(result(&folder)["causes"][0]["pipeline"], "whose dwell is 10s");
    }
}

#[test]
fn a_pipeline_that_leaves_out_what_it_may_passes_with_the_same_scores() {
    let (folder, run) =
        (TempDir::new().unwrap(), format!("run {FLEET} --out out --target memory://"));
    exits(&folder, &[0], &run);
    let whole = result(&folder);
    let said = exits(&folder, &[0], &format!("{run}?brief=true"));
    for note in ["first state", "no previous_status", "none is finer in: kept, changes"] {
        assert!(said.contains(note), "{said}");
    }
    let brief = result(&folder);
    assert!(brief["layers"][1]["check"]["rows"].as_u64() > Some(10_000), "{}", brief["layers"]);
    for figure in ["true_changes", "false_changes", "missed_changes", "time_wrong"] {
        assert!(whole["fidelity"][figure].is_number(), "{figure}");
        assert_eq!(brief["fidelity"][figure], whole["fidelity"][figure], "{figure}");
    }
    let said = exits(&folder, &[1], &format!("{run}?brief=true&dwell=10s"));
    assert!(said.contains("these match a pipeline whose dwell is 10s"), "{said}");
    exits(&folder, &[0], &format!("generate {FLEET} --out rows.csv"));
    exits(&folder, &[0], "play rows.csv --copies 2 --target memory://?brief=true --out out");
}

#[test]
fn what_was_not_observed_is_a_dash() {
    let folder = TempDir::new().unwrap();
    let said =
        exits(&folder, &[1], &format!("run {FLEET} --target memory://?dwell=unlimited --out out"));
    let said = said.split_whitespace().collect::<Vec<_>>().join(" ");
    for figure in ["time wrong - ", "leaked duplicates - ", "lost readings - "] {
        assert!(said.contains(figure), "{said}");
    }
    let found = result(&folder);
    assert!(found["fidelity"]["leaked_duplicates"].is_null() && found["counts"]["kept"].is_null());
    exits(&folder, &[0], "report out");
}

#[test]
fn capacity_keeps_the_note_and_judges_only_what_is_answered() {
    let folder = TempDir::new().unwrap();
    let briefly = "--devices 5 --lookback 1h --p99 20s --trial 100ms --time 3s --out out";
    let said = exits(&folder, &[0, 3], &format!("capacity factory --target memory:// {briefly}"));
    assert!(
        said.contains("Note: no row crosses a network") && !said.contains("not checked"),
        "{said}"
    );
    assert_eq!(result(&folder)["conformance"]["layers"]["changes"]["differences"], 0);
}
