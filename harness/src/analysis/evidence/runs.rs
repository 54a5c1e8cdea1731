//! The runs of equal status in a file, each with what its surroundings say about it.

use std::collections::BTreeSet;
use std::ops::Range;

use dwellbench_checker::DeviceModel;
use dwellbench_proto::{FleetTime, Pipeline, Span};
use rayon::prelude::*;

use crate::error::Result;
use crate::recording::{Device, Recording};

/// The end of a file is too recent to judge, like that of a scenario.
pub const SCORE_MARGIN: Span = Span::from_mins(15);
/// The shortest length of each band, in seconds. The usual dwells fall on these edges.
pub const BAND_EDGES_S: [i64; BANDS] =
    [0, 1, 2, 5, 10, 20, 30, 45, 60, 90, 120, 180, 300, 600, 1800, 7200];
pub const BANDS: usize = 16;
/// A flap is usually shorter than this.
pub const BRIEF: Span = Span::from_secs(20);
/// A run is in a burst if so many other brief runs of its status lie in its surroundings.
const LEAST_BURST: usize = 3;
/// The surroundings of a run reach at least this far on each side.
const LEAST_SURROUNDINGS: Span = Span::from_mins(5);

/// The runs of every device under one pipeline.
#[derive(Debug)]
pub struct Runs {
    pub pipeline: Pipeline,
    /// A run names its status by an index into these.
    pub statuses: Vec<String>,
    /// These are in the order of the recording's devices.
    pub devices: Vec<DeviceRuns>,
    /// The file covers this time, less the score margin at its end.
    pub judged: Range<FleetTime>,
}

#[derive(Debug, Default)]
pub struct DeviceRuns {
    pub id: String,
    /// These are in reading order, and the last ends with the file.
    pub runs: Vec<Run>,
    /// The device reports at its regular readings only, and not at once when its status changes.
    pub is_polled: bool,
    /// By its arrivals, the device's clock is so many microseconds ahead.
    pub clock_ahead_us: i64,
    /// By its arrivals, the clock gains this share of the time that passes.
    pub clock_drift: f64,
}

/// Both ends of a run are times on the device's clock.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub start: FleetTime,
    pub end: FleetTime,
    pub status: usize,
    /// The run before had its last reading at this time.
    pub previous_reading: FleetTime,
    /// A polled device showed this status at one reading only.
    pub is_one_poll: bool,
    pub context: Context,
    /// The evidence says whether the device really was in this status.
    pub is_real: Option<bool>,
}

/// Runs of one length are real more or less often, depending on what surrounds them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    Alone,
    /// Several brief runs of its status lie around it.
    Burst,
    /// Only a short run parts it from a stretch that its own status mostly fills. It is usually a
    /// piece of a longer episode that flaps have cut up, so its length says little.
    Piece,
}

pub const CONTEXTS: usize = 3;

impl Run {
    pub fn is_brief(&self) -> bool {
        self.length() < BRIEF || self.is_one_poll
    }

    pub fn length(&self) -> Span {
        self.end.since(self.start)
    }

    pub fn band(&self) -> usize {
        band_of(self.length())
    }

    /// Numbers the kinds of run that are estimated apart: one for each status and context.
    pub fn class(&self) -> usize {
        self.status * CONTEXTS + self.context as usize
    }
}

pub fn band_of(length: Span) -> usize {
    BAND_EDGES_S.partition_point(|edge| Span::from_secs(*edge) <= length) - 1
}

impl Runs {
    pub fn of(recording: &Recording, pipeline: &Pipeline) -> Result<Self> {
        let period = recording.period()?;
        let of_device = |device| DeviceRuns::of(recording, device, pipeline);
        let found: Vec<_> = recording.devices.par_iter().map(of_device).collect();
        let statuses: BTreeSet<_> = found.iter().flat_map(|(_, own)| own).cloned().collect();
        let statuses = Vec::from_iter(statuses);
        let renumber = |(mut device, own): (DeviceRuns, Vec<String>)| {
            for run in &mut device.runs {
                run.status = statuses.partition_point(|status| *status < own[run.status]);
            }
            device
        };
        let devices = found.into_iter().map(renumber).collect();
        let judged = period.start..period.end - SCORE_MARGIN;
        Ok(Self { pipeline: pipeline.clone(), statuses, devices, judged })
    }

    pub fn all(&self) -> impl Iterator<Item = &Run> {
        self.devices.iter().flat_map(|device| &device.runs)
    }

    /// Returns the index of a status as a person typed it.
    pub fn status(&self, typed: &str) -> Option<usize> {
        let clean = typed.trim().to_uppercase();
        self.statuses.iter().position(|status| *status == clean)
    }

    /// Returns the status that fills the most time.
    pub fn usual_status(&self) -> Option<usize> {
        let mut time = vec![0.0; self.statuses.len()];
        for run in self.all() {
            let length = run.end.min(self.judged.end).since(run.start.max(self.judged.start));
            time[run.status] += length.as_secs_f64();
        }
        (0..time.len()).max_by(|a, b| time[*a].total_cmp(&time[*b]))
    }
}

