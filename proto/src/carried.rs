//! What is left of a row once it has been written into a pipeline's own message.

use serde::{Deserialize, Serialize};

use crate::{FleetTime, Row};

/// The rules apply to rows as messages carry them. By default a message carries all of a row.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[expect(clippy::struct_excessive_bools, reason = "a message may lack any of the fields")]
pub struct Carried {
    /// Timestamps are cut to a multiple of so many microseconds.
    pub time_step: Option<i64>,
    /// The message has no event id.
    pub lacks_id: bool,
    /// The message has no kind, so every row is telemetry.
    pub lacks_kind: bool,
    /// The message has no status.
    pub lacks_status: bool,
    /// The message does not name the sensor.
    pub lacks_sensor: bool,
    /// The message has no value.
    pub lacks_value: bool,
    /// If there are any, one message has the values of these sensors, and nothing of others.
    pub sensors: Vec<String>,
}

impl Carried {
    /// Returns whether every row stays as it is.
    pub fn is_whole(&self) -> bool {
        *self == Self::default()
    }

    /// Cuts a time towards the past.
    pub fn time(&self, time: FleetTime) -> FleetTime {
        let cut = |step| FleetTime(time.0.saturating_sub(time.0.rem_euclid(step)));
        self.time_step.map_or(time, cut)
    }

    /// Returns whether a message has the name of this sensor, and whether it has its value.
    pub fn name_and_value(&self, sensor: &str) -> (bool, bool) {
        let has_place = self.sensors.is_empty() || self.sensors.iter().any(|own| own == sensor);
        (has_place && !self.lacks_sensor, has_place && !self.lacks_value)
    }

    /// Returns the row as the pipeline can know it.
    pub fn row<'a>(&self, row: Row<'a>) -> Row<'a> {
        let unless = |lacks: bool, text: &'a str| if lacks { "" } else { text };
        let (has_name, has_value) = self.name_and_value(row.sensor);
        Row {
            event_id: unless(self.lacks_id, row.event_id),
            timestamp: row.timestamp.map(|time| self.time(time)),
            kind: unless(self.lacks_kind, row.kind),
            status: unless(self.lacks_status, row.status),
            sensor: unless(!has_name, row.sensor),
            value: row.value.filter(|_| has_value),
            ..row
        }
    }
}
