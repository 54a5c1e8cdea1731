//! A group's `deaths` table: stretches in which a device says nothing at all.

use dwellbench_proto::Span;
use serde::{Deserialize, Serialize};

use crate::settings::Place;
use crate::{Lengths, SettingError};

/// Stretches in which a device makes no message. Unlike in an outage, none is made up for later.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Deaths {
    /// The mean time from a repair to the next death.
    pub every: Span,
    /// How long it takes until the repair.
    pub lasts: Lengths,
}

impl Default for Deaths {
    fn default() -> Self {
        Self {
            every: Span::from_hours(7 * 24),
            lasts: Lengths::new(Span::from_hours(2), Span::from_hours(24)),
        }
    }
}

impl Deaths {
    pub(crate) fn check(&self, place: &Place) -> Result<(), SettingError> {
        place.key("every").period(self.every)?;
        self.lasts.check(&place.key("lasts"))
    }
}
