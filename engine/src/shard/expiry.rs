//! Lets go of state that is past its lookback or retention, a few devices with each batch.

use std::ops::Range;

use dwellbench_proto::{FleetTime, Span};

use super::Shard;

/// State stays at most about this fraction of its lifetime longer than it must.
const ROUNDS_PER_LIFETIME: i64 = 8;
/// A batch visits this many devices, and one more for each few of its rows.
const LEAST_VISITS: usize = 256;
const ROWS_PER_VISIT: usize = 8;

/// A walk over all devices, begun again when enough fleet time has passed.
#[derive(Debug)]
pub(super) struct Round {
    next_slot: usize,
    began: FleetTime,
}

impl Default for Round {
    fn default() -> Self {
        Self { next_slot: 0, began: FleetTime::MIN }
    }
}

impl Round {
    /// The slots to visit now.
    pub fn step(
        &mut self,
        lifetime: Span,
        now: FleetTime,
        visits: usize,
        devices: usize,
    ) -> Range<usize> {
        if lifetime == Span::UNLIMITED {
            return 0..0;
        }
        if self.next_slot >= devices {
            // Producers' clocks can be far apart, so time may seem to move either way.
            if now.0.abs_diff(self.began.0)
                <= (lifetime.micros() / ROUNDS_PER_LIFETIME).unsigned_abs()
            {
                return 0..0;
            }
            *self = Self { next_slot: 0, began: now };
        }
        let slots = self.next_slot..devices.min(self.next_slot + visits);
        self.next_slot = slots.end;
        slots
    }
}

#[derive(Debug, Default)]
pub(super) struct Expiry {
    ids: Round,
    rollups: Round,
    runs: Round,
    tables: Round,
}

impl Shard {
    /// Follows a batch of so many rows, from a producer with this clock.
    pub(super) fn expire(&mut self, rows: usize, clock: FleetTime) {
        // A producer that announces no clock still shows the time by its arrivals.
        let now = self.rows.last().map_or(clock, |row| row.arrival.max(clock));
        let (devices, visits) = (&mut self.devices, LEAST_VISITS + rows / ROWS_PER_VISIT);
        let count = devices.intake.len();
        let time_of = |slot: usize| self.clocks.now(devices.intake[slot]);
        let (lookback, retention) = (self.pipeline.lookback, self.pipeline.retention);

        for slot in self.expiry.ids.step(lookback, now, visits, count) {
            devices.seen[slot].expire(time_of(slot), lookback);
        }
        for slot in self.expiry.rollups.step(retention.rollup, now, visits, count) {
            devices.rollups[slot].expire(time_of(slot) - retention.rollup);
        }
        for slot in self.expiry.runs.step(retention.changes, now, visits, count) {
            if let Some(rest) = devices.runs[slot].expire(time_of(slot) - retention.changes) {
                self.feeds.expire(slot, rest);
            }
        }
        let lifetime = self.tables.shortest_retention();
        for slot in self.expiry.tables.step(lifetime, now, visits, count) {
            self.tables.expire(slot.try_into().expect("it is a slot"), time_of(slot));
        }
        if let Some(watches) = &mut self.watches {
            watches.expire(now, visits, time_of);
        }
    }
}
