//! A capacity as the terminal shows it, while it is sought and once it is found.

use crate::capacity_words as words;
use dwellbench_record::{Capacity, Fill, Search};

use super::{BOLD, UNSURE, harmless, paint, section};
use crate::format;

pub fn of_capacity(result: &Capacity) -> String {
    let (verdict, name) =
        (paint(BOLD, result.verdict.name().to_uppercase()), paint(BOLD, harmless(&result.name)));
    let mut lines = vec![format!("{verdict}  {name}: {}", harmless(words::finding(result)))];
    lines.extend(words::conditions(result).iter().map(harmless));
    lines.extend(words::remarks(result).iter().map(|text| paint(UNSURE, "! ") + &harmless(text)));
    let mut sections = vec![lines.join("\n  ")];
    let searches = words::searches(result);
    if !searches.rows.is_empty() {
        let aside = "p99 at the last pass; the floor is that of a target that does nothing";
        sections.push(section("Sustainable rate", aside, &(&searches).into()));
    }
    if let Some(needed) = &result.plan {
        sections.push(section("What you need", &needed.asked, &(&words::estimates(needed)).into()));
    }
    sections.join("\n\n")
}

pub fn of_fill(fill: &Fill) -> String {
    let [devices, rows] = [(fill.devices.into(), "device"), (fill.rows, "row")]
        .map(|(number, noun)| format::counted(number, noun));
    let memory =
        fill.resident_bytes.map(|bytes| format!("; the target takes {}", format::bytes(bytes)));
    let took = format::micros(fill.wall_s * 1e6);
    format!("filled {devices} with {rows} in {took}{}", memory.unwrap_or_default())
}

pub fn of_last_trial(search: &Search) -> String {
    let trial = search.trials.last().expect("a trial has run");
    let outcome = match &trial.reason {
        Some(reason) => format!("fail, {reason}"),
        None => format!("pass, p99 {}", format::micros(trial.p99_us.unwrap_or_default())),
    };
    let (rate, length) = (format::rate(trial.events_per_s), format::micros(trial.length_s * 1e6));
    format!("{rate} for {length}{}: {outcome}", words::with_shards(search))
}
