//! The charts of a sweep.

use dwellbench_record::{Cell, Figure, Grid, Scores, Sweep};

use super::words::is_pick;
use crate::{Axis, Chart, Plot, Unit};

/// More lines than this cannot be told apart.
const MOST_LINES: usize = 8;
/// Values that span more than this factor get a logarithmic axis.
const WIDEST_LINEAR: f64 = 50.0;

/// A value for each dwell or lookback that has one, under a name for the legend.
pub type Line = (String, Vec<Option<f64>>);

/// The figures that a dwell trades against each other.
const TRADED: [(Figure, &str, &str, Unit); 3] = [
    (Figure::FalsePerDeviceDay, "False changes", "per device and day", Unit::Number),
    (Figure::MissRate, "Real changes missed", "missed or unseen", Unit::Share),
    (Figure::DelayP95, "Detection delay", "95% found within", Unit::Seconds),
];

pub fn by_dwell(sweep: &Sweep) -> impl Iterator<Item = Option<Chart>> {
    TRADED.into_iter().map(move |(figure, title, meaning, unit)| {
        let line = |grid| {
            let values = sweep.row(grid).map(|cell| cell.fidelity.all.get(figure));
            (varied(sweep, grid), values.collect())
        };
        along_dwells(sweep, title, meaning, unit, &sweep.grids.iter().map(line).collect::<Vec<_>>())
    })
}

pub fn changes(sweep: &Sweep, grid: &Grid) -> Option<Chart> {
    let line = (String::new(), sweep.row(grid).map(|cell| Some(cell.changes as f64)).collect());
    along_dwells(sweep, "Changes", "in the whole file", Unit::Number, &[line])
}

/// False and missed changes, with a line for each of `names`.
pub fn by_dwell_and<'a>(
    sweep: &Sweep,
    kind: &str,
    names: impl Iterator<Item = &'a String>,
    scores: for<'c> fn(&'c Cell, &str) -> Option<&'c Scores>,
) -> Vec<Option<Chart>> {
    let names: Vec<&String> = names.collect();
    let chart = |&(figure, title, meaning, unit): &(Figure, &str, &str, Unit)| {
        let line = |name: &String| {
            let row = sweep.grids.iter().take(1).flat_map(|grid| sweep.row(grid));
            (name.clone(), row.map(|cell| scores(cell, name)?.get(figure)).collect())
        };
        let lines: Vec<_> = names.iter().copied().map(line).collect();
        let mut plot = dwell_plot(sweep, &format!("{title}, by {kind}"), meaning, unit, &lines)?;
        if kind == "status" {
            plot.colour_by_status();
        }
        plot.finish()
    };
    TRADED[..2].iter().map(chart).collect()
}

pub fn by_lookback(sweep: &Sweep) -> [Option<Chart>; 2] {
    let chart = |title, meaning, unit, of: fn(&Cell) -> Option<f64>| {
        let line = |grid| (varied(sweep, grid), sweep.column(grid).map(of).collect());
        let lines: Vec<_> = sweep.grids.iter().map(line).collect();
        let mut plot =
            plot(title, Axis::steps("lookback", &sweep.lookbacks), meaning, unit, &lines);
        let tested = sweep.column(sweep.grids.first()?).filter(|cell| !cell.untested).count();
        mark_pick(&mut plot, sweep, sweep.column(sweep.grids.first()?));
        if tested < sweep.lookbacks.len() {
            plot.moment("untested from here", (tested as f64 - 0.5).max(0.0));
        }
        plot.finish()
    };
    [
        chart("Leaked duplicates", "resends that count twice", Unit::Number, |cell| {
            cell.fidelity.all.get(Figure::LeakedDuplicates)
        }),
        chart("Memory", "for deduplication", Unit::Bytes, |cell| Some(cell.dedup_bytes as f64)),
    ]
}

/// False against missed changes, with a point for each dwell.
pub fn front(sweep: &Sweep, grid: &Grid) -> Option<Chart> {
    let place = |cell: &Cell| {
        let scores = &cell.fidelity.all;
        scores.get(Figure::MissRate).zip(scores.get(Figure::FalsePerDeviceDay))
    };
    let falses = sweep.row(grid).filter_map(place).map(|(_, rate)| rate);
    let y = fitting("false per device and day", Unit::Number, falses);
    let title = format!("The Pareto front {}", varied(sweep, grid));
    let mut plot = Plot::new(title.trim_end(), Axis::linear("real changes missed", Unit::Share), y);
    let (best, beaten): (Vec<_>, Vec<_>) =
        sweep.row(grid).partition(|cell| grid.front.contains(&cell.min_dwell));
    plot.line("no other dwell is better on both", best.into_iter().filter_map(place));
    plot.dots("beaten by another dwell", beaten.into_iter().filter_map(place));
    for (cell, at) in sweep.row(grid).filter_map(|cell| Some((cell, place(cell)?))) {
        if is_pick(sweep, cell) {
            plot.ring(format!("use {}", cell.min_dwell), at);
        } else {
            plot.label(cell.min_dwell.to_string(), at);
        }
    }
    plot.finish()
}

pub fn along_dwells(
    sweep: &Sweep,
    title: &str,
    meaning: &str,
    unit: Unit,
    lines: &[Line],
) -> Option<Chart> {
    dwell_plot(sweep, title, meaning, unit, lines)?.finish()
}

fn dwell_plot(
    sweep: &Sweep,
    title: &str,
    meaning: &str,
    unit: Unit,
    lines: &[Line],
) -> Option<Plot> {
    let mut plot = plot(title, Axis::steps("dwell", &sweep.dwells), meaning, unit, lines);
    mark_pick(&mut plot, sweep, sweep.row(sweep.grids.first()?));
    Some(plot)
}

fn mark_pick<'a>(plot: &mut Plot, sweep: &Sweep, mut cells: impl Iterator<Item = &'a Cell>) {
    if let Some(step) = cells.position(|cell| is_pick(sweep, cell)) {
        plot.moment("use", step as f64);
    }
}

fn plot(title: &str, x: Axis, meaning: &str, unit: Unit, lines: &[Line]) -> Plot {
    let shown = &lines[..lines.len().min(MOST_LINES)];
    let values = shown.iter().flat_map(|(_, values)| values).flatten().copied();
    let mut plot = Plot::new(title, x, fitting(meaning, unit, values));
    for (name, values) in shown {
        let steps = (0..).map(f64::from).zip(values);
        plot.line(name, steps.filter_map(|(step, value)| Some((step, (*value)?))));
    }
    if shown.len() < lines.len() {
        plot.caption(format!("The first {MOST_LINES} of {}.", lines.len()));
    }
    plot
}

/// Logarithmic if the values are far apart, unless that would hide a zero.
fn fitting(title: &str, unit: Unit, values: impl Iterator<Item = f64>) -> Axis {
    let widen = |(least, most): (f64, f64), value: f64| (least.min(value), most.max(value));
    let (least, most) = values.fold((f64::MAX, 0.0), widen);
    if least > 0.0 && most > least * WIDEST_LINEAR {
        Axis::log(title, unit)
    } else {
        Axis::linear(title, unit)
    }
}

/// Such as `at 2h`, or nothing.
fn varied(sweep: &Sweep, grid: &Grid) -> String {
    let value = grid.value.as_ref().filter(|_| sweep.grids.len() > 1);
    value.map(|value| format!("at {value}")).unwrap_or_default()
}
