//! What a finite retention still guarantees.

use dwellbench_proto::{FleetTime, Span};

use super::{DeviceModel, elapsed, length};

impl DeviceModel<'_> {
    /// Whether the rollup must still hold a row that arrived at `arrival`.
    pub(crate) fn rollup_retains(&self, arrival: FleetTime, now: FleetTime) -> bool {
        elapsed(arrival, now) < length(self.pipeline.retention.rollup)
    }

    /// The timestamp from which on changes must still be there; none if every row has expired.
    pub(crate) fn changes_retained_from(&self, now: FleetTime) -> Option<FleetTime> {
        let retention = length(self.pipeline.retention.changes);
        let first = self.states.iter().find(|row| elapsed(row.arrival, now) < retention);
        first.map(|row| row.timestamp)
    }

    /// The transitions among the runs that must still be there.
    pub(crate) fn retained_transitions(&self, now: FleetTime, window: Option<Span>) -> u64 {
        let Some(from) = self.changes_retained_from(now) else { return 0 };
        self.runs(now, window).iter().filter(|run| run.timestamp >= from).skip(1).count() as u64
    }

    /// Whether a late row belongs among rows that may have expired before it came. What it then
    /// does to the changes depends on when the target let them go.
    pub(crate) fn outruns_retention(&self) -> bool {
        let retention = self.pipeline.retention.changes;
        if retention == Span::UNLIMITED {
            return false;
        }
        let mut delivered = self.states.clone();
        delivered.sort_unstable_by_key(|state| state.row);
        let (mut expired, mut newest_expired) = (0, None);
        delivered.iter().enumerate().any(|(place, row)| {
            while expired < place
                && elapsed(delivered[expired].arrival, row.arrival) >= length(retention)
            {
                newest_expired = newest_expired.max(Some(delivered[expired].timestamp));
                expired += 1;
            }
            newest_expired >= Some(row.timestamp)
        })
    }
}
