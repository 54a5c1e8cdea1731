//! Layer 2: a device's current state.

use dwellbench_proto::FleetTime;

use super::Label;

/// What a kept row says.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    /// By the device's clock.
    pub timestamp: FleetTime,
    /// Cleaned.
    pub status: Label,
    /// The name of the value.
    pub sensor: Label,
    /// Rounded; NaN if it is missing.
    pub value: f64,
}

/// The last row in reading order.
#[derive(Clone, Copy, Debug)]
pub struct Current(Reading);

impl Default for Current {
    /// No kept row has the least timestamp, since on the wire it stands for a missing one.
    fn default() -> Self {
        let (status, sensor) = (Label::NONE, Label::NONE);
        Self(Reading { timestamp: FleetTime::MIN, status, sensor, value: f64::NAN })
    }
}

impl Current {
    /// Takes a kept row. Of two with one timestamp, the later delivery is later.
    #[inline]
    pub fn add(&mut self, reading: &Reading) {
        if reading.timestamp >= self.0.timestamp {
            self.0 = *reading;
        }
    }

    /// `None` until a row is kept.
    pub fn get(&self) -> Option<&Reading> {
        (self.0.timestamp != FleetTime::MIN).then_some(&self.0)
    }
}
