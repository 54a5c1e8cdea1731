//! `play`: a file as load.

use crate::support::Sandbox;

const EVENTS: &str = "event_id,device_id,timestamp,status
1,a,2024-01-01T00:00:00Z,RUN
2,a,2024-01-01T00:05:00Z,STOP
3,a,2024-01-01T00:10:00Z,STOP
";

#[test]
fn a_played_file_gives_the_answers_of_shape() {
    let sandbox = Sandbox::new();
    sandbox.exits(0, "generate factory --devices 12 --duration 2h --out events.csv");
    sandbox.exits(0, "shape events.csv --out shaped");
    sandbox.exits(0, "play events.csv --out played --batch-rows 100");
    assert_eq!(sandbox.read("played/changes.csv"), sandbox.read("shaped/changes.csv"));
    let counts = |out: &str| sandbox.json(&format!("{out}/result.json"))["counts"].clone();
    assert_eq!(counts("played"), counts("shaped"));
    sandbox.exits(0, "play events.csv --out played --copies 3");
    assert_eq!(counts("played")["kept"], 3 * counts("shaped")["kept"].as_u64().unwrap());
}

#[test]
fn copies_are_named_and_all_times_are_shifted() {
    let sandbox = Sandbox::with("events.csv", EVENTS);
    let play = "play events.csv --copies 2 --start 2030-06-01T12:00:00Z --speed 6000";
    assert_eq!(sandbox.result(0, play)["latency"]["scheduled"], true);
    assert_eq!(
        sandbox.read("r/changes.csv"),
        "device_id,changed_at,previous_status,status
a,2030-06-01T12:00:00Z,,RUN
a,2030-06-01T12:05:00Z,RUN,STOP
a#2,2030-06-01T12:00:00Z,,RUN
a#2,2030-06-01T12:05:00Z,RUN,STOP
"
    );
}

#[test]
fn a_copy_never_takes_the_name_of_a_device() {
    let sandbox = Sandbox::with("events.csv", format!("{EVENTS}4,a#2,2024-01-01T00:10:00Z,RUN\n"));
    sandbox.exits(2, "play events.csv --copies 2").complains(&["a#2"]);
}

#[test]
fn a_target_that_answers_nothing_does_not_pass() {
    Sandbox::with("events.csv", EVENTS).exits(3, "play events.csv --target null --out out");
}
