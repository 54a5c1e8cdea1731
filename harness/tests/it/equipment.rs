//! Equipment from the command line: in `run`, and through `query`.

use std::io::{BufRead, BufReader};

use crate::servers::{Engine, find};
use crate::support::{Finished, Sandbox};

/// Ovens at 50 degrees, which now and then overheat by 40 for twenty minutes.
const PLANT: &str = r#"
fleet = { devices = 12, duration = "6h" }
pipeline.equipment = {}
device = [{ group = "oven", facility = "Bakery", warning = 60, critical = 70 }]
[[group]]
name = "oven"
interval = "20s"
states.ON.lasts.median = "1h"
sensors.temperature.level = 50
overheating = { every = "2h", lasts.median = "20m", ramp = "0s" }
"#;

/// An engine whose default namespace has the plant's rows.
struct Plant {
    sandbox: Sandbox,
    engine: Engine,
}

impl Plant {
    fn start(scenario: &str, flags: &str) -> Self {
        let sandbox = Sandbox::with("plant.toml", scenario);
        let plant = Self { engine: Engine::start(&sandbox), sandbox };
        plant.query(0, &format!("create plant.toml {flags}"));
        plant
    }

    fn arguments(&self, question: &str) -> String {
        format!("query {question} --target grpc://{}", self.engine.address)
    }

    #[track_caller]
    fn query(&self, status: i32, question: &str) -> Finished {
        self.sandbox.exits(status, &self.arguments(question))
    }

    #[track_caller]
    fn lines(&self, question: &str) -> Vec<String> {
        self.query(0, question).stdout.lines().skip(1).map(str::to_owned).collect()
    }
}

/// Runs a scenario, and returns the score of one kind of alert.
fn score_of(sandbox: &Sandbox, scenario: &str, kind: &str) -> serde_json::Value {
    sandbox.write("plant.toml", scenario);
    sandbox.result(0, "run plant.toml")["equipment"]["scores"][kind].take()
}

#[test]
fn the_equipment_scenario_passes_with_the_same_answers_however_it_is_sent() {
    let sandbox = Sandbox::new();
    let run = "run equipment --devices 30 --duration 4h";
    let shown = sandbox.exits(0, &format!("{run} --shards 1 --out a")).stdout;
    let other = sandbox.result(0, &format!("{run} --shards 3 --batch-rows 97"));
    let result = sandbox.json("a/result.json");
    assert_eq!(result["digests"], other["digests"]);
    let equipment = &result["equipment"];
    assert_eq!(equipment["scores"], other["equipment"]["scores"]);
    for name in ["levels", "bins", "flapping", "silent", "outliers", "alerts", "digests"] {
        assert!(result["digests"][name].is_string() && shown.contains(name), "{name}\n{shown}");
        assert!(equipment["queries"][name]["latency_us"]["count"].as_u64() >= Some(2));
    }
    let fired =
        equipment["alerts"].as_object().unwrap().values().filter_map(serde_json::Value::as_u64);
    assert_eq!(equipment["alert_latency_us"]["count"], fired.sum::<u64>());
    assert!(equipment["scores"]["status"]["messages"].as_u64() > Some(0));
}

#[test]
fn without_noise_each_overheating_gives_one_alert_within_two_bins_and_the_grace() {
    let score = score_of(&Sandbox::new(), PLANT, "overheating");
    assert!(score["incidents"].as_u64() > Some(15), "{score}");
    assert_eq!((&score["missed_incidents"], &score["false_alerts"]), (&0.into(), &0.into()));
    assert_eq!(score["messages_per_incident"], 1.0);
    assert!((30.0..=150.0).contains(&score["delay"]["max_s"].as_f64().unwrap()), "{score}");
}

#[test]
fn a_threshold_out_of_reach_misses_every_incident_and_one_too_low_cries_wolf() {
    let score = |critical| {
        let lines: Vec<_> =
            (0..12).map(|index| format!("oven-{index:06},0,{critical}\n")).collect();
        let sandbox = Sandbox::with("t.csv", format!("id,warning,critical\n{}", lines.concat()));
        score_of(&sandbox, &format!("device_table = \"t.csv\"\n{PLANT}"), "overheating")
    };
    let (deaf, jumpy) = (score(200), score(50));
    assert_eq!(deaf["missed_incidents"], deaf["incidents"]);
    assert!(deaf["messages_per_incident"].is_null());
    assert!(jumpy["false_alerts"].as_u64() > Some(100), "{jumpy}");
}

