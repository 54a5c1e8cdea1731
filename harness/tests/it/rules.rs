//! The further rules, through the commands that take them.

use std::fmt::Write;

use crate::support::Sandbox;

const FLEET: &str = "factory --devices 15 --duration 3h";
const EVERY_RULE: &str = "--min-dwell 20s --status-dwell fault=0s --damp-above 2 --damp-window 1h \
                          --damp-dwell 2m --status-from temperature:FAULT>60,RUNNING<50 \
                          --dedup-key timestamp --decimals none";

/// Takes rows as `id device second status value`. Each arrives at its timestamp.
fn export(rows: &str) -> Sandbox {
    let mut file = "event_id,device_id,timestamp,arrival,status,sensor,value\n".to_owned();
    for row in rows.split(';').map(|row| row.trim().replace('_', "")) {
        let [id, device, second, status, value] = row.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let time = 1_767_225_600 + second.parse::<u32>().unwrap();
        writeln!(file, "{id},{device},{time},{time},{status},t,{value}").unwrap();
    }
    Sandbox::with("e.csv", file)
}

/// Returns the result rows as `device mm:ss status`.
fn changes(sandbox: &Sandbox, flags: &str) -> String {
    sandbox.result(0, &format!("shape e.csv --now 2026-01-01T01:00:00Z {flags}"));
    let brief = |line: &str| {
        let cells: Vec<_> = line.split(',').collect();
        format!("{} {} {}", cells[0], &cells[1][14..19], cells[3])
    };
    sandbox.read("r/changes.csv").lines().skip(1).map(brief).collect::<Vec<_>>().join("; ")
}

#[test]
fn a_fault_is_reported_at_once_and_running_after_two_minutes() {
    let sandbox = export(
        "1 a 0 RUNNING _; 2 a 300 FAULT _; 3 a 301 RUNNING _; 4 a 400 FAULT _; 5 a 410 RUNNING _",
    );
    assert_eq!(changes(&sandbox, ""), "a 00:00 RUNNING");
    let found = changes(&sandbox, "--status-dwell fault=0s");
    assert_eq!(found, "a 00:00 RUNNING; a 05:00 FAULT; a 06:50 RUNNING");
    let said = "Report FAULT at once and any other status after 2m.";
    assert_eq!(sandbox.json("r/result.json")["further_rules"][0], said);
    let misspelt = sandbox.exits(0, "shape e.csv --status-dwell FALT=0s --out r");
    misspelt.complains(&["no row has the status FALT"]);
}

#[test]
fn a_run_is_damped_only_after_more_runs_than_allowed_began_within_the_window() {
    let sandbox = export("1 a 0 ON _; 2 a 100 OFF _; 3 a 130 ON _; 4 a 200 OFF _; 5 a 230 ON _");
    let last_fault = |above, window| {
        let damping = format!("--damp-above {above} --damp-window {window} --damp-dwell 1m");
        changes(&sandbox, &format!("--min-dwell 10s {damping}")).contains("a 03:20 OFF")
    };
    // Three runs came before the one at 200 s. The first of them began exactly 200 s before it.
    assert!(last_fault(3, "1h") && !last_fault(2, "1h"));
    assert!(last_fault(2, "200s") && !last_fault(2, "201s"));
}

#[test]
fn a_value_between_the_limits_or_at_one_changes_nothing() {
    let sandbox = export(
        "1 a 0 X 190; 2 a 60 X 200.04; 3 a 120 X 200.1; 4 a 180 X 198; 5 a 240 X _; \
         6 a 300 HEARTBEAT 100; 7 a 360 X 197.9",
    );
    let rule = "--min-dwell 0s --status-from hot>200,ok<198";
    assert_eq!(changes(&sandbox, rule), "a 00:00 OK; a 02:00 HOT; a 06:00 OK");
    let unrounded = changes(&sandbox, &format!("{rule} --decimals none"));
    assert_eq!(unrounded, "a 00:00 OK; a 01:00 HOT; a 06:00 OK");
    assert_eq!(changes(&sandbox, "--status-from other:HOT>200,OK<198"), "");
}

