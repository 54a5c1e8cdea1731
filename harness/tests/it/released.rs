//! What the binary of a release wrote. These files are never renewed.

use std::fs;
use std::path::Path;

use dwellbench_record::Record;
use serde_json::Value;

use crate::support::Sandbox;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/release-415196b");

fn stored(name: &str) -> String {
    fs::read_to_string(Path::new(FOLDER).join(name)).expect(name)
}

#[track_caller]
fn assert_within(stored: &Value, read: &Value, place: &str) {
    match stored {
        Value::Object(keys) => {
            for (key, value) in keys {
                assert_within(value, &read[key], &format!("{place}.{key}"));
            }
        }
        Value::Array(items) => {
            for (nth, item) in items.iter().enumerate() {
                assert_within(item, &read[nth], &format!("{place}[{nth}]"));
            }
        }
        _ => assert_eq!(stored, read, "{place}"),
    }
}

#[test]
fn every_kind_of_result_opens_whole() {
    let with_report = ["run", "sweep", "sweep-file", "profile", "capacity"];
    for name in with_report.into_iter().chain(["shape", "check", "mistakes"]) {
        let text = stored(&format!("{name}.json"));
        let again = Record::from_json(&text).expect(name).to_json();
        let [before, after] = [&text, &again].map(|it| serde_json::from_str(it).unwrap());
        assert_within(&before, &after, name);
        if with_report.contains(&name) {
            let sandbox = Sandbox::with("result.json", text);
            sandbox.exits(0, "report result.json");
            assert!(sandbox.read("report.html").contains("</html>"), "{name}");
        }
    }
}

#[test]
fn its_baseline_holds_for_its_scenario() {
    let sandbox = Sandbox::with("equipment.toml", stored("equipment.toml"));
    sandbox.write("baseline/result.json", stored("run.json"));
    sandbox.exits(0, "run equipment.toml --devices 4 --duration 1h --out today");
    sandbox.exits(0, "compare baseline today --exact");
    sandbox.exits(0, "run equipment.toml --devices 4 --duration 1h --min-dwell 0s --out other");
    sandbox.exits(1, "compare baseline other --exact");
}
