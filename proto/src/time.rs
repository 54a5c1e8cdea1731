//! Fleet time: the clock that the layers see. Wall time is `std::time`.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// An instant of fleet time, in microseconds since 1970 in UTC. Arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, JsonSchema)]
#[schemars(with = "String")]
pub struct FleetTime(pub i64);

/// A length of fleet time, never negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, JsonSchema)]
#[schemars(with = "String", extend("type" = ["string", "integer"], "maximum" = 0, "pattern" = r"[A-Za-zµ:]|^\s*0\s*$"))]
pub struct Span(i64);

/// Why some text is not a time or a duration, and what to write instead.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseTimeError(String);

impl FleetTime {
    /// Before every time. On the wire it stands for a missing one.
    pub const MIN: Self = Self(i64::MIN);
    /// After every time.
    pub const MAX: Self = Self(i64::MAX);

    /// What the wall clock shows.
    pub fn wall_clock() -> Self {
        Self(jiff::Timestamp::now().as_microsecond())
    }

    /// How long after `earlier` this is; zero if it is not after.
    #[inline]
    pub fn since(self, earlier: Self) -> Span {
        Span::from_micros(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Span> for FleetTime {
    type Output = Self;

    #[inline]
    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add(span.0))
    }
}

impl Sub<Span> for FleetTime {
    type Output = Self;

    #[inline]
    fn sub(self, span: Span) -> Self {
        Self(self.0.saturating_sub(span.0))
    }
}

/// RFC 3339 in UTC. A time outside the years that it can express is written as a count.
impl fmt::Display for FleetTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match jiff::Timestamp::from_microsecond(self.0) {
            Ok(time) => f.pad(&time.to_string()),
            Err(_) => f.pad(&format!("{}us", self.0)),
        }
    }
}

impl FromStr for FleetTime {
    type Err = ParseTimeError;

    /// A time without a zone is UTC, and digits past the microsecond are cut.
    fn from_str(text: &str) -> Result<Self, ParseTimeError> {
        let text = text.trim();
        if let Some(Ok(micros)) = text.strip_suffix("us").map(str::parse) {
            return Ok(Self(micros));
        }
        let in_utc = || jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok();
        let time = text.parse::<jiff::Timestamp>().ok().or_else(in_utc);
        time.and_then(|time| i64::try_from(time.as_nanosecond().div_euclid(1000)).ok())
            .map(Self)
            .ok_or_else(|| {
                ParseTimeError(format!(
                    "{text:?} is not a time; write it like 2026-01-01T08:00:00Z"
                ))
            })
    }
}

/// Largest first, as they are printed.
const UNITS: [(&str, i64); 6] = [
    ("d", 86_400_000_000),
    ("h", 3_600_000_000),
    ("m", 60_000_000),
    ("s", 1_000_000),
    ("ms", 1_000),
    ("us", 1),
];

impl Span {
    /// No time at all.
    pub const ZERO: Self = Self(0);
    /// Longer than any other.
    pub const UNLIMITED: Self = Self(i64::MAX);

    /// A negative count gives zero.
    #[inline]
    pub const fn from_micros(micros: i64) -> Self {
        Self(if micros < 0 { 0 } else { micros })
    }

    /// So many milliseconds.
    pub const fn from_millis(millis: i64) -> Self {
        Self::from_micros(millis.saturating_mul(1000))
    }

    /// So many seconds.
    pub const fn from_secs(seconds: i64) -> Self {
        Self::from_micros(seconds.saturating_mul(1_000_000))
    }

    /// So many minutes.
    pub const fn from_mins(minutes: i64) -> Self {
        Self::from_secs(minutes.saturating_mul(60))
    }

    /// So many hours.
    pub const fn from_hours(hours: i64) -> Self {
        Self::from_secs(hours.saturating_mul(3600))
    }

