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
