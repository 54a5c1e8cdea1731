//! Layer 3's queries: state changes and transitions, for any dwell and window.

use dwellbench_proto::{FleetTime, Span};

use super::{Label, Runs};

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

impl Runs {
    /// Hands each result row to `emit`, in reading order.
    pub fn changes(&self, now: FleetTime, dwell: Span, window: Span, mut emit: impl FnMut(Change)) {
        let edge = window_edge(now, window);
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
        let mut expired = self.expired.last_change(dwell).filter(|change| change.changed_at > edge);
        let mut starts = self.starts_after(edge).peekable();
        while let Some((changed_at, status)) = starts.next() {
            if let Some(change) = expired.take_if(|change| change.changed_at <= changed_at) {
                settle(change);
            }
            if lasts(changed_at, starts.peek().map_or(now, |(next, _)| *next), dwell) {
                settle(Change { changed_at, previous_status: Label::NONE, status });
            }
        }
    }

    /// The runs within the window, less one.
    pub fn transitions(&self, now: FleetTime, window: Span) -> u64 {
        self.starts_after(window_edge(now, window)).skip(1).count() as u64
    }
}
