//! How fleet time has moved against the wall clock, by which Kusto counts a lookback.

use dwellbench_proto::{FleetTime, Span};
use dwellbench_target::Liberties;

/// A run that gains less than this on the wall clock is one in real time.
const REAL_TIME: Span = Span::from_mins(1);
/// Whether the lookback includes its end is not documented.
const EDGE: Span = Span::from_secs(1);

/// In microseconds.
#[derive(Debug, Default)]
pub struct Drift {
    /// The least and the greatest of fleet time less wall time, so far.
    leads: Option<(i64, i64)>,
    /// The most by which the wall time between two rows was shorter than their fleet time.
    gained: i64,
    /// The most by which it was longer.
    lost: i64,
}

impl Drift {
    pub fn note(&mut self, arrival: FleetTime, ingested: FleetTime) {
        let lead = arrival.0.saturating_sub(ingested.0);
        let (least, most) = self.leads.get_or_insert((lead, lead));
        (*least, *most) = (lead.min(*least), lead.max(*most));
        self.gained = self.gained.max(lead.saturating_sub(*least));
        self.lost = self.lost.max(most.saturating_sub(lead));
    }

    pub fn is_sped_up(&self) -> bool {
        self.gained > REAL_TIME.micros()
    }

    /// At any speed, copies that are materialized together become one row, however far apart they
    /// are. So Kusto may remember an id for longer than the lookback, but may not forget it sooner.
    pub fn liberties(&self) -> Liberties {
        let reach_us = self.lost.max(if self.is_sped_up() { 0 } else { self.gained });
        Liberties {
            ties: true,
            any_copy: true,
            lookback_edge: Some(Span::from_micros(reach_us.saturating_add(EDGE.micros()))),
            longer_lookback: true,
            ..Liberties::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(seconds: &[(i64, i64)]) -> (Option<Span>, bool) {
        let (mut drift, time) =
            (Drift::default(), |seconds| FleetTime(0) + Span::from_secs(seconds));
        for &(fleet, wall) in seconds {
            drift.note(time(fleet), time(1000 + wall));
        }
        (drift.liberties().lookback_edge, drift.liberties().longer_lookback)
    }

    #[test]
    fn a_late_copy_may_be_dropped_at_any_speed() {
        assert_eq!(after(&[(0, 0), (60, 63), (120, 120)]), (Some(Span::from_secs(4)), true));
        assert_eq!(after(&[(0, 0), (3600, 2)]), (Some(EDGE), true));
    }
}
