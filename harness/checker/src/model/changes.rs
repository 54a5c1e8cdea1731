//! Layer 3: state changes and transitions.

use dwellbench_proto::{Damping, FleetTime, Span, pb};

use super::clean::NO_STATUS;
use super::{DeviceModel, State, elapsed, length};

/// A result row of layer 3, less its device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Change<'a> {
    /// The timestamp of the row that began the state.
    pub changed_at: FleetTime,
    /// Empty in a device's first row, which is not a change.
    pub previous_status: &'a str,
    /// The state entered.
    pub status: &'a str,
}

impl<'a> From<&'a pb::Change> for Change<'a> {
    fn from(row: &'a pb::Change) -> Self {
        let pb::Change { changed_at_us, previous_status, status, .. } = row;
        Self { changed_at: FleetTime(*changed_at_us), previous_status, status }
    }
}

impl DeviceModel<'_> {
    /// The result rows, in order. With no window every kept row counts. The pipeline's dwells by
    /// status and its damping apply beside `dwell`.
    pub fn changes(&self, now: FleetTime, dwell: Span, window: Option<Span>) -> Vec<Change<'_>> {
        let settled = self.debounce(&self.runs(now, window), 0, NO_STATUS, now, dwell);
        self.describe(&settled, NO_STATUS)
    }

    /// The runs of equal status, less one.
    pub fn transitions(&self, now: FleetTime, window: Option<Span>) -> u64 {
        self.runs(now, window).len().saturating_sub(1) as u64
    }

    /// Step 1: the first row of each run of equal statuses in the window.
    pub(crate) fn runs(&self, now: FleetTime, window: Option<Span>) -> Vec<State> {
        let window = length(window.unwrap_or(Span::UNLIMITED));
        let outside = self.states.partition_point(|row| elapsed(row.timestamp, now) >= window);
        self.states[outside..].chunk_by(|a, b| a.status == b.status).map(|run| run[0]).collect()
    }

    /// The result rows of runs that settled after the status `previous`.
    pub(super) fn describe(&self, settled: &[State], mut previous: usize) -> Vec<Change<'_>> {
        let describe = |run: &State| Change {
            changed_at: run.timestamp,
            previous_status: &self.statuses()[std::mem::replace(&mut previous, run.status)],
            status: &self.statuses()[run.status],
        };
        settled.iter().map(describe).collect()
    }

    /// Returns the dwell of a status in a run that is not damped, if a query names `dwell`.
    pub(crate) fn dwell_of_status(&self, status: &str, dwell: Span) -> Span {
        self.further.by_status.get(status).copied().unwrap_or(dwell)
    }

    /// Returns the shortest dwell that any run can need, if a query names `dwell`.
    pub(crate) fn shortest_dwell(&self, dwell: Span) -> Span {
        self.further.by_status.values().copied().fold(dwell, Span::min)
    }

    pub(crate) fn damping(&self) -> Option<Damping> {
        self.further.damping
    }

    /// Returns how long the run at this place must last.
    pub(super) fn dwell_of_run(&self, runs: &[State], place: usize, dwell: Span) -> Span {
        let own = self.dwell_of_status(&self.statuses()[runs[place].status], dwell);
        let is_damped = |damping: &Damping| {
            let is_old = |run: &State| {
                elapsed(run.timestamp, runs[place].timestamp) >= length(damping.window)
            };
            place - runs[..place].partition_point(is_old) > damping.above.into()
        };
        self.damping().filter(is_damped).map_or(own, |damping| own.max(damping.dwell))
    }

    /// Steps 2 and 3 for the runs from the place `from` on, which follow the settled status
    /// `previous`.
    pub(super) fn debounce(
        &self,
        runs: &[State],
        from: usize,
        mut previous: usize,
        now: FleetTime,
        dwell: Span,
    ) -> Vec<State> {
        let mut settled = Vec::new();
        for (place, run) in runs.iter().enumerate().skip(from) {
            let end = runs.get(place + 1).map_or(now, |next| next.timestamp);
            let needed = self.dwell_of_run(runs, place, dwell);
            if elapsed(run.timestamp, end) >= length(needed) && run.status != previous {
                settled.push(*run);
                previous = run.status;
            }
        }
        settled
    }
}
