//! Runs in which a policy fails.

use serde_json::Value;

use crate::support::Sandbox;

const FLEET: &str = "[fleet]\ndevices = 15\nduration = '2h'\n\
    [noise.resends]\n[noise.flaps]\n[noise.alarms]\n[noise.dirty_rows]\nempty_device_id = 0.02\n";
const GAP: &str = "[[failure]]\nat = '20m'\nlasts = '30m'\n";

fn run(settings: &str, flags: &str) -> (Value, String) {
    let sandbox = Sandbox::with("s.toml", format!("{FLEET}{settings}"));
    let shown = sandbox.exits(0, &format!("run s.toml --out r {flags}")).stdout;
    (sandbox.json("r/result.json"), shown)
}

#[test]
fn a_replay_mends_the_gap_as_if_nothing_had_failed() {
    let (calm, _) = run("", "");
    let (mended, shown) = run(&format!("{GAP}[replay]\nbackfill = ['rollup', 'current']"), "");
    assert_eq!(mended["counts"], calm["counts"]);
    for layer in ["clean", "dedup", "current", "rollup", "changes", "transitions"] {
        assert_eq!(mended["digests"][layer], calm["digests"][layer], "{layer}");
    }
    let gap = &mended["policies"]["gap"];
    let share =
        gap["counts"]["policy_failed"].as_f64().unwrap() / calm["counts"]["rows"].as_f64().unwrap();
    assert!((0.24..0.26).contains(&share), "{share}");
    assert!(gap["fidelity"]["time_wrong"].as_f64() > mended["fidelity"]["time_wrong"].as_f64());
    assert!(shown.contains("with the gap") && shown.contains("after replay"), "{shown}");
    assert!(calm["counts"].get("policy_failed").is_none() && calm.get("policies").is_none());
}

#[test]
fn no_answer_under_a_failure_depends_on_batches_or_shards() {
    let settings = format!(
        "{GAP}[[failure]]\nat = '1h'\nlasts = '9h'\ntransactional = true\n[replay]\nmend = false"
    );
    let (one, _) = run(&settings, "--batch-rows 7 --shards 1");
    let (other, _) = run(&settings, "--batch-rows 65536 --shards 3");
    assert!(one["counts"]["policy_failed"].as_u64() > Some(0));
    assert_eq!(one["counts"]["rows"], one["delivery"]["rows_sent"]);
    assert_eq!((&one["counts"], &one["digests"]), (&other["counts"], &other["digests"]));
}

#[test]
fn settings_that_would_lose_rows_are_refused() {
    for (settings, complaint) in [
        (format!("{GAP}[pipeline.retention]\nraw = '0'"), "transactional"),
        (format!("{GAP}[pipeline.retention]\nraw = '10m'"), "at least 1h40m"),
        (format!("{GAP}{GAP}"), "apart"),
        ("[pipeline.tables.'../x']".to_owned(), "letters"),
        ("[pipeline.tables.x]\nkinds = [' Telemetry']".to_owned(), "none that is telemetry"),
    ] {
        let sandbox = Sandbox::with("s.toml", format!("{FLEET}{settings}"));
        sandbox.exits(2, "run s.toml --out r").complains(&["s.toml", complaint]);
    }
    run(&format!("{GAP}transactional = true\n[pipeline.retention]\nraw = '0'"), "--data-dir d");
}
