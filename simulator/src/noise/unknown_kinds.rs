//! Rows of the kind `diagnostic`, which the default pipeline does not know.

use dwellbench_proto::Span;

use super::chatter::{Remark, Source};
use super::{On, Table};
use crate::settings::Place;
use crate::{Probability, SettingError};

noise_table! {
    /// Rows of the kind `diagnostic`, which the default pipeline does not know.
    UnknownKinds {
        /// The mean time between a device's rows of that kind.
        every: Span = Span::from_hours(12),
        /// The share of devices that send any.
        devices: Probability = Probability(1.0),
    }
}

impl Table for UnknownKinds {
    const NAME: &str = "unknown_kinds";

    fn check(&self, place: &Place) -> Result<(), SettingError> {
        place.key("every").period(self.every)
    }
}

impl On<UnknownKinds> {
    pub(super) fn source(&self) -> Source {
        Source::new(Remark::UnknownKind, self.settings.every, self.settings.devices, self.salt)
    }
}
