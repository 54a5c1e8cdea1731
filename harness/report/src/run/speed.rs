//! How fast each layer was, and how long things took.

use dwellbench_record::{Distribution, Run};

use super::verdict;
use crate::{Cell, Exhibit, Table, Tone, format};

/// Stands for a figure that has too few samples, or none.
pub const WITHHELD: &str = "-";

/// Each layer's rows, speed and verdict.
pub fn layers(run: &Run) -> Option<Exhibit> {
    if run.digests.is_empty() && run.layers.iter().all(|layer| layer.work.is_none()) {
        return None;
    }
    let header = ["", "", "rows in", "rows out", "per core", "p50", "p99", "answers"];
    let mut table = Table::new("<<>>>>><", header);
    // A layer that is only a query about equipment has a table of its own.
    let is_query = |name| run.equipment.as_ref().is_some_and(|all| all.queries.contains_key(name));
    for layer in run.layers.iter().filter(|layer| layer.work.is_some() || !is_query(&layer.name)) {
        let mut cells = vec![layer.name.as_str().into(), Tone::Dim.cell(purpose(&layer.name))];
        cells.extend(layer.work.as_ref().map_or_else(Default::default, |work| {
            let [p50, p99, _] = percentiles(&work.service_us);
            let rate = work.events_per_s.map_or(WITHHELD.to_owned(), format::rate);
            [format::count(work.rows_in), format::count(work.rows_out), rate, p50, p99]
                .map(Cell::from)
        }));
        cells.push(verdict::in_run(run, layer));
        table.row(cells);
    }
    let aside = "per core: rows in per second of its own work; p50, p99: its pass over one batch";
    Some(Exhibit::new("Layers", aside, table))
}

/// What a layer does, in a few words.
pub fn purpose(layer: &str) -> &'static str {
    match layer {
        "raw" => "log each batch",
        "batching" => "gather rows",
        "materialize" => "run all below",
        "dashboard" => "tiles, sampled",
        "tables" => "file other rows",
        "policy" => "all, with the gap",
        "replay" => "derive from raw",
        "clean" => "route by kind",
        "dedup" => "drop resends",
        "current" => "latest state",
        "rollup" => "values per bin",
        "changes" => "debounce states",
        "transitions" => "count flapping",
        "feed" => "announce changes",
        "levels" => "mean by thresholds",
        "bins" => "wider rollup",
        "flapping" => "restless devices",
        "silent" => "devices gone quiet",
        "outliers" => "values standing out",
        "alerts" => "watch conditions",
        "digests" => "critical, by period",
        "hopping" => "overlapping windows",
        "sessions" => "windows to a gap",
        _ => "",
    }
}

/// The waits that a user of the pipeline would notice.
pub fn main_latencies(run: &Run) -> Exhibit {
    latencies_of(run, false)
}

/// Every wall time that was measured.
pub fn latencies(run: &Run) -> Exhibit {
    latencies_of(run, true)
}

fn latencies_of(run: &Run, with_parts: bool) -> Exhibit {
    let mut table = Table::new("<>>><", ["", "p50", "p99", "max", ""]);
    let mut row = |name: &str, times: &Distribution, meaning: &str| {
        let [p50, p99, max] = percentiles(times).map(Cell::from);
        table.row([name.into(), p50, p99, max, Tone::Dim.cell(meaning)]);
    };
    let latency = &run.load.latency;
    let start = match latency.lateness {
        Some(_) => "from when the row was due",
        None => "from the send: without --rate there is no schedule",
    };
    row("row to ack", &latency.ack_us, start);
    if let Some(lateness) = latency.lateness.as_ref().filter(|_| with_parts) {
        row("  send to ack", &latency.send_to_ack_us, "from when it was sent");
        row("  held back", &lateness.held_back_us, "sent late, as the target was behind");
        row("  generator late", &lateness.generator_late_us, "sent late by the harness itself");
    }
    if let Some(wait) = run.resources.queue_wait_us.as_ref().filter(|_| with_parts) {
        row("  in the queue", wait, "waiting for a shard");
    }
    if let Some(visible) = &latency.visible_us {
        row("row to visible", visible, "from the same start, until queries saw it");
    }
    if let Some(feed) = &run.feed {
        row(
            "change to feed",
            &feed.latency_us,
            "from when it had outlasted the dwell, until announced",
        );
    }
    if let Some(equipment) = &run.equipment {
        row("alert to reader", &equipment.alert_latency_us, "from the instant at which it fired");
    }
    for query in run.queries.iter().filter(|_| with_parts) {
        let rows = format::counted(query.rows, "row");
        let meaning = format!("the whole fleet with dwell {}: {rows}", query.min_dwell);
        row(&format!("{} query", query.name), &query.latency_us, &meaning);
    }
    Exhibit::new("Latency", "", table)
}

/// p50, p99 and the greatest.
pub fn percentiles(times: &Distribution) -> [String; 3] {
    let of = times.percentiles;
    [of.p50, of.p99, of.max].map(|time| time.map_or(WITHHELD.to_owned(), format::micros))
}
