//! An engine that meets ordinary clients for a long time.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use dwellbench_proto::pb::{self, alert_log_client::AlertLogClient, engine_client::EngineClient};
use futures::TryStreamExt;
use tonic::{Code, Status};

use crate::faults::signal;
use crate::servers::{Engine, wait_until};
use crate::support::{Finished, Sandbox};

/// The start of 2026.
const START_S: i64 = 1_767_225_600;
const SEGMENT: &str = "d/namespace-1/segment-0000000000";

struct Running {
    sandbox: Sandbox,
    engine: Engine,
}

impl Running {
    fn with(flags: &str) -> Self {
        let sandbox = Sandbox::new();
        let engine = Engine::with(&sandbox, &format!("--listen 127.0.0.1:0 --shards 2 {flags}"));
        Self { sandbox, engine }
    }

    #[track_caller]
    fn ask(&self, status: i32, arguments: &str) -> Finished {
        self.sandbox.exits(status, &format!("{arguments} --target grpc://{}", self.engine.address))
    }

    fn send(&self, producer: &str, clock_us: i64, rows: Vec<pb::Row>) -> Result<(), Status> {
        let (producer, clock_us) = (producer.to_owned(), Some(clock_us));
        let envelope = Some(pb::Envelope { producer, clock_us, ..Default::default() });
        block_on(async {
            let client = EngineClient::connect(format!("http://{}", self.engine.address)).await;
            client.unwrap().send(pb::Rows { envelope, rows }).await.map(drop)
        })
    }

    /// Stops the engine as an operator would.
    fn stop(mut self) -> Sandbox {
        signal("TERM", self.engine.process.id().into());
        assert!(self.engine.process.wait().unwrap().success());
        self.sandbox
    }
}

fn block_on<T>(call: impl Future<Output = T>) -> T {
    tokio::runtime::Runtime::new().unwrap().block_on(call)
}

fn minute(number: i64) -> i64 {
    (START_S + 60 * number) * 1_000_000
}

fn row(device: &str, at: i64, status: &str) -> pb::Row {
    let (event_id, device_id, status) = (at.to_string(), device.to_owned(), status.to_owned());
    let (timestamp_us, arrival_us) = (Some(minute(at)), Some(minute(at)));
    pb::Row { event_id, device_id, timestamp_us, arrival_us, status, ..Default::default() }
}

fn contents(folder: &Path) -> BTreeMap<std::ffi::OsString, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().flatten();
    entries.map(|entry| (entry.file_name(), fs::read(entry.path()).unwrap())).collect()
}

#[test]
fn a_time_that_cannot_be_meant_is_refused_and_changes_nothing() {
    let engine = Running::with("--data-dir d");
    let rows = (0..10).map(|nth| row("pump", 10 * nth, if nth % 2 == 0 { "ON" } else { "OFF" }));
    engine.send("p", minute(100), rows.collect()).unwrap();
    let before = engine.ask(0, "query changes").stdout;
    assert_eq!(before.lines().count(), 11);

    let from =
        |arrival_us| vec![pb::Row { arrival_us: Some(arrival_us), ..row("pump", 101, "ON") }];
    let in_70_years = minute(70 * 365 * 24 * 60);
    for (clock_us, rows, said) in [
        (minute(101) * 1000, vec![], "the clock 1767231660000000000 lies centuries ahead"),
        (minute(101), from(minute(101) * 1000), "the arrival 1767231660000000000 lies"),
        (in_70_years, vec![], "the clock 2095-12-15T00:00:00Z is more than 30 days after"),
        (minute(101), from(in_70_years), "the arrival 2095-"),
    ] {
        let refusal = engine.send("p", clock_us, rows).unwrap_err();
        assert!(
            refusal.code() == Code::InvalidArgument && refusal.message().contains(said),
            "{refusal}"
        );
        assert_eq!(engine.ask(0, "query changes").stdout, before);
    }
    // Rows without a long gap may reach any distance.
    let slow = (1..1500).map(|nth| row("slow", nth * 25 * 24 * 60, "ON"));
    engine.send("q", minute(0), slow.collect()).unwrap();
}

