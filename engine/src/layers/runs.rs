//! Layer 3's store: a device's runs of equal status, in reading order.
//!
//! Queries read only the runs. The timestamps of the rows inside them are kept for the two cases
//! that need them: a late row that splits a run, and a window's edge that cuts one.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use dwellbench_proto::FleetTime;

use super::expired::ExpiredRuns;
use super::saved::{self, LabelDecoder, LabelEncoder, from_steps, to_steps};
use super::timeline::{Timeline, tree_bytes};
use super::{Label, RunDwell};

/// Where a run begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Boundary {
    pub(super) at: FleetTime,
    /// Orders the runs that begin at one timestamp. 0 is kept for the rest of a split run, whose
    /// first row was delivered before the others of its timestamp.
    tie: u32,
}

impl Boundary {
    /// After every boundary at `at`.
    const fn last_at(at: FleetTime) -> Self {
        Self { at, tie: u32::MAX }
    }

    /// For a row at `at` that follows the run that begins at `before`.
    fn following(before: Option<Self>, at: FleetTime) -> Self {
        let tied = before.filter(|before| before.at == at);
        Self { at, tie: tied.map_or(1, |before| before.tie + 1) }
    }
}

/// What a row did to the boundaries. Most rows repeat a status and do nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    /// A run of this status now begins here.
    Add(Boundary, Label),
    /// No run begins here any more.
    Remove(Boundary),
}

#[derive(Clone, Copy, Debug)]
struct Run {
    status: Label,
    /// The timestamp of its last row.
    last: FleetTime,
}

/// So many timestamps fill the first two cache lines of [`Runs`], which are all that most rows touch.
const RECENT_TIMESTAMPS: usize = 16;

/// One device's runs.
#[derive(Debug, Default)]
#[repr(C, align(64))]
pub struct Runs {
    /// The last run lies outside the map, since nearly every row just extends it.
    open: Option<(Boundary, Run)>,
    timestamps: Timeline<(), RECENT_TIMESTAMPS>,
    closed: BTreeMap<Boundary, Run>,
    pub(super) expired: ExpiredRuns,
}

impl Runs {
    /// Takes a kept row, and tells `on_edit` how the boundaries moved.
    #[inline]
    pub fn add(
        &mut self,
        timestamp: FleetTime,
        status: Label,
        arrival: FleetTime,
        on_edit: impl FnMut(Edit),
    ) {
        if !self.repeat(timestamp, status, arrival) {
            // Moved here, the closure need not be in memory for the other rows.
            self.add_other(timestamp, status, arrival, &mut { on_edit });
        }
    }

    /// Takes a row if it only repeats the status of the last run, and so makes no edit.
    #[inline]
    fn repeat(&mut self, timestamp: FleetTime, status: Label, arrival: FleetTime) -> bool {
        match &mut self.open {
            Some((start, run)) if run.status == status && start.at <= timestamp => {
                run.last = run.last.max(timestamp);
                self.timestamps.entry(timestamp.0, arrival);
                true
            }
            _ => status == Label::NONE,
        }
    }

    #[cold]
    fn add_other(
        &mut self,
        timestamp: FleetTime,
        status: Label,
        arrival: FleetTime,
        on_edit: &mut dyn FnMut(Edit),
    ) {
        if let Some((start, run)) = self.open {
            self.closed.insert(start, run);
        }
        let last = self.open.map(|(start, run)| (start, run.last));
        if last.is_none_or(|(_, last)| last <= timestamp) {
            let start = Boundary::following(last.map(|(start, _)| start), timestamp);
            self.open = Some((start, Run { status, last: timestamp }));
            on_edit(Edit::Add(start, status));
        } else {
            self.place(timestamp, status, on_edit);
            self.open = self.closed.pop_last();
        }
        self.timestamps.entry(timestamp.0, arrival);
    }

    /// Puts a row after all others of its timestamp, while the map holds every run.
    #[cold]
    fn place(&mut self, at: FleetTime, status: Label, on_edit: &mut dyn FnMut(Edit)) {
        let mut before = self.closed.range_mut(..=Boundary::last_at(at)).next_back();
        let start = Boundary::following(before.as_ref().map(|(start, _)| **start), at);
        let mut added = Run { status, last: at };
        match &mut before {
            Some((_, run)) if run.status == status => {
                run.last = run.last.max(at);
                return;
            }
            Some((first, run)) if run.last > at => {
                // The run's own ends stand in for timestamps that have expired.
                let rest = **run;
                let resumes =
                    self.timestamps.after(at.0).map_or(rest.last, FleetTime).min(rest.last);
                run.last = self.timestamps.up_to(at.0).map_or(first.at, FleetTime).max(first.at);
                let resumes = Boundary { at: resumes, tie: 0 };
                self.closed.insert(resumes, rest);
                on_edit(Edit::Add(resumes, rest.status));
            }
            _ => {
                let next = self.closed.range(start..).next().map(|(start, run)| (*start, *run));
                if let Some((later_start, run)) = next.filter(|(_, run)| run.status == status) {
                    self.closed.remove(&later_start);
                    on_edit(Edit::Remove(later_start));
                    added = run;
                }
            }
        }
        self.closed.insert(start, added);
        on_edit(Edit::Add(start, status));
    }

