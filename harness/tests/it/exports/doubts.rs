//! Answers that cannot be right get a warning, whose option mends them.

use super::{at, run, sandbox, shape, usual_lines};

#[test]
fn every_command_gives_the_same_warning() {
    let sandbox = sandbox();
    let commands = [
        "shape --out o",
        "profile --out p",
        "sweep --out s",
        "fit --out f.toml",
        "label --out l.csv",
        "explain --device plug-1",
        "play --out r",
    ];
    for command in commands {
        run(&sandbox, 0, &format!("{command} tasmota.csv")).complains(&["years from the rest"]);
    }
}

#[test]
fn an_id_that_wraps_needs_another_dedup_key() {
    let sandbox = sandbox();
    shape(&sandbox, "seqwrap.csv").warns(&["64 of the first 320 rows", "--dedup-key id+timestamp"]);
    let shaped = shape(&sandbox, "seqwrap.csv --dedup-key id+timestamp").quiet();
    assert_eq!(shaped.count("kept"), 320);
    assert!(shaped.changes_of("p").contains("08:46:40 FAULT"));

    // The counter wraps only after the rows that are looked at closely, and after 2h08m.
    let line = |nth: u32| {
        let (device, turn) = (nth % 400, nth / 400);
        format!("{},d{device},{time},{time},RUN\n", turn % 256, time = 1_773_648_000 + 30 * turn)
    };
    let rows: String = (0..400 * 260).map(line).collect();
    sandbox.write("late.csv", format!("event_id,device_id,timestamp,arrival,status\n{rows}"));
    shape(&sandbox, "late.csv").warns(&["--dedup-key id+timestamp"]);
    shape(&sandbox, "late.csv --lookback 2h").quiet();
}

#[test]
fn signals_that_were_merged_get_a_warning() {
    let sandbox = sandbox();
    shape(&sandbox, "two-signals.csv")
        .warns(&["\"spindle\" and \"door\"", "--column device_id=DEVICE+SENSOR"]);
    let shaped =
        shape(&sandbox, "two-signals.csv --column device_id=device_id+sensor --min-dwell 10s");
    assert_eq!(shaped.quiet().table("changes").len(), 2);
    sandbox.write("tag.csv", sandbox.read("two-signals.csv").replace("sensor", "tag"));
    shape(&sandbox, "tag.csv").warns(&["--column sensor=\"tag\""]);
    sandbox.write("unnamed.csv", sandbox.read("influx-ann.csv").replace("_field", "what"));
    shape(&sandbox, "unnamed.csv").warns(&["--column sensor=NAME"]);
    shape(&sandbox, "datetime2.csv --column timestamp=Date")
        .warns(&["--column timestamp=DATE+TIME"]);
    shape(&sandbox, "ha-mixed.csv").warns(&["\"sensor.temp\" look like measurements"]);

    let both = |minute, status: &str| {
        ["a", "b"].map(|it| format!("pump-1,{},{it},{status}", at(minute))).join("\n")
    };
    sandbox.write("alike.csv", format!("device_id,timestamp,sensor,status\n{}", usual_lines(both)));
    shape(&sandbox, "alike.csv").gives_the_usual("pump-1");
}

#[test]
fn names_that_look_alike_and_differ_get_a_warning() {
    let sandbox = sandbox();
    let (first, second) = (at(0), at(5));
    let rows = format!("press 1,{first},Störung\npress\u{a0}1,{second},Sto\u{308}rung\n");
    sandbox.write("twins.csv", format!("device_id,timestamp,status\n{rows}"));
    shape(&sandbox, "twins.csv")
        .warns(&[r#""press\u{a0}1" look alike"#, r#""STO\u{308}RUNG" and "ST\u{d6}RUNG""#]);
}

#[test]
fn rows_of_which_nothing_is_left_get_a_warning() {
    let sandbox = sandbox();
    shape(&sandbox, "vib.csv").warns(&["rounded to 0", "--decimals none"]);
    assert!(!shape(&sandbox, "vib.csv --decimals 3").said.stderr.contains("rounded to 0"));
    run(&sandbox, 0, "sweep kind.csv --out s").complains(&["\"status\"", "--column kind="]);
    shape(&sandbox, "kind.csv --column kind=").gives_the_usual("pump-1");
    run(&sandbox, 0, "sweep thresh.csv --out s")
        .complains(&["no row has a status", "--status-from"]);
    let shaped = shape(&sandbox, "thresh.csv --status-from 'RUN>10,STOP<5'");
    shaped.gives_the_usual("washer");
}

#[test]
fn ids_that_a_spreadsheet_has_changed_get_a_warning() {
    let sandbox = sandbox();
    let with_ids = |ids: [&str; 2]| {
        let rows =
            usual_lines(|minute, it| format!("{},{},{it}", ids[minute as usize % 2], at(minute)));
        sandbox.write("e.csv", format!("device_id,timestamp,status\n{rows}"));
        shape(&sandbox, "e.csv")
    };
    with_ids(["8.6E+14"; 2]).warns(&["\"8.6E+14\"", "spreadsheet has rounded"]);
    with_ids(["7", "7.0"]).warns(&["count as two devices"]);
    with_ids(["86E14"; 2]).gives_the_usual("86E14");
}
