//! A run that would not fit in memory is refused before it starts.

use crate::support::Sandbox;

#[test]
fn a_fleet_beyond_the_machine_is_refused_with_what_would_fit() {
    let sandbox = Sandbox::new();
    let refused = sandbox.exits(2, "run bench --devices 2000000 --duration 10d --out r");
    refused.complains(&["would take about", "TB of memory", "are free", "devices would fit"]);
    assert!(!sandbox.path("r").exists());
}

#[test]
fn the_fleet_that_is_said_to_fit_is_admitted_and_an_engine_elsewhere_does_not_count() {
    let (sandbox, flags) = (Sandbox::new(), "--memory 190MB --out r");
    let refused = sandbox.exits(2, &format!("run bench --devices 2000 {flags}"));
    let before = refused.stderr.split(" devices would fit").next().unwrap();
    let devices = before.rsplit(' ').next().unwrap();
    sandbox.exits(0, &format!("run bench --devices {devices} {flags}"));
    let elsewhere = "--target grpc://127.0.0.1:1 --timeout 100ms";
    sandbox.exits(3, &format!("run bench --devices 2000 {flags} {elsewhere}"));
}

#[test]
fn too_many_copies_of_a_file_are_refused() {
    let rows =
        "device_id,timestamp,status\npress,2026-01-01T00:00:00Z,ON\npress,2026-01-01T01:00:00Z,OFF";
    let sandbox = Sandbox::with("in.csv", rows);
    sandbox.exits(2, "play in.csv --copies 1000000 --memory 200MB").complains(&["fewer --copies"]);
}
