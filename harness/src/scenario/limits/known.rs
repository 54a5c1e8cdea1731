//! Tells before a run whether its result can have a figure.
//!
//! The types of the result are asked, so there is no list to keep: a key is put into a specimen,
//! which is then read and written again. A key that they do not know vanishes without a trace.

use dwellbench_checker::Layer;
use dwellbench_proto::Counts;
use dwellbench_record::{Distribution, Load, Run, Usage};
use dwellbench_simulator::NoiseCounts;
use serde::Deserialize;
use serde_json::{Value, json};

use super::figure::{SHORT_NAMES, is_within};
use crate::scenario::{Scenario, closest};

/// They are filled in after the limits are judged, or are no measurement.
const NO_FIGURES: [&str; 4] = ["samples", "limits", "scenario", "timelines"];

/// Says what is wrong with the name, if anything is.
pub fn check(figure: &str, scenario: &Scenario) -> Result<(), String> {
    if let Some(table) = NO_FIGURES.iter().find(|table| is_within(figure, table)) {
        return Err(format!("`{table}` holds no figure of a run"));
    }
    let (mut specimen, mut pointer) = (specimen(), String::new());
    let (mut parent, mut rest) = ("", figure);
    while !rest.is_empty() {
        let key = next_key(parent, rest, scenario)?;
        (parent, rest) = (&rest[..key.len()], rest[key.len()..].trim_start_matches('.'));
        match specimen.pointer(&pointer) {
            Some(Value::Array(_)) => pointer += "/0",
            Some(Value::Object(table)) => {
                let mut keys: Vec<_> = table.keys().cloned().collect();
                if pointer.is_empty() {
                    keys.extend(SHORT_NAMES.map(|(short, _)| short.to_owned()));
                }
                if !unfold(&mut specimen, &pointer, &key) {
                    return Err(unknown("figure", &key, &keys));
                }
                pointer = below(&pointer, &key);
            }
            // Only a run shows what is in there. A name that it lacks will not pass.
            None | Some(Value::Null) => return Ok(()),
            Some(_) => return Err(format!("unknown figure `{key}`; the name ends before it")),
        }
    }
    match specimen.pointer(&pointer) {
        None | Some(Value::Null | Value::Number(_)) => Ok(()),
        Some(Value::Object(table)) if !table.is_empty() => {
            let keys: Vec<_> = table.keys().map(String::as_str).collect();
            Err(format!("this is a table of figures; add one of {}", keys.join(", ")))
        }
        Some(_) => Err("this is not a number".to_owned()),
    }
}

/// The first key of `rest`. Where it has to be a name that the scenario knows, it may have dots.
fn next_key(parent: &str, rest: &str, scenario: &Scenario) -> Result<String, String> {
    let key = rest.split('.').next().unwrap_or_default();
    let (what, names): (_, Vec<_>) = match parent {
        "by_group" => ("group", scenario.fleet.group_names().map(str::to_owned).collect()),
        "by_status" => ("status", scenario.statuses().into_iter().collect()),
        "layers" if Layer::deserialize(&json!(key)).is_err() => {
            ("layer", Layer::ALL.map(|layer| layer.name().to_owned()).into())
        }
        _ => return Ok(key.to_owned()),
    };
    let longest = names.iter().filter(|name| is_within(rest, name)).max_by_key(|name| name.len());
    longest.cloned().ok_or_else(|| unknown(what, key, &names))
}

/// Fills in `key` of the table at `pointer` as far as that can be done, and says if it is known.
fn unfold(specimen: &mut Value, pointer: &str, key: &str) -> bool {
    let place = below(pointer, key);
    let is_filled = |tree: &Value| tree.pointer(&place).is_some_and(|value| !value.is_null());
    if is_filled(specimen) {
        return true;
    }
    // The last guess decides: a known key either keeps a number or refuses it.
    let mut is_refused = false;
    for guess in [json!({}), json!(Distribution::default()), json!(1)] {
        let mut tried = specimen.clone();
        tried.pointer_mut(pointer).expect("the table is there")[key] = guess;
        match Run::deserialize(&tried).map(|run| json!(run)) {
            Ok(written) if is_filled(&written) => {
                *specimen = written;
                return true;
            }
            read => is_refused = read.is_err(),
        }
    }
    is_refused || specimen.pointer(&place).is_some()
}

fn below(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

fn unknown(what: &str, name: &str, known: &[String]) -> String {
    let known: Vec<_> = known.iter().map(String::as_str).collect();
    let lowered: Vec<_> = known.iter().map(|name| name.to_lowercase()).collect();
    let meant = closest(name, &lowered.iter().map(String::as_str).collect::<Vec<_>>());
    match known.iter().find(|name| Some(name.to_lowercase().as_str()) == meant) {
        Some(meant) => format!("unknown {what} `{name}`; did you mean `{meant}`?"),
        None => format!("unknown {what} `{name}`; here you can write {}", known.join(", ")),
    }
}

/// A result with the parts that have no default. Since stored results keep opening, so will this.
fn specimen() -> Value {
    let times = Distribution::default();
    let parts = json!({
        "verdict": "pass", "problems": [], "now": "2026-01-01T00:00:00Z", "seed": 0,
        "setup": {
            "scenario": "", "target": "", "devices": 0, "batch_rows": 0,
            "duration": "0s", "lookback": "0s", "min_dwell": "0s",
        },
        "counts": Counts::default(), "noise": NoiseCounts::default(),
        "layers": [{
            "name": "", "verdict": "pass", "check": {},
            "rows_in": 0, "rows_out": 0, "busy_s": 0, "service_us": times, "state_bytes": 0,
        }],
        "feed": { "latency_us": times, "resumed": 0 },
        "queries": [{ "name": "", "min_dwell": "0s", "rows": 0, "latency_us": times }],
        "resources": {
            "target": Usage::default(), "shards": [{ "rows": 0, "devices": 0, "busy_s": 0 }],
        },
        "digests": {}, "samples": [], "scenario": {},
    });
    let mut run = json!(Load::default());
    run["latency"]["lateness"] = json!({ "held_back_us": times, "generator_late_us": times });
    for (key, part) in parts.as_object().into_iter().flatten() {
        run[key] = part.clone();
    }
    json!(Run::deserialize(&run).expect("the specimen is a result of format 1"))
}
