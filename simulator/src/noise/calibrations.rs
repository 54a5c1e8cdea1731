//! Rows of the kind `calibration`.

use dwellbench_proto::Span;

use super::chatter::{Remark, Source};
use super::{On, Table};
use crate::settings::Place;
use crate::{Probability, SettingError};

noise_table! {
    /// Rows of the kind `calibration`.
    Calibrations {
        /// The mean time between a device's calibrations.
        every: Span = Span::from_hours(8),
        /// The share of devices that send any.
        devices: Probability = Probability(1.0),
    }
}

impl Table for Calibrations {
    const NAME: &str = "calibrations";

    fn check(&self, place: &Place) -> Result<(), SettingError> {
        place.key("every").period(self.every)
    }
}

impl On<Calibrations> {
    pub(super) fn source(&self) -> Source {
        Source::new(Remark::Calibration, self.settings.every, self.settings.devices, self.salt)
    }
}
