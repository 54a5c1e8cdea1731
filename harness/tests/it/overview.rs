//! `dwellbench compare` with many results: a table of targets, or a trend.

use serde_json::{Value, json};

use crate::compare::{STEADY, store};
use crate::compare_capacity::store_capacity;
use crate::support::{Finished, Sandbox};

/// Stores a run of 1,000 rows that took the target 0.25 s of CPU.
fn store_run(sandbox: &Sandbox, folder: &str, target: &str, edit: impl Fn(&mut Value)) {
    store(sandbox, folder, &STEADY, |result| {
        result["setup"]["target"] = json!(target);
        result["delivery"]["rows_acked"] = json!(1000);
        result["resources"]["target"]["cpu_s"] = json!(0.25);
        result["latency"]["visible_us"] = result["latency"]["ack_us"].clone();
        result["latency"]["visible_us"]["p99"] = json!(1.5e6);
        edit(result);
    });
}

fn changes(result: &mut Value) -> &mut Value {
    let layers = result["layers"].as_array_mut().unwrap();
    &mut layers.iter_mut().find(|layer| layer["name"] == "changes").unwrap()["check"]
}

#[track_caller]
fn assert_row(done: &Finished, name: &str, cells: &[&str]) {
    let printed = &done.stdout;
    assert!(printed.lines().all(|line| line.chars().count() <= 100), "{printed}");
    let row = printed.lines().find(|line| line.trim().starts_with(name)).expect(printed);
    assert!(cells.iter().all(|cell| row.contains(cell)), "{cells:?} in:\n{printed}");
}

#[test]
fn the_run_and_the_capacity_of_each_target_fold_into_one_line() {
    let sandbox = Sandbox::new();
    store_run(&sandbox, "all/1/run", "flink", |result| {
        let example = json!({"device": "d", "kind": "missing", "expected": "", "found": ""});
        changes(result)["excused"] = json!({"watermark": {"differences": 7, "example": example}});
    });
    store_capacity(&sandbox, "all/1/capacity", 4e4, |result| result["target"] = json!("flink"));
    store_run(&sandbox, "all/2", "node-red", |result| {
        result["verdict"] = json!("fail");
        changes(result)["differences"] = json!(12);
        result["causes"] = json!([{"layer": "changes", "pipeline": "that orders by arrival",
            "fix": "Sort by timestamp.", "devices_matched": 3, "devices_tried": 3}]);
    });
    store_run(&sandbox, "all/3", "broker", |result| drop(result["latency"]["visible_us"].take()));
    store_run(&sandbox, "all/4", "dead", |result| {
        (result["problems"], result["digests"]) = (json!(["no answer"]), json!({}));
        result["noise"].take();
    });

    let done = sandbox.exits(0, "compare all/1 all/2 all/3 all/4 --out o");
    assert_row(&done, "flink", &["40.0 k/s", "1.50 s", "250 µs", "excused"]);
    assert_row(&done, "node-red", &[" - ", "1.50 s", "wrong"]);
    assert_row(&done, "broker", &["* ", "right"]);
    assert_row(&done, "dead", &["not checked"]);
    assert_eq!(done.stdout, sandbox.exits(0, "compare --side-by-side all").stdout);
    let (page, markdown) = (sandbox.read("o/compare.html"), sandbox.read("o/compare.md"));
    for text in [
        "changes: 12 wrong rows",
        "a pipeline that orders by arrival",
        "7 differences due to rows later than the watermark",
        "Only the ack was timed",
    ] {
        assert!([&done.stdout, &page, &markdown].iter().all(|it| it.contains(text)), "{text}");
    }
    for chart in ["Highest rate", "p99 until visible", "CPU per row"] {
        assert!(page.contains(&format!("<figcaption>{chart}")), "{chart}");
    }
    let lines = &sandbox.json("o/compare.json")["scenarios"][0]["lines"];
    assert_eq!(lines.as_array().unwrap().len(), 4);
    assert_eq!(lines[1]["wrong_layers"], json!(["changes"]));
    assert_eq!(lines[3]["p99_us"], Value::Null);
}

