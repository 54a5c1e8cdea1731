//! The `[fleet]` table.

use std::fmt;
use std::str::FromStr;

use dwellbench_proto::{FleetTime, ParseTimeError, Span};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Place, SettingError};
use crate::BufferSettings;

const MAX_DEVICES: u32 = 10_000_000;
const MAX_DURATION: Span = Span::from_hours(3650 * 24);
/// 2026-01-01T00:00:00Z.
const DEFAULT_START: FleetTime = FleetTime(1_767_225_600_000_000);
/// 2200-01-01T00:00:00Z.
const LATEST_START: FleetTime = FleetTime(7_258_118_400_000_000);

/// How many devices there are, and when they run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FleetSettings {
    /// The same seed gives the same rows.
    pub seed: u64,
    /// How many devices there are, in all groups together.
    pub devices: u32,
    /// How much fleet time passes.
    pub duration: Span,
    /// When it begins.
    pub start: Start,
    /// So many neighbouring devices share a gateway, and so its outages.
    pub gateway_size: u32,
    /// What a device does while its gateway is down.
    pub buffer: BufferSettings,
}

impl Default for FleetSettings {
    fn default() -> Self {
        Self {
            seed: 1,
            devices: 100,
            duration: Span::from_hours(1),
            start: Start::At(DEFAULT_START),
            gateway_size: 20,
            buffer: BufferSettings::default(),
        }
    }
}

impl FleetSettings {
    pub(crate) fn check(&self, place: &Place) -> Result<(), SettingError> {
        place.key("devices").within(self.devices, 1..=MAX_DEVICES)?;
        place.key("duration").within(self.duration, Span::from_millis(1)..=MAX_DURATION)?;
        place.key("start").within(self.start.resolve(), FleetTime(0)..=LATEST_START)?;
        place.key("gateway_size").within(self.gateway_size, 1..=MAX_DEVICES)?;
        self.buffer.check(&place.key("buffer"))
    }
}

/// When a fleet begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, schemars::JsonSchema)]
#[schemars(with = "String")]
pub enum Start {
    /// At a fixed time, so that every run gives the same rows.
    At(FleetTime),
    /// When the fleet is made.
    Now,
}

impl Start {
    /// The time that this means at present. Processes that share a fleet must share the answer.
    pub fn resolve(self) -> FleetTime {
        match self {
            Self::At(time) => time,
            Self::Now => FleetTime::wall_clock(),
        }
    }
}

impl fmt::Display for Start {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::At(time) => time.fmt(f),
            Self::Now => f.pad("now"),
        }
    }
}

impl FromStr for Start {
    type Err = ParseTimeError;

    fn from_str(text: &str) -> Result<Self, ParseTimeError> {
        if text.trim().eq_ignore_ascii_case("now") {
            Ok(Self::Now)
        } else {
            text.parse().map(Self::At)
        }
    }
}

impl Serialize for Start {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Start {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(StartVisitor)
    }
}

struct StartVisitor;

impl<'de> de::Visitor<'de> for StartVisitor {
    type Value = Start;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a time such as 2026-01-01T08:00:00Z, or \"now\"")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Start, E> {
        text.parse().map_err(E::custom)
    }

    /// TOML hands over a time without quotes as a map of one entry, which holds its text.
    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Start, A::Error> {
        match map.next_entry::<String, String>()? {
            Some((_, text)) => self.visit_str(&text),
            None => Err(de::Error::invalid_type(de::Unexpected::Map, &self)),
        }
    }
}
