//! `sweep --rules`

use serde_json::Value;

use crate::support::Sandbox;

const GOAL: &str = "[goals]\nmeet = ['at most 6 false changes per device-day']";

/// Presses whose real faults are short, and whose flaps show IDLE for longer than those last.
fn presses() -> Sandbox {
    let fleet = "[fleet]\ndevices = 30\nduration = '8h'\n[[group]]\nname = 'press'\non_change = true\n\
        interval = '5m'\n[group.states]\n\
        RUNNING = { lasts = { median = '30m', min = '10m' } }\n\
        FAULT = { lasts = '25s', next = { RUNNING = 1 } }\n\
        IDLE = { lasts = '20m', next = { RUNNING = 1 } }\n[noise.flaps]\n[[behaviour.press.flaps]]\n\
        during = 'RUNNING'\nshows = 'IDLE'\nrate = 2\nlasts = [[0, '30s'], [1, '50s']]";
    Sandbox::with("s.toml", format!("{fleet}\n{GOAL}"))
}

fn pick(result: &Value) -> &Value {
    let search = &result["rule_search"];
    &search["steps"][usize::try_from(search["pick"].as_u64().unwrap()).unwrap()]
}

#[test]
fn it_finds_the_one_part_that_helps_and_the_pick_holds_on_another_seed() {
    let sandbox = presses();
    let said = sandbox.exits(0, "sweep s.toml --rules --minimize missed --out r");
    said.says(&[
        "plain dwell",
        "+ dwell by status",
        "% less",
        "no clear gain",
        "on seeds 4 to 6",
        "Dedup keys",
    ]);
    let result = sandbox.json("r/result.json");
    assert_eq!(pick(&result)["adds"], "dwell by status");
    assert!(pick(&result)["pipeline"]["rules"]["damping"].is_null());
    assert_eq!(result["recommendation"]["headline"], pick(&result)["sentence"]);
    assert!(sandbox.read("r/report.html").contains("What each part buys"));
    assert!(sandbox.read("r/pipeline.kql").contains("case(status =="));

    sandbox.exits(0, "run r/pick.toml --seed 77 --out again");
    let fidelity = &sandbox.json("again/result.json")["fidelity"];
    let [false_changes, days, miss_rate] =
        ["false_changes", "device_days", "miss_rate"].map(|name| fidelity[name].as_f64().unwrap());
    assert!(false_changes / days <= 6.0 && miss_rate < 0.05, "{fidelity}");
    sandbox.exits(2, "sweep r/pick.toml --rules --out r").complains(&["the same file"]);
}

#[test]
fn a_plain_dwell_stays_where_nothing_does_better() {
    let sandbox = presses();
    sandbox.write("s.toml", sandbox.read("s.toml").replace("'25s'", "'5m'"));
    let result = sandbox.result(0, "sweep s.toml --rules");
    assert_eq!(pick(&result)["adds"], "plain dwell");
    assert!(pick(&result)["pipeline"]["rules"].is_null());
}

#[test]
fn goals_that_no_rule_meets_leave_no_pick_behind() {
    let sandbox = presses();
    sandbox.write("r/pick.toml", "stale");
    let goals = "meet = ['no false change', 'no missed change']";
    sandbox.write(
        "t.toml",
        sandbox
            .read("s.toml")
            .replace("shows = 'IDLE'", "shows = 'FAULT'")
            .replace(GOAL, &format!("[goals]\n{goals}")),
    );
    sandbox
        .exits(1, "sweep t.toml --rules --out r")
        .says(&["No rule that was tried meets the goals"]);
    assert!(!sandbox.path("r/pick.toml").exists() && !sandbox.path("r/pipeline.kql").exists());
}

#[test]
fn counters_that_restart_lead_to_another_key() {
    let sandbox = presses();
    sandbox.write(
        "s.toml",
        sandbox.read("s.toml") + "\n[noise.counter_ids]\nreboot_every = '1h'\n[noise.resends]",
    );
    let result = sandbox.result(0, "sweep s.toml --rules");
    let keys = result["rule_search"]["dedup_keys"].as_array().unwrap();
    assert!(keys[0]["key"] == "id" && keys[0]["lost_readings"].as_u64() > Some(1000), "{keys:?}");
    assert_eq!(keys[1]["lost_readings"], 0);
    assert_eq!(pick(&result)["pipeline"]["rules"]["dedup_key"], "id+timestamp");
}

#[test]
fn a_file_is_searched_on_one_part_and_confirmed_on_the_other() {
    let sandbox = presses();
    sandbox.exits(0, "generate s.toml --out e.csv --truth t.csv");
    let mut search = sandbox.command("sweep e.csv --truth t.csv --rules --out r --goal");
    let said = crate::support::Finished::of(search.arg("at most 6 false changes per device-day"));
    said.with(0).says(&["tried on every second device", "measured on the other devices"]);
    assert_eq!(pick(&sandbox.json("r/result.json"))["adds"], "dwell by status");
    sandbox.exits(0, "shape e.csv --pipeline r/pick.toml --out shaped");
    assert!(sandbox.read("shaped/changes.csv").contains("RUNNING,FAULT"));
}

#[test]
fn a_search_without_what_it_needs_says_what_that_is() {
    let sandbox = presses();
    sandbox.exits(0, "generate s.toml --devices 3 --out e.csv");
    for (arguments, cause) in [
        ("clean --rules", "needs a goal on changes"),
        ("s.toml --minimize missed", "--rules"),
        ("s.toml --rules --minimize mised", "did you mean `missed`?"),
        ("s.toml --rules --minimize phantom_changes", "cannot minimize that"),
        ("s.toml --rules --per-group", "--per-group"),
        ("e.csv --rules --goal false<=9", "needs evidence"),
    ] {
        sandbox.exits(2, &format!("sweep {arguments} --out r")).complains(&[cause]);
    }
}
