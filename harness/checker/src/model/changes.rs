//! Layer 3: state changes and transitions.

use dwellbench_proto::{FleetTime, Span, pb};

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
    /// The result rows, in order. With no window every kept row counts.
    pub fn changes(&self, now: FleetTime, dwell: Span, window: Option<Span>) -> Vec<Change<'_>> {
        let settled = debounce(&self.runs(now, window), NO_STATUS, now, dwell);
        self.describe(&settled, NO_STATUS)
    }

    /// The runs of equal status, less one.
    pub fn transitions(&self, now: FleetTime, window: Option<Span>) -> u64 {
        self.runs(now, window).len().saturating_sub(1) as u64
    }

    /// Step 1: the first row of each run of equal statuses in the window.
    pub(super) fn runs(&self, now: FleetTime, window: Option<Span>) -> Vec<State> {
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
}

/// Steps 2 and 3, for runs that follow the settled status `previous`.
pub(super) fn debounce(
    runs: &[State],
    mut previous: usize,
    now: FleetTime,
    dwell: Span,
) -> Vec<State> {
    let ends = runs.iter().skip(1).map(|next| next.timestamp).chain([now]);
    let mut settled = Vec::new();
    for (run, end) in runs.iter().zip(ends) {
        if elapsed(run.timestamp, end) >= length(dwell) && run.status != previous {
            settled.push(*run);
            previous = run.status;
        }
    }
    settled
}
