//! What a run shows and checks while it goes on, and when it is stopped.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Child;

use serde_json::Value;

use crate::faults::{signal, start};
use crate::servers::{Engine, addresses};
use crate::support::{Finished, Sandbox};

/// It would take over ten minutes.
const SOAK: &str = "run factory --devices 40 --duration 10d --rate 8k --status-every 200ms --out r";

/// Reads standard error up to the first line that has this text, and returns that line.
fn line_with(process: &mut Child, text: &str) -> String {
    let errors = BufReader::with_capacity(1, process.stderr.as_mut().unwrap());
    errors.lines().map(Result::unwrap).find(|line| line.contains(text)).expect(text)
}

/// Sends Ctrl-C after some status lines.
fn interrupted(mut process: Child) -> Finished {
    for _ in 0..5 {
        line_with(&mut process, "to the ack; backlog");
    }
    signal("INT", -i64::from(process.id()));
    Finished::from(process)
}

#[track_caller]
fn assert_every_layer_is_right(result: &Value, devices: u64) {
    for layer in result["layers"].as_array().unwrap() {
        assert!(layer["verdict"] == "pass" && layer["check"]["devices"] == devices, "{layer}");
    }
    assert_eq!(result["counts"]["rows"], result["delivery"]["rows_acked"]);
}

#[test]
fn a_stopped_soak_is_checked_like_a_run_that_was_to_end_there_alone_or_with_agents() {
    let sandbox = Sandbox::new();
    let agents = [Engine::agent(&sandbox, ""), Engine::agent(&sandbox, "")];
    for flags in [String::new(), format!("--agents {}", addresses(&agents))] {
        let finished = interrupted(start(&sandbox, &format!("{SOAK} {flags}"))).with(3);
        finished.says(&["no answer was wrong", "During the load a device was checked"]);
        let stopped = sandbox.json("r/result.json");
        assert_every_layer_is_right(&stopped, 40);
        let duration = stopped["setup"]["duration"].as_str().unwrap();
        let whole = sandbox.result(0, &format!("run factory --devices 40 --duration {duration}"));
        assert_eq!(stopped["digests"], whole["digests"]);
    }
}

#[test]
fn a_stopped_replay_of_a_file_is_checked_too() {
    let rows = (0..3000).map(|row| {
        let status = ["RUNNING", "FAULT"][row / 40 % 2];
        format!(
            "e{row},press-{},2026-01-01T{:02}:{:02}:00Z,{status}\n",
            row % 3,
            row / 180,
            row / 3 % 60
        )
    });
    let header = "event_id,device_id,timestamp,status\n".to_owned();
    let sandbox = Sandbox::with("in.csv", [header].into_iter().chain(rows).collect::<String>());
    let play = "play in.csv --copies 2 --rate 100 --status-every 200ms --out r";
    interrupted(start(&sandbox, play)).with(3);
    assert_every_layer_is_right(&sandbox.json("r/result.json"), 6);
}

#[test]
fn a_wrong_answer_is_found_during_the_load_and_fails_the_run_whoever_stops_it() {
    let sandbox = Sandbox::new();
    let engine = Engine::start(&sandbox);
    let soak = format!("{SOAK} --target {}", engine.behind_corrupting_proxy());
    let stopped = sandbox.exits(1, &format!("{soak} --fail-fast"));
    stopped.complains(&["a wrong answer in", "CUNNING", "stopped early: an answer was wrong"]);
    interrupted(start(&sandbox, &soak)).with(1).says(&["wrong answers in"]);
}

#[test]
fn a_limit_stops_the_run_only_once_it_is_surely_broken() {
    let fleet = "[fleet]\ndevices = 20\nduration = '4h'\n[limits]\n";
    for (limit, figure) in
        [("p99 = '< 1us'", "latency.ack_us.p99"), ("rate = '> 1M'", "throughput")]
    {
        let sandbox = Sandbox::with("s.toml", format!("{fleet}{limit}\np50 = '< 1h'"));
        let finished = sandbox.exits(1, "run s.toml --rate 500 --fail-fast --out r");
        finished.says(&[&format!("a limit is broken: {figure}"), "can no longer be"]);
        assert!(sandbox.json("r/result.json")["delivery"]["rows_acked"].as_u64() < Some(14_000));
    }
    let sandbox = Sandbox::with("s.toml", format!("{fleet}p99 = '< 1h'\nrate = '> 1'"));
    sandbox.exits(0, "run s.toml --rate 50k --fail-fast --out r");
}

#[test]
fn run_and_capacity_serve_their_status_to_prometheus() {
    let sandbox = Sandbox::new();
    let capacity = "capacity bench --target null:2k --status-every 200ms --out r";
    for command in [SOAK, capacity] {
        let mut process = start(&sandbox, &format!("{command} --metrics-listen 0"));
        let line = line_with(&mut process, "metrics on");
        while line_with(&mut process, "to the ack").contains("p99 -") {}
        let (address, mut page) = (line.split('/').nth(2).unwrap(), String::new());
        for _ in 0..2 {
            let mut scrape = TcpStream::connect(address).unwrap();
            scrape.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
            page.clear();
            scrape.read_to_string(&mut page).unwrap();
        }
        let value = |name: &str| -> f64 {
            let name = format!("dwellbench_load_{name} ");
            page.lines().find_map(|line| line.strip_prefix(&name)).expect(&page).parse().unwrap()
        };
        assert!(value("rows_acked_total") > 0.0 && value("ack_seconds_count") > 0.0);
        assert!(value("errors_total") < 1.0 && value("backlog_seconds") >= 0.0);
        signal("INT", -i64::from(process.id()));
        Finished::from(process).with(3);
    }
}

#[test]
fn a_signal_ends_every_command_with_the_status_3() {
    let sandbox = Sandbox::new();
    // Each opens this pipe as its input, and waits for what never comes.
    let made = std::process::Command::new("mkfifo").arg(sandbox.path("in.csv")).status();
    assert!(made.unwrap().success());
    for (command, name) in [
        ("sweep", "INT"),
        ("mistakes", "TERM"),
        ("profile", "INT"),
        ("shape --out r", "TERM"),
        ("play", "INT"),
    ] {
        let process = start(&sandbox, &format!("{command} in.csv"));
        let _writing = std::fs::File::options().write(true).open(sandbox.path("in.csv")).unwrap();
        signal(name, process.id().into());
        Finished::from(process).with(3).complains(&["interrupted"]);
    }
}