    /// Every run's boundary and status, in reading order.
    pub(crate) fn boundaries(&self) -> impl Iterator<Item = (Boundary, Label)> {
        let closed = self.closed.iter().map(|(start, run)| (*start, *run));
        closed.chain(self.open).map(|(start, run)| (start, run.status))
    }

    /// The start and status of each run, among the rows stamped after `edge`.
    pub(super) fn starts_after(&self, edge: FleetTime) -> impl Iterator<Item = (FleetTime, Label)> {
        let bound = Boundary::last_at(edge);
        let (open_before, open_after) = match self.open {
            Some((start, run)) if start <= bound => (Some(run), None),
            open => (None, open),
        };
        let before = open_before.or_else(|| Some(*self.closed.range(..=bound).next_back()?.1));
        let cut = before.filter(|run| run.last > edge).map(|run| {
            (self.timestamps.after(edge.0).map_or(run.last, FleetTime).min(run.last), run.status)
        });
        let closed =
            self.closed.range((Excluded(bound), Unbounded)).map(|(start, run)| (*start, *run));
        cut.into_iter().chain(closed.chain(open_after).map(|(start, run)| (start.at, run.status)))
    }

    /// Starts to load what [`add`](Self::add) will touch beyond the first two cache lines.
    #[inline]
    pub(crate) fn prefetch(&self) {
        self.timestamps.prefetch();
    }

    /// Forgets rows that arrived before `horizon`. If runs went, returns where the rest begin.
    pub(crate) fn expire(&mut self, horizon: FleetTime, dwell: &RunDwell) -> Option<Boundary> {
        self.timestamps.expire(horizon);
        let oldest_held =
            self.timestamps.iter().next().map_or(FleetTime::MAX, |(at, ())| FleetTime(at));
        let mut rest = None;
        // While the row that ends a run is held, a late row may still come before it.
        while let Some([(start, status), (end, _)]) =
            self.first_two().filter(|[_, (end, _)]| end.at < oldest_held)
        {
            self.expired.push(start.at, end.at, status, dwell);
            self.closed.pop_first();
            rest = Some(end);
        }
        rest
    }

    fn first_two(&self) -> Option<[(Boundary, Label); 2]> {
        let mut boundaries = self.boundaries();
        Some([boundaries.next()?, boundaries.next()?])
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.timestamps.heap_bytes()
            + tree_bytes(&self.closed)
            + self.expired.heap_bytes()
    }
}

/// For checkpoints.
impl Runs {
    pub(crate) fn save(&self, words: &mut LabelEncoder<'_>) -> saved::Runs {
        let runs = self.closed.iter().map(|(start, run)| (*start, *run)).chain(self.open);
        let runs = runs.map(|(start, Run { status, last })| saved::Run {
            first_us: start.at.0,
            last_us: last.0,
            status: words.code(status),
        });
        let rows = || self.timestamps.iter_touched();
        let mut saved = saved::Runs {
            held: runs.collect(),
            timestamp_steps: to_steps(rows().map(|(timestamp, ..)| FleetTime(timestamp))),
            touched_steps: to_steps(rows().map(|(_, touched, ())| touched)),
            ..saved::Runs::default()
        };
        self.expired.save(words, &mut saved);
        saved
    }

    pub(crate) fn restore(saved: &saved::Runs, words: &LabelDecoder) -> Self {
        let expired = ExpiredRuns::restore(saved, words);
        let mut runs = Self { expired, ..Self::default() };
        for run in &saved.held {
            let start =
                Boundary::following(runs.open.map(|(start, _)| start), FleetTime(run.first_us));
            let run = Run { status: words.label(run.status), last: FleetTime(run.last_us) };
            runs.closed.extend(runs.open.replace((start, run)));
        }
        for (at, touched) in
            from_steps(&saved.timestamp_steps).zip(from_steps(&saved.touched_steps))
        {
            runs.timestamps.entry(at.0, touched);
        }
        runs
    }
}
