//! The figures by status, which may be ranges, as tables and charts.

use dwellbench_proto::Span;
use dwellbench_record::{Bounded, Estimates, Finding, Standing, StatusEstimate, Sweep};

use super::charts;
use crate::format::{self, exact_percent as percent, number};
use crate::{Chart, Exhibit, Table, Tone, Unit};

/// So many statuses get a table of their own. `estimates.csv` has them all.
const MOST_STATUSES: usize = 6;
/// Statuses are cut to this length in a table.
const NAME_CHARS: usize = 14;

/// Returns what was found of a goal in a file, such as "0.61 (0.45 to 0.84)".
pub fn evidence(finding: &Finding) -> String {
    let Some((low, high)) = finding.lower.zip(finding.upper) else {
        return "nothing to judge it by".to_owned();
    };
    let write = if finding.is_share { percent } else { number };
    let figure = ranged(Bounded::new(low, finding.estimate, high), write);
    format!("{figure} {}", finding.unit).trim_end().to_owned()
}

/// Writes "0.61" if the figure is exact, "0.45 to 0.84" if it has no estimate, and else both.
pub fn ranged(figure: Bounded, write: impl Fn(f64) -> String) -> String {
    let (low, high) = (write(figure.low), write(figure.high));
    match figure.estimate {
        _ if low == high => low,
        Some(estimate) => format!("{} ({low} to {high})", write(estimate)),
        None => format!("{low} to {high}"),
    }
}

fn or_dash(figure: Option<Bounded>, write: impl Fn(f64) -> String) -> String {
    figure.map_or_else(|| "-".to_owned(), |figure| ranged(figure, write))
}

/// A range claims few digits.
pub fn rough(value: f64) -> String {
    match value {
        0.0 => "0".to_owned(),
        ..0.005 => "<0.01".to_owned(),
        ..0.995 => format!("{value:.2}"),
        ..19.95 => format!("{value:.1}"),
        _ => number(value.round()),
    }
}

/// Writes a share likewise.
pub fn rough_percent(share: f64) -> String {
    format!("{}%", rough(share * 100.0))
}

fn signed_percent(share: f64) -> String {
    let size = format!("{:.2}", share.abs() * 100.0);
    let sign = if share < 0.0 { "-" } else { "+" };
    if size == "0.00" { "0%".to_owned() } else { format!("{sign}{size}%") }
}

/// Returns the statuses that get a table: those that the goals name, or else those reported most.
pub fn statuses<'a>(sweep: &Sweep, estimates: &'a Estimates) -> Vec<&'a str> {
    let mut first: Vec<_> =
        at_dwell(estimates, sweep.dwells.first().copied().unwrap_or_default()).collect();
    first.sort_by_key(|line| std::cmp::Reverse(line.reported));
    let choices =
        sweep.recommendation.iter().flat_map(|answer| answer.pick.iter().chain(&answer.front));
    let goals: Vec<_> = choices.take(1).flat_map(|choice| &choice.findings).collect();
    let is_named = |line: &&StatusEstimate| {
        goals
            .iter()
            .any(|finding| format!(" {} ", finding.goal).contains(&format!(" {} ", line.status)))
    };
    if first.iter().any(is_named) {
        first.retain(is_named);
    }
    first.into_iter().take(MOST_STATUSES).map(|line| line.status.as_str()).collect()
}

pub fn at_dwell(estimates: &Estimates, dwell: Span) -> impl Iterator<Item = &StatusEstimate> {
    estimates.by_dwell.iter().filter(move |line| line.min_dwell == dwell)
}

/// Returns the table of one status, with a row for each dwell. Totals are of so many `devices`.
pub fn of_status(sweep: &Sweep, estimates: &Estimates, status: &str, devices: u64) -> Exhibit {
    let header = [
        "dwell",
        "changes\nreported",
        "pages\na day",
        "false per\ndevice-day",
        "real ones\nmissed",
        "",
    ];
    let mut table = Table::new(">>>>><", header);
    let is_met =
        sweep.recommendation.as_ref().is_some_and(|answer| answer.standing == Standing::Met);
    let mut basis = "";
    for line in estimates.by_dwell.iter().filter(|line| line.status == status) {
        let pages =
            line.reported_per_device_day.map(|daily| Bounded::exact(daily * devices as f64));
        let figures = [
            line.min_dwell.to_string(),
            format::count(line.reported),
            or_dash(pages, rough),
            or_dash(line.false_per_device_day, rough),
            or_dash(line.miss_rate, rough_percent),
        ];
        let remark = if is_met && line.min_dwell == sweep.focus_dwell { "← use" } else { "" };
        table.row(figures.map(Into::into).into_iter().chain([Tone::Good.cell(remark)]));
        basis = &line.basis;
    }
    let aside = format!(
        "a page is a reported change, of {} in all; basis: {basis}",
        format::counted(devices, "device")
    );
    Exhibit::new(&format!("Changes to {status}"), &aside, table)
}

