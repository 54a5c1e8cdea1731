//! Lets go of state that is past its lookback or retention, a few devices with each batch.

use std::ops::Range;

use dwellbench_proto::{FleetTime, Span};

use super::state::{Expiring, layer_states};
use super::{Shard, Slot};

/// State stays at most about this fraction of its lifetime longer than it must.
const ROUNDS_PER_LIFETIME: i64 = 8;
/// A batch visits this many devices, and one more for each few of its rows.
const LEAST_VISITS: Slot = 256;
const ROWS_PER_VISIT: usize = 8;
/// A producer that has rested for so much fleet time, and for the retention, is taken to be gone.
/// The time of its devices then moves on with that of the others, so that their state expires.
const GONE_AFTER: Span = Span::from_hours(30 * 24);

/// One layer's walk over all devices. It begins again when enough fleet time has passed.
#[derive(Debug)]
pub(super) struct Round {
    next_slot: Slot,
    /// Devices that come meanwhile wait for the next round, or this one might never end.
    end: Slot,
    began: FleetTime,
}

impl Round {
    pub const FIRST: Self = Self { next_slot: 0, end: 0, began: FleetTime::MIN };

    /// Returns the slots to visit now.
    fn step(&mut self, lifetime: Span, now: FleetTime, visits: Slot, devices: Slot) -> Range<Slot> {
        if lifetime == Span::UNLIMITED {
            return 0..0;
        }
        if self.next_slot >= self.end {
            // Producers' clocks can be far apart, so time may seem to move either way.
            let pause = lifetime.micros() / ROUNDS_PER_LIFETIME;
            if now.0.abs_diff(self.began.0) <= pause.unsigned_abs() {
                return 0..0;
            }
            *self = Self { next_slot: 0, end: devices, began: now };
        }
        let slots = self.next_slot..self.end.min(self.next_slot.saturating_add(visits));
        self.next_slot = slots.end;
        slots
    }
}

impl Shard {
    /// Expires a few devices after a batch of so many rows, from a producer with this clock.
    pub(super) fn expire(&mut self, rows: usize, clock: FleetTime) {
        // A producer that announces no clock still shows the time by its arrivals.
        let now = self.rows.last().map_or(clock, |row| row.arrival.max(clock));
        let visits = Slot::try_from(rows / ROWS_PER_VISIT).map_or(Slot::MAX, |n| LEAST_VISITS + n);
        let (count, pipeline) = (self.slots().end, &self.pipeline);
        let (dwells, directory) = (&self.dwells, &self.devices.directory);
        let gone_after = GONE_AFTER.max(pipeline.retention.rollup).max(pipeline.retention.changes);
        let mut expiring =
            Expiring { now, is_gone: false, pipeline, dwells, directory, cut_runs: Vec::new() };
        for state in layer_states!(self, mut) {
            let round = &mut self.expiry[state.layer() as usize];
            for slot in round.step(state.lifetime(pipeline), now, visits, count) {
                let intake = self.devices.intake[slot as usize];
                let rested = self.clocks.rested_for(intake.producer, now);
                let gone = Span::from_micros(rested.micros() - gone_after.micros());
                (expiring.now, expiring.is_gone) =
                    (self.clocks.now(intake) + gone, gone > Span::ZERO);
                state.expire(slot, &mut expiring);
            }
        }
        for (slot, rest) in expiring.cut_runs {
            self.feeds.forget_runs(slot, rest);
        }
    }
}
