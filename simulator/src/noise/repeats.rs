//! Rows that say the true status again, under a new id.

use dwellbench_proto::Span;

use super::chatter::{Remark, Source};
use super::{On, Table};
use crate::settings::Place;
use crate::{Probability, SettingError};

noise_table! {
    /// Rows that say the true status again, under a new id.
    Repeats {
        /// The mean time between a device's repeats.
        every: Span = Span::from_mins(1),
        /// The share of devices that send any.
        devices: Probability = Probability(0.1),
    }
}

impl Table for Repeats {
    const NAME: &str = "repeats";

    fn check(&self, place: &Place) -> Result<(), SettingError> {
        place.key("every").period(self.every)
    }
}

impl On<Repeats> {
    pub(super) fn source(&self) -> Source {
        Source::new(Remark::Repeat, self.settings.every, self.settings.devices, self.salt)
    }
}
