//! What a shard knows of each producer's clock.

use dwellbench_proto::{FleetTime, Span};

use super::Intake;
use super::producers::{Clock, ProducerId, least_or_last};
use crate::layers::Position;

#[derive(Clone, Debug, Default)]
pub(crate) struct Clocks {
    /// By producer.
    pub all: Vec<Clock>,
    /// Of the last batch.
    pub position: Position,
}

impl Clocks {
    fn clock(&self, producer: ProducerId) -> Clock {
        self.all.get(producer as usize).copied().unwrap_or(Clock::UNKNOWN)
    }

    pub(super) fn of(&self, producer: ProducerId) -> FleetTime {
        self.clock(producer).time
    }

    pub(super) fn announce(&mut self, producer: ProducerId, clock: Clock) {
        let place = producer as usize;
        self.all.resize(self.all.len().max(place + 1), Clock::UNKNOWN);
        self.all[place] = clock;
    }

    pub(super) fn least(&self) -> Option<FleetTime> {
        least_or_last(self.all.iter().copied()).filter(|clock| *clock != FleetTime::MIN)
    }

    /// Returns how far fleet time has come for a device. No other producer's clock bears on it.
    pub(super) fn now(&self, intake: Intake) -> FleetTime {
        self.of(intake.producer).max(intake.latest_arrival)
    }

    /// Returns how much fleet time has passed at `now` since a producer came to rest.
    pub(super) fn rested_for(&self, producer: ProducerId, now: FleetTime) -> Span {
        self.clock(producer).rests_since.map_or(Span::ZERO, |since| now.since(since))
    }
}
