//! `dwellbench mistakes`

use std::collections::{HashMap, HashSet};

use dwellbench_proto::FleetTime;
use serde_json::Value;

use crate::support::{Finished, Sandbox, named};

const FLEET: &str = "usual-mistakes --devices 20 --duration 3h";

fn measure(sandbox: &Sandbox, arguments: &str) -> (Value, Finished) {
    let finished = sandbox.exits(0, &format!("mistakes {arguments} --out m"));
    (sandbox.json("m/result.json"), finished)
}

/// In the sound pipeline, and with the mistake.
fn cost(result: &Value, name: &str) -> [u64; 2] {
    let cost = &named(&result["mistakes"], name)["cost"];
    ["sound", "mistaken"].map(|side| cost[side].as_u64().expect("a count"))
}

#[test]
fn every_mistake_shows_and_the_sound_pipeline_is_that_of_a_run() {
    let sandbox = Sandbox::new();
    let (result, finished) = measure(&sandbox, FLEET);
    finished.says(&["9 of 9 mistakes show"]);

    let run = sandbox.result(0, &format!("run {FLEET}"));
    for figure in ["true_changes", "false_changes", "missed_changes", "wrong_us", "lost_readings"] {
        assert_eq!(result["sound_fidelity"][figure], run["fidelity"][figure], "{figure}");
    }
    assert_eq!(result["sound_rows"]["dedup"], run["counts"]["kept"]);
    assert_eq!(result["sound_rows"]["changes"], sandbox.read("r/changes.csv").lines().count() - 1);
    assert_eq!(run["counts"]["duplicates"], cost(&result, "rollup_before_dedup")[1]);
}

#[test]
fn the_costs_are_those_that_the_generated_rows_give() {
    let sandbox = Sandbox::new();
    let (result, _) = measure(&sandbox, FLEET);
    sandbox.exits(0, &format!("generate {FLEET} --out events.csv"));
    let events = sandbox.read("events.csv");

    // The run is shorter than the lookback, so a set of keys deduplicates.
    let (mut readings, mut ids, mut in_batches) = (HashSet::new(), HashSet::new(), HashSet::new());
    let (mut misplaced, mut by_device) = (0, HashMap::<_, Vec<_>>::new());
    for line in events.lines().skip(1).filter(|line| !line.contains("HEARTBEAT")) {
        let cells: Vec<_> = line.split(',').collect();
        let (id, device, status) = (cells[0], cells[1], cells[5]);
        let [timestamp, arrival] = [2, 3].map(|at| cells[at].parse::<FleetTime>().unwrap().0);
        ids.insert(id);
        in_batches.insert((device, id, arrival / 300_000_000));
        if readings.insert((device, id)) {
            misplaced += u64::from(timestamp / 60_000_000 != arrival / 60_000_000);
            by_device.entry(device).or_default().push((timestamp, status));
        }
    }
    let now = result["now"].as_str().unwrap().parse::<FleetTime>().unwrap().0;
    let (mut runs, mut repeats) = (0, 0);
    for rows in by_device.values_mut() {
        rows.sort_unstable();
        rows.dedup_by_key(|(_, status)| *status);
        runs += rows.len() as u64;
        rows.push((now, ""));
        let lasting: Vec<_> = rows.windows(2).filter(|w| w[1].0 - w[0].0 >= 120_000_000).collect();
        repeats += lasting.windows(2).filter(|pair| pair[0][0].1 == pair[1][0].1).count() as u64;
    }
    let [readings, ids, in_batches] =
        [readings.len(), ids.len(), in_batches.len()].map(|count| count as u64);
    assert_eq!(cost(&result, "dedup_per_batch"), [0, in_batches - readings]);
    assert_eq!(cost(&result, "dedup_on_id_alone"), [0, readings - ids]);
    assert_eq!(cost(&result, "bin_by_arrival"), [0, misplaced]);
    assert_eq!(cost(&result, "no_third_pass"), [0, repeats]);
    assert_eq!(named(&result["mistakes"], "no_third_pass")["wrong_rows"]["changes"], repeats);
    assert_eq!(cost(&result, "fleet_sort"), [runs, readings]);
}

#[test]
fn a_steady_fleet_shows_only_the_mistakes_that_need_no_noise() {
    let scenario = "[fleet]\ndevices = 3\nduration = \"1h\"\n\
        [[group]]\ninterval = \"10s\"\njitter = 0\n\
        states.FAULT = { lasts = { median = \"unlimited\" } }";
    let sandbox = Sandbox::with("steady.toml", scenario);
    let (result, finished) = measure(&sandbox, "steady.toml --batch 10m");
    finished.says(&["3 of 9 mistakes show", "Not here"]);
    // Each device is in six batches.
    assert_eq!(cost(&result, "changes_per_batch"), [0, 3 * 5]);
    // The fault settles just after minute 2, and is evaluated at minutes 3 to 60.
    assert_eq!(cost(&result, "alert_every_evaluation"), [3, 3 * 58]);
    assert_eq!(cost(&result, "fleet_sort"), [3, 3 * 360]);
    // Every bin has six values, so no weight is missing.
    assert_eq!(named(&result["mistakes"], "mean_of_means")["wrong_rows"]["rollup"], 0);
}

#[test]
fn what_cannot_be_measured_is_refused_before_any_work() {
    let sandbox = Sandbox::new();
    sandbox.exits(2, "mistakes clean --batch 0 --out m").complains(&["--batch", "above 0"]);
    sandbox.exits(2, "mistakes bench --devices 500000 --out m").complains(&["lower --devices"]);
    assert!(!sandbox.path("m").exists());
}