#[test]
fn each_dedup_key_keeps_other_rows() {
    let sandbox =
        export("1 a 0 ON 1; 1 a 0 ON 1; 2 a 0 ON 1; 1 a 9 ON 1; _ a 20 ON 1; _ a 30 ON 1");
    for (key, expected) in
        [("id", [2, 2, 2]), ("id+timestamp", [3, 1, 2]), ("timestamp", [4, 2, 0])]
    {
        let counts = &sandbox.result(0, &format!("shape e.csv --dedup-key {key}"))["counts"];
        assert_eq!(
            ["kept", "duplicates", "malformed"].map(|fate| &counts[fate]),
            expected.map(serde_json::Value::from).each_ref(),
            "{key}"
        );
    }
}

#[test]
fn a_dwell_is_that_of_group_and_status_then_of_the_group_then_of_the_status() {
    let rows = ["door-1", "pump-1", "fan-1"]
        .map(|id| format!("1 {id} 0 ON _; 2 {id} 600 OFF _; 3 {id} 630 ON _"));
    let sandbox = export(&rows.join(";"));
    let scenario = "[pipeline]\nmin_dwell_by_prefix = { door- = '1m', pump- = '1m' }\n\
                    rules.status_dwell.OFF = '0s'\nrules_by_prefix.door-.status_dwell.off = '30s'";
    sandbox.write("p.toml", scenario);
    let found = changes(&sandbox, "--pipeline p.toml");
    let reports =
        ["door-1", "pump-1", "fan-1"].map(|id| found.contains(&format!("{id} 10:00 OFF")));
    assert_eq!(reports, [true, false, true], "{found}");
}

#[test]
fn a_run_a_sweep_and_check_agree_under_every_rule() {
    let sandbox = Sandbox::new();
    let run = sandbox.result(0, &format!("run {FLEET} {EVERY_RULE}"));
    assert!(sandbox.read("r/report.html").contains("Further rules apply"));
    let check = format!("check {FLEET} --changes r/changes.csv");
    sandbox.exits(0, &format!("{check} {EVERY_RULE}"));
    sandbox.exits(1, &check);
    let swept = sandbox.result(0, &format!("sweep {FLEET} --lookback 6h {EVERY_RULE}"));
    let cell = &swept["grids"][0]["cells"][0]["fidelity"]["all"];
    for figure in ["true_changes", "false_changes", "missed_changes", "phantom_changes"] {
        assert_eq!(cell[figure].as_f64(), run["fidelity"][figure].as_f64(), "{figure}");
    }
    let explained =
        sandbox.exits(0, &format!("explain {FLEET} --device press-000000 {EVERY_RULE}"));
    explained.complains(&["FAULT at once", "more than 2 times"]);
}

#[test]
fn check_names_a_pipeline_that_does_not_damp() {
    let sandbox = Sandbox::new();
    sandbox.result(0, "run flapping --devices 30 --duration 3h --min-dwell 7s");
    let damping = "--damp-above 1 --damp-window 1h --damp-dwell 5m";
    let check = "check flapping --devices 30 --duration 3h --min-dwell 7s --changes r/changes.csv";
    sandbox.exits(1, &format!("{check} {damping}")).says(&["a pipeline without damping"]);
}

#[test]
fn a_data_folder_keeps_its_rules_and_a_query_or_a_replay_can_take_others() {
    let sandbox = Sandbox::new();
    let ruled = sandbox.result(0, &format!("run {FLEET} {EVERY_RULE} --data-dir d --keep"));
    let expected = sandbox.read("r/changes.csv");
    let telemetry = sandbox.exits(0, "table telemetry --data-dir d").stdout;
    assert!(telemetry.contains(",FAULT,") && !telemetry.contains(",IDLE,"));
    sandbox.result(0, &format!("run {FLEET} {}", EVERY_RULE.replace("fault=0s", "fault=9m")));
    let with_another_dwell = sandbox.read("r/changes.csv");
    assert_ne!(expected, with_another_dwell);

    let namespace = sandbox.exits(0, "export parquet --data-dir d --out p");
    assert_eq!(namespace.stderr, "");
    let engine = crate::servers::Engine::with(&sandbox, "--listen 127.0.0.1:0 --data-dir d");
    let target = format!("--target grpc://{}", engine.address);
    let listed = sandbox.exits(2, &format!("table raw {target} --namespace none")).stderr;
    let name = listed.split('"').nth(1).expect("the namespace of the run");
    let query = format!("query {target} --namespace {name} changes");
    assert_eq!(sandbox.exits(0, &query).stdout, expected);
    assert_eq!(
        sandbox.exits(0, &format!("{query} --status-dwell FAULT=9m")).stdout,
        with_another_dwell
    );
    sandbox.exits(2, &format!("{query} --decimals 3")).complains(&["`dwellbench replay`"]);

    sandbox.exits(0, &format!("replay {target} --status-dwell FAULT=9m"));
    assert_eq!(sandbox.exits(0, &query).stdout, with_another_dwell);
    let by_id = sandbox.result(0, &format!("run {FLEET}"))["counts"]["kept"].as_u64().unwrap();
    assert_ne!(ruled["counts"]["kept"], by_id);
    let replayed = sandbox.exits(0, &format!("replay {target} --dedup-key id")).stdout;
    assert!(replayed.replace(',', "").contains(&by_id.to_string()), "{replayed}");
}

