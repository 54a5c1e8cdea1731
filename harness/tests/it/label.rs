//! `dwellbench label`, and `sweep --labels`

use std::collections::BTreeSet;

use crate::support::Sandbox;
use crate::workshop::{DEVICES, FEW_FALSE, FEW_MISSED, Line, Workshop, assert_says, number};

fn labelled(count: usize) -> Workshop {
    let shop = Workshop::with_jams();
    shop.sandbox
        .exits(0, &format!("label export.csv --out labels.csv --status fault --count {count}"));
    shop.answer("labels.csv");
    shop
}

#[test]
fn the_sample_covers_devices_lengths_and_statuses_with_context() {
    let shop = Workshop::with_jams();
    shop.sandbox.exits(0, "label export.csv --out labels.csv");
    let text = shop.sandbox.read("labels.csv");
    assert!(text.starts_with("device_id,started_at,ended_at,status,real,"), "{text}");
    let lines = shop.lines("labels.csv");
    let distinct = |name: &str| lines.iter().map(|line| &line[name]).collect::<BTreeSet<_>>().len();
    assert_eq!((lines.len(), distinct("run_key")), (200, 200));
    assert_eq!((distinct("device_id"), distinct("status")), (DEVICES, 2));
    let faults = lines.iter().filter(|line| line["status"] == "FAULT");
    // Blips are the most common runs, but the answers on longer ones decide the dwell.
    let (short, long): (Vec<_>, Vec<_>) = faults.partition(|line| line["lasted"].contains('.'));
    assert!(!short.is_empty() && long.len() > 2 * short.len() && long.len() > 100);
    assert!(long.iter().all(|line| line["before"].starts_with("RUNNING for ")));
    assert!(lines.iter().all(|line| line["real"].is_empty() && line["values"].contains("before")));

    shop.sandbox.exits(0, "label export.csv --out labels.csv");
    assert_eq!(shop.sandbox.read("labels.csv"), text);
}

#[test]
fn labels_settle_what_the_file_alone_cannot() {
    let shop = labelled(200);
    let shown = shop.sweep(0, "--labels labels.csv", &[FEW_FALSE, FEW_MISSED]).stdout;
    assert!(shown.starts_with("Use a dwell of "), "{shown}");
    assert_says(&shown, &["95% confidence", "again on the even days", "More labels"]);
    shop.assert_ranges_hold();
    shop.assert_pick_holds();
    for line in shop.estimates() {
        let truth = shop.truth(number(&line, "min_dwell_s")).0;
        assert_eq!(line["basis"], "labels");
        assert!(truth < 1.0 || number(&line, "false_high") < 1.5 * truth, "{truth}: {line:?}");
    }
}

#[test]
fn too_few_labels_ask_for_more_and_a_second_round_draws_other_runs() {
    let shop = labelled(30);
    let goals = [FEW_FALSE, "at most 20% of FAULTs missed"];
    let shown = shop.sweep(3, "--labels labels.csv", &goals).stdout;
    assert_says(&shown, &["More labels would help", "--status FAULT --count"]);
    shop.sandbox.exits(0, "label export.csv --labels labels.csv --status FAULT --out more.csv");
    let keys = |name| shop.lines(name).into_iter().map(|line| line["run_key"].clone());
    assert_eq!(keys("labels.csv").chain(keys("more.csv")).collect::<BTreeSet<_>>().len(), 230);
    shop.answer("more.csv");
    shop.sweep(0, "--labels labels.csv --labels more.csv", &goals);
}

