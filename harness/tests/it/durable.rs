//! An engine with a data folder: kills, damage, and the commands that read what it holds.

use std::fs;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::servers::{Engine, wait_until};
use crate::support::{Finished, Sandbox};

const SMALL: &str = "--devices 12 --duration 2h";
const SEGMENT: &str = "d/namespace-1/segment-0000000000";

/// Leaves a small run in the folder `d`, and its result in `r`.
fn kept(scenario: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.result(0, &format!("run {scenario} {SMALL} --batch-rows 200 --data-dir d --keep"));
    sandbox
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The segment that is being written, and its length.
fn end_of_log(sandbox: &Sandbox) -> Option<(PathBuf, u64)> {
    let last = files(&sandbox.path("d/namespace-1")).pop()?;
    let length = last.metadata().ok()?.len();
    Some((last, length))
}

fn rows_listed(sandbox: &Sandbox, table: &str) -> usize {
    sandbox.exits(0, &format!("table {table} --data-dir d")).stdout.lines().count() - 1
}

/// Runs against a durable engine, and kills that each time it has logged a little more. Returns
/// how often.
fn run_with_kills(sandbox: &Sandbox, run: &str, random: &mut Xoshiro256PlusPlus) -> u32 {
    let mut engine = Engine::with(sandbox, "--listen 127.0.0.1:0 --data-dir d");
    let (address, mut kills) = (engine.address.clone(), 0);
    let harness = sandbox.start(&format!("{run} --target grpc://{address} --out r"));
    let harness = thread::spawn(|| Finished::from(harness));
    loop {
        let at_start = end_of_log(sandbox);
        let grew = || end_of_log(sandbox).is_some_and(|end| end.1 > 1000 && Some(end) > at_start);
        wait_until(|| grew() || harness.is_finished());
        if harness.is_finished() {
            break;
        }
        thread::sleep(Duration::from_micros(random.random_range(0..30_000)));
        drop(engine);
        kills += 1;
        let shards = random.random_range(1..4);
        engine =
            Engine::with(sandbox, &format!("--listen {address} --data-dir d --shards {shards}"));
    }
    harness.join().expect("no panic").with(0).says(&["only its fold is checked"]);
    kills
}

/// A sender never sends an acked batch again, so a lost one would leave a gap that fails the run.
#[test]
fn fifty_kills_lose_no_acked_row_and_change_no_answer() {
    let sandbox = Sandbox::new();
    // Raw expires fast, so kills also fall among checkpoints and the removal of segments.
    let scenario = sandbox.exits(0, "scenarios factory").stdout;
    let failure = "[[failure]]\nat = '1h'\nlasts = '40m'\ntransactional = true";
    let rules = "[pipeline.rules_by_prefix.pump-]\nstatus_dwell.FAULT = '0s'\ndedup_key = 'timestamp'\n\
                 damping = { above = 2, window = '3h', dwell = '9m' }";
    let retention = "[pipeline.retention]\nraw = '10m'";
    sandbox.write("s.toml", format!("{scenario}\n{retention}\n{rules}\n{failure}"));
    let run = "run s.toml --devices 20 --duration 7h --batch-rows 100";
    let calm = sandbox.result(0, run);
    let for_three_seconds =
        format!("{run} --rate {}", calm["counts"]["rows"].as_u64().unwrap() / 3);

    let (mut random, mut kills) = (Xoshiro256PlusPlus::seed_from_u64(9), 0);
    while kills < 50 {
        kills += run_with_kills(&sandbox, &for_three_seconds, &mut random);
        let result = sandbox.json("r/result.json");
        assert_eq!(result["counts"], calm["counts"]);
        for layer in ["input", "clean", "dedup", "current", "rollup", "changes", "transitions"] {
            assert_eq!(result["digests"][layer], calm["digests"][layer], "{layer}");
        }
        assert_eq!(result["feed"]["latency_us"]["count"], 0);
        assert_eq!(files(&sandbox.path("d")), [sandbox.path("d/dwellbench.lock")]);
    }
}

#[test]
fn every_shipped_scenario_passes_on_disk_with_its_tables_checked() {
    let sandbox = Sandbox::new();
    for file in files(Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scenarios"))) {
        let name = file.file_stem().unwrap().to_str().unwrap();
        let result = sandbox.result(0, &format!("run {name} {SMALL} --data-dir d"));
        let raw = &result["layers"][0];
        assert_eq!((&raw["name"], &raw["verdict"]), (&"raw".into(), &"pass".into()), "{name}");
        // An engine that was killed has timed only the rows since its restart.
        let is_whole = raw["rows_in"] == result["counts"]["rows"];
        assert!(is_whole || result["faults"].is_object(), "{name}");
        assert!(result["digests"]["tables"].is_string(), "{name}");
    }
}

#[test]
fn a_torn_tail_is_cut_and_other_damage_is_refused() {
    let sandbox = kept("factory");
    let (whole, rows) = (fs::read(sandbox.path(SEGMENT)).unwrap(), rows_listed(&sandbox, "raw"));
    for tail in [&whole[12..5000], &[0; 4096], b"\xff\xff\xff"] {
        sandbox.write(SEGMENT, [&whole, tail].concat());
        assert_eq!(rows_listed(&sandbox, "raw"), rows);
    }
    // The last of these lies in the last batch, which was acked like any other.
    for place in [3, 13, whole.len() / 2, whole.len() - 20] {
        let mut damaged = whole.clone();
        damaged[place] ^= 0x10;
        sandbox.write(SEGMENT, &damaged);
        let refused = sandbox.exits(2, "engine --listen 127.0.0.1:0 --data-dir d");
        refused.complains(&["segment-0000000000 is damaged at byte"]);
        assert_eq!(fs::read(sandbox.path(SEGMENT)).unwrap(), damaged);
    }
    sandbox.write(SEGMENT, b"dwellbench\x02\x00");
    sandbox.exits(2, "table raw --data-dir d").complains(&["has format 2"]);
    fs::remove_file(sandbox.path(SEGMENT)).unwrap();
    sandbox.exits(2, "table raw --data-dir d").complains(&["cannot read", "segment-"]);
}

#[test]
fn two_engines_cannot_open_one_folder() {
    let sandbox = kept("clean");
    let engine = Engine::with(&sandbox, "--listen 127.0.0.1:0 --data-dir d");
    sandbox.exits(2, "engine --listen 127.0.0.1:0 --data-dir d").complains(&["in use"]);
    sandbox.exits(2, "table raw --data-dir d").complains(&["in use", "--target"]);
    sandbox.exits(0, &format!("table raw --target grpc://{}", engine.address));
    sandbox.exits(2, "table raw --data-dir r").complains(&["not the data folder"]);
}

#[test]
fn tables_trace_and_export_agree_with_the_counts() {
    let sandbox = kept("factory");
    let result = sandbox.json("r/result.json");
    let count = |fates: &[&str]| -> usize {
        fates.iter().map(|fate| result["counts"][fate].to_string().parse::<usize>().unwrap()).sum()
    };
    assert_eq!(rows_listed(&sandbox, "telemetry"), count(&["kept", "duplicates"]));
    assert_eq!(rows_listed(&sandbox, "alarms"), count(&["alarms"]));
    assert_eq!(rows_listed(&sandbox, "errors"), count(&["malformed", "unrecognised"]));
    sandbox.exits(2, "table alarm --data-dir d").complains(&["raw, telemetry, alarms"]);

    let raw = sandbox.exits(0, "table raw --data-dir d").stdout;
    let copy: Vec<_> =
        raw.lines().find(|line| line.ends_with(",duplicates")).unwrap().split(',').collect();
    let trace = format!("trace {} --event {} --data-dir d", copy[1], copy[0]);
    sandbox.exits(0, &trace).says(&["1 kept, ", " duplicates"]);
    sandbox.exits(0, &format!("{trace} --from {}", copy[3])).says(&[" duplicates"]);

    sandbox.exits(0, "export parquet --data-dir d --out p");
    let now = result["now"].as_str().unwrap();
    sandbox.exits(0, &format!("shape p/raw.parquet --now {now} --out again"));
    assert_eq!(sandbox.json("again/result.json")["counts"], result["counts"]);
    assert_eq!(sandbox.read("again/changes.csv"), sandbox.read("r/changes.csv"));
}

#[test]
fn a_delta_export_reads_back_by_its_log_and_replaces_no_table() {
    let sandbox = kept("factory");
    sandbox.exits(0, "export delta --data-dir d --out lake");
    let result = sandbox.json("r/result.json");
    sandbox
        .exits(0, &format!("shape lake/raw --now {} --out again", result["now"].as_str().unwrap()));
    assert_eq!(sandbox.read("again/changes.csv"), sandbox.read("r/changes.csv"));
    sandbox.exits(2, "export delta --data-dir d --out lake").complains(&["a Delta table already"]);
}

#[test]
fn a_replay_with_a_fixed_rule_equals_a_run_that_was_right_from_the_start() {
    let (wrong, right) = (kept("factory --lookback 1s"), kept("factory"));
    let table = |sandbox: &Sandbox| sandbox.exits(0, "table telemetry --data-dir d").stdout;
    assert_ne!(table(&wrong), table(&right));
    for _ in 0..2 {
        let shown = wrong.exits(0, "replay --lookback 6h --data-dir d").stdout;
        let kept = right.json("r/result.json")["counts"]["kept"].to_string();
        let line = shown.lines().find(|line| line.contains("kept")).unwrap();
        assert!(line.replace(',', "").ends_with(&kept), "{shown}");
        assert_eq!(table(&wrong), table(&right));
    }
}

#[test]
fn a_folder_of_format_1_still_opens() {
    let stored = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/data-dir-1"));
    let sandbox = Sandbox::with("d/dwellbench.lock", "");
    for file in files(&stored.join("namespace-1")) {
        let name = format!("d/namespace-1/{}", file.file_name().unwrap().display());
        sandbox.write(&name, fs::read(&file).unwrap());
    }
    sandbox.exits(2, "replay --data-dir d").complains(&["no longer reaches back"]);
    let replayed = sandbox.exits(0, "replay --from 2030-01-01T00:00:00Z --data-dir d").stdout;
    let exported =
        sandbox.exits(0, "export parquet --data-dir d --out .").stdout.replace('\\', "/");
    let errors = sandbox.exits(0, "table errors --data-dir d").stdout;
    let expected = fs::read_to_string(stored.join("expected.txt")).unwrap();
    assert_eq!([replayed, exported, errors].concat(), expected.replace('\r', ""));
}
