//! `dwellbench sweep`

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Finished, Sandbox};

const SMALL: &str = "factory --devices 60 --duration 3h";

type Line = BTreeMap<String, String>;

fn lines(sandbox: &Sandbox, folder: &str) -> Vec<Line> {
    let text = sandbox.read(&format!("{folder}/sweep.csv"));
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

fn column(lines: &[Line], name: &str) -> Vec<f64> {
    lines.iter().map(|line| line[name].parse().expect("a number")).collect()
}

/// Sweeps into the folder `out`, and insists on the exit status and on lines that fit.
#[track_caller]
fn with_goals(sandbox: &Sandbox, status: i32, arguments: &str, goals: &[&str]) -> Finished {
    let mut command = sandbox.command(&format!("sweep {arguments} --out out"));
    command.args(goals.iter().flat_map(|goal| ["--goal", goal]));
    let finished = Finished::from(command.output().expect("the binary starts")).with(status);
    assert!(finished.stdout.lines().all(|line| line.chars().count() <= 100), "{}", finished.stdout);
    finished
}

fn recommendation(sandbox: &Sandbox) -> Value {
    sandbox.json("out/result.json")["recommendation"].take()
}

/// A flap just before a real change is false at any dwell, so a few must be allowed.
const FEW_FALSE: &str = "at most 10 false changes per device-day";

/// Flaps last exactly as long as a reading, resends come 20s late, and no real state is short.
fn plain_fleet() -> Sandbox {
    let sandbox = Sandbox::new();
    let group = |name: &str, interval: &str| {
        format!(
            "[[group]]\nname = '{name}'\ninterval = '{interval}'\njitter = 0\n\
             states.RUNNING.lasts = '20m'\nstates.FAULT.lasts = '15m'\n"
        )
    };
    let noise = "[noise.resends]\ngap = '20s'\nagain = 0\n[noise.flaps]\nburst_every = '1h'\nburst_lasts = '10s'";
    let groups = group("door", "10s") + &group("pump", "1m");
    sandbox.write("plain.toml", format!("[fleet]\ndevices = 40\nduration = '2h'\n{groups}{noise}"));
    sandbox
}

#[test]
fn each_cell_equals_what_run_gives() {
    let sandbox = Sandbox::new();
    let scenario = sandbox.exits(0, "scenarios factory").stdout;
    sandbox.write("own.toml", scenario + "[pipeline]\nmin_dwell_by_prefix = { pump- = '45s' }");
    let fleet = "own.toml --devices 30 --duration 2h";
    with_goals(&sandbox, 0, &format!("{fleet} --lookback 5s,1h,6h --min-dwell 0,2m"), &[]);
    let (lines, result) = (lines(&sandbox, "out"), sandbox.json("out/result.json"));
    assert_eq!(lines.len(), 6);
    for (line, cell) in lines.iter().zip(result["grids"][0]["cells"].as_array().unwrap()) {
        let (lookback, dwell) = (&line["lookback_s"], &line["min_dwell_s"]);
        sandbox.exits(
            0,
            &format!("run {fleet} --lookback {lookback}s --min-dwell {dwell}s --out run"),
        );
        let run = sandbox.json("run/result.json");
        let fidelity = &run["fidelity"];
        for (name, value) in line {
            let of_run = match name.split_once("_p") {
                Some((spread @ ("detection_delay" | "timing_error"), at)) => {
                    &fidelity[spread][format!("p{at}")]
                }
                _ => fidelity.get(name).unwrap_or(&run["counts"][name]),
            };
            assert!(of_run.is_null() || value.parse().ok() == of_run.as_f64(), "{name}: {line:?}");
        }
        let changes = sandbox.read("run/changes.csv");
        let changes = changes.lines().skip(1).filter(|row| !row.contains(",,")).count();
        assert_eq!(line["changes"], changes.to_string());
        for name in ["true_changes", "false_changes", "phantom_changes", "leaked_duplicates"] {
            assert_eq!(line[name], fidelity[name].to_string());
            let own = &cell["by_group"]["press"]["by_status"]["FAULT"][name];
            assert_eq!(*own, fidelity["by_group"]["press"]["by_status"]["FAULT"][name]);
        }
    }
}

#[test]
fn on_factory_false_changes_fall_and_missed_ones_rise_with_the_dwell() {
    let sandbox = Sandbox::new();
    with_goals(&sandbox, 0, &format!("{SMALL} --lookback 1h --min-dwell 0,30s,2m,10m"), &[]);
    let lines = lines(&sandbox, "out");
    assert_eq!(lines.len(), 4);
    assert!(column(&lines, "false_changes").is_sorted_by(|a, b| a > b));
    assert!(column(&lines, "missed_changes").is_sorted_by(|a, b| a < b));
}

#[test]
fn without_options_it_shows_the_trade_off_and_how_to_state_goals() {
    let sandbox = Sandbox::new();
    let shown = with_goals(&sandbox, 0, SMALL, &[]).stdout;
    for text in ["Pareto front", "untested", "for 99.9%", "--goal"] {
        assert!(shown.contains(text), "{text} is not in:\n{shown}");
    }
    assert!(
        sandbox.read("out/sweep.csv").starts_with("lookback_s,min_dwell_s,duplicates,changes,")
    );
    assert!(!sandbox.path("out/pipeline.kql").exists());
}

#[test]
fn seeds_add_up_and_give_intervals() {
    let (sandbox, cell) = (Sandbox::new(), format!("sweep {SMALL} --lookback 1h --min-dwell 30s"));
    let false_changes = |options: &str| {
        sandbox.exits(0, &format!("{cell} {options} --out out"));
        column(&lines(&sandbox, "out"), "false_changes")[0]
    };
    let [first, second, both] = ["--seed 7", "--seed 8", "--seed 7 --seeds 2"].map(false_changes);
    assert!((first + second - both).abs() < 0.5);
    let result = sandbox.json("out/result.json");
    let high = &result["grids"][0]["cells"][0]["across_seeds"]["false_changes"]["high"];
    // Student's quantile for two samples.
    let expected = both / 2.0 + 12.7062 * (first - second).abs() / 2.0;
    assert!((high.as_f64().unwrap() - expected).abs() < 0.1);
}

#[test]
fn the_shortest_settings_that_meet_the_goals_are_confirmed_and_written_as_kql() {
    let sandbox = plain_fleet();
    let grid = "plain.toml --lookback 10s,1m,10m --min-dwell 0,3m,5m";
    let goals = [FEW_FALSE, "no leaked duplicate", "at most 10% of FAULTs missed"];
    let shown = with_goals(&sandbox, 0, grid, &goals).stdout;
    assert!(shown.starts_with("Use a lookback of 1m and a dwell of 3m."), "{shown}");
    assert_eq!(recommendation(&sandbox)["confirmation"]["seeds"], serde_json::json!([2]));
    let exported = sandbox.exits(0, "export kql plain.toml --lookback 1m --min-dwell 3m").stdout;
    assert_eq!(sandbox.read("out/pipeline.kql").trim_end(), exported.trim_end());
}

#[test]
fn each_group_can_get_its_own_dwell_from_the_goals_of_the_scenario() {
    let sandbox = plain_fleet();
    let goals = format!("\n[goals]\nmeet = ['{FEW_FALSE}']\nper_group = true");
    sandbox.write("plain.toml", sandbox.read("plain.toml") + &goals);
    with_goals(&sandbox, 0, "plain.toml --lookback 1m --min-dwell 0,45s,3m", &[]);
    let settings = "--lookback 1m --min-dwell 3m --group-dwell door=45s --group-dwell pump=3m";
    let exported = sandbox.exits(0, &format!("export kql plain.toml {settings}")).stdout;
    assert_eq!(sandbox.read("out/pipeline.kql").trim_end(), exported.trim_end());
}

#[test]
fn goals_that_conflict_fail_and_show_the_front() {
    let sandbox = plain_fleet();
    let grid = "plain.toml --lookback 1m,10m --min-dwell 0,3m";
    let shown = with_goals(&sandbox, 1, grid, &[FEW_FALSE, "p95 detection within 2m"]);
    assert!(shown.stdout.contains("The goals conflict"), "{}", shown.stdout);
    assert_eq!(recommendation(&sandbox)["front"].as_array().unwrap().len(), 2);
    assert!(!sandbox.path("out/pipeline.kql").exists());
}

#[test]
fn thin_evidence_is_inconclusive_and_the_size_that_it_names_settles_it() {
    let sandbox = plain_fleet();
    let cell = "plain.toml --lookback 1m --min-dwell 3m";
    let goals = ["at most 0.1% of resends leaked"];
    with_goals(&sandbox, 3, cell, &goals);
    let answer = recommendation(&sandbox);
    assert_eq!(answer["pick"]["findings"][0]["estimate"], 0.0);
    with_goals(&sandbox, 0, &format!("{cell} --devices {}", answer["needs"]["devices"]), &goals);
}

#[test]
fn a_lookback_beyond_half_the_run_is_never_recommended() {
    let sandbox = plain_fleet();
    with_goals(&sandbox, 3, "plain.toml --lookback 90m --min-dwell 3m", &["no leaked duplicate"]);
    assert_eq!(recommendation(&sandbox)["needs"]["duration"], "3h");
    assert_eq!(lines(&sandbox, "out")[0]["untested"], "true");
}

#[test]
fn a_pick_that_was_lucky_with_its_seed_is_not_recommended() {
    let (sandbox, cell) =
        (plain_fleet(), "plain.toml --lookback 10s --min-dwell 3m --duration 20m");
    sandbox.write(
        "plain.toml",
        sandbox.read("plain.toml").replace("gap =", "probability = 0.0003\ngap ="),
    );
    let leaks = |seed: &u32| {
        with_goals(&sandbox, 0, &format!("{cell} --seed {seed}"), &[]);
        lines(&sandbox, "out")[0]["leaked_duplicates"] != "0"
    };
    let lucky = (1..40).find(|seed| !leaks(seed) && leaks(&(seed + 1))).unwrap();
    let shown =
        with_goals(&sandbox, 3, &format!("{cell} --seed {lucky}"), &["no leaked duplicate"]);
    assert!(shown.stdout.contains("At first"), "{}", shown.stdout);
}

#[test]
fn the_pick_holds_for_every_value_of_a_varied_setting() {
    let sandbox = plain_fleet();
    let grid = "plain.toml --lookback 1m,10m --min-dwell 3m --vary noise.resends.gap=20s,5m";
    with_goals(&sandbox, 0, grid, &["no leaked duplicate"]);
    assert_eq!(recommendation(&sandbox)["pick"]["lookback"], "10m");
    let lines = lines(&sandbox, "out");
    let leaking: Vec<_> = lines.iter().filter(|line| line["leaked_duplicates"] != "0").collect();
    assert_eq!(leaking, [&lines[2]]);
    assert_eq!(lines[2]["varied"], "noise.resends.gap=5m");
}

#[test]
fn extreme_settings_and_tiny_fleets_are_judged_without_a_panic() {
    let sandbox = Sandbox::new();
    let grid =
        "--lookback 0,unlimited --min-dwell 0,unlimited --seeds 2 --seed 18446744073709551615";
    let goals = ["p95 timing within 1s", "time wrong < 1%", "1 phantom per device-day"];
    with_goals(&sandbox, 3, &format!("factory --devices 1 --duration 1ms {grid}"), &goals);
    with_goals(
        &sandbox,
        3,
        &format!("factory --devices 3 --duration 1h --per-group {grid}"),
        &goals,
    );
}

#[test]
fn bad_input_is_refused_with_its_cause_before_anything_is_written() {
    let sandbox = Sandbox::new();
    for (arguments, goals, cause) in [
        ("", &["at most 1% of FALT missed"][..], "did you mean `FAULT`?"),
        ("", &["no fasle change"], "did you mean `false`?"),
        ("--min-dwell 30,60", &[], "has no unit"),
        ("--min-dwell 0..10m", &[], "needs a step"),
        ("--min-dwell 0..10m/1s", &[], "the limit is 1,000"),
        ("--per-group", &[], "--goal"),
        ("--vary noise.outages.evrey=1h", &[], "did you mean `every`?"),
        ("--vary noise.outages.every=1h,0s", &[], "every=0s"),
        ("--vary group.pimp.interval=1s", &[], "no group named `pimp`"),
        ("--vary fleet.seed=1,2", &[], "use --seeds"),
    ] {
        with_goals(&sandbox, 2, &format!("factory {arguments}"), goals).complains(&[cause]);
    }
    assert!(!sandbox.path("out").exists());
}

#[test]
fn the_goals_of_a_plant_have_the_figures_of_their_cell_and_head_the_report() {
    let sandbox = plain_fleet();
    let goals = [
        "at most 90% of FAULTs over 5m missed",
        "availability within 20%",
        "at most 9000 false changes per hour",
        "at most 900 FAULT pages per machine per shift",
    ];
    let grid = "plain.toml --lookback 1m --min-dwell 3m --plan-devices 1k";
    let shown = with_goals(&sandbox, 0, grid, &goals).stdout;
    assert!(shown.contains("A day of 1,000 devices"), "{shown}");
    let result = sandbox.json("out/result.json");
    let fidelity = &result["grids"][0]["cells"][0]["fidelity"];
    let figure = |status: &str, name: &str| fidelity["by_status"][status][name].as_f64().unwrap();
    let error = figure("RUNNING", "time_in_status_error");
    assert!(error.abs() > 0.0);
    let expected = [
        figure("FAULT", "miss_rate_over_5m"),
        error.abs(),
        fidelity["all"]["false_per_device_day"].as_f64().unwrap() * 1000.0 / 24.0,
        figure("FAULT", "reported_changes") / figure("FAULT", "device_days") / 3.0,
    ];
    let findings = result["recommendation"]["pick"]["findings"].as_array().unwrap();
    for (finding, expected) in findings.iter().zip(expected) {
        assert!((finding["estimate"].as_f64().unwrap() - expected).abs() < 1e-9, "{finding}");
    }
    assert!(sandbox.read("out/report.html").contains("<dt>RUNNING availability within 20%</dt>"));
}

#[test]
fn a_pick_that_is_dear_in_what_no_goal_names_says_so() {
    let sandbox = plain_fleet();
    with_goals(
        &sandbox,
        0,
        "plain.toml --lookback 10s,1m --min-dwell 0,3m",
        &["at most 50% missed"],
    );
    let reason = recommendation(&sandbox)["reason"].to_string();
    for text in ["No goal names leaked duplicates: a lookback of 10s", "No goal names false "] {
        assert!(reason.contains(text), "{reason}");
    }
}

#[test]
fn a_figure_that_sits_on_its_limit_gets_no_advice_to_grow() {
    let (sandbox, cell) = (plain_fleet(), "plain.toml --lookback 1m --min-dwell 0");
    with_goals(&sandbox, 0, cell, &[]);
    let limit = column(&lines(&sandbox, "out"), "false_per_device_day")[0] * 1.005;
    with_goals(&sandbox, 3, cell, &[&format!("at most {limit:.2} false per device-day")]);
    let answer = recommendation(&sandbox);
    assert!(
        answer["needs"].is_null() && answer["reason"].to_string().contains("sits on the limit")
    );
}
