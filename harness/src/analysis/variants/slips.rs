//! Slips that are easily made in a query for the changes, and the three passes with each of them.

use dwellbench_checker::{Change, Results};
use dwellbench_engine::layers::{Label, RunDwell};
use dwellbench_proto::{FleetTime, Span};

use super::{Recipe, floor};
use crate::analysis::sweep::{Replayer, Telemetry};

const DAY: Span = Span::from_mins(24 * 60);

/// Only `check` looks for these. What `mistakes` measures is a [`Mistake`](super::Mistake).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slip {
    /// Times are altered before the passes.
    TimesIn(Retiming),
    /// Times are altered in the results.
    TimesOut(Retiming),
    /// A change is stamped with the end of its dwell.
    StampedAtDwell,
    /// A change is stamped with the first reading at or after the end of its dwell.
    StampedAtConfirmingRow,
    LastRunDropped,
    LastRunAlwaysKept,
    LastRunEndsAtLastRow,
    /// Every pass sees one day at a time, and a day's last run ends at `now`.
    PassesByDay,
    /// The same, but a day's last run ends at midnight.
    JobByDay,
    /// Only the first pass sees one day at a time.
    RunsByDay,
    /// A run's length is the number of this unit's boundaries that it crosses.
    CountsBoundaries(Span),
    /// A run that lasts exactly the dwell is dropped.
    DwellExclusive,
    /// A row is dropped if it arrives more than this after its timestamp.
    DropsDelayed(Span),
    /// A row is dropped if it is stamped more than this behind its device's newest.
    DropsOvertaken(Span),
    /// Every pass reads in order of delivery, and so does the current state.
    PassesByArrival,
    /// Only the first pass does.
    RunsByArrival,
    /// The arrival stands in for the timestamp.
    ArrivalAsTime,
    /// The previous status is that of the run before, even of a short one.
    PreviousOfAnyRun {
        third_pass: bool,
    },
}

/// A way to alter a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retiming {
    /// By so many microseconds, which may be negative.
    Shift(i64),
    Cut(Span),
    Round(Span),
}

impl Retiming {
    fn of(self, time: FleetTime) -> FleetTime {
        match self {
            Self::Shift(micros) => FleetTime(time.0.saturating_add(micros)),
            Self::Cut(step) => floor(time, step),
            Self::Round(step) => floor(time + Span::from_micros(step.micros() / 2), step),
        }
    }

    pub(super) fn apply(self, Results { kept, current, rollup, changes }: &mut Results<'_>) {
        let times = (kept.iter_mut().flatten().map(|row| &mut row.timestamp))
            .chain(current.iter_mut().flatten().map(|row| &mut row.timestamp))
            .chain(rollup.iter_mut().flatten().map(|bin| &mut bin.start))
            .chain(changes.iter_mut().flatten().map(|row| &mut row.changed_at));
        times.for_each(|time| *time = self.of(*time));
        if let Some(kept) = kept {
            kept.sort();
        }
    }
}

/// The time and the status of a row, or of the run that it begins.
type Stamped = (FleetTime, Label);

impl Slip {
    /// `newest` is the latest timestamp that the device has delivered so far.
    pub(super) fn drops(self, row: &Telemetry, newest: FleetTime) -> bool {
        match self {
            Self::DropsDelayed(limit) => row.arrival.since(row.timestamp) > limit,
            Self::DropsOvertaken(limit) => newest.since(row.timestamp) > limit,
            _ => false,
        }
    }

    /// Returns the changes of these kept rows, which are in order of delivery.
    pub(super) fn changes<'a>(
        self,
        kept: impl Iterator<Item = &'a Telemetry>,
        Recipe { now, window, .. }: &Recipe,
        dwell: &RunDwell,
        cleaned: &'a Replayer,
    ) -> Vec<Change<'a>> {
        let stamp = |row: &Telemetry| match self {
            Self::TimesIn(retiming) => (retiming.of(row.timestamp), row.status),
            Self::ArrivalAsTime => (row.arrival, row.status),
            _ => (row.timestamp, row.status),
        };
        let counts = |(time, status): &Stamped| {
            !cleaned.status(*status).is_empty()
                && (*window == Span::UNLIMITED || now.since(*time) < *window)
        };
        let mut rows: Vec<_> = kept.map(stamp).filter(counts).collect();
        if !matches!(self, Self::PassesByArrival | Self::RunsByArrival) {
            rows.sort_by_key(|(time, _)| *time);
        }
        let is_by_day = matches!(self, Self::PassesByDay | Self::JobByDay);
        let parts = rows.chunk_by(|a, b| !is_by_day || is_same_day(a, b));
        let mut changes: Vec<_> =
            parts.flat_map(|rows| self.passes(rows, *now, dwell, cleaned)).collect();
        changes.sort_by_key(|change| change.changed_at);
        changes
    }

    fn passes<'a>(
        self,
        rows: &[Stamped],
        now: FleetTime,
        dwell: &RunDwell,
        cleaned: &'a Replayer,
    ) -> Vec<Change<'a>> {
        let is_one_run =
            |a: &Stamped, b: &Stamped| a.1 == b.1 && (self != Self::RunsByDay || is_same_day(a, b));
        let mut runs: Vec<_> = rows.chunk_by(is_one_run).map(|run| run[0]).collect();
        if self == Self::RunsByArrival {
            runs.sort_by_key(|(start, _)| *start);
        }
        let (mut changes, mut shown) = (Vec::new(), "");
        for (place, &(start, label)) in runs.iter().enumerate() {
            let earlier = runs[..place].iter().rev().map(|(start, _)| *start);
            let due = start + dwell.of_run(start, label, earlier);
            let end = runs.get(place + 1).map(|(next, _)| *next).or(match self {
                Self::LastRunDropped => None,
                Self::LastRunAlwaysKept => Some(due + DAY),
                Self::LastRunEndsAtLastRow => rows.last().map(|(time, _)| *time),
                Self::JobByDay => Some(now.min(floor(start, DAY) + DAY)),
                _ => Some(now),
            });
            let lasts = end.is_some_and(|end| match self {
                Self::CountsBoundaries(unit) => {
                    floor(end, unit) >= floor(start, unit) + due.since(start)
                }
                Self::DwellExclusive => end > due,
                _ => end >= due,
            });
            let status = cleaned.status(label);
            if !lasts || status == shown && self != (Self::PreviousOfAnyRun { third_pass: false }) {
                continue;
            }
            let mut previous_status = std::mem::replace(&mut shown, status);
            if let Self::PreviousOfAnyRun { .. } = self {
                previous_status = runs[..place].last().map_or("", |run| cleaned.status(run.1));
            }
            let changed_at = match self {
                Self::StampedAtDwell => Some(due),
                Self::StampedAtConfirmingRow => {
                    rows.get(rows.partition_point(|(time, _)| *time < due)).map(|(time, _)| *time)
                }
                _ => Some(start),
            };
            changes.extend(changed_at.map(|changed_at| Change {
                changed_at,
                previous_status,
                status,
            }));
        }
        changes
    }
}

fn is_same_day(one: &Stamped, other: &Stamped) -> bool {
    floor(one.0, DAY) == floor(other.0, DAY)
}
