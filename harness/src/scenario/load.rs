//! The `[load]` table: how the rows are sent. No answer depends on it.

use std::fmt;
use std::str::FromStr;

use dwellbench_proto::MAX_BATCH_ROWS;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::stages::{DailySettings, StageSettings, Stages};

/// Large enough that the cost of a message vanishes, small enough to stay in cache.
const DEFAULT_BATCH_ROWS: usize = 4096;

/// Each is a thread.
pub type Shards = Count<{ dwellbench_engine::MAX_SHARDS }>;
pub type BatchRows = Count<MAX_BATCH_ROWS>;

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LoadSettings {
    /// The mean rows per second, such as `250k`, or `max`.
    pub(super) rate: Rate,
    /// In place of a rate: so many times as fast as the fleet really sends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) speed: Option<Times>,
    /// Without it, the target chooses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shards: Option<Shards>,
    /// The most rows in one message.
    pub batch_rows: BatchRows,
    /// Rates that follow one another: ramps, steps and spikes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) stage: Vec<StageSettings>,
    /// A curve that the rate follows through the day.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) daily: Option<DailySettings>,
}

/// What sets the pace of a load.
#[derive(Clone, Debug)]
pub enum LoadShape {
    /// The target does, by taking rows as fast as it can.
    Max,
    /// Fleet time runs evenly, and so that this many rows come in a second on average.
    Mean(f64),
    /// Fleet time runs so many times as fast as the wall clock.
    Speed(f64),
    Stages(Stages),
}

impl Default for LoadSettings {
    fn default() -> Self {
        let batch_rows = Count(DEFAULT_BATCH_ROWS);
        Self { rate: Rate::Max, speed: None, shards: None, batch_rows, stage: vec![], daily: None }
    }
}

impl LoadSettings {
    pub fn shape(&self) -> LoadShape {
        match (Stages::of(self), self.speed, self.rate) {
            (Some(stages), ..) => LoadShape::Stages(stages),
            (_, Some(Times(times)), _) => LoadShape::Speed(times),
            (.., Rate::Mean(rate)) => LoadShape::Mean(rate),
            (.., Rate::Max) => LoadShape::Max,
        }
    }

    /// Replaces the speed and the stages. A daily curve stays, around a mean.
    pub fn set_rate(&mut self, rate: Rate) {
        (self.rate, self.speed, self.stage) = (rate, None, Vec::new());
        self.daily.take_if(|_| rate == Rate::Max);
    }

    pub fn set_speed(&mut self, speed: Times) {
        self.set_rate(Rate::Max);
        self.speed = Some(speed);
    }
}

/// How many times as fast as the wall clock fleet time runs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(inline, with = "String", extend("type" = ["string", "number"]))]
pub struct Times(pub f64);

impl FromStr for Times {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let times = text.trim().trim_end_matches('x').parse().ok();
        let times = times.filter(|times| (1e-3..=1e9).contains(times));
        times.map(Self).ok_or("write a number from 0.001 to 1e9, like 60")
    }
}

impl TryFrom<toml::Value> for Times {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
    }
}

/// A whole number from 1 to `MAX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "i64")]
#[schemars(inline, extend("minimum" = 1, "maximum" = MAX))]
pub struct Count<const MAX: usize>(usize);

impl<const MAX: usize> Count<MAX> {
    pub fn get(self) -> usize {
        self.0
    }

    fn advice() -> String {
        format!("write a whole number from 1 to {MAX}")
    }
}

impl<const MAX: usize> TryFrom<i64> for Count<MAX> {
    type Error = String;

    fn try_from(number: i64) -> Result<Self, String> {
        let count = usize::try_from(number).ok().filter(|count| (1..=MAX).contains(count));
        count.map(Self).ok_or_else(|| format!("{number} is out of range; {}", Self::advice()))
    }
}

impl<const MAX: usize> FromStr for Count<MAX> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.trim().parse::<i64>().map_err(|_| Self::advice())?.try_into()
    }
}

impl From<Shards> for u32 {
    fn from(shards: Shards) -> Self {
        shards.0.try_into().expect("there are few shards")
    }
}

/// How fast rows are sent.
#[derive(Clone, Copy, Debug, PartialEq, schemars::JsonSchema)]
#[schemars(with = "String", extend("type" = ["string", "number"]))]
pub enum Rate {
    /// As fast as the target takes them.
    Max,
    /// So many per second of wall time, on average.
    Mean(f64),
}

impl Rate {
    pub fn per_second(self) -> Option<f64> {
        match self {
            Self::Max => None,
            Self::Mean(rate) => Some(rate),
        }
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Max => f.write_str("max"),
            Self::Mean(rate) => rate.fmt(f),
        }
    }
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.eq_ignore_ascii_case("max") {
            return Ok(Self::Max);
        }
        dwellbench_target::parse_rate(text).map(Self::Mean).ok_or_else(|| {
            format!(
                "{text} is not a rate; write rows per second above 0, like 5000, \"250k\" or \
                 \"1.5M\", or \"max\""
            )
        })
    }
}

impl Serialize for Rate {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Max => serializer.collect_str(self),
            Self::Mean(rate) => rate.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Rate {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => text,
            other => other.to_string(),
        };
        text.parse().map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_may_be_written_as_people_write_it() {
        for text in ["1500000", "1_500_000", "1.5e6", "1500k", "1.5M", "1.5M/s"] {
            assert_eq!(text.parse(), Ok(Rate::Mean(1.5e6)), "{text}");
        }
        for text in ["0", "-5", "nan", "inf", "1,500", "5m", ""] {
            assert!(text.parse::<Rate>().is_err(), "{text}");
        }
    }
}
