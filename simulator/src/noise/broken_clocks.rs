//! Clocks that for a while show 1970 or the far future.

use std::ops::Range;

use dwellbench_proto::{FleetTime, Span};

use super::{On, Table};
use crate::random::Random;
use crate::settings::Place;
use crate::{Lengths, NoiseCounts, Probability, SettingError};

noise_table! {
    /// Clocks that for a while show 1970 or the far future.
    BrokenClocks {
        /// The share of devices whose clock can break.
        devices: Probability = Probability(0.05),
        /// The mean time for which such a clock works.
        every: Span = Span::from_hours(12),
        /// How long it stays broken.
        lasts: Lengths = Lengths::new(Span::from_mins(2), Span::from_hours(1)),
        /// The chance that it jumps ahead. Otherwise it starts again from 1970.
        future: Probability = Probability(0.5),
        /// How far it jumps ahead.
        ahead: Span = Span::from_hours(3650 * 24),
    }
}

impl Table for BrokenClocks {
    fn check(&self, place: &Place) -> Result<(), SettingError> {
        place.key("every").period(self.every)?;
        place.key("ahead").within(self.ahead, Span::ZERO..=Span::from_hours(365_000 * 24))?;
        self.lasts.check(&place.key("lasts"))
    }
}

/// When one device's clock is broken.
#[derive(Debug)]
pub struct BrokenClock {
    /// The present spell, or else the next.
    spell: Range<FleetTime>,
    is_ahead: bool,
    random: Random,
}

impl BrokenClock {
    pub(crate) fn new(on: &On<BrokenClocks>, device: u32, start: FleetTime) -> Option<Self> {
        let mut random = on.salt.stream(device);
        random.chance(on.settings.devices).then_some(Self {
            spell: start..start,
            is_ahead: false,
            random,
        })
    }

    /// What it shows, if it is broken now.
    pub(crate) fn read(
        &mut self,
        on: &On<BrokenClocks>,
        now: FleetTime,
        counts: &mut NoiseCounts,
    ) -> Option<FleetTime> {
        let settings = &on.settings;
        while self.spell.end <= now {
            let start = self.spell.end + self.random.wait(settings.every);
            self.spell = start..start + settings.lasts.draw(&mut self.random);
            self.is_ahead = self.random.chance(settings.future);
        }
        self.spell.contains(&now).then(|| {
            counts.broken_timestamps += 1;
            if self.is_ahead {
                now + settings.ahead
            } else {
                FleetTime(0) + now.since(self.spell.start)
            }
        })
    }
}
