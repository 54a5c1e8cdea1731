//! `report.html`, and `dwellbench report`

use std::fs;

use serde_json::Value;

use crate::support::{Finished, Sandbox};

const SMALL: &str = "factory --devices 30 --duration 3h";
/// Markup that would end an attribute, a text of SVG or the title, and open a script.
const MARKUP: &str = "\"'></TEXT></TITLE><SCRIPT>&{{1}}";

#[track_caller]
fn assert_in_order(page: &str, texts: &[&str]) {
    let mut rest = page;
    for text in texts {
        rest = rest.split_once(text).unwrap_or_else(|| panic!("{text:?} is missing or early")).1;
    }
}

#[test]
fn a_run_has_its_verdict_first_and_its_page_follows_from_the_result_alone() {
    let sandbox = Sandbox::new();
    sandbox.exits(0, &format!("run {SMALL} --min-dwell 1m --out r"));
    let page = sandbox.read("r/report.html");
    let false_changes =
        format!("<b>{}</b>", sandbox.json("r/result.json")["fidelity"]["false_changes"]);
    assert_in_order(
        &page,
        &[
            ">pass</span>",
            &false_changes,
            "The worst false change",
            "The worst miss",
            "flapped most",
            "Rows through the layers",
            "Time per layer",
            "Throughput over time",
            "Latency over time",
            "Latency by percentile",
        ],
    );
    for outside in ["src=", "url(", "@import", "<link", "<script", "href=\"http"] {
        assert!(!page.contains(outside), "{outside}");
    }

    fs::remove_file(sandbox.path("r/report.html")).unwrap();
    sandbox.exits(0, "report r");
    assert!(sandbox.read("r/report.html") == page);
    let utf16 = format!("\u{feff}{}", sandbox.read("r/result.json").replace('\n', "\r\n"));
    sandbox.write("copy.json", utf16.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    sandbox.exits(0, "report copy.json --out again.html");
    assert!(sandbox.read("again.html") == page);
}

#[test]
fn timelines_show_the_devices_that_fidelity_names_in_bounded_size() {
    let sandbox = Sandbox::new();
    sandbox.exits(0, "run factory --devices 6 --duration 2d --min-dwell 30s --out r");
    let result = sandbox.json("r/result.json");
    let (fidelity, timelines) = (&result["fidelity"], result["timelines"].as_array().unwrap());
    let [false_change, miss, flapper] = &timelines[..] else { panic!("{timelines:?}") };
    for (timeline, worst, list, key) in [
        (false_change, &fidelity["worst_false_change"], "changes", "is_false"),
        (miss, &fidelity["worst_miss"], "episodes", "outcome"),
    ] {
        assert_eq!(timeline["device"], worst["device"]);
        let shown = timeline[list].as_array().unwrap().iter().find(|it| it["from"] == worst["at"]);
        assert_eq!(shown.unwrap()["status"], worst["status"]);
        assert!(["true", "\"missed\"", "\"unseen\""].contains(&&*shown.unwrap()[key].to_string()));
    }
    assert_eq!(flapper["device"], fidelity["most_flaps"][1]);
    for timeline in timelines {
        assert!(timeline.to_string().len() < 20_000);
    }
}

#[test]
fn a_sweep_shows_its_pick_then_both_trade_offs_and_the_grid() {
    let sandbox = Sandbox::new();
    let mut sweep = sandbox.command(&format!(
        "sweep {SMALL} --lookback 1m,1h,6h --min-dwell 0,1m,5m --seeds 4 --out s"
    ));
    let output = sweep.args(["--goal", "at most 20 false changes per device-day"]).output();
    Finished::from(output.unwrap()).with(0);
    let page = sandbox.read("s/report.html");
    assert_in_order(
        &page,
        &[
            "Use a lookback of 1m and a dwell of 1m.",
            "on fresh seeds",
            "The Pareto front",
            "use 1m",
            "Real changes missed, by group",
            "untested from here",
            "framed",
            "The worst miss",
        ],
    );
    sandbox.exits(0, "report s/result.json --out again.html");
    assert!(sandbox.read("again.html") == page);
}

#[test]
fn the_gap_shows_until_a_replay_mends_it_and_alerts_show() {
    let sandbox = Sandbox::new();
    let scenario = sandbox.exits(0, "scenarios policy-failure").stdout;
    sandbox.write("open.toml", scenario.replace("mend = true", "mend = false"));
    let page = |arguments: &str| {
        sandbox.exits(0, &format!("run {arguments} --devices 10 --out r"));
        sandbox.read("r/report.html")
    };
    let (open, mended) = (page("open.toml"), page("policy-failure"));
    assert_in_order(&open, &["until a replay mends that", "The gap (not mended)", "with the gap"]);
    assert_in_order(&mended, &["The gap", "with the gap", "after replay"]);
    assert!(!mended.contains("until a replay mends"));
    assert_in_order(
        &page("equipment --duration 2h"),
        &["Watching equipment", "overheating", "Sent: "],
    );
}

#[test]
fn names_stay_text_on_every_page() {
    let sandbox = Sandbox::new();
    let scenario = format!(
        "[fleet]\ndevices = 6\nduration = '3h'\n[noise.flaps]\nburst_every = '20m'\n[[group]]\n\
         name = 'pump'\nstates.OK.lasts = '20m'\nstates.{}.lasts = '15m'\n",
        Value::from(MARKUP)
    );
    sandbox.write("a&b.toml", scenario);
    sandbox.exits(0, "run a&b.toml --out run");
    sandbox.exits(0, "sweep a&b.toml --out sweep");
    sandbox.exits(0, "explain a&b.toml --device pump-000001 --out explain.html");
    let mut pages = vec![sandbox.read("explain.html")];
    for folder in ["run", "sweep"] {
        // No scenario may name a group or a device so, but a result comes from anywhere.
        let quoted = Value::from(MARKUP).to_string();
        let result = sandbox.read(&format!("{folder}/result.json"));
        sandbox.write("edited.json", result.replace("\"pump", &quoted[..quoted.len() - 1]));
        sandbox.exits(0, "report edited.json");
        pages.extend([sandbox.read(&format!("{folder}/report.html")), sandbox.read("report.html")]);
    }
    for page in pages {
        assert!(!page.contains("<SCRIPT") && !page.contains("</TEXT") && !page.contains("a&b"));
        assert!(page.contains("&#60;SCRIPT&#62;"), "the page has the name");
        assert!(page.contains("&quot;&apos;&gt;&lt;"), "a drawing has the name");
    }
}

#[test]
fn an_old_failed_or_empty_result_renders_and_anything_else_is_refused() {
    let sandbox = Sandbox::new();
    let mut stored: Value =
        serde_json::from_str(include_str!("../data/run-format-1.json")).unwrap();
    let page = |result: &Value| {
        sandbox.write("result.json", result.to_string());
        sandbox.exits(0, "report .");
        sandbox.read("report.html")
    };
    assert_in_order(&page(&stored), &[">pass</span>", "Latency by percentile"]);
    stored["verdict"] = "fail".into();
    stored["layers"][1]["verdict"] = "fail".into();
    stored["reproduce"] = "dwellbench run it".into();
    assert_in_order(
        &page(&stored),
        &[">fail</span>", "Wrong answers in dedup", "dwellbench run it"],
    );
    stored["delivery"]["batches"] = 0.into();
    stored["problems"] = vec!["nobody answered"].into();
    assert!(page(&stored).contains("Nobody answered"));

    sandbox.exits(2, "report result.json --out ./result.json").complains(&["the same file"]);
    sandbox.exits(2, "report nowhere").complains(&["cannot read nowhere"]);
    sandbox.exits(2, "report report.html --out x").complains(&["not a dwellbench result"]);
    sandbox.exits(2, "report . --out no/such/folder.html").complains(&["cannot write"]);
}