impl DeviceRuns {
    /// Also returns the device's own statuses, by which its runs are numbered.
    fn of(recording: &Recording, device: &Device, pipeline: &Pipeline) -> (Self, Vec<String>) {
        let (now, stored) = (recording.delivered.now, recording.load(device));
        let times: Vec<_> = stored.rows().map(|row| (row.timestamp, row.arrival)).collect();
        let model = DeviceModel::new(stored.rows(), pipeline, now);
        let mut readings: Vec<_> =
            model.readings().filter_map(|(row, status)| Some((times[row].0?, status))).collect();
        readings.dedup();
        let statuses: BTreeSet<_> = readings.iter().map(|(_, status)| *status).collect();
        let statuses = Vec::from_iter(statuses);

        let (is_polled, mut runs) = (is_polled(&readings), Vec::<Run>::new());
        let mut previous_reading = FleetTime::MIN;
        for alike in readings.chunk_by(|a, b| a.1 == b.1) {
            let (start, status) = alike[0];
            if let Some(before) = runs.last_mut() {
                before.end = start;
            }
            runs.push(Run {
                start,
                end: now,
                status: statuses.partition_point(|other| *other < status),
                previous_reading,
                is_one_poll: is_polled && alike.len() == 1,
                context: Context::Alone,
                is_real: None,
            });
            previous_reading = alike[alike.len() - 1].0;
        }
        mark_contexts(&mut runs, statuses.len());

        let stamps = model.readings().filter_map(|(row, _)| times[row].0.zip(times[row].1));
        let stamps: Vec<_> = stamps.filter(|_| recording.delivered.has_arrivals).collect();
        let (clock_ahead_us, clock_drift) =
            (lead(&stamps).unwrap_or(0), drift(&stamps).unwrap_or(0.0));
        let found = Self { id: device.id.clone(), runs, is_polled, clock_ahead_us, clock_drift };
        (found, statuses.into_iter().map(str::to_owned).collect())
    }
}

/// A device that reports on change does so, in the median, halfway between two regular readings.
fn is_polled(readings: &[(FleetTime, &str)]) -> bool {
    let gaps = |changed: bool| -> Vec<_> {
        let pairs = readings.array_windows().filter(|[a, b]| (a.1 != b.1) == changed);
        pairs.map(|[a, b]| b.0.since(a.0).micros()).collect()
    };
    let medians = quantile(gaps(true), 5).zip(quantile(gaps(false), 5));
    medians.is_some_and(|(change, repeat)| change >= repeat - repeat / 8 && change / 3 <= repeat)
}

/// Returns how far the timestamps are ahead of the arrivals, in the quickest tenth of the rows.
/// Those waited in no buffer.
fn lead(stamps: &[(FleetTime, FleetTime)]) -> Option<i64> {
    quantile(stamps.iter().map(|(stamp, arrival)| stamp.0.saturating_sub(arrival.0)).collect(), 9)
}

fn drift(stamps: &[(FleetTime, FleetTime)]) -> Option<f64> {
    let third = stamps.len() / 3;
    let (early, late) = (&stamps[..third], &stamps[stamps.len() - third..]);
    let gained = lead(late)?.saturating_sub(lead(early)?) as f64;
    let drift = gained / late[third / 2].0.since(early[third / 2].0).micros() as f64;
    // A clock that is off by more was set, and did not drift.
    (drift.abs() < 1e-3).then_some(drift)
}

fn quantile(mut values: Vec<i64>, tenths: usize) -> Option<i64> {
    let place = values.len().checked_sub(1)? * tenths / 10;
    Some(*values.select_nth_unstable(place).1)
}

fn mark_contexts(runs: &mut [Run], statuses: usize) {
    // Each status gets its runs with the time that it had filled before each, and its brief runs.
    let mut filled = vec![Vec::<(FleetTime, FleetTime, f64)>::new(); statuses];
    let mut brief = vec![Vec::new(); statuses];
    for run in &*runs {
        let own = &mut filled[run.status];
        let before = own.last().map_or(0.0, |(from, to, sum)| sum + to.since(*from).as_secs_f64());
        own.push((run.start, run.end, before));
        brief[run.status].extend(run.is_brief().then_some(run.start));
    }
    for at in 0..runs.len() {
        let (run, own) = (runs[at], &filled[runs[at].status]);
        let until = |time: FleetTime| {
            let begun = own[..own.partition_point(|(from, ..)| *from <= time)].last();
            begun.map_or(0.0, |(from, to, sum)| sum + time.min(*to).since(*from).as_secs_f64())
        };
        let reach = run.length().max(LEAST_SURROUNDINGS);
        let joins = |neighbour: Option<&Run>, from: FleetTime| {
            neighbour.is_some_and(|other| other.is_brief() || other.length() < run.length())
                && until(from + reach) - until(from) > reach.as_secs_f64() / 2.0
        };
        let begun = |time: FleetTime| brief[run.status].partition_point(|start| *start <= time);
        let around = begun(run.end + LEAST_SURROUNDINGS)
            .saturating_sub(begun(run.start - LEAST_SURROUNDINGS));
        if joins(runs[..at].last(), run.start - reach) || joins(runs.get(at + 1), run.end) {
            runs[at].context = Context::Piece;
        } else if around >= LEAST_BURST + usize::from(run.is_brief()) {
            runs[at].context = Context::Burst;
        }
    }
}