#[test]
fn long_and_hostile_names_stay_text_and_an_unfair_comparison_gets_a_warning() {
    let (sandbox, long) = (Sandbox::new(), format!("kafka://{}", "broker,".repeat(30)));
    store_run(&sandbox, "a", &long, |_| {});
    store_run(&sandbox, "b", "<b>@all`|\u{1b}[2J", |it| it["machine"]["cores"] = json!(64));
    store_run(&sandbox, "c", &"x".repeat(35), |it| it["scenario"]["fleet"]["seed"] = json!(77));
    let done = sandbox.exits(0, "compare a b c --out o");
    assert_row(&done, "<b>@all`|\\u{1b}[2J", &["1.50 s"]);
    done.says(&["differ in fleet.seed", "The machine differs"]);
    assert!(!sandbox.read("o/compare.html").contains("<b>@all"));
    assert!(sandbox.read("o/compare.md").contains("| `<b>@all'\\|\\u{1b}[2J` |"));
}

#[test]
fn a_folder_becomes_a_trend_in_the_order_in_which_its_results_were_written() {
    let sandbox = Sandbox::new();
    for (name, day, p99_us) in [("b", 1, 1e5), ("c", 2, 2e5), ("a", 3, 3e5)] {
        store_run(&sandbox, &format!("all/{name}"), "flink", |result| {
            result["written_at"] = json!(format!("2030-01-0{day}T00:00:00.000Z"));
            result["latency"]["visible_us"]["p99"] = json!(p99_us);
            result["scenario"]["fleet"]["seed"] = json!(day / 3);
        });
    }
    let done = sandbox.exits(0, "compare all --out o");
    assert_row(&done, "c ", &["2030-01-02", "200 ms"]);
    done.says(&["p99 until visible went from 100 ms to 300 ms (+200%)", "differ in fleet.seed"]);
    let page = sandbox.read("o/compare.html");
    assert!(page.contains("<figcaption>p99 until visible") && page.contains("<polyline"));
    // Three results of one target are not folded.
    assert_row(&sandbox.exits(0, "compare all/a all/b all/c"), "all/c", &["200 ms"]);
}

#[test]
fn real_results_carry_the_time_that_a_trend_needs_and_others_are_passed_over() {
    let sandbox = Sandbox::new();
    for folder in ["z", "a"] {
        sandbox.exits(0, &format!("run clean --devices 3 --duration 1h --out all/{folder}"));
    }
    sandbox.exits(0, "generate clean --devices 3 --duration 1h --out rows.csv");
    sandbox.exits(0, "shape rows.csv --out all/shaped");
    sandbox.exits(0, "compare all --out o");
    let lines = &sandbox.json("o/compare.json")["scenarios"][0]["lines"];
    assert_eq!(
        [&lines[0]["name"], &lines[1]["name"], &lines[2]],
        [&json!("z"), &json!("a"), &json!(null)]
    );
    assert_eq!(lines[0]["answers"], "right");
    sandbox.exits(2, "compare all/a all/z all/shaped").complains(&["all/shaped", "not the result"]);
}

#[test]
fn a_call_that_was_meant_as_a_gate_does_not_pass_as_a_table() {
    let sandbox = Sandbox::new();
    store_run(&sandbox, "suite/a", "flink", |_| {});
    store_run(&sandbox, "suite/b", "flink", |it| it["setup"]["scenario"] = json!("other"));
    for folder in ["suite", "suite/a"] {
        sandbox.exits(2, &format!("compare {folder}")).complains(&["a trend needs two results"]);
    }
    for flags in ["--accept", "--exact", "--threshold 9%", "--format junit", "-- bench"] {
        let refused = sandbox.exits(2, &format!("compare suite suite suite {flags}"));
        refused.complains(&["one baseline and one candidate"]);
    }
    sandbox.exits(2, "compare suite suite nowhere").complains(&["nowhere"]);
}
