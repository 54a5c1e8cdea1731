//! Layer 3's queries: state changes and transitions, for any dwell and window.

use std::collections::VecDeque;

use dwellbench_proto::{FleetTime, Span};

use super::{Label, RunDwell, Runs};

/// A result row of layer 3.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Change {
    /// The timestamp of the row that began the run.
    pub changed_at: FleetTime,
    /// [`Label::NONE`] in a device's first row, which is not a change.
    pub previous_status: Label,
    /// The status that lasted.
    pub status: Label,
}

/// Whether a run outlasts the dwell. The last one ends at `now`, which may be before its start.
#[inline]
pub(super) fn lasts(start: FleetTime, end: FleetTime, dwell: Span) -> bool {
    settles_at(start, dwell).is_some_and(|settled| settled <= end)
}

/// When a run has outlasted the dwell, if it ever can.
#[inline]
pub(super) fn settles_at(start: FleetTime, dwell: Span) -> Option<FleetTime> {
    start.0.checked_add(dwell.micros()).filter(|_| dwell != Span::UNLIMITED).map(FleetTime)
}

/// Rows count if they are stamped after this.
pub(crate) fn window_edge(now: FleetTime, window: Span) -> FleetTime {
    if window == Span::UNLIMITED { FleetTime::MIN } else { now - window }
}

/// Adds the start of the next run to the latest starts, of which `reach` are kept.
#[inline]
pub(super) fn remember(latest_first: &mut VecDeque<FleetTime>, start: FleetTime, reach: usize) {
    if reach > 0 {
        latest_first.truncate(reach - 1);
        latest_first.push_front(start);
    }
}

impl Runs {
    /// Hands each result row to `emit`, in reading order.
    pub fn changes(&self, now: FleetTime, dwell: Span, window: Span, emit: impl FnMut(Change)) {
        let expired = self.expired.last_change(dwell);
        self.debounce(now, window_edge(now, window), expired, |_, _| dwell, emit);
    }

    /// Does the same with dwells by status and with damping.
    pub fn changes_by(
        &self,
        now: FleetTime,
        dwell: &RunDwell,
        window: Span,
        emit: impl FnMut(Change),
    ) {
        if let Some(dwell) = dwell.plain() {
            return self.changes(now, dwell, window, emit);
        }
        let (edge, reach) = (window_edge(now, window), dwell.reach());
        let (expired, mut earlier) = self.expired.under(dwell);
        earlier.retain(|start| *start > edge);
        let of_run = |start, status| {
            let needed = dwell.of_run(start, status, earlier.iter().copied());
            remember(&mut earlier, start, reach);
            needed
        };
        self.debounce(now, edge, expired, of_run, emit);
    }

    /// `dwell` is called once for each run, in reading order.
    #[inline]
    fn debounce(
        &self,
        now: FleetTime,
        edge: FleetTime,
        expired: Option<Change>,
        mut dwell: impl FnMut(FleetTime, Label) -> Span,
        mut emit: impl FnMut(Change),
    ) {
        let mut shown = Label::NONE;
        let mut settle = |mut change: Change| {
            if shown != Label::NONE {
                change.previous_status = shown;
            }
            if change.status != shown {
                shown = change.status;
                emit(change);
            }
        };
        // It comes first, unless a row has since arrived that is older than what expired.
        let mut expired = expired.filter(|change| change.changed_at > edge);
        let mut starts = self.starts_after(edge).peekable();
        while let Some((changed_at, status)) = starts.next() {
            if let Some(change) = expired.take_if(|change| change.changed_at <= changed_at) {
                settle(change);
            }
            let end = starts.peek().map_or(now, |(next, _)| *next);
            if lasts(changed_at, end, dwell(changed_at, status)) {
                settle(Change { changed_at, previous_status: Label::NONE, status });
            }
        }
    }

    /// The runs within the window, less one.
    pub fn transitions(&self, now: FleetTime, window: Span) -> u64 {
        self.starts_after(window_edge(now, window)).skip(1).count() as u64
    }
}
