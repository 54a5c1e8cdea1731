//! `--agents` gives what one process gives, or refuses.

use std::net::TcpListener;
use std::thread;

use serde_json::Value;

use crate::servers::{Agent, Engine, addresses, find};
use crate::support::{Finished, Sandbox, named};

const SMALL: &str = "factory --devices 23 --duration 2h";

fn three_agents(sandbox: &Sandbox) -> [Agent; 3] {
    [(); 3].map(|()| Agent::agent(sandbox, ""))
}

/// All of a run that does not depend on timing.
fn answers(sandbox: &Sandbox, arguments: &str) -> Vec<Value> {
    let result = sandbox.result(0, &format!("run {arguments}"));
    assert!(result["digests"]["feed"].is_string());
    let pointers = "/digests /counts /noise /fidelity /policies /delivery/rows_acked \
        /latency/ack_us/count /feed/latency_us/count /equipment/scores /equipment/alerts \
        /equipment/alert_latency_us/count";
    let figures = pointers.split(' ').map(|pointer| result.pointer(pointer).cloned().into());
    let checks = result["layers"].as_array().expect("layers").iter().map(|of| of["check"].clone());
    figures.chain(checks).chain([sandbox.read("r/changes.csv").into()]).collect()
}

#[test]
fn one_two_and_three_agents_give_the_answers_of_one_process() {
    let sandbox = Sandbox::new();
    let (agents, alone) = (three_agents(&sandbox), answers(&sandbox, SMALL));
    for (count, flags) in [(1, "--repeat 2"), (2, "--rate 200k"), (3, "--batch-rows 50")] {
        let shared = format!("{SMALL} {flags} --agents {}", addresses(&agents[..count]));
        assert_eq!(answers(&sandbox, &shared), alone, "{count}");
    }
    let result = sandbox.json("r/result.json");
    let sum = |list: &Value, key| -> Option<u64> {
        list.as_array()?.iter().map(|entry| entry[key].as_u64()).sum()
    };
    let (shares, rows) = (&result["resources"]["agents"], result["counts"]["rows"].as_u64());
    assert_eq!([0, 1, 2].map(|nth| shares[nth]["devices"].as_u64()), [7, 8, 8].map(Some));
    assert_eq!([sum(shares, "rows_acked"), sum(&result["series"], "rows_acked")], [rows; 2]);
}

#[test]
fn equipment_tables_and_replays_come_out_the_same() {
    let sandbox = Sandbox::new();
    let agents = three_agents(&sandbox);
    sandbox.write(
        "gaps.toml",
        "[fleet]\ndevices = 15\nduration = '2h'\n[noise.resends]\n[noise.flaps]\n[noise.alarms]\n\
         [noise.dirty_rows]\nempty_device_id = 0.02\n[[failure]]\nat = '20m'\nlasts = '30m'\n\
         [[failure]]\nat = '1h'\nlasts = '10m'\ntransactional = true\n[replay]\nbackfill = ['rollup']",
    );
    for run in ["equipment --devices 20 --duration 4h", "gaps.toml --data-dir d --batch-rows 99"] {
        let shared = answers(&sandbox, &format!("{run} --agents {}", addresses(&agents)));
        assert_eq!(shared, answers(&sandbox, run), "{run}");
    }
}

#[test]
fn a_sweep_has_the_same_cells_and_recommendation() {
    let sandbox = Sandbox::new();
    let agents = three_agents(&sandbox);
    let sweep = |flags: &str| {
        let grid = "--lookback 1m,1h --min-dwell 0,2m --seeds 2 --devices 200 --duration 2h";
        let mut command = sandbox.command(&format!("sweep factory {grid} --out s {flags}"));
        Finished::of(command.args(["--goal", "at most 90% missed"])).with(0);
        let mut result = sandbox.json("s/result.json");
        assert!(result["recommendation"]["confirmation"].is_object());
        result["throughput"].take();
        (sandbox.read("s/sweep.csv"), result)
    };
    assert_eq!(sweep(&format!("--agents {}", addresses(&agents))), sweep(""));
}

#[test]
fn agents_find_a_wrong_answer_in_every_share() {
    let sandbox = Sandbox::new();
    let (engine, agents) = (Engine::start(&sandbox), three_agents(&sandbox));
    let (target, list) = (engine.behind_corrupting_proxy(), addresses(&agents));
    let run = format!("run bench --devices 3 --duration 3h --target {target} --agents {list}");
    let result = sandbox.result(1, &run);
    let changes = named(&result["layers"], "changes");
    assert!(changes["check"]["differences"].as_u64() >= Some(3), "{changes}");
    assert!(result["reproduce"].as_str().unwrap().contains("--device "));
}

#[test]
fn an_agent_of_another_version_is_named() {
    let sandbox = Sandbox::new();
    let (agents, version) = (three_agents(&sandbox), env!("CARGO_PKG_VERSION"));
    let other = agents[1].behind_proxy(move |bytes| {
        if let Some(at) = find(bytes, version.as_bytes()) {
            bytes[at] = b'9';
        }
        true
    });
    let list = format!("{},{other}", agents[0].address);
    for command in ["run", "sweep"] {
        let refused = sandbox.exits(3, &format!("{command} {SMALL} --out r --agents {list}"));
        refused.complains(&[&other, version, &format!("9{}", &version[1..]), "same version"]);
    }
    assert_eq!(sandbox.json("r/result.json")["verdict"], "inconclusive");
}

#[test]
fn an_agent_keeps_to_its_token_and_its_limit() {
    let sandbox = Sandbox::with("token", "open-sesame");
    let agent = Agent::agent(&sandbox, "--token-file token --max-devices 23");
    let engine = Engine::with(&sandbox, "--listen 0 --token-file token");
    let run = format!("run factory --duration 1h --out r --agents {}", agent.address);
    sandbox.exits(3, &run).complains(&[&agent.address, "token"]);
    let run = format!("{run} --token-file token --target grpc://{}", engine.address);
    sandbox.exits(3, &format!("{run} --devices 24")).complains(&[&agent.address, "--max-devices"]);
    sandbox.exits(0, &format!("{run} --devices 23"));
    assert!(!sandbox.read("r/result.json").contains("sesame"));
}

#[test]
fn what_is_no_agent_is_named() {
    let sandbox = Sandbox::new();
    let run =
        |status, list: &str| sandbox.exits(status, &format!("run {SMALL} --out r --agents {list}"));
    let Engine { address, .. } = &Engine::start(&sandbox);
    run(3, address).complains(&[address, "Is `dwellbench agent` listening"]);
    run(2, &format!("{address},grpc://{address}")).complains(&["twice"]);
    run(2, &format!("{address},")).complains(&["HOST:PORT"]);

    let rude = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = rude.local_addr().unwrap().to_string();
    thread::spawn(move || rude.incoming().for_each(drop));
    run(3, &address).complains(&[&address, "cannot be reached"]);
}
