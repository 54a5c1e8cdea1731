//! Outages of many gateways at a set time, after which all their devices reconnect together.

use dwellbench_proto::{FleetTime, Span};

use super::{On, Table};
use crate::settings::Place;
use crate::{Probability, SettingError};

noise_table! {
    /// Outages of many gateways at a set time, after which all their devices reconnect together.
    Storms {
        /// How long after the fleet's start the gateways go down.
        at: Span = Span::from_mins(30),
        /// How long they stay down.
        lasts: Span = Span::from_mins(10),
        /// The time from one storm's start to the next one's.
        every: Span = Span::UNLIMITED,
        /// The share of gateways that storms hit.
        gateways: Probability = Probability(1.0),
    }
}

impl Table for Storms {
    fn check(&self, place: &Place) -> Result<(), SettingError> {
        place.key("lasts").within(self.lasts, Span::from_millis(1)..=Span::UNLIMITED)?;
        place.key("every").period(self.every)
    }
}

impl On<Storms> {
    /// When the first storm hits a gateway, if any does.
    pub(super) fn first(&self, gateway: u32, start: FleetTime) -> Option<FleetTime> {
        self.salt.stream(gateway).chance(self.settings.gateways).then(|| start + self.settings.at)
    }
}