#[test]
fn a_producer_that_has_finished_holds_no_query_back() {
    for (flags, is_ended) in
        [("--producer-timeout 1s", false), ("--producer-timeout unlimited --data-dir d", true)]
    {
        let engine = Running::with(flags);
        engine.send("backfill", minute(-1440), vec![row("old", -1440, "ON")]).unwrap();
        let live = |rows| engine.send("live", minute(20), rows).unwrap();
        live(vec![row("pump", 0, "ON"), row("pump", 10, "FAULT")]);
        let shows_the_fault = || engine.ask(0, "query changes").stdout.contains(",ON,FAULT");
        if is_ended {
            assert!(!shows_the_fault());
            engine
                .ask(2, "namespaces --end-producer nobody")
                .complains(&["no producer \"nobody\""]);
            engine.ask(0, "namespaces --end-producer backfill");
        }
        wait_until(|| {
            live(vec![]);
            shows_the_fault()
        });
        let listed = engine.ask(0, "namespaces --namespace default").stdout;
        let own = listed.lines().find(|line| line.contains("backfill")).unwrap();
        assert!(own.contains("resting") && own.contains("2025-12-31T00:00:00Z"), "{listed}");
        if is_ended {
            let stopped = engine.stop();
            stopped
                .exits(0, "namespaces --namespace default --data-dir d")
                .says(&["resting", "sending"]);
        }
    }
}

#[test]
fn a_cut_segment_is_refused_and_a_command_that_reads_changes_nothing() {
    let served = Running::with("--data-dir d");
    served.ask(0, "query create factory --devices 10 --duration 2h --fill");
    let kept = Sandbox::new();
    kept.result(0, "run factory --devices 10 --duration 2h --batch-rows 200 --data-dir d --keep");
    for sandbox in [served.stop(), kept] {
        let whole = fs::read(sandbox.path(SEGMENT)).unwrap();
        sandbox.write(SEGMENT, [&whole, &whole[1000..1488]].concat());
        let before = contents(&sandbox.path("d/namespace-1"));
        for command in ["table raw", "trace pump-000000", "export parquet --out p", "namespaces"] {
            let done = sandbox.exits(0, &format!("{command} --data-dir d"));
            done.complains(&["the last 488 bytes of", "no whole batch"]);
            assert!(contents(&sandbox.path("d/namespace-1")) == before, "{command}");
        }
        sandbox.write(SEGMENT, &whole[..whole.len() / 2]);
        for command in ["table raw", "engine --listen 127.0.0.1:0"] {
            sandbox
                .exits(2, &format!("{command} --data-dir d"))
                .complains(&["acked rows are missing"]);
        }
        assert_eq!(fs::read(sandbox.path(SEGMENT)).unwrap().len(), whole.len() / 2);
    }
}

#[test]
fn an_engine_refuses_shards_and_rows_past_its_memory() {
    let engine = Running::with("--max-memory 600MB");
    let run = "run clean --devices 2 --duration 10m --out r";
    engine.ask(3, &format!("{run} --shards 200")).complains(&["--max-memory allows 600 MB"]);
    engine.ask(0, &format!("{run} --shards 2"));

    let full = Running::with("--max-memory 1MB");
    let refusal = full.send("p", minute(1), vec![row("pump", 0, "ON")]).unwrap_err();
    assert!(
        refusal.code() == Code::ResourceExhausted && refusal.message().contains("--max-memory")
    );
}

#[test]
fn namespaces_that_runs_have_left_are_listed_and_dropped() {
    let engine = Running::with("--data-dir d");
    engine.ask(0, "namespaces").says(&["There is no namespace."]);
    for scenario in ["clean", "factory"] {
        engine.ask(0, &format!("run {scenario} --devices 3 --duration 10m --keep --out r"));
    }
    let listed = engine.ask(0, "namespaces").stdout;
    let lines: Vec<Vec<_>> =
        listed.lines().skip(1).map(|it| it.split_whitespace().collect()).collect();
    assert!(
        lines[0][0].starts_with("run-clean-") && lines[1][0].starts_with("run-factory-"),
        "{listed}"
    );
    let rows = engine.sandbox.json("r/result.json")["counts"]["rows"].to_string();
    assert!(
        lines[1].iter().any(|cell| cell.replace(',', "") == rows) && !lines[1].contains(&"-"),
        "{listed}"
    );

    engine
        .ask(2, &format!("namespaces --drop {} --drop x", lines[0][0]))
        .complains(&["no namespace \"x\""]);
    engine.ask(0, &format!("namespaces --drop {}", lines[0][0])).says(&["Dropped run-clean-"]);
    let stopped = engine.stop();
    stopped.exits(0, &format!("namespaces --drop {} --data-dir d", lines[1][0]));
    stopped.exits(0, "namespaces --data-dir d").says(&["There is no namespace."]);
}

