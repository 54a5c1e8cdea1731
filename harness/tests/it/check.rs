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
    sandbox.exits(0, &format!("{check} --min-dwell 30s")).says(&["hand in --kept too"]);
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
    sandbox.write("short.csv", "device_id,changed_at\na,1700000000\n");
    sandbox.exits(2, "check events.csv --changes changes.csv").complains(&["line 3", "changed_at"]);
    sandbox
        .exits(2, "check events.csv --changes short.csv")
        .complains(&["--changes-columns status=NAME"]);
}

#[test]
fn the_columns_may_have_the_users_names() {
    let sandbox = Sandbox::with("events.csv", EVENTS);
    sandbox.write(
        "changes.csv",
        "state,was,machine,since\nRUN,,a,1700000000\nSTOP,IDLE,a,1700000600\n",
    );
    sandbox.write("kept.csv", EVENTS.replace("event_id", "id"));
    let named =
        format!("{CHECK} --changes-columns device_id=machine,changed_at=since,status=state");
    sandbox.exits(0, &format!("{named} --kept kept.csv --kept-columns event_id=id"));
    sandbox.exits(1, &format!("{named},previous_status=was")).says(&["\"IDLE\" to \"STOP\""]);
    for (more, complaint) in [
        (",previous_status=before", "--changes-columns previous_status=before: there is no column"),
        (",state=status", "the fields are device_id, changed_at, previous_status, status"),
        (",status=was", "status is named twice"),
        (" --kept kept.csv", "name yours with --kept-columns event_id=NAME"),
        (" --rollup-columns bin=minute", "--rollup <FILE>"),
    ] {
        sandbox.exits(2, &format!("{named}{more}")).complains(&[complaint]);
    }
}

#[test]
fn a_time_zone_is_named_in_every_table_and_such_changes_are_not_scored() {
    let sandbox = shaped("");
    for table in ["changes", "current", "rollup"] {
        let rows = sandbox.read(&format!("shaped/{table}.csv"));
        sandbox.write(&format!("{table}.csv"), rows.replace("Z,", "+02:00,"));
    }
    let tables = "--changes changes.csv --current current.csv --rollup rollup.csv";
    let result = sandbox.result(1, &format!("check {FLEET} {tables}"));
    let causes = result["causes"].as_array().unwrap();
    assert_eq!(causes.len(), 3, "{causes:?}");
    assert!(causes.iter().all(|it| it["pipeline"] == "whose times are 2h early"), "{causes:?}");
    assert!(result["fidelity"].is_null());
    assert!(result["check_notes"][0].as_str().unwrap().contains("not scored"));
}

#[test]
fn a_cause_is_not_named_if_the_right_devices_refute_it() {
    let sandbox = with_changes("a,1700000000,,RUN\n");
    sandbox.exits(1, CHECK).says(&["The likely cause"]);
    let others = ["b", "c"].map(|id| EVENTS.split_once('\n').unwrap().1.replace('a', id));
    sandbox.write("events.csv", format!("{EVENTS}{}", others.concat()));
    let right = ["b", "c"].map(|id| format!("{id},1700000000,,RUN\n{id},1700000600,RUN,STOP\n"));
    sandbox.write("changes.csv", format!("{HEADER}a,1700000000,,RUN\n{}", right.concat()));
    assert_eq!(sandbox.result(1, CHECK)["causes"], json!([]));
}

#[test]
fn a_table_without_rows_passes_neither_behind_a_fast_clock_nor_before_the_first_row() {
    let line = |minute: u32, ahead: u32, status: &str| {
        let [stamp, arrival] =
            [minute + ahead, minute].map(|it| format!("2026-01-01T00:{it:02}:00Z"));
        format!("{minute},a,{stamp},{arrival},{status}\n")
    };
    let sandbox = Sandbox::with("changes.csv", HEADER);
    for (ahead, status) in [(0, 1), (2, 3)] {
        let rows = [line(0, 0, "ON"), line(10, 0, "OFF"), line(20, 0, "ON"), line(30, ahead, "ON")];
        sandbox.write(
            "e.csv",
            "event_id,device_id,timestamp,arrival,status\n".to_owned() + &rows.concat(),
        );
        let checked = sandbox.exits(status, "check e.csv --changes changes.csv --watermark 1m");
        assert_eq!(checked.stdout.contains("stamped further ahead"), ahead > 0);
    }
    sandbox.exits(3, &format!("check {FLEET} --changes changes.csv --now 2025-01-01T00:00:00Z"));
}
