//! Signals to agents and to their coordinator, in the middle of a run.

use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::sleep;
use std::time::Duration;

use serde_json::Value;

use crate::faults::{signal, start};
use crate::servers::{Agent, Engine, addresses, wait_until};
use crate::support::{Finished, Sandbox};

/// Two agents in the middle of a load that would take minutes.
struct Loaded {
    sandbox: Sandbox,
    agents: [Agent; 2],
    _engine: Engine,
    /// Counts what goes to the engine.
    bytes: Arc<AtomicUsize>,
}

impl Loaded {
    fn start(flags: &str) -> (Self, Child) {
        let sandbox = Sandbox::new();
        let engine = Engine::start(&sandbox);
        let (target, bytes) = engine.behind_counting_proxy();
        let agents = [(); 2].map(|()| Agent::agent(&sandbox, ""));
        let run = "run bench --devices 140 --duration 1d --rate 10k --out r";
        let list = addresses(&agents);
        let run = start(&sandbox, &format!("{run} --target {target} --agents {list} {flags}"));
        wait_until(|| bytes.load(Ordering::Relaxed) > 300_000);
        (Self { sandbox, agents, _engine: engine, bytes }, run)
    }

    fn signal_second_agent(&self, name: &str) {
        signal(name, self.agents[1].process.id().into());
    }

    fn inconclusive(&self, run: Child, complaints: &[&str]) -> Value {
        Finished::from(run).with(3).complains(complaints);
        let result = self.sandbox.json("r/result.json");
        assert_eq!(result["verdict"], "inconclusive");
        result
    }

    /// The load stops well short of its 170 MB, and the agents are free for another.
    fn ends(&self) {
        wait_until(|| {
            let before = self.bytes.load(Ordering::Relaxed);
            sleep(Duration::from_millis(300));
            before == self.bytes.load(Ordering::Relaxed)
        });
        assert!(self.bytes.load(Ordering::Relaxed) < 50_000_000);
        let list = addresses(&self.agents);
        let next = format!("run bench --devices 2 --duration 1h --out next --agents {list}");
        self.sandbox.exits(0, &next);
    }
}

#[test]
fn an_agent_that_is_killed_or_frozen_is_named_and_the_others_figures_are_kept() {
    for fault in ["KILL", "STOP"] {
        let (loaded, run) = Loaded::start("--timeout 2s");
        loaded.signal_second_agent(fault);
        let lost = format!("{} was lost", loaded.agents[1].address);
        let result = loaded.inconclusive(run, &[&lost]);
        let agents = &result["resources"]["agents"];
        assert_eq!([&agents[0]["lost"], &agents[1]["lost"]], [false, true]);
        assert!(result["delivery"]["rows_acked"].as_u64() > Some(0));
        assert_eq!(result["delivery"]["rows_acked"], agents[0]["rows_acked"]);
    }
}

#[test]
fn sigterm_drains_an_agent_so_that_every_row_is_accounted_for() {
    let (mut loaded, run) = Loaded::start("");
    loaded.signal_second_agent("TERM");
    let told = format!("{} was told to shut down", loaded.agents[1].address);
    let result = loaded.inconclusive(run, &[&told]);
    assert_eq!(result["delivery"]["rows_sent"], result["counts"]["rows"]);
    assert!(loaded.agents[1].process.wait().unwrap().success());
}

#[test]
fn ctrl_c_keeps_what_the_agents_had_measured() {
    let (loaded, run) = Loaded::start("");
    signal("INT", run.id().into());
    let result = loaded.inconclusive(run, &["interrupted"]);
    assert_eq!(result["problems"][0], "interrupted");
    assert!(result["latency"]["ack_us"]["count"].as_u64() > Some(0));
    assert_eq!(result["delivery"]["rows_acked"], result["counts"]["rows"]);
}

#[test]
fn agents_refuse_a_second_coordinator_until_the_first_is_killed() {
    let (loaded, mut run) = Loaded::start("");
    let second = format!("sweep factory --out s --agents {}", loaded.agents[0].address);
    loaded.sandbox.exits(3, &second).complains(&["another coordinator"]);
    run.kill().unwrap();
    run.wait().unwrap();
    loaded.ends();
}

#[test]
fn agents_stop_sending_when_their_coordinator_falls_silent() {
    let (loaded, run) = Loaded::start("--timeout 2s");
    signal("STOP", run.id().into());
    loaded.ends();
    signal("CONT", run.id().into());
    loaded.inconclusive(run, &["was lost"]);
}