#[test]
fn a_death_is_told_once_it_has_lasted_ten_minutes() {
    let score = |lasts: &str| {
        let deaths = format!("deaths = {{ every = \"8h\", lasts.median = \"{lasts}\" }}");
        score_of(&Sandbox::new(), &format!("{PLANT}{deaths}"), "deaths")
    };
    let (long, short) = (score("unlimited"), score("4m"));
    assert_eq!((&long["missed_incidents"], &long["messages"]), (&0.into(), &long["incidents"]));
    assert!((578.0..=601.0).contains(&long["delay"]["max_s"].as_f64().unwrap()), "{long}");
    assert!(short["incidents"].as_u64() > Some(0) && short["messages"] == 0, "{short}");
}

#[test]
fn a_target_with_other_thresholds_fails_in_the_layers_that_use_them() {
    let sandbox = Sandbox::with("plant.toml", PLANT);
    let engine = Engine::start(&sandbox);
    // A tag and 70 as a double: the critical threshold, on its way into the device table.
    let critical = [&[0x11][..], &70_f64.to_le_bytes()].concat();
    let target = engine.behind_proxy(move |bytes| {
        while let Some(at) = find(bytes, &critical).filter(|_| find(bytes, b"Bakery").is_some()) {
            bytes[at + 1..at + 9].copy_from_slice(&170_f64.to_le_bytes());
        }
        true
    });
    let failed = sandbox.exits(1, &format!("run plant.toml --target {target} --out out"));
    failed.says(&["alerts, digests", "missing critical alert"]);
}

#[test]
fn a_replay_gives_the_alerts_of_a_run_in_which_nothing_failed() {
    let run = |text: &str| Sandbox::with("plant.toml", text).result(0, "run plant.toml");
    let failure = "failure = [{ at = \"1h\", lasts = \"1h\", transactional = false }]";
    let sound = run(PLANT);
    let mended = run(&format!("{failure}\npipeline.retention.raw = \"unlimited\"{PLANT}"));
    assert_eq!(mended["digests"]["alerts"], sound["digests"]["alerts"]);
    assert_eq!(mended["equipment"]["scores"], sound["equipment"]["scores"]);
}

#[test]
fn query_prints_each_table_as_csv() {
    let plant = Plant::start(PLANT, "--fill");
    assert_eq!(plant.lines("current").len(), 12);
    assert_eq!(plant.lines("changes --min-dwell 1m --device oven-000003").len(), 1);
    assert_eq!(plant.lines("rollup --bin 2h --window 5h --device oven-000003").len(), 2);
    assert_eq!(plant.lines("levels").len(), 12);
    assert_eq!(plant.lines("flapping --above 0").len() + plant.lines("silent").len(), 0);
    assert_eq!(plant.lines("silent --now 2100-01-01T00:00:00Z --until unlimited").len(), 12);
    plant.query(0, "outliers").complains(&["among 12 series; pure noise would give"]);
    assert!(plant.lines("digests").iter().any(|line| line.contains(",digest,temperature,")));
    let alerts = plant.lines("alerts");
    let cells: Vec<_> = alerts[0].split(',').collect();
    assert_eq!((cells[2], cells[4], cells[5]), ("Bakery", "critical", "temperature"));
    let later = plant.lines(&format!("alerts --after {}", cells[3]));
    assert!(later.len() < alerts.len() && alerts.ends_with(&later));
}

#[test]
fn a_changed_device_table_applies_at_once_and_reads_back() {
    let plant = Plant::start(PLANT, "--fill");
    let level = || plant.lines("levels --device oven-000001").concat();
    let table =
        "\u{feff}Device ID;Name;Critical threshold;Owner\r\noven-000001;=Big, old;12,5;Sam\r\n";
    plant.sandbox.write("table.csv", table);
    plant.query(0, "set-devices table.csv").complains(&["\"Owner\"", "set 1 device"]);
    assert!(level().starts_with("oven-000001,\"'=Big, old\",,") && level().ends_with(",critical"));

    let listed = plant.query(0, "devices").stdout;
    plant.query(0, "set-devices table.csv --replace");
    assert_eq!(plant.lines("devices"), ["oven-000001,\"'=Big, old\",,,,12.5"]);
    plant.query(0, "remove-devices oven-000001");
    assert!(level().ends_with(",unconfigured"));
    plant.sandbox.write("listed.csv", &listed);
    plant.query(0, "set-devices listed.csv");
    assert_eq!(plant.query(0, "devices").stdout, listed);
}

