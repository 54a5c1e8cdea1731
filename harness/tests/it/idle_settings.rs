//! A setting either takes effect, or the command says that it does not.

use crate::support::{Finished, Sandbox};

#[test]
fn a_total_is_refused_where_the_number_of_devices_is_not_the_fleets() {
    for (flags, advice) in
        [("--per-group", "name a group"), ("--vary fleet.devices=5,50", "--plan-devices")]
    {
        let sandbox = Sandbox::new();
        let mut command = sandbox.command(&format!("sweep factory {flags}"));
        Finished::of(command.args(["--goal", "at most 50 pages per hour"]))
            .with(2)
            .complains(&[advice]);
    }
}

#[test]
fn a_late_failure_and_a_dwell_beyond_the_margin_are_named() {
    let sandbox = Sandbox::new();
    let run = sandbox.exits(0, "run policy-failure --devices 3 --duration 20m --out r");
    run.complains(&["the failure at 25m is left out"]);
    let sweep =
        "sweep clean --devices 3 --duration 3h --min-dwell 1m --status-dwell FAULT=40m --out s";
    sandbox.exits(0, sweep).complains(&["the dwell 40m exceeds the score margin"]);
}

#[test]
fn a_file_is_asked_whether_it_has_the_group_the_arrivals_and_one_start_of_the_year() {
    let sandbox = Sandbox::with(
        "e.csv",
        "event_id,device_id,timestamp,status\n1,pump_1,2026-01-01T00:00:00Z,ON\n",
    );
    for command in ["shape e.csv --out o", "play e.csv --out p"] {
        let finished =
            Finished::of(&mut sandbox.command(&format!("{command} --group-dwell pump=1h")));
        finished.complains(&["no device's id begins with \"pump-\""]);
    }
    let script = sandbox.exits(0, "export sql e.csv --source t --where event_id=1");
    script.complains(&["drops every repeat"]);
    script.says(&["in ('1', '1.0')"]);
    sandbox.write("f.csv", sandbox.read("e.csv"));
    sandbox.exits(0, "shape e.csv f.csv --year 2026 --out o").complains(&["of each file"]);
}

#[test]
fn a_default_fills_a_wide_table_and_an_end_may_come_after_its_arrival() {
    let at = |minute: u32| format!("2026-01-01T00:{minute:02}:00Z");
    let wide = format!("time,door\n{},1\n{},\n{},1\n", at(0), at(10), at(20));
    let sandbox = Sandbox::with("wide.csv", wide);
    sandbox.exits(0, "shape wide.csv --column status=* --default status=0 --out o");
    assert!(sandbox.read("o/changes.csv").contains(&format!("door,{},1,0", at(10))));

    let log =
        format!("device_id,timestamp,arrival,over,status\nm,{0},{0},{1},FAULT\n", at(0), at(30));
    sandbox.write("log.csv", log);
    sandbox.exits(0, "shape log.csv --ended-at over --min-dwell 0 --out o");
    assert!(sandbox.read("o/changes.csv").contains(&format!("m,{},FAULT,UP", at(30))));
}
