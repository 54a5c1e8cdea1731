//! The terminal's tables of a grid: one row of it, one column, and the device groups.

use dwellbench_proto::Span;
use dwellbench_record::{Cell, Figure, Grid, Scores, Standing, Sweep};

use super::reason::{number, percent};
use crate::output::{BOLD, GOOD, Table, UNSURE, format, harmless, paint};

/// So many groups fit side by side, if their names are cut to [`NAME_CHARS`].
const GROUPS_ABREAST: usize = 3;
const NAME_CHARS: usize = 16;

pub fn of(sweep: &Sweep, grid: &Grid) -> Vec<String> {
    let cells = || grid.cells.iter();
    let row: Vec<_> = cells().filter(|cell| cell.lookback == sweep.focus_lookback).collect();
    let column = cells().filter(|cell| cell.min_dwell == sweep.focus_dwell);
    let mut tables = vec![dwells(sweep, grid, &row)];
    let groups: Vec<_> = row[0].by_group.keys().collect();
    if groups.len() > 1 && sweep.grids.len() == 1 {
        tables.extend(groups.chunks(GROUPS_ABREAST).map(|groups| by_group(groups, &row)));
    }
    tables.push(lookbacks(sweep, column));
    tables
}

fn dwells(sweep: &Sweep, grid: &Grid, row: &[&Cell]) -> String {
    let mut table = Table::new(">>>>>>>><");
    table.header(["", "false", "per", "", "95% found", "time", "", "readings"]);
    table.header([
        "dwell",
        "changes",
        "device-day",
        "missed",
        "within",
        "wrong",
        "phantoms",
        "per change",
    ]);
    for cell in row {
        let scores = &cell.fidelity.all;
        let on_front = if grid.front.contains(&cell.min_dwell) { "*" } else { " " };
        table.row([
            format!("{} {on_front}", cell.min_dwell),
            shown(scores, Figure::FalseChanges, number),
            with_interval(cell, Figure::FalsePerDeviceDay, number),
            with_interval(cell, Figure::MissRate, percent),
            shown(scores, Figure::DelayP95, |s| rounded_up(Span::from_secs_f64(s)).to_string()),
            shown(scores, Figure::TimeWrong, format::percent),
            shown(scores, Figure::PhantomChanges, number),
            cell.readings_per_change().map_or_else(|| "-".to_owned(), number),
            remark(sweep, cell),
        ]);
    }
    format!(
        "{} hides more flaps, but misses more real changes and reports later (lookback {}):\n\
         {table}\n  * on the Pareto front: no other dwell has both fewer false and fewer missed changes",
        paint(BOLD, "A longer dwell"),
        sweep.focus_lookback,
    )
}

fn by_group(groups: &[&String], row: &[&Cell]) -> String {
    let mut table = Table::new(">>>>>>>");
    let name =
        |group: &&String| [harmless(group).chars().take(NAME_CHARS).collect(), String::new()];
    table.row([String::new()].into_iter().chain(groups.iter().flat_map(name)));
    table.header(["dwell"].into_iter().chain(groups.iter().flat_map(|_| ["    false", "missed"])));
    for cell in row {
        let figures = groups.iter().flat_map(|group| {
            let scores = &cell.by_group[*group].all;
            [
                shown(scores, Figure::FalsePerDeviceDay, number),
                shown(scores, Figure::MissRate, percent),
            ]
        });
        table.row([cell.min_dwell.to_string()].into_iter().chain(figures));
    }
    format!(
        "{}, false changes per device-day and real changes missed:\n{table}",
        paint(BOLD, "By group")
    )
}

fn lookbacks<'a>(sweep: &Sweep, column: impl Iterator<Item = &'a Cell>) -> String {
    let mut table = Table::new(">>>>>><");
    table.header([
        "lookback",
        "duplicates dropped",
        "leaked",
        "readings lost",
        "ids held",
        "memory",
    ]);
    for cell in column {
        table.row([
            cell.lookback.to_string(),
            format::count(cell.duplicates),
            shown(&cell.fidelity.all, Figure::LeakedDuplicates, number),
            shown(&cell.fidelity.all, Figure::LostReadings, number),
            format::count(cell.ids_held),
            format::bytes(cell.dedup_bytes),
            if cell.untested {
                paint(UNSURE, "untested: over half the run")
            } else {
                remark(sweep, cell)
            },
        ]);
    }
    let heading = "leaks fewer copies, but takes more memory and loses readings that reuse an id";
    format!("{} {heading}:\n{table}", paint(BOLD, "A longer lookback"))
}

fn remark(sweep: &Sweep, cell: &Cell) -> String {
    let met = sweep.recommendation.iter().filter(|answer| answer.standing == Standing::Met);
    let is_pick = met.filter_map(|answer| answer.pick.as_ref()).any(|pick| {
        pick.min_dwell_by_group.is_empty()
            && (pick.lookback, pick.min_dwell) == (cell.lookback, cell.min_dwell)
    });
    if is_pick { paint(GOOD, "<- use") } else { String::new() }
}

fn shown(scores: &Scores, figure: Figure, write: impl Fn(f64) -> String) -> String {
    scores.get(figure).map_or_else(|| "-".to_owned(), write)
}

fn with_interval(cell: &Cell, figure: Figure, write: fn(f64) -> String) -> String {
    let value = shown(&cell.fidelity.all, figure, write);
    match cell.across_seeds.get(figure.name()) {
        Some(interval) => format!("{value} ±{}", write(interval.high - interval.mean)),
        None => value,
    }
}

/// To whole seconds, or from an hour on to whole minutes.
pub fn rounded_up(span: Span) -> Span {
    let unit = if span < Span::from_hours(1) { Span::from_secs(1) } else { Span::from_mins(1) };
    let units = span.micros().saturating_add(unit.micros() - 1) / unit.micros();
    Span::from_micros(units * unit.micros())
}
