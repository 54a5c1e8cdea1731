//! What the lookback and the dwell cost.

use dwellbench_checker::Spread;
use dwellbench_record::Run;

use super::section;
use crate::output::{DIM, Table, format, paint};

pub fn costs(run: &Run) -> Option<String> {
    let figures = &run.fidelity.as_ref()?.fleet.figures;
    let mut table = Table::new("<><");
    let mut row = |name: &str, figure: Option<String>, meaning: &str| {
        if let Some(figure) = figure {
            table.row([name.to_owned(), figure, paint(DIM, meaning)]);
        }
    };
    let count = |count| Some(format::count(count));
    let miss_rate = figures.miss_rate().map(format::percent);
    let found = miss_rate.map_or_else(
        || "real changes that were found".to_owned(),
        |rate| format!("real changes that were found; {rate} were missed or unseen"),
    );
    row("true changes", count(figures.true_changes), &found);
    row("missed changes", count(figures.missed_changes), "real and reported, but debounced away");
    row(
        "unseen changes",
        count(figures.unseen_changes),
        "real, but in no row: no dwell finds them",
    );
    row("false changes", count(figures.false_changes), "flaps that passed for real changes");
    let phantoms = figures.phantom_changes.map(format::count);
    row("phantom changes", phantoms, "flaps that the feed announced, then took back");
    let time_wrong = figures.time_wrong().map(format::percent);
    row("time wrong", time_wrong, "of the time, a device was shown in the wrong state");
    let (delay, tail) = median_and_tail(&figures.detection_delay);
    row("detection delay", delay, &format!("median, from a real change to its announcement{tail}"));
    let (error, tail) = median_and_tail(&figures.timing_error);
    row("timing error", error, &format!("median, between its reported and its real time{tail}"));
    let leaked = count(figures.leaked_duplicates);
    row("leaked duplicates", leaked, "resends that came after the lookback, and count twice");
    row("lost readings", count(figures.lost_readings), "taken for resends, as their id was reused");

    let (lookback, dwell) = (run.setup.lookback, run.setup.min_dwell);
    let title = format!("What lookback {lookback} and dwell {dwell} cost");
    Some(section(&title, "(against what really happened, in fleet time)", &table))
}

fn median_and_tail(spread: &Spread) -> (Option<String>, String) {
    let tail = spread.quantile(0.95).map(|p95| format!("; p95 {}", format::fleet(p95)));
    (spread.quantile(0.5).map(format::fleet), tail.unwrap_or_default())
}
