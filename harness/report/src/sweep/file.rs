//! A sweep of a file: what is certain, and what the evidence says of the rest.

use dwellbench_record::{Cell, Estimates, Figure, Grid, Record, Standing, Sweep, SweptFile};

use super::{answer, charts, estimates, tables};
use crate::format::{self, number};
use crate::{Exhibit, Page, Section, Table, Tone, timeline};

/// What a result without estimates cannot give.
pub const NO_TRUTH: &str = "A file does not say what really happened, and this result has no \
    estimates of false and missed changes. Sweep the file again to get them.";
const NO_IDS: &str = "The file has no event ids, so it cannot tell a copy from a new reading, and \
    it tests no lookback. Name their column with --column event_id=NAME.";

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
    let mut table =
        Table::new(">>>><", ["lookback", "duplicates caught", "ids held at the end", "memory"]);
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

/// Returns the table of the lookbacks, with what each leaks and loses if the record says so.
/// Otherwise it returns why the file tests none, unless that is for lack of arrivals.
pub(crate) fn copies(
    sweep: &Sweep,
    grid: &Grid,
    file: SweptFile,
    record: &Record,
) -> Result<Exhibit, Option<&'static str>> {
    let mut exhibit = lookbacks(sweep, grid, file).ok_or(None)?;
    let Some(Estimates { by_lookback, .. }) = &record.estimates else { return Ok(exhibit) };
    if by_lookback.is_empty() {
        return Err(Some(NO_IDS));
    }
    let table = &mut exhibit.table;
    table.alignment = ">>>>>><";
    table.header.splice(2..2, ["leaked".to_owned(), "readings lost".to_owned()]);
    for (row, cost) in table.rows.iter_mut().zip(by_lookback) {
        row.splice(
            2..2,
            [cost.leaked_duplicates, cost.lost_readings].map(|rows| format::count(rows).into()),
        );
    }
    Ok(exhibit)
}

/// Returns the table of all statuses together, if the file was scored against a truth.
pub(crate) fn fidelity(sweep: &Sweep, grid: &Grid) -> Option<Exhibit> {
    grid.cells.first()?.fidelity.all.get(Figure::DeviceDays)?;
    Some(Exhibit::new("Against the truth", "all statuses together", tables::dwells(sweep, grid)))
}

/// Returns the totals by status under the dwell in focus.
pub(crate) fn totals(sweep: &Sweep, found: &Estimates, devices: u64) -> Vec<Exhibit> {
    let lines: Vec<_> = estimates::at_dwell(found, sweep.focus_dwell).cloned().collect();
    estimates::totals(&lines, devices)
}

pub(super) fn page(sweep: &Sweep, grid: &Grid, file: SweptFile, record: &Record) -> Page {
    let (name, found) = (format!("sweep {}", sweep.name), record.estimates.as_ref());
    let mut page = if let Some(answer) = &sweep.recommendation {
        let mut page = answer::page(&name, answer);
        page.line(format!("{}.", title(sweep, grid)));
        page
    } else {
        let badge = found.map_or("no truth", |found| &found.evidence);
        Page::new(&name, Tone::Plain, badge, &title(sweep, grid))
    };
    match found {
        Some(found) => {
            add_estimates(&mut page, sweep, found, record.plan_devices.unwrap_or(grid.devices));
        }
        None => page.line(NO_TRUTH),
    }
    let mut section = Section::from(dwells(sweep, grid, file));
    section.chart(charts::changes(sweep, grid));
    section.exhibit(fidelity(sweep, grid));
    page.section(section);
    match copies(sweep, grid, file, record) {
        Ok(exhibit) => page.section(Section::from(exhibit)),
        Err(why) => page.warning(
            why.unwrap_or("The file does not say when its rows arrived, so it tests no lookback."),
        ),
    }
    page.section(timeline::section(&sweep.timelines));
    page
}

fn add_estimates(page: &mut Page, sweep: &Sweep, found: &Estimates, devices: u64) {
    page.line(found.basis.join(" "));
    found.next_step.iter().for_each(|step| page.line(step));
    if let Some(answer) = &sweep.recommendation {
        if let Some(pick) = &answer.pick {
            let whose =
                if answer.standing == Standing::Met { "recommended" } else { "the most promising" };
            if found.advises_lookback {
                page.tile("Lookback", pick.lookback.to_string(), whose);
            }
            page.tile("Dwell", pick.min_dwell.to_string(), whose);
            answer::tiles(page, &pick.findings);
        }
        let afresh = format!("on {}", found.held_back.as_deref().unwrap_or_default());
        page.section(answer::goals(answer, &afresh, estimates::evidence));
    }
    let mut section = Section::new("Totals");
    for exhibit in totals(sweep, found, devices) {
        section.exhibit(exhibit);
    }
    page.section(section);
    for status in estimates::statuses(sweep, found) {
        let mut section = Section::from(estimates::of_status(sweep, found, status, devices));
        for chart in estimates::charts(sweep, found, status) {
            section.chart(chart);
        }
        section.heading("Which runs are real");
        section.table(estimates::real_shares(found, status));
        page.section(section);
    }
}
