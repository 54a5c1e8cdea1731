//! Rows with the status `HEARTBEAT` and no value.

use dwellbench_proto::Span;

use super::chatter::{Remark, Source};
use super::{On, Table};
use crate::settings::Place;
use crate::{Probability, SettingError};

noise_table! {
    /// Rows with the status `HEARTBEAT` and no value.
    Heartbeats {
        /// The exact time between a device's heartbeats.
        every: Span = Span::from_mins(5),
        /// The share of devices that send any.
        devices: Probability = Probability(1.0),
    }
}

impl Table for Heartbeats {
    const NAME: &str = "heartbeats";

    fn check(&self, place: &Place) -> Result<(), SettingError> {
        place.key("every").period(self.every)
    }
}

impl On<Heartbeats> {
    pub(super) fn source(&self) -> Source {
        Source::new(Remark::Heartbeat, self.settings.every, self.settings.devices, self.salt)
    }
}
