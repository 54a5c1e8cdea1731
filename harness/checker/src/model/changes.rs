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
        let (runs, mut previous, mut rows) = (self.runs(now, window), NO_STATUS, Vec::new());
        for (place, &State { timestamp, status, .. }) in runs.iter().enumerate() {
            let end = runs.get(place + 1).map_or(now, |next| next.timestamp);
            let earlier = runs[..place].iter().rev().map(|run| run.timestamp);
            let needed = self.dwell_of_run(timestamp, status, earlier, dwell);
            if elapsed(timestamp, end) >= length(needed) && status != previous {
                let previous_status = &self.statuses()[std::mem::replace(&mut previous, status)];
                let status = &self.statuses()[status];
                rows.push(Change { changed_at: timestamp, previous_status, status });
            }
        }
        rows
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

    /// Returns how long a run must last. `earlier` has the starts of those before it, latest first.
    pub(super) fn dwell_of_run(
        &self,
        start: FleetTime,
        status: usize,
        mut earlier: impl Iterator<Item = FleetTime>,
        dwell: Span,
    ) -> Span {
        let own = self.dwell_of_status(&self.statuses()[status], dwell);
        let is_damped = |damping: &Damping| {
            let one_too_many = earlier.nth(damping.above.into());
            one_too_many.is_some_and(|began| elapsed(began, start) < length(damping.window))
        };
        self.damping().filter(is_damped).map_or(own, |damping| own.max(damping.dwell))
    }
}
