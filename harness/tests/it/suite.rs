//! `dwellbench suite`

use crate::support::Sandbox;

const FLEET: &str = "[fleet]\ndevices = 3\nduration = \"1h\"\n[noise.resends]\n";

fn with_two_scenarios() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["s/one.toml", "s/two.toml"] {
        sandbox.write(name, FLEET);
    }
    sandbox
}

#[test]
fn a_broken_limit_fails_the_suite_and_the_other_scenarios_still_run() {
    let sandbox = with_two_scenarios();
    sandbox.write("s/one.toml", format!("{FLEET}[limits]\ncounts.rows = '< 10'"));
    sandbox.exits(1, "suite s --out o -- --devices 4");
    let report = sandbox.json("o/gate.json");
    assert_eq!([0, 1].map(|nth| &report["scenarios"][nth]["verdict"]), ["fail", "pass"]);
    assert_eq!(sandbox.json("o/two/result.json")["setup"]["devices"], 4);
    sandbox.exits(0, "suite s --out o --skip one --exact").complains(&["nothing is compared"]);
}

#[test]
fn a_suite_is_held_to_the_baseline_that_it_accepted() {
    let sandbox = with_two_scenarios();
    let gate = "suite s --out o --baseline b --exact";
    sandbox.exits(2, gate);
    sandbox.exits(0, &format!("{gate} --accept --skip two"));
    sandbox.exits(0, &format!("{gate} --skip two"));
    assert!(sandbox.exits(3, gate).stdout.contains("--accept makes it"));
    sandbox.exits(0, "compare b o --accept");
    sandbox.exits(1, &format!("{gate} --skip one -- --lookback 0s"));
    sandbox.exits(2, "suite s --out b --baseline b").complains(&["the same file"]);
}

#[test]
fn a_mistake_in_any_scenario_is_found_before_the_first_runs() {
    let sandbox = with_two_scenarios();
    sandbox.write("s/two.toml", "[fleet]\ndevcies = 3");
    sandbox.exits(2, "suite s --out o").complains(&["two.toml:2:1"]);
    assert!(!sandbox.path("o").exists());
    sandbox.exits(2, "suite s -- --preview").complains(&["--preview cannot stand"]);
    sandbox.exits(2, "suite s --skip three").complains(&["no scenario \"three\""]);
}
