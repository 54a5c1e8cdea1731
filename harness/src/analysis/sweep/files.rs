//! What a sweep writes beside `result.json`.

use dwellbench_files::spreadsheet_text;
use dwellbench_proto::Pipeline;
use dwellbench_record::{Bounded, Cell, Choice, Estimates, Figure, Sweep};

use crate::error::{Error, Result};
use crate::out_dir::{OutDir, write_records};
use crate::scenario::Scenario;

pub const CSV_FILE: &str = "sweep.csv";
pub const ESTIMATES_FILE: &str = "estimates.csv";
pub const PICK_FILE: &str = "pick.toml";
pub const KQL_FILE: &str = "pipeline.kql";

const FIRST_COLUMNS: [&str; 4] = ["lookback_s", "min_dwell_s", "duplicates", "changes"];
const LAST_COLUMNS: [&str; 9] = [
    "retractions",
    "kept",
    "readings_per_change",
    "ids_held",
    "dedup_bytes",
    "untested",
    "standing",
    "varied",
    "vanished",
];

const ESTIMATE_COLUMNS: &str = "min_dwell_s,status,reported,false_low,false_per_device_day,\
                                false_high,miss_low,miss_rate,miss_high,basis";

/// One line for each cell.
pub fn write_csv(out: &OutDir, sweep: &Sweep) -> Result<()> {
    let path = out.file(CSV_FILE);
    write_records(&path, |csv| {
        let figures = Figure::ALL.map(Figure::name);
        csv.write_record([&FIRST_COLUMNS[..], &figures, &LAST_COLUMNS].concat())?;
        let timed = sweep.file.is_none_or(|file| file.has_arrivals);
        for grid in &sweep.grids {
            // The key comes first, so that a spreadsheet takes no value for a formula.
            let varied = sweep.varied.as_ref().zip(grid.value.as_ref());
            let varied = or_empty(varied.map(|(key, value)| format!("{key}={value}")));
            grid.cells.iter().try_for_each(|cell| csv.write_record(line(cell, &varied, timed)))?;
        }
        Ok(())
    })
}

/// Some figures mean nothing unless the rows are `timed` by their arrivals.
fn line(cell: &Cell, varied: &str, timed: bool) -> impl Iterator<Item = String> {
    let first: [_; FIRST_COLUMNS.len()] = [
        cell.lookback.as_secs_f64().to_string(),
        cell.min_dwell.as_secs_f64().to_string(),
        cell.duplicates.to_string(),
        cell.changes.to_string(),
    ];
    let figures = Figure::ALL.map(|figure| or_empty(cell.fidelity.all.get(figure)));
    let last: [_; LAST_COLUMNS.len()] = [
        or_empty(timed.then_some(cell.retractions)),
        cell.kept.to_string(),
        or_empty(cell.readings_per_change()),
        or_empty(timed.then_some(cell.ids_held)),
        or_empty(timed.then_some(cell.dedup_bytes)),
        cell.untested.to_string(),
        or_empty(cell.standing),
        varied.to_owned(),
        cell.vanished.to_string(),
    ];
    first.into_iter().chain(figures).chain(last)
}

/// Writes one line for each dwell and status.
pub fn write_estimates(out: &OutDir, estimates: &Estimates) -> Result<()> {
    let path = out.file(ESTIMATES_FILE);
    let cells = |figure: Option<Bounded>| {
        [figure.map(|it| it.low), figure.and_then(|it| it.estimate), figure.map(|it| it.high)]
            .map(or_empty)
    };
    write_records(&path, |csv| {
        csv.write_record(ESTIMATE_COLUMNS.split(','))?;
        for line in &estimates.by_dwell {
            let dwell = line.min_dwell.as_secs_f64().to_string();
            let certain = [dwell, spreadsheet_text(&line.status), line.reported.to_string()];
            let figures = [certain, cells(line.false_per_device_day), cells(line.miss_rate)];
            csv.write_record(figures.iter().flatten().chain([&line.basis]))?;
        }
        Ok(())
    })
}

fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// Returns the pipeline that was swept, with the settings of `pick`.
pub fn picked_pipeline(
    swept: &Pipeline,
    scenario: Option<&Scenario>,
    pick: &Choice,
) -> Result<Pipeline> {
    let mut pipeline =
        Pipeline { lookback: pick.lookback, min_dwell: pick.min_dwell, ..swept.clone() };
    if let Some(scenario) = scenario {
        for (group, dwell) in &pick.min_dwell_by_group {
            let prefix = scenario.prefix_of(group).map_err(Error::Input)?;
            pipeline.min_dwell_by_prefix.insert(prefix, *dwell);
        }
    }
    Ok(pipeline)
}

/// Returns the scenario with this pipeline as TOML. Of a file there is only the pipeline.
pub fn pick_text(scenario: Option<&Scenario>, pipeline: &Pipeline) -> Result<String> {
    let mut settings = scenario.map(|own| own.settings.clone()).unwrap_or_default();
    settings.pipeline.clone_from(pipeline);
    let mut table = toml::Table::try_from(&settings).map_err(Error::inconclusive)?;
    table.retain(|key, _| scenario.is_some() || matches!(key, "format" | "pipeline"));
    Ok(table.to_string())
}
