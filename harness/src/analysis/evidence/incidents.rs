//! Holds a maintenance log against the runs.
//!
//! A log is partial and its times are rough. It shows a run to be a flap only where it is complete:
//! for the statuses and the devices that it names, on the days on which it has an entry, and above
//! the length that the user states.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::Path;

use dwellbench_proto::{FleetTime, Span};

use super::runs::{DeviceRuns, Run, Runs};
use super::sheet::{Conventions, DeviceIndex, Sheet};
use crate::error::Result;
use crate::output::{self, format};

const DAY: Span = Span::from_hours(24);
/// An entry shows a run to be real only if it is at most so many times as long as the run.
const LONGEST_ENTRY: i64 = 8;

/// One line of the log.
#[derive(Clone, Copy, Debug)]
pub struct Incident {
    pub device: usize,
    pub status: usize,
    pub start: FleetTime,
    pub end: FleetTime,
}

#[derive(Debug)]
pub struct Log {
    /// So many entries lie within the export.
    pub entries: u64,
    /// No run fits these entries. They may be episodes that no row reported.
    pub unmatched: Vec<Incident>,
    complete_above: Option<Span>,
    statuses: BTreeSet<usize>,
    devices: BTreeSet<usize>,
    days: BTreeSet<i64>,
    period: Range<FleetTime>,
}

impl Log {
    /// Reads the log, and marks the runs that it shows to be real or flaps.
    pub fn apply(
        path: &Path,
        conventions: &Conventions,
        (tolerance, complete_above): (Span, Option<Span>),
        runs: &mut Runs,
    ) -> Result<Self> {
        let needed = ["device_id", "started_at", "ended_at", "status"];
        let sheet = Sheet::read(path, conventions, &needed, &[])?;
        let mut incidents = read(&sheet, path, runs)?;
        incidents.sort_by_key(|incident| (incident.device, incident.start));
        let (first, last) = (incidents.iter().map(|i| i.start), incidents.iter().map(|i| i.end));
        let mut log = Self {
            entries: incidents.len() as u64,
            unmatched: Vec::new(),
            complete_above,
            statuses: incidents.iter().map(|incident| incident.status).collect(),
            devices: incidents.iter().map(|incident| incident.device).collect(),
            days: incidents.iter().map(|incident| day_of(incident.start)).collect(),
            period: first.min().unwrap_or_default()..last.max().unwrap_or_default(),
        };
        for own in incidents.chunk_by(|a, b| a.device == b.device) {
            log.mark(own, &mut runs.devices[own[0].device], tolerance);
        }
        let unmatched = format!(
            "within {tolerance}, no run fits {} of its {} entries; check --timezone, or raise \
             --tolerance",
            format::count(log.unmatched.len() as u64),
            format::count(log.entries),
        );
        if log.unmatched.len() * 2 > incidents.len() {
            return Err(sheet.refusal(unmatched));
        } else if !log.unmatched.is_empty() {
            output::warn(format_args!(
                "{}: {unmatched}. They count as missed in the upper bounds.",
                path.display()
            ));
        }
        Ok(log)
    }

    /// Returns whether the log would hold this run if it were real.
    pub fn covers(&self, device: usize, run: &Run) -> bool {
        self.complete_above.is_some_and(|least| run.length() >= least)
            && self.statuses.contains(&run.status)
            && self.devices.contains(&device)
            && self.days.contains(&day_of(run.start))
            && run.end >= self.period.start
            && run.start <= self.period.end
    }

    pub fn names(&self, status: usize) -> bool {
        self.statuses.contains(&status)
    }

    /// Says how far the log is taken to be complete.
    pub fn scope(&self, runs: &Runs) -> String {
        let Some(least) = self.complete_above else {
            return "Without --complete-above, the log confirms runs but shows none to be a flap."
                .to_owned();
        };
        let statuses: Vec<_> = self.statuses.iter().map(|at| runs.statuses[*at].as_str()).collect();
        format!(
            "The log is taken to hold every {} of {least} or more on the {} that it names, on the \
             {} on which it has entries.",
            statuses.join(" and "),
            format::counted(self.devices.len() as u64, "device"),
            format::counted(self.days.len() as u64, "day"),
        )
    }

