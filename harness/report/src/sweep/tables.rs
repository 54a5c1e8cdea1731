//! The tables of a grid: one row of it, one column, and the device groups.

use dwellbench_proto::Span;
use dwellbench_record::{Cell, Figure, Grid, Scores, StatusEstimate, Sweep};

use super::estimates;
use super::words::{is_pick, rounded_up};
use crate::format::{self, exact_percent as percent, number};
use crate::{Exhibit, Table, Tone};

/// What the mark in the table of [`dwells`] means.
pub const FRONT_MARK: &str =
    "* on the Pareto front: any dwell with fewer false changes misses more, and the reverse";
/// Group names are cut to this length.
const NAME_CHARS: usize = 16;

/// Every dwell, at the focus lookback.
pub fn dwells(sweep: &Sweep, grid: &Grid) -> Table {
    let header = [
        "dwell",
        "false\nchanges",
        "per\ndevice-day",
        "missed",
        "95% found\nwithin",
        "time\nwrong",
        "phantoms",
        "readings\nper change",
        "",
    ];
    let mut table = Table::new(">>>>>>>><", header);
    for cell in sweep.row(grid) {
        let scores = &cell.fidelity.all;
        let on_front = if grid.front.contains(&cell.min_dwell) { "*" } else { " " };
        let figures = [
            format!("{} {on_front}", cell.min_dwell),
            shown(scores, Figure::FalseChanges, number),
            with_interval(cell, Figure::FalsePerDeviceDay, number),
            with_interval(cell, Figure::MissRate, percent),
            shown(scores, Figure::DelayP95, |s| rounded_up(Span::from_secs_f64(s)).to_string()),
            shown(scores, Figure::TimeWrong, format::percent),
            shown(scores, Figure::PhantomChanges, number),
            cell.readings_per_change().map_or_else(|| "-".to_owned(), number),
        ];
        table.row(figures.map(Into::into).into_iter().chain([remark(sweep, cell)]));
    }
    table
}

/// False changes per device-day and the share missed, for each dwell and each of `groups`.
pub fn by_group(sweep: &Sweep, grid: &Grid, groups: &[&String]) -> Table {
    let names = groups.iter().flat_map(|group| {
        let name = format::shortened(group, NAME_CHARS);
        [format!("{name}\n    false"), "missed".to_owned()]
    });
    let mut table = Table::new(">", ["dwell".to_owned()].into_iter().chain(names));
    for cell in sweep.row(grid) {
        let figures = groups.iter().flat_map(|group| {
            let scores = &cell.by_group[*group].all;
            [
                shown(scores, Figure::FalsePerDeviceDay, number),
                shown(scores, Figure::MissRate, percent),
            ]
        });
        table.row([cell.min_dwell.to_string()].into_iter().chain(figures));
    }
    table
}

/// Every lookback, at the focus dwell.
pub fn lookbacks(sweep: &Sweep, grid: &Grid) -> Table {
    let header =
        ["lookback", "duplicates dropped", "leaked", "readings lost", "ids held", "memory", ""];
    let mut table = Table::new(">>>>>><", header);
    for cell in sweep.column(grid) {
        let figures = [
            cell.lookback.to_string(),
            format::count(cell.duplicates),
            shown(&cell.fidelity.all, Figure::LeakedDuplicates, number),
            shown(&cell.fidelity.all, Figure::LostReadings, number),
            format::count(cell.ids_held),
            format::bytes(cell.dedup_bytes),
        ];
        let remark = if cell.untested {
            Tone::Unsure.cell("untested: run too short")
        } else {
            remark(sweep, cell)
        };
        table.row(figures.map(Into::into).into_iter().chain([remark]));
    }
    table
}

/// Returns the totals by status under the settings in focus. A pick with a dwell for each group is
/// no cell, so it has none.
pub(crate) fn totals(sweep: &Sweep, grid: &Grid, plan_devices: Option<u64>) -> Vec<Exhibit> {
    let pick = sweep.recommendation.as_ref().and_then(|answer| answer.pick.as_ref());
    let cell = grid.cell(sweep.focus_lookback, sweep.focus_dwell);
    let cell = cell.filter(|_| pick.is_none_or(|pick| pick.min_dwell_by_group.is_empty()));
    let mut lines = cell.map(StatusEstimate::of_cell).unwrap_or_default();
    // A result from before these figures existed lacks them.
    lines.retain(|line| line.reported_per_device_day.is_some());
    estimates::totals(&lines, plan_devices.unwrap_or(grid.devices))
}

fn remark(sweep: &Sweep, cell: &Cell) -> crate::Cell {
    Tone::Good.cell(if is_pick(sweep, cell) { "← use" } else { "" })
}

pub(super) fn shown(scores: &Scores, figure: Figure, write: impl Fn(f64) -> String) -> String {
    scores.get(figure).map_or_else(|| "-".to_owned(), write)
}

fn with_interval(cell: &Cell, figure: Figure, write: fn(f64) -> String) -> String {
    let value = shown(&cell.fidelity.all, figure, write);
    match cell.across_seeds.get(figure.name()) {
        Some(interval) => format!("{value} ±{}", write(interval.high - interval.mean)),
        None => value,
    }
}