    /// So many seconds, to the nearest microsecond.
    #[expect(clippy::cast_possible_truncation, reason = "the cast saturates, as a span does")]
    pub fn from_secs_f64(seconds: f64) -> Self {
        Self::from_micros((seconds * 1e6).round() as i64)
    }

    /// In microseconds.
    #[inline]
    pub const fn micros(self) -> i64 {
        self.0
    }

    /// In seconds.
    pub fn as_secs_f64(self) -> f64 {
        self.0 as f64 / 1e6
    }

    /// The same length of wall time, for settings that are about the wall clock.
    pub fn as_wall(self) -> Duration {
        Duration::from_micros(self.0.unsigned_abs())
    }
}

/// Exact, and readable by [`FromStr`]: `1h30m`, `2.5s`, `500ms`, `0s`, `unlimited`.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::UNLIMITED {
            return f.pad("unlimited");
        }
        let mut parts = Vec::new();
        let mut rest = self.0;
        for (unit, size) in UNITS {
            let takes_fraction = size <= 1_000_000;
            if rest >= size && takes_fraction {
                parts.push(format!("{}{unit}", rest as f64 / size as f64));
                rest = 0;
            } else if rest >= size {
                parts.push(format!("{}{unit}", rest / size));
                rest %= size;
            }
        }
        f.pad(&if parts.is_empty() { "0s".to_owned() } else { parts.concat() })
    }
}

impl FromStr for Span {
    type Err = ParseTimeError;

    fn from_str(text: &str) -> Result<Self, ParseTimeError> {
        let text = text.trim();
        let micros = match text {
            "0" => Some(0),
            "unlimited" => Some(i64::MAX),
            _ if text.contains(':') => parse_clock_face(text),
            _ => parse_with_units(text),
        };
        micros.map(Self).ok_or_else(|| {
            ParseTimeError(if text.starts_with('-') {
                format!("the duration {text} is negative; write 0 or more")
            } else if text.parse::<f64>().is_ok() {
                format!("the duration {text} has no unit; write \"{text}s\" or \"{text}m\"")
            } else {
                format!(
                    "{text:?} is not a duration; write it like 500ms, 90s, 2m, 1.5h, 1d, 1h30m \
                     or 00:02:00"
                )
            })
        })
    }
}

fn parse_clock_face(text: &str) -> Option<i64> {
    let [hours, minutes, seconds] = text.split(':').collect::<Vec<_>>()[..] else { return None };
    parse_with_units(&format!("{hours}h{minutes}m{seconds}s"))
}

fn parse_with_units(mut text: &str) -> Option<i64> {
    let mut total = 0_i64;
    loop {
        let (number, rest) = text.split_at(text.find(char::is_alphabetic)?);
        let (unit, rest) =
            rest.split_at(rest.find(|c: char| !c.is_alphabetic()).unwrap_or(rest.len()));
        let (_, size) = UNITS.iter().find(|(name, _)| *name == unit)?;
        total = total.checked_add(scale_decimal(number.trim(), *size)?)?;
        if rest.is_empty() {
            return Some(total);
        }
        text = rest;
    }
}

/// Multiplies in integers, so that `0.1h` is exactly six minutes.
fn scale_decimal(number: &str, size: i64) -> Option<i64> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = i128::from(format!("{whole}{fraction}").parse::<u64>().ok()?);
    let divisor = 10_i128.checked_pow(fraction.len().try_into().ok()?)?;
    (digits * i128::from(size) / divisor).try_into().ok()
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Serialize for FleetTime {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for FleetTime {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(SpanVisitor)
    }
}

/// Takes numbers too, so that a bare one is answered with the advice to add a unit.
struct SpanVisitor;

impl de::Visitor<'_> for SpanVisitor {
    type Value = Span;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a duration in quotes, such as \"90s\", \"2m\" or \"1h30m\"")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Span, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Span, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Span, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Span, E> {
        self.visit_str(&number.to_string())
    }
}
