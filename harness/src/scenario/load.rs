//! The `[load]` table: how the rows are sent. No answer depends on it.

use std::fmt;
use std::str::FromStr;

use dwellbench_proto::MAX_BATCH_ROWS;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Large enough that the cost of a message vanishes, small enough to stay in cache.
const DEFAULT_BATCH_ROWS: usize = 4096;

/// Each is a thread.
pub type Shards = Count<{ dwellbench_engine::MAX_SHARDS }>;
pub type BatchRows = Count<MAX_BATCH_ROWS>;

#[derive(Clone, Copy, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LoadSettings {
    pub rate: Rate,
    /// Without it, the target chooses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shards: Option<Shards>,
    pub batch_rows: BatchRows,
}

impl Default for LoadSettings {
    fn default() -> Self {
        Self { rate: Rate::Max, shards: None, batch_rows: Count(DEFAULT_BATCH_ROWS) }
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
