//! Rows of the kind `alarm`.

use dwellbench_proto::Span;

use super::chatter::{Remark, Source};
use super::{On, Table};
use crate::settings::Place;
use crate::{Probability, SettingError};

noise_table! {
    /// Rows of the kind `alarm`.
    Alarms {
        /// The mean time between a device's alarms.
        every: Span = Span::from_hours(4),
        /// The share of devices that send any.
        devices: Probability = Probability(1.0),
    }
}

impl Table for Alarms {
    const NAME: &str = "alarms";

    fn check(&self, place: &Place) -> Result<(), SettingError> {
        place.key("every").period(self.every)
    }
}

impl On<Alarms> {
    pub(super) fn source(&self) -> Source {
        Source::new(Remark::Alarm, self.settings.every, self.settings.devices, self.salt)
    }
}