#[test]
fn a_bad_device_table_names_its_line_and_changes_nothing() {
    let plant = Plant::start(PLANT, "");
    let before = plant.lines("devices");
    for (table, complaint) in [
        ("device_id,critical\na,1\nb,hot\n", "line 3: the threshold \"hot\" is not a number"),
        ("device_id,critical\na,1\na,2\n", "line 3: an earlier line gives \"a\" another critical"),
        ("device_id,warning,critical\na,9,2\n", "line 2: the device \"a\" has a warning threshold"),
        ("device_id,critical\n,1\n", "line 2: a device has no id"),
        ("device_id,critical\na,inf\n", "not a finite number"),
        ("device_id,critical\na,\"1,200\"\n", "thousands or decimals"),
        ("machine,critical\na,1\n", "no column device_id"),
    ] {
        plant.sandbox.write("table.csv", table);
        plant.query(2, "set-devices table.csv --replace").complains(&[complaint]);
    }
    assert_eq!(plant.lines("devices"), before);
}

#[test]
fn follow_prints_alerts_as_they_fire() {
    let plant = Plant::start(PLANT, "");
    let mut follower = plant.sandbox.start(&plant.arguments("follow"));
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.next().unwrap().starts_with("device_id,"));
    plant.query(0, "create plant.toml --fill");
    let mut fired = [plant.lines("alerts"), plant.lines("digests")].concat();
    let mut heard: Vec<_> = lines.by_ref().take(fired.len()).collect();
    drop(plant);
    assert_eq!((lines.next(), follower.wait().unwrap().code()), (None, Some(3)));
    fired.sort();
    heard.sort();
    assert_eq!(heard, fired);
}

#[test]
fn a_pipeline_without_equipment_answers_what_it_can_and_says_what_it_lacks() {
    let plant = Plant::start(&PLANT.replace("pipeline.equipment = {}", ""), "--fill");
    assert_eq!(plant.lines("levels").len(), 12);
    for question in ["silent", "outliers", "alerts", "digests", "follow"] {
        plant.query(2, question).complains(&["[pipeline.equipment]"]);
    }
    plant.query(2, "rollup --bin 90s").complains(&["bin is 1m, and 1m30s is no multiple"]);
    plant.query(2, "levels --namespace other").complains(&["no namespace \"other\""]);
    let result = plant.sandbox.result(0, "run plant.toml");
    assert!(result["equipment"].is_null() && result["digests"]["alerts"].is_null());
}

#[test]
fn mistakes_in_the_equipment_tables_are_shown_where_they_stand() {
    for (right, wrong, complaint) in [
        ("group = \"oven\"", "group = \"ovn\"", "no group \"ovn\"; it has oven"),
        ("group = \"oven\", ", "", "either id or group"),
        ("critical = 70", "critical = 7", "above the critical one"),
        ("equipment = {}", "equipment.silent_after = \"3h\"", "longer than silent_after"),
        ("equipment = {}", "equipment.digest_every = 0", "pipeline.equipment.digest_every"),
    ] {
        let sandbox = Sandbox::with("plant.toml", PLANT.replace(right, wrong));
        sandbox.exits(2, "run plant.toml").complains(&["plant.toml:", complaint]);
    }
}

#[test]
fn flapping_alerts_are_scored_against_the_spells_that_really_happened() {
    let plant = |above, lasts, every| {
        format!(
            "fleet = {{ devices = 12, duration = '12h' }}\n\
             pipeline.equipment.flapping_above = {above}\n\
             [noise.flaps]\nevery = '{every}'\nburst_every = 'unlimited'\nnoisy_devices = 0\n\
             noisy_share = 0\nsustained_every = '4h'\nsustained_lasts.median = '{lasts}'"
        )
    };
    let sandbox = Sandbox::new();
    let score = |scenario: String| {
        let score = score_of(&sandbox, &scenario, "flapping");
        ["incidents", "missed_incidents", "false_alerts"].map(|name| score[name].as_u64().unwrap())
    };
    let [spells, missed, false_alerts] = score(plant(10, "10m", "unlimited"));
    assert!(
        spells > 20 && missed <= spells / 10 && false_alerts == 0,
        "{spells} {missed} {false_alerts}"
    );
    assert_eq!(score(plant(1000, "10m", "unlimited")), [spells, spells, 0]);
    // Two single misreports in ten minutes are no spell.
    assert!(score(plant(3, "10m", "20m"))[2] > 20);
}
