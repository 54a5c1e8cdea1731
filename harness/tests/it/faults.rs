//! Signals to the harness and to the engine, in the middle of a run.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::Ordering;
use std::thread::sleep;
use std::time::Duration;

use crate::servers::{Engine, wait_until};
use crate::support::{Finished, Sandbox};

/// About 100,000 rows, which take five seconds.
const PACED: &str = "run bench --devices 140 --duration 1h --rate 20k --out r";

pub fn start(sandbox: &Sandbox, arguments: &str) -> Child {
    let mut command = sandbox.command(arguments);
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    command.spawn().expect("the binary starts")
}

/// A negative id means that process's group.
pub fn signal(name: &str, id: i64) {
    let sent = Command::new("sh").args(["-c", &format!("kill -s {name} -- {id}")]).status();
    assert!(sent.expect("there is a shell").success());
}

/// Returns once some thousand rows have gone to the engine.
fn start_against(engine: &Engine, sandbox: &Sandbox, flags: &str) -> Child {
    let (target, passed) = engine.behind_counting_proxy();
    let run = start(sandbox, &format!("{PACED} --target {target} {flags}"));
    wait_until(|| passed.load(Ordering::Relaxed) > 500_000);
    run
}

/// Returns in the middle of a load that would take minutes.
fn start_long_run(sandbox: &Sandbox) -> Child {
    let run = start(sandbox, "run bench --devices 140 --duration 1h --rate 1k --out r");
    wait_until(|| sandbox.path("r").exists());
    sleep(Duration::from_secs(2));
    run
}

#[test]
fn a_frozen_engine_shows_in_p99_and_max() {
    let sandbox = Sandbox::new();
    let engine = Engine::start(&sandbox);
    let run = start_against(&engine, &sandbox, "");
    signal("STOP", engine.process.id().into());
    sleep(Duration::from_secs(1));
    signal("CONT", engine.process.id().into());
    Finished::from(run).with(0);

    let result = sandbox.json("r/result.json");
    let latency = &result["latency"];
    assert!(latency["ack_us"]["max"].as_f64() > Some(950e3), "{latency}");
    assert!(latency["ack_us"]["p99"].as_f64() > Some(800e3), "{latency}");
    assert!(latency["lateness"]["held_back_us"]["max"].as_f64() > Some(500e3), "{latency}");
    assert_eq!(latency["ack_us"]["count"], result["counts"]["rows"]);
    assert!(result["throughput"]["wall_s"].as_f64() > Some(4.5));
    let series = result["series"].as_array().unwrap();
    assert!(series.iter().any(|point| point["backlog_s"].as_f64() > Some(0.8)));
}

#[test]
fn a_lost_engine_is_inconclusive_with_its_unanswered_rows_counted() {
    let sandbox = Sandbox::new();
    let engine = Engine::start(&sandbox);
    let run = start_against(&engine, &sandbox, "--timeout 2s");
    drop(engine);
    Finished::from(run).with(3).complains(&["the target"]);

    let result = sandbox.json("r/result.json");
    assert_eq!(result["verdict"], "inconclusive");
    assert!(result["delivery"]["rows_unanswered"].as_u64() > Some(0));
    assert_eq!(result["latency"]["ack_us"]["count"], result["delivery"]["rows_acked"]);
}

#[test]
fn ctrl_c_keeps_a_partial_result_with_the_engines_counts() {
    let sandbox = Sandbox::new();
    let run = start_long_run(&sandbox);
    signal("INT", -i64::from(run.id()));
    assert!(Finished::from(run).with(3).stdout.starts_with("INCONCLUSIVE"));

    let result = sandbox.json("r/result.json");
    assert_eq!(result["verdict"], "inconclusive");
    assert_eq!(result["problems"][0], "interrupted");
    assert!(result["counts"]["rows"].as_u64() > Some(0));
    assert_eq!(result["counts"]["rows"], result["delivery"]["rows_acked"]);
}

#[test]
fn the_engine_does_not_outlive_a_harness_that_is_killed() {
    let sandbox = Sandbox::new();
    let mut run = start_long_run(&sandbox);
    run.kill().unwrap();
    let waiting = std::thread::spawn(|| Finished::from(run));
    wait_until(|| waiting.is_finished());
    assert_eq!(waiting.join().unwrap().status, None);
}
