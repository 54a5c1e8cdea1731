//! `dwellbench explain`

use crate::support::Sandbox;

const FLEET: &str = "factory --devices 20 --duration 8h --min-dwell 1m";

#[test]
fn it_lists_what_a_run_of_that_device_scores() {
    let sandbox = Sandbox::new();
    sandbox.exits(0, &format!("run {FLEET} --out fleet"));
    let worst =
        sandbox.json("fleet/result.json")["fidelity"]["worst_false_change"]["device"].take();
    let device = format!("{FLEET} --device {}", worst.as_str().unwrap());
    sandbox.exits(0, &format!("run {device} --out one"));
    let fidelity = sandbox.json("one/result.json")["fidelity"].take();

    let shown = sandbox.exits(0, &format!("explain {device} --out one.html")).stdout;
    for (figure, text) in [
        ("true_changes", "reported after"),
        ("false_changes", "  false: "),
        ("missed_changes", "  missed: "),
        ("unseen_changes", "  unseen: "),
        ("phantom_changes", "  phantom: "),
    ] {
        assert_eq!(fidelity[figure], shown.matches(text).count(), "{figure} in\n{shown}");
    }
    assert!(shown.lines().all(|line| line.chars().count() <= 100), "{shown}");
    let lane = |name| shown.lines().find(|line| line.trim_start().starts_with(name)).unwrap();
    assert!(lane("wrong").contains('F') && lane("read ").contains('·'), "{shown}");
    assert!(sandbox.read("one.html").contains("The worst false change"));

    let flags = shown.split_once("The worst false change (").unwrap().1.split_once(')').unwrap().0;
    let close_up = sandbox.exits(0, &format!("explain {device} {flags}")).stdout;
    assert!(close_up.contains("  false: ") && close_up.len() < shown.len(), "{close_up}");
}

#[test]
fn a_wrong_device_window_or_path_is_refused_with_the_fix() {
    let sandbox = Sandbox::new();
    let scenario = sandbox.exits(0, "scenarios bench").stdout;
    sandbox.write("own.toml", &scenario);
    let refused = sandbox.exits(2, "explain own.toml --device 7");
    refused.complains(&["did you mean"]);
    let device = refused.stderr.trim_end().trim_end_matches('?').rsplit(' ').next().unwrap();
    let explain = |flags| sandbox.exits(2, &format!("explain own.toml --device {device} {flags}"));
    explain("--from 2999-01-01T00:00:00Z").complains(&["the fleet runs from"]);
    explain("--out own.toml").complains(&["the same file"]);
    explain("--out .").complains(&["cannot write"]);
    assert_eq!(sandbox.read("own.toml"), scenario);
}

#[test]
fn a_miss_that_a_broken_clock_caused_is_named_so() {
    let shown = Sandbox::new().exits(0, "explain factory --device conveyor-000118").stdout;
    assert!(shown.contains("the device's clock put readings at another time"), "{shown}");
}

/// `PR003` blips at 100 s, and stops at 300 s. Its RUN of 610 s comes late, and takes back the
/// IDLE of 600 s.
const EVENTS: &str = "event_id,device_id,timestamp,arrival,status
1,PR003,1700000000,1700000000,RUN
1,PR004,1700000001,1700000001,RUN
2,PR003,1700000100,1700000100,FAULT
3,PR003,1700000104,1700000104,RUN
4,PR003,1700000300,1700000300,STOP
5,PR003,1700000600,1700000600,IDLE
6,PR003,1700000610,1700000900,RUN
2,PR004,1700001000,1700001000,RUN
";

#[test]
fn a_device_of_a_file_shows_what_the_dwell_reports_hides_and_takes_back() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", EVENTS);
    let shown =
        sandbox.exits(0, "explain log.csv --device PR003 --min-dwell 1m --out one.html").stdout;
    for text in ["5 transitions in its readings gave 2 reported", "reported STOP for 5m10s"] {
        assert!(shown.contains(text), "{text} in\n{shown}");
    }
    let line = |start| shown.lines().find(|line| line.contains(start)).unwrap();
    assert!(line("read FAULT").contains('!') && line("announced IDLE").contains("retracted"));
    assert!(!shown.contains("really") && !shown.contains("simulated"), "{shown}");
    assert!(sandbox.read("one.html").contains("from your file"));
    let shown = sandbox.exits(0, "explain log.csv --device PR003 --min-dwell 0s").stdout;
    assert!(shown.contains("reported FAULT for 4s"), "{shown}");

    sandbox.exits(2, "explain log.csv --device PR03").complains(&["did you mean PR003"]);
    sandbox.exits(2, "explain log.csv --device PR003 --out log.csv").complains(&["the same file"]);
    let early = "explain log.csv --device PR003 --to 2001-01-01T00:00:00Z";
    sandbox.exits(2, early).complains(&["the file runs from"]);
}

#[test]
fn reports_of_a_file_show_its_own_devices_and_others_are_marked_as_simulated() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", EVENTS);
    for command in ["profile log.csv --out", "play log.csv --out"] {
        sandbox.exits(0, &format!("{command} out"));
        sandbox.exits(0, "report out --out again.html");
        let page = sandbox.read("again.html");
        assert!(page.contains("The most transitions: PR003") && page.contains("from your file"));
    }
    sandbox.exits(0, &format!("run {FLEET} --out run"));
    assert!(sandbox.read("run/report.html").contains(" (simulated)"));
    let shown = sandbox.exits(0, "explain factory --duration 1h --device conveyor-000118").stdout;
    assert!(shown.contains("A simulated device"), "{shown}");
}
