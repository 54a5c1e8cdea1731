//! `shape`: a file through the layers.

use std::io::Write;
use std::process::Stdio;

use crate::support::{Finished, Sandbox};

/// Out of order of arrival, with a resend, a flap, a heartbeat and a time that is none.
const EVENTS: &str = "event_id,device_id,timestamp,arrival,status,value\n\
    5,=pump,2026-01-01T08:10:00Z,2026-01-01T08:10:00Z,stopped,-2.34\n\
    1,=pump,2026-01-01T08:00:00Z,2026-01-01T08:00:00Z,running,20\n\
    1,=pump,2026-01-01T08:00:00Z,2026-01-01T08:00:30Z,running,20\n\
    2,=pump,2026-01-01T08:05:00Z,2026-01-01T08:05:00Z,fault,21\n\
    3,=pump,2026-01-01T08:05:10Z,2026-01-01T08:05:10Z,running,22\n\
    6,=pump,2026-01-01T08:15:00Z,2026-01-01T08:15:00Z,heartbeat,\n\
    7,=pump,noon,2026-01-01T08:15:00Z,running,\n";
const CHANGES: &str = "device_id,changed_at,previous_status,status\n\
    '=pump,2026-01-01T08:00:00Z,,RUNNING\n\
    '=pump,2026-01-01T08:10:00Z,RUNNING,STOPPED\n";

#[test]
fn a_file_gives_its_tables_and_counts() {
    let sandbox = Sandbox::with("e.csv", EVENTS);
    let complaints = ["header on line 1", "e.csv: line 8: the timestamp \"noon\" is not a time"];
    sandbox.exits(0, "shape e.csv --out o").complains(&complaints);
    assert_eq!(sandbox.read("o/changes.csv"), CHANGES);
    assert_eq!(sandbox.read("o/transitions.csv"), "device_id,transitions\n'=pump,3\n");
    let (header, row) = ("device_id,timestamp,status,sensor,value", "'=pump,2026-01-01T08:10:00Z");
    assert_eq!(sandbox.read("o/current.csv"), format!("{header}\n{row},STOPPED,,-2.3\n"));
    let bin = "\n'=pump,,2026-01-01T08:05:00Z,2,21.5,21.0,22.0\n";
    assert!(sandbox.read("o/rollup.csv").contains(bin));
    let result = sandbox.json("o/result.json");
    let counts = ["rows", "malformed", "ignored", "duplicates", "kept"];
    assert_eq!(counts.map(|name| result["counts"][name].as_u64().unwrap()), [7, 1, 1, 1, 4]);
    assert_eq!(result["now"], "2026-01-01T08:15:00Z");
}

#[test]
fn lookback_dwell_window_and_now_change_the_answers() {
    let sandbox = Sandbox::with("e.csv", EVENTS);
    let shaped = |options: &str| {
        let result = sandbox.result(0, &format!("shape e.csv {options}"));
        let changes = sandbox.read("r/changes.csv").lines().count() - 1;
        (result["counts"]["kept"].as_u64().unwrap(), changes)
    };
    assert_eq!(shaped("--lookback 10s --shards 3"), (5, 2));
    assert_eq!(shaped("--min-dwell 0"), (4, 4));
    assert_eq!(shaped("--window 6m"), (4, 1));
    assert_eq!(shaped("--now 2026-01-01T08:09:00Z"), (3, 1));
}

#[test]
fn standard_input_that_needs_sorting_gives_the_same_changes() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("shape - --out o");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(EVENTS.as_bytes()).unwrap();
    Finished::from(child).with(0);
    assert_eq!(sandbox.read("o/changes.csv"), CHANGES);
}

#[test]
fn file_options_read_a_log_without_a_header() {
    let log = "01/02/2026 09:00|mode|on\n01/02/2026 09:01|load|7\n01/02/2026 09:05|mode|off\n";
    let sandbox = Sandbox::with("log", log);
    let command = "shape log --out o --min-dwell 0 --no-header --delimiter | --where 2=mode \
                   --column timestamp=1 --column status=3 --set device_id=m --timezone +01:00";
    sandbox.exits(2, command).complains(&["log: line 1", "--date-order"]);
    sandbox.exits(0, &format!("{command} --date-order day-first")).complains(&["nothing to go by"]);
    assert!(sandbox.read("o/changes.csv").ends_with("\nm,2026-02-01T08:05:00Z,ON,OFF\n"));
}

#[test]
fn bad_input_is_refused_and_no_input_is_overwritten() {
    let sandbox = Sandbox::with("e.csv", EVENTS);
    sandbox.exits(2, "shape absent.csv --out o").complains(&["absent.csv"]);
    sandbox.exits(2, "shape e.csv --out o --column state=status").complains(&["is not a field"]);
    sandbox.exits(2, "shape e.csv --out o --timezone Mars").complains(&["Europe/Berlin"]);
    sandbox.write("current.csv", EVENTS);
    sandbox.exits(2, "shape current.csv --out .").complains(&["the same file"]);
    assert_eq!(sandbox.read("current.csv"), EVENTS);
}