/// Returns the totals of a day under one dwell, and what the dwell does to long episodes and to
/// availability. There are none without `lines`.
pub fn totals(lines: &[StatusEstimate], devices: u64) -> Vec<Exhibit> {
    let Some(dwell) = lines.first().map(|line| line.min_dwell) else { return Vec::new() };
    let mut daily = Table::new("<>", ["status", "pages", "false", "missed"]);
    let mut lasting = Table::new(
        "<>",
        ["status", "missed, of those\nof 5m or more", "error in its\nshare of time"],
    );
    let total = |figure: Option<Bounded>| or_dash(figure.map(|it| it.times(devices as f64)), rough);
    let mut lines: Vec<_> = lines.iter().collect();
    lines.sort_by_key(|line| std::cmp::Reverse(line.reported));
    let more = lines.len().saturating_sub(2 * MOST_STATUSES) as u64;
    let after = (more > 0).then(|| format!("Rarer statuses are in estimates.csv: {more} more."));
    for line in lines.into_iter().take(2 * MOST_STATUSES) {
        let name = format::shortened(&line.status, NAME_CHARS);
        daily.row([
            name.clone(),
            total(line.reported_per_device_day.map(Bounded::exact)),
            total(line.false_per_device_day),
            total(line.missed_per_device_day),
        ]);
        let long = or_dash(line.miss_rate_over_5m, rough_percent);
        lasting.row([name, long, or_dash(line.time_in_status_error, signed_percent)]);
    }
    let fleet = format!("A day of {}", format::counted(devices, "device"));
    vec![
        Exhibit {
            after,
            ..Exhibit::new(
                &fleet,
                &format!("dwell {dwell}; --plan-devices gives another size"),
                daily,
            )
        },
        Exhibit::new(
            "Long episodes and availability",
            &format!("dwell {dwell}; + means shown for too long"),
            lasting,
        ),
    ]
}

/// Returns the table of how many runs of each length are real.
pub fn real_shares(estimates: &Estimates, status: &str) -> Table {
    let mut table = Table::new(">", ["length", "runs", "with evidence", "real"]);
    for band in estimates.real_shares.iter().filter(|band| band.status == status) {
        table.row([
            band.to.map_or_else(
                || format!("{} or more", band.from),
                |to| format!("{} to {to}", band.from),
            ),
            format::count(band.runs),
            format::count(band.known),
            ranged(band.real, rough_percent),
        ]);
    }
    table
}

/// Returns the charts of one status's false and missed changes against the dwell.
pub(super) fn charts(sweep: &Sweep, estimates: &Estimates, status: &str) -> [Option<Chart>; 2] {
    let chart = |title: String, meaning, unit, of: fn(&StatusEstimate) -> Option<Bounded>| {
        let line = |name: &str, end: fn(Bounded) -> Option<f64>| {
            let own = estimates.by_dwell.iter().filter(|line| line.status == status);
            (name.to_owned(), own.map(|line| end(of(line)?)).collect::<Vec<_>>())
        };
        let mut lines = vec![
            line("estimate", |it| it.estimate),
            line("at most", |it| Some(it.high)),
            line("at least", |it| Some(it.low)),
        ];
        if lines[1].1 == lines[2].1 {
            lines = vec![line("", |it| Some(it.high))];
        }
        lines.retain(|(_, values)| values.iter().any(Option::is_some));
        charts::along_dwells(sweep, &title, meaning, unit, &lines)
    };
    [
        chart(format!("False {status} changes"), "per device and day", Unit::Number, |line| {
            line.false_per_device_day
        }),
        chart(format!("Real {status} changes missed"), "of the real ones", Unit::Share, |line| {
            line.miss_rate
        }),
    ]
}
