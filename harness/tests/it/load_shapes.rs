//! Stages, a daily curve and a speed.

use serde_json::Value;

use crate::servers::{Engine, addresses};
use crate::support::{Sandbox, named};

/// About 36,000 rows, a third of which are held up by a storm and then come at once.
const FLEET: &str = "[fleet]\ndevices = 100\nduration = '1h'\n[[group]]\nname = 'a'\n\
                     interval = '10s'\n[noise.storms]\nat = '5m'\nlasts = '20m'\n";
const STAGES: &str = "[[load.stage]]\nrate = '10k'\nfor = '1s'\nramp = true\n\
                      [[load.stage]]\nrate = '30k'\nfor = '500ms'\n\
                      [[load.stage]]\nrate = '8k'\nfor = '1s'\n";

/// Rows count in the stage in which they were due, so this does not depend on the machine.
#[track_caller]
fn assert_rows_due(result: &Value, stage: &str, expected: f64) {
    let rows = named(&result["stages"], stage)["ack_us"]["count"].as_f64().unwrap();
    assert!((rows / expected - 1.0).abs() < 0.02, "{rows} rows in the stage {stage}");
}

#[test]
fn each_stage_gets_its_rows_through_a_storm_alone_or_with_agents_and_no_answer_changes() {
    let sandbox = Sandbox::with("s.toml", format!("{FLEET}{STAGES}"));
    let unpaced = sandbox.result(0, "run s.toml --rate max");
    assert_eq!(unpaced["stages"], Value::Null);
    let agents = [Engine::agent(&sandbox, ""), Engine::agent(&sandbox, "")];
    for flags in [String::new(), format!("--agents {}", addresses(&agents))] {
        sandbox.exits(0, &format!("run s.toml --out r {flags}")).says(&["1, ramp", "in stages"]);
        let result = sandbox.json("r/result.json");
        let rest = result["counts"]["rows"].as_f64().unwrap() - 28_000.0;
        for (stage, rows) in [("1", 5000.0), ("2", 15_000.0), ("3", 8000.0), ("rest", rest)] {
            assert_rows_due(&result, stage, rows);
        }
        assert_eq!(named(&result["stages"], "rest")["asked_per_s"], 8000.0);
        assert_eq!(result["digests"], unpaced["digests"]);
    }
    assert!(sandbox.read("r/report.html").contains("Stages"));
}

#[test]
fn a_daily_curve_comes_round_again_around_the_rate() {
    let load = "[load]\nrate = 1\ndaily = { shape = [1, 1, 4], day = '900ms' }";
    let sandbox = Sandbox::with("s.toml", format!("{FLEET}{load}"));
    let result = sandbox.result(0, "run s.toml --rate 20k");
    // The rows last two days.
    assert_rows_due(&result, "00:00", 6000.0);
    assert_rows_due(&result, "08:00", 15_000.0);
}

#[test]
fn a_limit_can_bind_one_stage_and_a_fleet_that_ends_too_soon_is_named() {
    let limits = "[limits]\n'stages.1.ack_us.p50' = '< 1ns'";
    let sandbox = Sandbox::with("s.toml", format!("{FLEET}{STAGES}{limits}"));
    let finished = sandbox.exits(1, "run s.toml --devices 20 --out r");
    finished.says(&["a limit is broken: stages.1.ack_us.p50"]);
    finished.complains(&["rows run out after", "of the load's 2.50 s", "--duration"]);
}

#[test]
fn a_speed_gives_the_load_its_share_of_the_fleet_time() {
    let sandbox = Sandbox::with("s.toml", format!("{FLEET}{STAGES}"));
    let result = sandbox.result(0, "run s.toml --devices 10 --speed 3600");
    assert_eq!(result["scenario"]["load"]["speed"], 3600.0);
    // No row is sent before it is due.
    assert!(result["throughput"]["wall_s"].as_f64() > Some(0.9));
    assert!((result["setup"]["events_per_s"].as_f64().unwrap() / 3600.0 - 1.0).abs() < 0.05);
}

#[test]
fn a_load_with_two_paces_or_none_is_refused_where_it_stands() {
    for (load, complaints) in [
        ("[load]\nrate = 5\n[[load.stage]]\nrate = 5\nfor = '1s'", ["s.toml:2", "beside stages"]),
        ("[load]\nrate = 5\nspeed = 1", ["s.toml:3", "sets the pace"]),
        ("[load]\nspeed = 0", ["s.toml:2", "from 0.001"]),
        ("[[load.stage]]\nrate = 'max'\nfor = '1s'", ["s.toml:2", "rows per second"]),
        ("[[load.stage]]\nrate = 5\nfor = '0s'", ["s.toml:3", "wall time"]),
        ("[load.daily]\nshape = [1, 2]", ["s.toml:1", "needs the day's mean"]),
        ("[load]\nrate = 5\ndaily.shape = [1, 0]", ["s.toml:3", "above 0"]),
    ] {
        Sandbox::with("s.toml", load).exits(2, "run s.toml").complains(&complaints);
    }
}
