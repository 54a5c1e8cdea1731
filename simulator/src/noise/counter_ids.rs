//! Event ids that count up, and start again when the device reboots.

use dwellbench_proto::{FleetTime, Span};

use super::{On, Table};
use crate::random::Random;
use crate::settings::Place;
use crate::{NoiseCounts, Probability, SettingError};

noise_table! {
    /// Event ids that count up from 1 in place of UUIDs, and start again at a reboot.
    CounterIds {
        /// The share of devices that count.
        devices: Probability = Probability(1.0),
        /// The mean time between such a device's reboots.
        reboot_every: Span = Span::from_hours(24),
    }
}

impl Table for CounterIds {
    fn check(&self, place: &Place) -> Result<(), SettingError> {
        place.key("reboot_every").period(self.reboot_every)
    }
}

/// One device's count of its messages.
#[derive(Debug)]
pub struct Counter {
    last: u32,
    next_reboot: FleetTime,
    reboot_every: Span,
    random: Random,
}

impl Counter {
    pub(crate) fn new(on: &On<CounterIds>, device: u32, start: FleetTime) -> Option<Self> {
        let CounterIds { devices, reboot_every, .. } = on.settings;
        let mut random = on.salt.stream(device);
        random.chance(devices).then(|| Self {
            last: 0,
            next_reboot: start + random.wait(reboot_every),
            reboot_every,
            random,
        })
    }

    pub fn next(&mut self, now: FleetTime, counts: &mut NoiseCounts) -> u32 {
        while self.next_reboot <= now {
            self.next_reboot = self.next_reboot + self.random.wait(self.reboot_every);
            self.last = 0;
            counts.reboots += 1;
        }
        self.last = self.last.saturating_add(1);
        self.last
    }
}
