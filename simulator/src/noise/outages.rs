//! Gateways that fail at random, each for all of its devices.

use std::ops::Range;

use dwellbench_proto::{FleetTime, Span};

use super::{On, Table};
use crate::random::Random;
use crate::settings::Place;
use crate::{Lengths, Probability, SettingError};

noise_table! {
    /// Gateways that fail at random, each for all of its devices.
    Outages {
        /// The share of gateways that ever fail.
        gateways: Probability = Probability(1.0),
        /// The mean time for which such a gateway works.
        every: Span = Span::from_hours(12),
        /// How long it stays down.
        lasts: Lengths = Lengths::new(Span::from_mins(2), Span::from_hours(1)),
    }
}

impl Table for Outages {
    fn check(&self, place: &Place) -> Result<(), SettingError> {
        place.key("every").period(self.every)?;
        self.lasts.check(&place.key("lasts"))
    }
}

/// One gateway's outages.
#[derive(Clone, Debug)]
pub(super) struct Failures {
    pub next: Range<FleetTime>,
    random: Random,
}

impl Failures {
    pub fn new(on: &On<Outages>, gateway: u32, start: FleetTime) -> Option<Self> {
        let mut failures = Self { next: start..start, random: on.salt.stream(gateway) };
        let fails = failures.random.chance(on.settings.gateways);
        failures.advance(on);
        fails.then_some(failures)
    }

    pub fn advance(&mut self, on: &On<Outages>) {
        let start = self.next.end + self.random.wait(on.settings.every);
        self.next = start..start + on.settings.lasts.draw(&mut self.random);
    }
}
