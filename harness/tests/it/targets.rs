//! `run` against targets that are elsewhere, unreliable or wrong.

use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::servers::Engine;
use crate::support::Sandbox;

const FLEET: &str = "run factory --devices 40 --duration 2h --batch-rows 100";

#[test]
fn batches_sent_again_after_a_cut_count_once_and_the_feed_resumes() {
    let sandbox = Sandbox::new();
    let engine = Engine::start(&sandbox);
    let passed = AtomicUsize::new(0);
    let target = engine.behind_proxy(move |bytes| {
        let before = passed.fetch_add(bytes.len(), Ordering::Relaxed);
        ![150_000, 400_000].iter().any(|cut| (before..before + bytes.len()).contains(cut))
    });
    let cut = sandbox.result(0, &format!("{FLEET} --target {target}"));
    let whole = sandbox.result(0, FLEET);
    assert!(cut["delivery"]["connections_lost"].as_u64() >= Some(1));
    assert!(cut["feed"]["resumed"].as_u64() >= Some(1));
    assert_eq!(cut["counts"], whole["counts"]);
    assert_eq!(cut["digests"], whole["digests"]);
    assert_eq!(cut["latency"]["ack_us"]["count"], cut["counts"]["rows"]);
}

#[test]
fn a_wrong_answer_fails_with_a_command_that_shows_it_on_one_device() {
    let sandbox = Sandbox::new();
    let engine = Engine::start(&sandbox);
    let target = engine.behind_corrupting_proxy();
    let failed = sandbox.exits(1, &format!("{FLEET} --out all --target {target}"));
    assert!(failed.stdout.starts_with("FAIL") && failed.stdout.contains("CUNNING"));

    let result = sandbox.json("all/result.json");
    let command = result["reproduce"].as_str().unwrap();
    assert!(failed.stdout.contains(command));
    let alone = sandbox.result(1, command.strip_prefix("dwellbench").unwrap());
    assert_eq!(alone["setup"]["devices"], 1);
}

#[test]
fn a_target_that_never_answers_is_inconclusive_and_leaves_no_stale_answer() {
    let sandbox = Sandbox::new();
    sandbox.exits(0, "run clean --devices 3 --duration 1h --out r");
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = mute.local_addr().unwrap().to_string();
    let command = format!("run clean --out r --timeout 300ms --target grpc://{address}");
    sandbox.exits(3, &command).complains(&[&address]);
    assert_eq!(sandbox.json("r/result.json")["verdict"], "inconclusive");
    assert!(!sandbox.path("r/changes.csv").exists());
}

#[test]
fn the_null_target_is_timed_and_never_passes() {
    let result = Sandbox::new().result(3, &format!("{FLEET} --target null"));
    assert!(result["delivery"]["rows_sent"].as_u64() > Some(0));
    assert_eq!(result["latency"]["ack_us"]["count"], result["delivery"]["rows_sent"]);
    assert!(result["layers"].as_array().unwrap().iter().all(|l| l["verdict"] == "inconclusive"));
}
