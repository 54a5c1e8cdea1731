//! What the terminal and the page both say about a capacity.

use dwellbench_record::{Capacity, Needed, Search, Shortage};

use crate::{Table, Tone, format};

/// The answer in a sentence.
pub fn finding(result: &Capacity) -> String {
    let target = &result.target;
    let Some((best, rate)) = result.best().and_then(|best| Some((best, best.last_pass?))) else {
        return format!("no sustainable rate was found on {target}");
    };
    let at_least = if best.is_lower_bound() { "at least " } else { "" };
    let rate = format::rate(rate).replace("/s", " rows/s");
    let basis = if result.shrunk_for.is_some() { " (extrapolated)" } else { "" };
    let takes = if best.confirmed { "sustains" } else { "passes short trials at" };
    format!("{target} {takes} {at_least}{rate}{}{basis}", with_shards(best))
}

/// With its leading space, or else empty.
pub fn with_shards(search: &Search) -> String {
    let shards = search.shards.map(|count| format::counted(count.into(), "shard"));
    shards.map(|shards| format!(" with {shards}")).unwrap_or_default()
}

/// What the trials had to meet.
pub fn conditions(result: &Capacity) -> Vec<String> {
    let Some(tried) = result.devices_tried() else { return Vec::new() };
    let (tried, lookback) = (format::counted(tried.into(), "device"), result.lookback);
    let limit = format::micros(result.p99_limit_us);
    let mut lines = vec![format!("{tried} with a full lookback of {lookback}; p99 within {limit}")];
    let checks = result.conformance.layers.values().map(|tally| tally.devices).max();
    if let Some(checks) = checks.filter(|checks| *checks > 0) {
        let checks = format::counted(checks, "time");
        lines.push(format!("A device's answers were held against the model {checks}"));
    }
    lines.extend(crate::remarks::notes(&result.remarks));
    lines
}

/// What a reader must know before trusting the figures.
pub fn remarks(result: &Capacity) -> Vec<String> {
    let fleet = format::counted(result.devices.into(), "device");
    let shrunk = result.shrunk_for.map(Shortage::explanation);
    let shrunk = shrunk.map(|why| format!("the fleet of {fleet} was shrunk: {why}"));
    let first_lines = result.problems.iter().filter_map(|problem| problem.lines().next());
    first_lines.map(str::to_owned).chain(shrunk).collect()
}

/// A row for each shard count that had a trial.
pub fn searches(result: &Capacity) -> Table {
    let header = ["shards", "last pass", "first fail", "p99", "floor", "what gave way"];
    let mut table = Table::new(">>>>><", header);
    for search in result.searches.iter().filter(|search| !search.trials.is_empty()) {
        let [p99, floor] = search.p99_and_floor_us().map(|time| or_dash(time, format::micros));
        let last_pass = match search.last_pass.map(format::rate) {
            Some(rate) if !search.confirmed => Tone::Unsure.cell(format!("unconfirmed {rate}")),
            rate => or_dash(rate, String::from).into(),
        };
        let cause = search.gave_way.zip(search.reason.as_ref());
        table.row([
            or_dash(search.shards, |count| count.to_string()).into(),
            last_pass,
            or_dash(search.first_fail, format::rate).into(),
            p99.into(),
            floor.into(),
            or_dash(cause, |(what, reason)| format!("{}: {reason}", what.name())).into(),
        ]);
    }
    table
}

/// The planner's figures, each with its basis and method.
pub fn estimates(needed: &Needed) -> Table {
    let mut table = Table::bare("<><<");
    for estimate in &needed.estimates {
        let [label, shown, basis] = [&estimate.label, &estimate.shown, estimate.basis.name()]
            .map(|text: &str| Tone::Plain.cell(text));
        table.row([label, shown, basis, Tone::Dim.cell(&estimate.method)]);
    }
    table
}

pub(super) fn or_dash<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| "-".to_owned(), show)
}