#[test]
fn a_follower_with_a_cursor_gets_each_alert_across_its_own_and_the_engines_restarts() {
    let mut running = Running::with("--data-dir d");
    running.sandbox.write(
        "s.toml",
        "pipeline.equipment.alert_statuses = ['FAULT']\npipeline.retention.changes = '1d'",
    );
    running.ask(0, "query create s.toml");
    let follow = |running: &Running, status| {
        let (sandbox, address) = (&running.sandbox, &running.engine.address);
        let modified = || sandbox.path("cursor").metadata().and_then(|it| it.modified()).ok();
        let before = modified();
        let follower =
            sandbox.start(&format!("query follow --cursor cursor --target grpc://{address}"));
        if status == 3 {
            wait_until(|| modified() != before);
            signal("TERM", follower.id().into());
        }
        Finished::from(follower).with(status)
    };
    let fault = |running: &Running, device: &str, at: i64| {
        running
            .send(device, minute(at + 8), vec![row(device, at, "ON"), row(device, at + 5, "FAULT")])
            .unwrap();
    };
    let heard = |running: &Running| -> Vec<String> {
        let printed = follow(running, 3).stdout;
        printed.lines().skip(1).map(|line| line.split_once(',').unwrap().0.to_owned()).collect()
    };
    fault(&running, "a", 100);
    assert_eq!(heard(&running), ["a"]);
    // Its alert is earlier in fleet time than the one that was heard.
    fault(&running, "b", 0);
    running.engine.process.kill().unwrap();
    running.engine.process.wait().unwrap();
    running.engine = Engine::with(&running.sandbox, "--listen 127.0.0.1:0 --shards 3 --data-dir d");
    fault(&running, "c", 200);
    assert_eq!(heard(&running), ["b", "c"]);
    assert!(heard(&running).is_empty());

    running.ask(0, "replay --min-dwell 1m");
    follow(&running, 2).complains(&["a replay", "read without a cursor"]);
    fs::remove_file(running.sandbox.path("cursor")).unwrap();
    assert_eq!(heard(&running).len(), 3);

    fault(&running, "d", 300);
    running.send("d", minute(5000), vec![]).unwrap();
    follow(&running, 2).complains(&["alerts have expired"]);
    running.ask(0, "namespaces --drop default");
    running.ask(0, "query create s.toml");
    follow(&running, 2).complains(&["of another namespace"]);
}

#[test]
fn a_cursor_does_not_pass_an_alert_that_waits_for_materialization() {
    let running = Running::with("");
    running.sandbox.write("s.toml", "pipeline = { equipment = {}, materialization.every = '1d' }");
    running.ask(0, "query create s.toml");
    let read = |cursor| {
        let request = pb::AlertLogRequest { cursor, ..Default::default() };
        let mut pages: Vec<_> = block_on(async {
            let client =
                AlertLogClient::connect(format!("http://{}", running.engine.address)).await;
            client.unwrap().read(request).await.unwrap().into_inner().try_collect().await.unwrap()
        });
        let cursor = pages.pop().unwrap().cursor;
        (pages.into_iter().flat_map(|page| page.rows).collect::<Vec<_>>(), cursor)
    };
    let day = 24 * 60;
    running.send("p", minute(0), vec![row("lives", 0, "ON")]).unwrap();
    running.send("p", minute(day), vec![row("dies", day, "ON")]).unwrap();
    let (mut heard, mut cursor) = (Vec::new(), None);
    for at in [day + 1, day + 600, 3 * day] {
        running.send("p", minute(at), vec![row("lives", at, "ON")]).unwrap();
        let (alerts, next) = read(cursor);
        cursor = next;
        heard.extend(alerts.into_iter().filter(|alert| alert.device_id == "dies"));
    }
    assert_eq!(heard.iter().map(pb::Alert::kind).collect::<Vec<_>>(), [pb::AlertKind::Silent]);
}

#[test]
fn a_producer_has_its_whole_timeout_to_come_back_after_a_restart() {
    let engine = Running::with("--data-dir d");
    engine.send("slow", minute(0), vec![row("pump", 0, "ON")]).unwrap();
    let sandbox = engine.stop();
    std::thread::sleep(Duration::from_secs(3));
    let started = Instant::now();
    let flags = "--listen 127.0.0.1:0 --data-dir d --producer-timeout 3s";
    let restarted = Running { engine: Engine::with(&sandbox, flags), sandbox };
    wait_until(|| restarted.ask(0, "namespaces --namespace default").stdout.contains("resting"));
    assert!(started.elapsed() >= Duration::from_secs(3));
}
