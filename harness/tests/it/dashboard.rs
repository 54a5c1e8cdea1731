//! Runs with micro-batches, views that lag, and viewers.

use dwellbench_proto::{Materialization, Pipeline, Span};
use serde_json::Value;

use crate::direct_engine::{DirectEngine, Query, compare, differences};
use crate::nasty_stream::NastyStream;
use crate::support::Sandbox;

const FLEET: &str = "[fleet]\ndevices = 15\nduration = '2h'\n[pipeline.equipment]\n\
    [noise.resends]\n[noise.flaps]\n[noise.outages]\n[noise.dirty_rows]\n";
const HELD: &str = "[pipeline.batching]\ntime = '1m'\n[pipeline.materialization]\nevery = '20m'\n";
const VIEWERS: &str = "[dashboard]\nviewers = 2\nrefresh = '40ms'\n\
    tiles = ['current', 'levels', 'changes', 'flapping', 'silent']\n";

fn run(settings: &str, flags: &str) -> Value {
    Sandbox::with("s.toml", format!("{FLEET}{settings}")).result(0, &format!("run s.toml {flags}"))
}

#[test]
fn holding_rows_back_changes_no_final_answer() {
    let failure = "[[failure]]\nat = '20m'\nlasts = '30m'\ntransactional = true\n\
        [[failure]]\nat = '1h'\nlasts = '10m'\n";
    for flags in ["--batch-rows 7 --shards 3", "--batch-rows 100 --data-dir d"] {
        let at_once = run(failure, flags);
        assert!(at_once.get("freshness").is_none());
        assert!(at_once["latency"].get("visible_us").is_none());
        let held = run(&format!("{failure}{HELD}{VIEWERS}"), flags);
        assert_eq!(held["counts"], at_once["counts"]);
        for (layer, digest) in at_once["digests"].as_object().unwrap() {
            assert_eq!(&held["digests"][layer], digest, "{layer}");
        }
        assert_eq!(held["latency"]["visible_us"]["count"], held["counts"]["rows"]);
        assert_eq!(held["freshness"]["until_materialized_us"]["count"], held["counts"]["rows"]);
    }
}

#[test]
fn each_tile_pays_in_staleness_or_on_the_slow_path() {
    let reads = "reads = { levels = 'materialized', changes = '10m' }";
    let result = run(&format!("{HELD}{VIEWERS}{reads}"), "--rate 12k");
    let figure = |tile: usize, path: &str| {
        result["dashboard"]["tiles"][tile].pointer(path).and_then(Value::as_f64).unwrap()
    };
    let [fresh, materialized, aged] = [0, 1, 2];
    assert!(figure(fresh, "/slow_path") > figure(aged, "/slow_path"));
    assert!(figure(aged, "/slow_path") > 0.0 && figure(materialized, "/slow_path") < 1.0);
    let stale_m = [fresh, aged, materialized].map(|tile| figure(tile, "/staleness_us/max") / 60e6);
    assert!(stale_m[0] < 1.01 && stale_m[1] < 11.1 && stale_m[2] > 11.1, "{stale_m:?}");
    for tile in 0..5 {
        assert!(figure(tile, "/check/devices") > 0.0 && figure(tile, "/latency_us/count") > 10.0);
    }
    let latency = &result["latency"];
    assert!(latency["visible_us"]["p50"].as_f64() > latency["ack_us"]["p50"].as_f64());
}

#[test]
fn queries_that_time_out_are_counted_and_hold_no_later_ones_back() {
    let sandbox = Sandbox::new();
    let engine = crate::servers::Engine::start(&sandbox);
    let slow = engine.behind_proxy(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        true
    });
    let viewers = "[dashboard]\nviewers = 1\nrefresh = '5ms'\ntimeout = '2ms'\ntiles = ['current']";
    sandbox.write("s.toml", format!("[fleet]\ndevices = 2\nduration = '1h'\n{viewers}"));
    let finished = sandbox.exits(3, &format!("run s.toml --rate 2k --out r --target {slow}"));
    finished.says(&["not checked: dashboard", "timed out"]);

    let result = sandbox.json("r/result.json");
    let count = |key: &str| result["dashboard"]["tiles"][0][key].as_f64().unwrap();
    let due = result["throughput"]["wall_s"].as_f64().unwrap() * 200.0;
    assert!(count("timeouts") > 0.0 && count("timeouts") + count("unanswered") > due / 2.0);
    assert_eq!(result["dashboard"]["tiles"][0]["latency_us"]["count"], 0);
}

#[tokio::test]
async fn the_slow_path_answers_as_the_model_does_on_nasty_streams() {
    for seed in 0..40 {
        let mut stream = NastyStream::new(seed, 5);
        let every = stream.span(&[3, 40, i64::MAX]).max(Span::from_micros(1));
        let materialization = Some(Materialization { every, ..Materialization::default() });
        let pipeline = Pipeline { materialization, ..stream.pipeline(&[i64::MAX]) };
        let (engine, mut sent) = (DirectEngine::start(&pipeline, stream.pick(&[1, 3])), Vec::new());
        for _ in 0..12 {
            let rows: Vec<_> = (0..stream.pick(&[1, 30])).map(|_| stream.row().1).collect();
            engine.send_rows(&rows).await;
            sent.extend(rows);
            let query = Query { now: stream.time, dwell: pipeline.dwell(), window: None };
            let answers = engine.answers(&query).await;
            let found = compare(&sent, &pipeline, &query, &answers);
            assert_eq!(differences(&found), "", "seed {seed}");
        }
    }
}

#[test]
fn settings_that_cannot_work_are_refused_with_their_line() {
    for (settings, complaint) in [
        ("[dashboard]\ntiles = ['level']", "levels"),
        ("[dashboard]\ntiles = []", "needs a tile"),
        ("[dashboard]\ntiles = ['changes', 'changes']", "twice"),
        ("[dashboard]\ntiles = ['silent']", "[pipeline.equipment]"),
        ("[dashboard]\nviewers = 0", "from 1 to"),
        ("[dashboard]\nrefresh = '0'", "10,000 a second"),
        ("[dashboard]\ntimeout = '1h'", "at most 1m"),
        ("[dashboard]\nreads = { levels = '30s' }", "[pipeline.materialization]"),
        ("[pipeline.materialization]\nreads = 'stale'", "a maximum age"),
        ("[pipeline.materialization]\nevery = '0'", "above 0"),
        ("[pipeline.batching]\nrows = 0", "above 0"),
    ] {
        Sandbox::with("s.toml", settings)
            .exits(2, "run s.toml")
            .complains(&["s.toml:2:", complaint]);
    }
}