#[test]
fn the_ovens_chatter_without_their_deadband_and_have_no_ids() {
    let sandbox = Sandbox::new();
    let shipped = sandbox.exits(0, "scenarios ovens").stdout;
    sandbox.write("bare.toml", shipped.replace("status_from =", "# status_from ="));
    let false_changes = |scenario: &str| {
        let result = sandbox.result(0, &format!("run {scenario} --devices 20 --duration 4h"));
        result["fidelity"]["false_changes"].as_u64().unwrap()
    };
    assert!(false_changes("bare.toml") > 10 * false_changes("ovens").max(5));

    sandbox.exits(0, "generate ovens --devices 3 --duration 4h --out e.csv");
    let rows = sandbox.read("e.csv");
    let mut noise = Vec::new();
    for cells in rows.lines().skip(1).map(|line| line.split(',').collect::<Vec<_>>()) {
        let value: f64 = cells[7].parse().unwrap();
        assert_eq!(cells[0], "");
        assert!(
            (cells[5] == "HOT") == (value > 200.0) || (value - 200.0).abs() < 0.001,
            "{cells:?}"
        );
        noise.extend((cells[1] == "oven-000000").then_some(value));
    }
    // Independent noise with a spread of 1.5 would move 1.7 from one reading to the next, in the mean.
    let steps: f64 = noise.array_windows().map(|[a, b]| (a - b).abs()).sum();
    assert!(steps / (noise.len() as f64) < 1.0, "{steps}");
}

#[test]
fn a_rule_that_cannot_be_meant_is_refused() {
    let sandbox =
        Sandbox::with("s.toml", "[pipeline.rules]\nstatus_dwell = { on = '1s', ON = '2s' }");
    sandbox.exits(2, "run s.toml").complains(&["s.toml:1:", "two dwells for one status"]);
    for (flags, cause) in [
        ("--status-dwell FAULT", "like FAULT=0s"),
        ("--status-dwell A=1s,B=2s", "repeat the flag"),
        ("--damp-above 3", "--damp-window"),
        ("--damp-dwell 3m", "--damp-above"),
        ("--damp-above 1001 --damp-window 1h --damp-dwell 1m", "1000"),
        ("--status-from HOT>200", "a status for each side"),
        ("--status-from HOT>200,5,OK<198,5", "a point before any decimals"),
        ("--status-from HOT>=200,OK<198", "a status for each side"),
        ("--status-from HOT>198,OK<200", "both statuses"),
        ("--status-from HOT>200,hot<198", "the same status"),
        ("--dedup-key sensor", "id, id+timestamp or timestamp"),
        ("--decimals 16", "from 0 to 15"),
    ] {
        sandbox.exits(2, &format!("run factory {flags}")).complains(&[cause]);
    }
}

#[test]
fn a_query_says_that_it_cannot_take_the_lookback_of_a_file() {
    let sandbox = Sandbox::new();
    sandbox.result(0, &format!("run {FLEET} --lookback 6h --data-dir d --keep"));
    let export = |lookback: &str| {
        sandbox.write("pick.toml", format!("[pipeline]\nlookback = '{lookback}'"));
        sandbox.exits(0, "export parquet --data-dir d --pipeline pick.toml --out p")
    };
    assert_eq!(export("6h").stderr, "");
    export("10m").complains(&["keeps the namespace's lookback"]);
}
