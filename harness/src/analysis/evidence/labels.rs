//! Reads a person's answers on the runs that `label` drew.

use std::collections::HashMap;
use std::path::Path;

use dwellbench_proto::{FleetTime, Span, id_hash};

use super::runs::{Run, Runs};
use super::sheet::{Conventions, DeviceIndex, Line, Sheet};
use crate::error::Result;
use crate::output::{self, format};

/// A spreadsheet may rewrite ids and times, but it leaves the key in this column alone.
pub const KEY_COLUMN: &str = "run_key";
const YES: [&str; 8] = ["yes", "y", "true", "1", "1.0", "real", "ja", "wahr"];
const NO: [&str; 8] = ["no", "n", "false", "0", "0.0", "flap", "nein", "falsch"];
const UNSURE: [&str; 5] = ["", "?", "-", "unsure", "unknown"];

/// A run is named by the index of its device, and its own.
pub type Place = (usize, usize);

pub fn key(device: &str, run: &Run, status: &str) -> String {
    let hash = id_hash(format!("{device}\n{}\n{status}", run.start.0).as_bytes());
    format!("run-{:012x}", hash >> 16)
}

/// Returns whether a file is one of labels in which nobody has answered yet.
pub fn is_unanswered(path: &Path) -> bool {
    let sheet = Sheet::read(path, &Conventions::default(), &["started_at", "real"], &[]);
    let blank = |line: &mut Line<'_>| line.filled("real").map_or(Ok(()), |text| Err(text.into()));
    sheet.and_then(|sheet| sheet.each(blank)).is_ok()
}

/// Returns whether a file is one of labels that says neither yes nor no of any run.
pub fn is_undecided(path: &Path, conventions: &Conventions) -> bool {
    let open =
        |line: &mut Line<'_>| answer(line.text("real"))?.map_or(Ok(()), |_| Err(String::new()));
    sheet(path, conventions).and_then(|sheet| sheet.each(open)).is_ok()
}

pub(super) fn sheet(path: &Path, conventions: &Conventions) -> Result<Sheet> {
    let needed = ["device_id", "started_at", "status", "real"];
    Sheet::read(path, conventions, &needed, &["ended_at", KEY_COLUMN])
}

/// Adds the answers in one file to `answers`.
pub fn read(
    path: &Path,
    conventions: &Conventions,
    runs: &Runs,
    answers: &mut HashMap<Place, bool>,
) -> Result<()> {
    let (sheet, mut finder) = (sheet(path, conventions)?, Finder::new(runs));
    let (mut found, mut strays, mut blank) = (0, 0, 0);
    sheet.each(|line| {
        let Some(is_real) = answer(line.text("real"))? else {
            blank += 1;
            return Ok(());
        };
        let Some(place) = finder.find(line)? else {
            strays += 1;
            return Ok(());
        };
        found += 1;
        match answers.insert(place, is_real) {
            Some(earlier) if earlier != is_real => {
                Err("an earlier line gives the other answer for this run; keep one of them".into())
            }
            _ => Ok(()),
        }
    })?;
    let advice = "give the same export and file options as to `label`, and check --timezone";
    let (name, stray_answers) = (path.display(), format::counted(strays, "answer"));
    if found + strays == 0 {
        return Err(sheet.refusal("it holds no answer; fill the column `real` with yes or no"));
    } else if strays > found {
        return Err(sheet.refusal(format!("no run of the export fits {stray_answers}; {advice}")));
    } else if strays > 0 {
        output::warn(format_args!("{name}: no run of the export fits {stray_answers}; {advice}"));
    }
    if blank * 4 > found {
        output::warn(format_args!(
            "{name} has no answer for {}. The bounds hold only if the runs that were skipped are \
             as often real as the others of their length.",
            format::counted(blank, "run")
        ));
    }
    Ok(())
}

pub(super) fn answer(text: &str) -> Result<Option<bool>, String> {
    match text.to_lowercase().as_str() {
        word if YES.contains(&word) => Ok(Some(true)),
        word if NO.contains(&word) => Ok(Some(false)),
        word if UNSURE.contains(&word) => Ok(None),
        _ => Err(format!("real holds {text:?}; write yes or no, or leave it empty")),
    }
}

pub(super) struct Finder<'a> {
    runs: &'a Runs,
    devices: DeviceIndex<'a>,
    /// These are computed only once a line needs them.
    keys: Option<HashMap<String, Place>>,
}

impl<'a> Finder<'a> {
    pub fn new(runs: &'a Runs) -> Self {
        Self { runs, devices: DeviceIndex::new(runs), keys: None }
    }

    /// An exact time goes before the key, since a person may have copied a line and edited it.
    pub fn find(&mut self, line: &mut Line<'_>) -> Result<Option<Place>, String> {
        let (start, end) = (line.time("started_at"), line.time("ended_at").ok());
        let owner = self.devices.find(line.text("device_id"));
        let near = match (owner, self.runs.status(line.text("status")), &start) {
            (Some(device), Some(status), Ok(start)) => self.near(device, status, *start, end),
            _ => Vec::new(),
        };
        let is_exact =
            |(device, run): &&Place| Ok(self.runs.devices[*device].runs[*run].start) == start;
        if let Some(place) = near.iter().find(is_exact) {
            return Ok(Some(*place));
        }
        if let Some(place) = self.by_key(line.text(KEY_COLUMN)) {
            return Ok(Some(place));
        }
        match (start?, &near[..]) {
            (_, [] | [_]) => Ok(near.first().copied()),
            (start, _) => Err(format!(
                "{} runs fit the time {start}, which has lost its last digits; keep the column \
                 {KEY_COLUMN} that `label` wrote",
                near.len()
            )),
        }
    }

    /// Returns the runs whose ends could have been cut or rounded to these times.
    fn near(
        &self,
        device: usize,
        status: usize,
        start: FleetTime,
        end: Option<FleetTime>,
    ) -> Vec<Place> {
        let units = [Span::from_mins(1), Span::from_secs(1)];
        let is_whole = |unit: &Span| end.iter().chain([&start]).all(|t| t.0 % unit.micros() == 0);
        let unit = units.into_iter().find(is_whole).unwrap_or(Span::from_millis(1));
        let runs = &self.runs.devices[device].runs;
        let first = runs.partition_point(|run| run.start <= start - unit);
        let near = (first..runs.len()).take_while(|run| runs[*run].start < start + unit);
        let fits = |index: &usize| {
            let run = &runs[*index];
            let ends_there = |end| run.end.since(end).max(end.since(run.end)) < unit;
            run.status == status && (run.start == start || end.is_none_or(ends_there))
        };
        near.filter(fits).map(|run| (device, run)).collect()
    }

    fn by_key(&mut self, wanted: &str) -> Option<Place> {
        let Runs { devices, statuses, .. } = Some(self.runs).filter(|_| !wanted.is_empty())?;
        let keys = self.keys.get_or_insert_with(|| {
            let each = devices.iter().enumerate().flat_map(|(index, device)| {
                let runs = device.runs.iter().enumerate();
                runs.map(move |(at, run)| {
                    (key(&device.id, run, &statuses[run.status]), (index, at))
                })
            });
            each.collect()
        });
        keys.get(&wanted.to_lowercase()).copied()
    }
}
