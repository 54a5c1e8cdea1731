//! A sweep of a file: what can be told without knowing what really happened.

use dwellbench_record::{Cell, Grid, Sweep, SweptFile};

use super::charts;
use crate::format::{self, number};
use crate::{Exhibit, Page, Section, Table, Tone};

/// What such a sweep cannot give.
pub const NO_TRUTH: &str = "A file does not say what really happened, so it cannot tell false \
    changes from real ones, or what was missed, how late, and which copies leaked. `dwellbench fit` \
    makes a fleet like the file, and a sweep of that gives these figures and a recommendation.";

/// How much the file held.
pub fn title(sweep: &Sweep, grid: &Grid) -> String {
    format!(
        "{}: {} of {} over {}",
        sweep.name,
        format::counted(grid.rows, "row"),
        format::counted(grid.devices, "device"),
        format::fleet(grid.duration),
    )
}

/// Every dwell, at the focus lookback.
pub fn dwells(sweep: &Sweep, grid: &Grid, file: SweptFile) -> Exhibit {
    let device_days = grid.devices as f64 * grid.duration.as_secs_f64() / 86_400.0;
    let or_dash = |figure: Option<String>| figure.unwrap_or_else(|| "-".to_owned());
    let header = [
        "dwell",
        "changes",
        "per\ndevice-day",
        "readings\nper change",
        "retractions",
        "devices\nthat vanish",
    ];
    let mut table = Table::new(">", header);
    for cell in sweep.row(grid) {
        table.row([
            cell.min_dwell.to_string(),
            format::count(cell.changes),
            or_dash((device_days > 0.0).then(|| number(cell.changes as f64 / device_days))),
            or_dash(cell.readings_per_change().map(number)),
            or_dash(file.has_arrivals.then(|| format::count(cell.retractions))),
            format::count(cell.vanished),
        ]);
    }
    let aside = "it reports fewer changes, and a device vanishes if no status of it lasts as long";
    Exhibit::new("A longer dwell", aside, table)
}

/// Every lookback, at the focus dwell. None if the file has no arrivals.
pub fn lookbacks(sweep: &Sweep, grid: &Grid, file: SweptFile) -> Option<Exhibit> {
    let mut table = Table::new(">>>><", ["lookback", "duplicates caught", "ids held", "memory"]);
    for cell in sweep.column(grid) {
        let Cell { lookback, duplicates, ids_held, dedup_bytes, untested, .. } = *cell;
        table.row([
            lookback.to_string().into(),
            format::count(duplicates).into(),
            format::count(ids_held).into(),
            format::bytes(dedup_bytes).into(),
            Tone::Unsure.cell(if untested { "untested: over half the file" } else { "" }),
        ]);
    }
    let aside = "it catches later copies, and takes more memory";
    file.has_arrivals.then(|| Exhibit::new("A longer lookback", aside, table))
}

pub(super) fn page(sweep: &Sweep, grid: &Grid, file: SweptFile) -> Page {
    let name = format!("sweep {}", sweep.name);
    let mut page = Page::new(&name, Tone::Plain, "no truth", &title(sweep, grid));
    page.line(NO_TRUTH);
    let mut section = Section::from(dwells(sweep, grid, file));
    section.chart(charts::changes(sweep, grid));
    page.section(section);
    match lookbacks(sweep, grid, file) {
        Some(exhibit) => page.section(Section::from(exhibit)),
        None => {
            page.warning("The file does not say when its rows arrived, so it tests no lookback.");
        }
    }
    page
}
