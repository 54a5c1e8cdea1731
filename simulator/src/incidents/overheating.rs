//! A group's `overheating` table: stretches in which one sensor really reads high.

use std::ops::Range;

use dwellbench_proto::{FleetTime, Span};
use serde::{Deserialize, Serialize};

use crate::settings::Place;
use crate::{Group, Lengths, SettingError};

const MAX_RISE: f64 = 1e10;

/// Stretches in which one sensor really reads high, whatever the device's state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Overheating {
    /// The mean time from the end of one to the start of the next.
    pub every: Span,
    /// How long one is, with its rise and its fall.
    pub lasts: Lengths,
    /// The sensor that shows it.
    pub sensor: String,
    /// How far the sensor's level rises.
    pub rise: f64,
    /// How long it takes to rise, and to fall again.
    pub ramp: Span,
}

impl Default for Overheating {
    fn default() -> Self {
        Self {
            every: Span::from_hours(24),
            lasts: Lengths::new(Span::from_mins(20), Span::from_hours(2)),
            sensor: "temperature".to_owned(),
            rise: 40.0,
            ramp: Span::from_mins(2),
        }
    }
}

impl Overheating {
    pub(crate) fn check(&self, group: &Group, place: &Place) -> Result<(), SettingError> {
        place.key("every").period(self.every)?;
        self.lasts.check(&place.key("lasts"))?;
        place.key("rise").within(self.rise, 0.0..=MAX_RISE)?;
        place.key("sensor").require(
            group.sensors.contains_key(&self.sensor),
            format_args!("the group has no sensor {:?}; name one of its sensors", self.sensor),
        )
    }

    /// How far the level has risen at a time within `stretch`. A short one never gets to the top.
    pub(super) fn risen(&self, stretch: &Range<FleetTime>, now: FleetTime) -> f64 {
        let from_edge = now.since(stretch.start).min(stretch.end.since(now));
        if from_edge >= self.ramp {
            return self.rise;
        }
        self.rise * (from_edge.micros() as f64 / self.ramp.micros() as f64)
    }
}
