//! What the lookback and the dwell cost.

use dwellbench_checker::{Figures, Spread, Verdict};
use dwellbench_record::Run;

use super::speed::WITHHELD;
use crate::{Exhibit, Table, Tone, format};

/// Each figure of the whole fleet, with its meaning.
pub fn costs(run: &Run) -> Option<Exhibit> {
    let figures = &run.fidelity.as_ref()?.fleet.figures;
    let mut table = of_changes(figures);
    let mut row = |name: &str, count, meaning: &str| {
        table.row([name.into(), dedup_figure(run, count).into(), Tone::Dim.cell(meaning)]);
    };
    let late = "resends that came after the lookback, and count twice";
    row("leaked duplicates", figures.leaked_duplicates, late);
    row("lost readings", figures.lost_readings, "taken for resends, as their id was reused");
    let (lookback, dwell) = (run.setup.lookback, run.setup.min_dwell);
    let title = format!("What lookback {lookback} and dwell {dwell} cost");
    let aside = match run.verdict {
        Verdict::Pass => "no fault of the pipeline: every setting costs something",
        _ => "with any wrong answers of the pipeline",
    };
    Some(Exhibit::new(&title, aside, table))
}

/// Shows a count that is known only if the target showed which copies it kept.
pub(super) fn dedup_figure(run: &Run, count: u64) -> String {
    if run.observed_dedup() { format::count(count) } else { WITHHELD.to_owned() }
}

/// The figures that rest on the changes alone.
pub fn of_changes(figures: &Figures) -> Table {
    let mut table = Table::bare("<><");
    let mut row = |name: &str, figure: Option<String>, meaning: &str| {
        let figure = figure.as_deref().unwrap_or(WITHHELD);
        table.row([name.into(), figure.into(), Tone::Dim.cell(meaning)]);
    };
    let count = |count| Some(format::count(count));
    let miss_rate = figures.miss_rate().map(format::percent);
    let missed = miss_rate.map(|rate| format!("; {rate} of all real ones were not"));
    let found = format!("real changes that were found{}", missed.unwrap_or_default());
    row("true changes", count(figures.true_changes), &found);
    row("missed changes", count(figures.missed_changes), "real and sent, but hidden by the dwell");
    let unseen = count(figures.unseen_changes);
    row("unseen changes", unseen, "real, but in no row: no dwell finds them");
    row(
        "false changes",
        count(figures.false_changes),
        "briefly wrong statuses that passed for real changes",
    );
    let phantoms = figures.phantom_changes.map(format::count);
    row("phantom changes", phantoms, "flaps that were announced, and later taken back");
    let time_wrong = figures.time_wrong().map(format::percent);
    row("time wrong", time_wrong, "of the time, a device was shown in the wrong state");
    let (delay, tail) = median_and_tail(&figures.detection_delay);
    row("detection delay", delay, &format!("median, from a real change to its announcement{tail}"));
    let (error, tail) = median_and_tail(&figures.timing_error);
    row("timing error", error, &format!("median, between its reported and its real time{tail}"));
    table
}

/// A row for each name and its figures. The second figures are those of its devices as a whole.
pub(super) fn breakdown<'a>(
    kind: &str,
    parts: impl Iterator<Item = (&'a String, &'a Figures, &'a Figures)>,
) -> Table {
    let header = [
        kind,
        "true changes",
        "missed or unseen",
        "false changes",
        "per device and day",
        "95% found within",
        "time wrong",
    ];
    let mut table = Table::new("<>", header);
    for (name, figures, devices) in parts {
        let cells = [
            Some(name.clone()),
            Some(format::count(figures.true_changes)),
            figures.miss_rate().map(format::percent),
            Some(format::count(figures.false_changes)),
            false_per_device_day(figures, devices),
            figures.detection_delay.quantile(0.95).map(format::fleet),
            figures.time_wrong().map(format::percent),
        ];
        table.row(cells.map(|cell| cell.unwrap_or_else(|| WITHHELD.to_owned())));
    }
    table
}

pub(super) fn false_per_device_day(figures: &Figures, devices: &Figures) -> Option<String> {
    let days = devices.device_days();
    (days > 0.0).then(|| format::number(figures.false_changes as f64 / days))
}

fn median_and_tail(spread: &Spread) -> (Option<String>, String) {
    let tail = spread.quantile(0.95).map(|p95| format!("; p95 {}", format::fleet(p95)));
    (spread.quantile(0.5).map(format::fleet), tail.unwrap_or_default())
}
