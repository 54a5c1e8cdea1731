//! `generate`: a scenario as a file.

use crate::support::Sandbox;

const FLEET: &str = "factory --devices 20 --duration 2h";

#[test]
fn generate_then_shape_agrees_with_run_in_every_format() {
    let sandbox = Sandbox::new();
    let ran = sandbox.result(0, &format!("run {FLEET}"));
    assert!(ran["counts"]["duplicates"].as_u64() > Some(0));
    for file in ["e.csv", "e.jsonl", "e.parquet"] {
        let printed = sandbox.exits(0, &format!("generate {FLEET} --out {file}")).stdout;
        let now = printed.trim_end().rsplit_once("now: ").unwrap().1;
        let said = sandbox.exits(0, &format!("shape {file} --out shaped --now {now}")).stderr;
        // The fleet has broken clocks and ids that restart, and nothing else is doubted.
        assert!(said.contains("years from the rest") && said.contains("id of another"), "{said}");
        assert!(said.matches("warning").count() == 2 && !said.contains("sorted"), "{said}");
        assert_eq!(sandbox.json("shaped/result.json")["counts"], ran["counts"], "{file}");
        assert_eq!(sandbox.read("shaped/changes.csv"), sandbox.read("r/changes.csv"), "{file}");
    }
}

#[test]
fn the_truth_has_every_device_and_adds_only_the_true_time_to_the_rows() {
    let sandbox = Sandbox::new();
    let plain = sandbox.exits(0, &format!("generate {FLEET} --out -")).stdout;
    sandbox.exits(0, &format!("generate {FLEET} --out new/e.csv --truth t.csv"));
    let (rows, truth) = (sandbox.read("new/e.csv"), sandbox.read("t.csv"));
    let header = "event_id,device_id,timestamp,arrival,kind,status,sensor,value,true_time\n";
    assert!(rows.starts_with(header));
    assert!(rows.lines().map(|line| line.rsplit_once(',').unwrap().0).eq(plain.lines()));

    assert!(truth.starts_with("device_id,started_at,status\n"));
    let mut devices: Vec<_> = truth.lines().skip(1).map(|line| line.split(',').next()).collect();
    assert!(devices.is_sorted() && devices.len() > 20);
    devices.dedup();
    assert_eq!(devices.len(), 20);
}
