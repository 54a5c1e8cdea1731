//! Faults that a scenario asks for.

use crate::support::Sandbox;

const SMALL: &str = "faults --devices 30";

#[test]
fn a_cut_a_freeze_and_a_kill_lose_no_row_and_change_no_answer() {
    let sandbox = Sandbox::new();
    sandbox.exits(0, &format!("run {SMALL} --rate 10k --out r")).says(&["0 lost, 0 unexpected"]);
    let result = sandbox.json("r/result.json");
    let faults = &result["faults"];
    assert_eq!(faults["rows_acked"], result["counts"]["rows"]);
    let made = faults["made"].as_array().unwrap();
    let kinds: Vec<_> = made.iter().map(|fault| fault["kind"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["cut", "freeze", "kill"]);
    assert!(made.iter().all(|fault| fault["recovered_after_s"].is_number()), "{faults}");
    // Each fault leaves its own trace.
    assert!(result["feed"]["resumed"].as_u64() >= Some(1), "{}", result["feed"]);
    assert!(result["delivery"]["connections_lost"].as_u64() >= Some(1));

    let scenario = sandbox.exits(0, "scenarios faults").stdout;
    let (head, tail) = (scenario.find("[load]").unwrap(), scenario.find("[noise").unwrap());
    sandbox.write("calm.toml", [&scenario[..head], &scenario[tail..]].concat());
    sandbox.exits(0, "run calm.toml --devices 30 --out calm");
    assert_eq!(sandbox.read("r/changes.csv"), sandbox.read("calm/changes.csv"));
    assert_eq!(result["counts"], sandbox.json("calm/result.json")["counts"]);
}

#[test]
fn at_full_speed_each_fault_waits_for_the_rows_before_it() {
    let result = Sandbox::new().result(0, "run faults --rate max");
    let made = result["faults"]["made"].as_array().unwrap();
    assert_eq!(made.iter().filter(|fault| fault["recovered_after_s"].is_number()).count(), 3);
    assert_eq!(result["faults"]["rows_lost"], 0);
    assert!(result["delivery"]["connections_lost"].as_u64() >= Some(1));
}

fn run_with(fault: &str) -> serde_json::Value {
    let fleet = "[fleet]\ndevices = 20\nduration = '1h'\n[[group]]\nname = 'a'\ninterval = '10s'";
    let sandbox = Sandbox::with("s.toml", format!("{fleet}\n[[fault]]\nat = '1m'\n{fault}"));
    sandbox.result(0, "run s.toml --rate 5k")
}

#[cfg(unix)]
#[test]
fn a_freeze_stalls_the_acks_without_a_lost_connection() {
    let result = run_with("kind = 'freeze'\ndown_for = '600ms'");
    assert!(result["latency"]["ack_us"]["max"].as_f64() > Some(500e3), "{}", result["latency"]);
    assert_eq!(result["delivery"]["connections_lost"], 0);
}

#[test]
fn a_kill_starts_a_new_process_on_the_same_rows() {
    let result = run_with("kind = 'kill'\ndown_for = '0s'");
    assert_eq!(result["feed"]["started_over"], 1);
    assert_eq!(result["faults"]["rows_lost"], 0);
}

#[test]
fn faults_that_cannot_be_made_are_refused_before_any_work() {
    let sandbox = Sandbox::new();
    let refused = |flags: &str| sandbox.exits(2, &format!("run {SMALL} --out r {flags}"));
    refused("--target grpc://127.0.0.1:1").complains(&["only processes that the run starts"]);
    refused("--timeout 900ms").complains(&["`freeze` lasts 500ms", "--timeout"]);
    assert!(!sandbox.path("r").exists());
    sandbox.write("s.toml", "[[fault]]\nkind = 'kil'\nat = '1m'");
    sandbox.exits(2, "run s.toml").complains(&["s.toml:2", "kill"]);
    sandbox.write("s.toml", "[[fault]]\nkind = 'cut'\nat = '1m'\ndown_for = '2h'");
    sandbox.exits(2, "run s.toml").complains(&["s.toml:4", "wall time"]);
}

#[test]
fn a_fault_after_the_end_is_said_to_be_left_out() {
    let sandbox =
        Sandbox::with("s.toml", "[fleet]\ndevices = 5\n[[fault]]\nkind = 'cut'\nat = '2h'");
    sandbox.exits(0, "run s.toml --duration 1h --out r").complains(&["`cut` at 2h is left out"]);
}
