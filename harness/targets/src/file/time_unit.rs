//! How a pipeline writes times.

use dwellbench_proto::FleetTime;
use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TimeUnit {
    #[default]
    Rfc3339,
    Rfc3339Ms,
    EpochS,
    EpochMs,
    EpochUs,
}

impl TimeUnit {
    pub const EPOCHS: [Self; 3] = [Self::EpochS, Self::EpochMs, Self::EpochUs];

    /// Returns the microseconds in its smallest step.
    pub fn step(self) -> i64 {
        match self {
            Self::Rfc3339 | Self::EpochUs => 1,
            Self::Rfc3339Ms | Self::EpochMs => 1000,
            Self::EpochS => 1_000_000,
        }
    }

    /// Appends the time as JSON, cut towards the past.
    pub fn push(self, out: &mut Vec<u8>, time: Option<FleetTime>) {
        let Some(steps) = time.map(|time| time.0.div_euclid(self.step())) else {
            return out.extend_from_slice(b"null");
        };
        let decimals = match self {
            Self::Rfc3339 => 6,
            Self::Rfc3339Ms => 3,
            _ => return out.extend_from_slice(itoa::Buffer::new().format(steps).as_bytes()),
        };
        let time = Timestamp::from_microsecond(steps.saturating_mul(self.step()));
        let time = time.unwrap_or(if steps < 0 { Timestamp::MIN } else { Timestamp::MAX });
        let printer = DateTimePrinter::new().precision(Some(decimals));
        out.push(b'"');
        printer.print_timestamp(&time, &mut *out).expect("memory takes any text");
        out.push(b'"');
    }

    /// Reads a number of its steps, which may have a fraction.
    #[expect(clippy::cast_possible_truncation, reason = "it saturates")]
    pub fn read(self, number: &str) -> Option<FleetTime> {
        match number.parse::<i64>() {
            Ok(steps) => steps.checked_mul(self.step()),
            Err(_) => Some((number.parse::<f64>().ok()? * self.step() as f64).round() as i64),
        }
        .map(FleetTime)
    }
}
