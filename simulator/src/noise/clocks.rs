//! Clocks that are a little off.

use dwellbench_proto::{FleetTime, Span};

use super::{On, Table};
use crate::random::{self, whole};
use crate::settings::Place;
use crate::{NoiseCounts, Probability, SettingError};

noise_table! {
    /// Clocks that drift, step back to the true time at a resync, or were never set right.
    Clocks {
        /// Each clock gains or loses up to so many millionths.
        drift_ppm: f64 = 20.0,
        /// The time between resyncs.
        resync_every: Span = Span::from_hours(1),
        /// The share of devices that never resync.
        unsynchronised: Probability = Probability(0.1),
        /// Those start up to this far behind.
        max_behind: Span = Span::from_secs(30),
        /// Or up to this far ahead.
        max_ahead: Span = Span::from_millis(1300),
    }
}

impl Table for Clocks {
    fn check(&self, place: &Place) -> Result<(), SettingError> {
        let offsets = Span::ZERO..=Span::from_hours(36_500 * 24);
        place.key("drift_ppm").within(self.drift_ppm, 0.0..=500_000.0)?;
        place.key("resync_every").period(self.resync_every)?;
        place.key("max_behind").within(self.max_behind, offsets.clone())?;
        place.key("max_ahead").within(self.max_ahead, offsets)
    }
}

/// One device's clock.
#[derive(Debug)]
pub struct Clock {
    offset_micros: i64,
    drift: f64,
    set_at: FleetTime,
    resync_every: Span,
}

impl Clock {
    pub(crate) fn new(on: &On<Clocks>, device: u32, start: FleetTime) -> Self {
        let Clocks { resync_every, max_behind, max_ahead, .. } = on.settings;
        let mut random = on.salt.stream(device);
        let drift = random.signed() * on.settings.drift_ppm / 1e6;
        if random.chance(on.settings.unsynchronised) {
            let range = Span::from_micros(max_behind.micros() + max_ahead.micros());
            let offset_micros =
                random::part_of(range, random.bits()).micros() - max_behind.micros();
            return Self { offset_micros, drift, set_at: start, resync_every: Span::UNLIMITED };
        }
        let age = if resync_every == Span::UNLIMITED { Span::ZERO } else { resync_every };
        Self {
            offset_micros: 0,
            drift,
            set_at: start - random::part_of(age, random.bits()),
            resync_every,
        }
    }

    #[inline]
    pub fn read(&mut self, now: FleetTime, counts: &mut NoiseCounts) -> FleetTime {
        let mut age = now.since(self.set_at).micros();
        if age >= self.resync_every.micros() {
            counts.clock_steps += (age / self.resync_every.micros()).cast_unsigned();
            age %= self.resync_every.micros();
            self.set_at = FleetTime(now.0 - age);
        }
        let error = self.offset_micros + whole(age as f64 * self.drift);
        counts.skewed_timestamps += u64::from(error != 0);
        FleetTime(now.0 + error)
    }
}