    fn mark(&mut self, incidents: &[Incident], device: &mut DeviceRuns, tolerance: Span) {
        // The log's times are true ones, so they are moved to the device's clock. A small offset
        // may be the link's delay, and the tolerance covers it.
        let is_far_off = device.clock_ahead_us.unsigned_abs() > tolerance.micros().unsigned_abs();
        let mut is_near_entry = vec![false; device.runs.len()];
        for incident in incidents {
            let near_at = |ahead_us: i64| {
                let [start, end] = [incident.start, incident.end]
                    .map(|at| FleetTime(at.0.saturating_add(ahead_us)));
                let runs = &device.runs;
                let first = runs.partition_point(|run| run.end < start - tolerance);
                let near = (first..runs.len()).take_while(|at| runs[*at].start <= end + tolerance);
                let near: Vec<_> = near.filter(|at| runs[*at].status == incident.status).collect();
                // A flap that happens to lie near a long entry does not account for it.
                let shown: f64 = near.iter().map(|at| runs[*at].length().as_secs_f64()).sum();
                let least = (end - tolerance).since(start + tolerance).as_secs_f64() / 2.0;
                (!near.is_empty() && shown >= least).then_some((start, end, near))
            };
            let corrected = is_far_off.then(|| near_at(device.clock_ahead_us)).flatten();
            let Some((start, end, near)) = corrected.or_else(|| near_at(0)) else {
                self.unmatched.push(*incident);
                continue;
            };
            // The longest run near it is the incident, and not a flap beside it. The others stay
            // unknown, except those that lie within it however far its times are off.
            let unclaimed = near.iter().filter(|at| device.runs[**at].is_real.is_none());
            let length = |at: &usize| device.runs[*at].length().micros();
            let best = unclaimed.copied().max_by_key(length);
            let best = best.filter(|at| length(at) >= end.since(start).micros() / LONGEST_ENTRY);
            for at in near {
                let run = &mut device.runs[at];
                is_near_entry[at] = true;
                if Some(at) == best || (run.end > start + tolerance && run.start < end - tolerance)
                {
                    run.is_real = Some(true);
                }
            }
        }
        for (run, is_near_entry) in device.runs.iter_mut().zip(is_near_entry) {
            if !is_near_entry && self.covers(incidents[0].device, run) {
                run.is_real = Some(false);
            }
        }
    }
}

fn day_of(time: FleetTime) -> i64 {
    time.0.div_euclid(DAY.micros())
}

/// Returns the entries that lie within the export.
fn read(sheet: &Sheet, path: &Path, runs: &Runs) -> Result<Vec<Incident>> {
    let (devices, mut incidents) = (DeviceIndex::new(runs), Vec::new());
    let mut strays = HashMap::<&str, (u64, String)>::new();
    let last = runs.judged.end + super::runs::SCORE_MARGIN;
    sheet.each(|line| {
        let (id, status, start) =
            (line.filled("device_id")?, line.filled("status")?, line.time("started_at")?);
        // An incident without an end is still open.
        let is_open = line.text("ended_at").is_empty();
        let end = if is_open { last.max(start) } else { line.time("ended_at")? };
        if end < start {
            return Err(format!("it ends at {end}, before it starts at {start}"));
        }
        let mut stray = |kind, name: &str| {
            strays.entry(kind).or_insert_with(|| (0, name.to_owned())).0 += 1;
        };
        match (devices.find(id), runs.status(status)) {
            (None, _) => stray("device", id),
            (_, None) => stray("status", status),
            _ if end < runs.judged.start || start > last => {}
            (Some(device), Some(status)) => incidents.push(Incident { device, status, start, end }),
        }
        Ok(())
    })?;
    for (kind, (count, name)) in ["device", "status"].iter().filter_map(|k| strays.get_key_value(k))
    {
        output::warn(format_args!(
            "{}: the export lacks the {kind} of {}, such as {name:?}. They are left out, so a run \
             that one of them meant may count as a flap.",
            path.display(),
            format::counted(*count, "line"),
        ));
    }
    if incidents.is_empty() {
        return Err(sheet.refusal(format!(
            "no entry has a device and a status of the export, and a time from {} to {last}",
            runs.judged.start
        )));
    }
    Ok(incidents)
}