#[test]
fn labels_give_the_same_estimates_after_a_spreadsheet_has_rewritten_them() {
    let shop = labelled(60);
    let estimates = |name: &str| {
        shop.sweep(0, &format!("--labels {name} --min-dwell 30s --date-order day-first"), &[]);
        shop.sandbox.read("out/estimates.csv")
    };
    let (expected, mut lines) = (estimates("labels.csv"), shop.lines("labels.csv"));
    for line in &mut lines {
        let mut rewrite = |name: &str, rewritten: fn(&str) -> String| {
            line.insert(name.to_owned(), rewritten(&line[name]));
        };
        let to_the_minute =
            |at: &str| format!("{}/{}/{} {}", &at[8..10], &at[5..7], &at[..4], &at[11..16]);
        rewrite("device_id", |id| id.parse::<u32>().unwrap().to_string());
        rewrite("started_at", to_the_minute);
        rewrite("ended_at", to_the_minute);
        rewrite("real", |real| if real == "yes" { "TRUE" } else { "FALSE" }.to_owned());
    }
    lines.reverse();
    shop.write_lines("saved.csv", &lines, b';');
    assert_eq!(estimates("saved.csv"), expected);

    let without_key =
        |line: &Line| line.clone().into_iter().filter(|(name, _)| name != "run_key").collect();
    shop.write_lines("bare.csv", &lines.iter().map(without_key).collect::<Vec<_>>(), b',');
    assert_eq!(estimates("bare.csv"), expected);
}

#[test]
fn no_text_of_the_export_becomes_a_formula() {
    let sandbox = Sandbox::new();
    let rows = (0..8).map(|turn| {
        format!("=1+1,{},{}\n", 1_700_000_000 + turn * 3600, ["@on", "-off"][turn % 2])
    });
    sandbox.write(
        "export.csv",
        format!("device_id,timestamp,status\n{}", rows.collect::<Vec<_>>().concat()),
    );
    sandbox.exits(0, "label export.csv --out labels.csv");
    sandbox.write("answered.csv", sandbox.read("labels.csv").replace("ON,,", "ON,yes,"));
    sandbox.exits(0, "sweep export.csv --labels answered.csv --out out");
    assert_says(&sandbox.read("out/estimates.csv"), &["'@ON,", ",labels\n"]);
    for text in ["labels.csv", "out/estimates.csv"].map(|name| sandbox.read(name)) {
        assert!(
            !text.split([',', '\n']).any(|cell| cell.starts_with(['=', '@', '-', '+'])),
            "{text}"
        );
    }
}

#[test]
fn neither_answers_nor_inputs_are_written_over() {
    let shop = labelled(10);
    let (sandbox, answers) = (&shop.sandbox, shop.sandbox.read("labels.csv"));
    sandbox.exits(2, "label export.csv --out labels.csv").complains(&["holds answers"]);
    sandbox.exits(2, "label export.csv --out truth.csv").complains(&["choose another name"]);
    sandbox.exits(2, "label export.csv --out ./export.csv").complains(&["the same file"]);
    sandbox.write("estimates.csv", &answers);
    sandbox
        .exits(2, "sweep export.csv --labels estimates.csv --out .")
        .complains(&["the same file"]);
    assert_eq!(
        [sandbox.read("labels.csv"), sandbox.read("estimates.csv")],
        [answers.clone(), answers]
    );
}

#[test]
fn labels_that_cannot_be_used_are_refused_with_the_cause() {
    let shop = labelled(10);
    let (sandbox, answers) = (&shop.sandbox, shop.sandbox.read("labels.csv"));
    let no = answers.lines().find(|line| line.contains(",no,")).unwrap();
    for (text, cause) in [
        (answers.replace(",no,", ",maybe,"), "real holds \"maybe\""),
        (answers.replace(",no,", ",,").replace(",yes,", ",,"), "holds no answer"),
        (format!("{answers}{}\n", no.replace(",no,", ",yes,")), "line 12: an earlier line"),
        (answers.replace("2026-", "2025-").replace("run-", "ran-"), "no run of the export fits"),
        (answers.replace("real", "verdict"), "no column \"real\""),
    ] {
        sandbox.write("bad.csv", text);
        shop.sweep(2, "--labels bad.csv", &[]).complains(&["bad.csv", cause]);
    }
    sandbox.exits(2, "label export.csv --out new.csv --status FALT").complains(&["FAULT, RUNNING"]);
}
