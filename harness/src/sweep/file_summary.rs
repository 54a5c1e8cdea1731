//! What a sweep of a file prints.

use dwellbench_record::{Cell, Grid, Sweep, SweptFile};

use super::reason::number;
use crate::output::{BOLD, Table, UNSURE, format, harmless, paint};
use crate::recording::NO_ARRIVALS;

const NO_TRUTH: &str = "\
A file does not say what really happened, so it cannot tell false changes from real ones, or what
was missed, how late, and which copies leaked. `dwellbench fit` makes a fleet like the file, and a
sweep of that gives these figures and a recommendation.";

pub fn summary(sweep: &Sweep, SweptFile { has_arrivals }: SweptFile) -> String {
    let grid = &sweep.grids[0];
    let title = format!(
        "{}: {} of {} over {}",
        harmless(&sweep.name),
        format::counted(grid.rows, "row"),
        format::counted(grid.devices, "device"),
        format::fleet(grid.duration),
    );
    let lookbacks = if has_arrivals { lookbacks(sweep, grid) } else { NO_ARRIVALS.to_owned() };
    [paint(BOLD, title), dwells(sweep, grid, has_arrivals), lookbacks, NO_TRUTH.to_owned()]
        .join("\n\n")
}

fn dwells(sweep: &Sweep, grid: &Grid, has_arrivals: bool) -> String {
    let device_days = grid.devices as f64 * grid.duration.as_secs_f64() / 86_400.0;
    let or_dash = |figure: Option<String>| figure.unwrap_or_else(|| "-".to_owned());
    let mut table = Table::new(">>>>>>");
    table.header(["", "", "per", "readings", "", "devices"]);
    table.header(["dwell", "changes", "device-day", "per change", "retractions", "that vanish"]);
    for cell in grid.cells.iter().filter(|cell| cell.lookback == sweep.focus_lookback) {
        table.row([
            cell.min_dwell.to_string(),
            format::count(cell.changes),
            or_dash((device_days > 0.0).then(|| number(cell.changes as f64 / device_days))),
            or_dash(cell.readings_per_change().map(number)),
            or_dash(has_arrivals.then(|| format::count(cell.retractions))),
            format::count(cell.vanished),
        ]);
    }
    format!(
        "{} reports fewer changes, and a device vanishes if no status of it lasts as long:\n{table}",
        paint(BOLD, "A longer dwell"),
    )
}

fn lookbacks(sweep: &Sweep, grid: &Grid) -> String {
    let mut table = Table::new(">>>><");
    table.header(["lookback", "duplicates caught", "ids held", "memory"]);
    let row = |cell: &Cell| {
        let untested = cell.untested.then(|| paint(UNSURE, "untested: over half the file"));
        [
            cell.lookback.to_string(),
            format::count(cell.duplicates),
            format::count(cell.ids_held),
            format::bytes(cell.dedup_bytes),
            untested.unwrap_or_default(),
        ]
    };
    for cell in grid.cells.iter().filter(|cell| cell.min_dwell == sweep.focus_dwell) {
        table.row(row(cell));
    }
    format!(
        "{} catches later copies, and takes more memory:\n{table}",
        paint(BOLD, "A longer lookback")
    )
}
