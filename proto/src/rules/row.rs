//! The further rules of layers 1 and 2, each with the text by which users write it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::clean;
use crate::{FleetTime, MAX_TEXT_BYTES, id_hash};

/// What makes two rows of a device copies of each other.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[non_exhaustive]
pub enum DedupKey {
    /// They have the same event id.
    #[default]
    #[serde(rename = "id")]
    Id,
    /// They have the same event id and timestamp.
    #[serde(rename = "id+timestamp")]
    IdAndTimestamp,
    /// They have the same sensor and timestamp. A row then needs no event id.
    #[serde(rename = "timestamp")]
    Timestamp,
}

impl DedupKey {
    /// Every key, the default first.
    pub const ALL: [Self; 3] = [Self::Id, Self::IdAndTimestamp, Self::Timestamp];

    /// Returns whether the event id is part of the key. A row without one is then malformed.
    pub fn has_id(self) -> bool {
        self != Self::Timestamp
    }

    /// Returns whether the timestamp is part of the key.
    pub fn has_timestamp(self) -> bool {
        self != Self::Id
    }

    /// Returns the protocol's hash of a row's key, which is the same in every release.
    #[inline]
    pub fn hash(self, event_id: &[u8], sensor: &str, timestamp: FleetTime) -> u64 {
        let of_text = id_hash(if self.has_id() { event_id } else { sensor.as_bytes() });
        if !self.has_timestamp() {
            return of_text;
        }
        id_hash([of_text.to_le_bytes(), timestamp.0.to_le_bytes()].as_flattened())
    }
}

impl fmt::Display for DedupKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Id => "id",
            Self::IdAndTimestamp => "id+timestamp",
            Self::Timestamp => "timestamp",
        })
    }
}

impl FromStr for DedupKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        let typed = text.replace(' ', "").to_lowercase();
        let found = Self::ALL.into_iter().find(|key| key.to_string() == typed);
        found.ok_or("write id, id+timestamp or timestamp")
    }
}

/// How many decimals a value keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "NumberOrText", into = "NumberOrText")]
#[schemars(inline, with = "String", extend("type" = ["string", "integer"]))]
pub struct Decimals(Option<u8>);

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "write a whole number from 0 to 15, or \"none\"")]
enum NumberOrText {
    Number(i64),
    Text(String),
}

impl Decimals {
    /// A double has no more digits.
    const MOST: u8 = 15;

    /// Returns the power of ten by which a value is multiplied before it is rounded to a whole
    /// number, or `None` if values are left as they are.
    pub fn scale(self) -> Option<f64> {
        self.0.map(|decimals| 10_u64.pow(decimals.into()) as f64)
    }
}

impl Default for Decimals {
    fn default() -> Self {
        Self(Some(1))
    }
}

impl fmt::Display for Decimals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.map_or_else(|| "none".to_owned(), |decimals| decimals.to_string()))
    }
}

impl FromStr for Decimals {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        match text.trim().parse() {
            Ok(decimals @ ..=Self::MOST) => Ok(Self(Some(decimals))),
            _ if text.trim().eq_ignore_ascii_case("none") => Ok(Self(None)),
            _ => Err("write a whole number from 0 to 15, or \"none\""),
        }
    }
}

impl TryFrom<NumberOrText> for Decimals {
    type Error = &'static str;

    fn try_from(given: NumberOrText) -> Result<Self, &'static str> {
        match given {
            NumberOrText::Number(number) => number.to_string().parse(),
            NumberOrText::Text(text) => text.parse(),
        }
    }
}

impl From<Decimals> for NumberOrText {
    fn from(decimals: Decimals) -> Self {
        decimals.0.map_or_else(|| Self::Text(decimals.to_string()), |it| Self::Number(it.into()))
    }
}

/// A status that follows a value, such as `HOT>200,OK<198` or `temperature:HOT>200,OK<198`.
/// Between the two limits, and at either, a row has no status.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(inline, with = "String")]
pub struct StatusFrom {
    sensor: Option<String>,
    above: (String, f64),
    below: (String, f64),
}

/// The limits are finite, so each equals itself.
impl Eq for StatusFrom {}

const STATUS_FROM_FORM: &str = "write a status for each side, like 'HOT>200,OK<198' or \
                                'temperature:HOT>200,OK<198', with a point before any decimals";

impl StatusFrom {
    /// Takes each side's status and limit. It refuses a rule that its own text could not express.
    pub fn new(
        sensor: Option<&str>,
        above: (&str, f64),
        below: (&str, f64),
    ) -> Result<Self, &'static str> {
        let [above, below] = [above, below].map(|(status, limit)| (clean(status), limit));
        let is_name =
            |name: &str| (1..=MAX_TEXT_BYTES).contains(&name.len()) && name == name.trim();
        let is_side = |(status, limit): &(String, f64)| {
            is_name(status) && !status.contains([':', ',', '<', '>']) && limit.is_finite()
        };
        if !(is_side(&above) && is_side(&below) && sensor.is_none_or(is_name)) {
            Err(STATUS_FROM_FORM)
        } else if above.0 == below.0 {
            Err("both sides have the same status, so it could never change; name two")
        } else if above.1 < below.1 {
            Err("a value between the limits would have both statuses; the limit after > must be \
                 at least that after <")
        } else {
            Ok(Self { sensor: sensor.map(str::to_owned), above, below })
        }
    }

    /// If the rule names a sensor, the rows of other sensors get no status.
    pub fn sensor(&self) -> Option<&str> {
        self.sensor.as_deref()
    }

    /// Returns the status of high values, and the limit that they exceed.
    pub fn above(&self) -> (&str, f64) {
        (&self.above.0, self.above.1)
    }

    /// Returns the status of low values, and the limit that they stay under.
    pub fn below(&self) -> (&str, f64) {
        (&self.below.0, self.below.1)
    }
}

impl fmt::Display for StatusFrom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { sensor, above: (high, above), below: (low, below) } = self;
        let sensor = sensor.as_ref().map(|sensor| format!("{sensor}:")).unwrap_or_default();
        write!(f, "{sensor}{high}>{above},{low}<{below}")
    }
}

impl FromStr for StatusFrom {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        let (sensor, sides) =
            text.rsplit_once(':').map_or((None, text), |(name, sides)| (Some(name.trim()), sides));
        let (first, second) = sides.split_once(',').ok_or(STATUS_FROM_FORM)?;
        let side = |sign: char| {
            let (status, limit) = first.split_once(sign).or_else(|| second.split_once(sign))?;
            Some((status, limit.trim().parse().ok()?))
        };
        let (above, below) = side('>').zip(side('<')).ok_or(STATUS_FROM_FORM)?;
        Self::new(sensor, above, below)
    }
}

impl TryFrom<String> for StatusFrom {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, &'static str> {
        text.parse()
    }
}

impl From<StatusFrom> for String {
    fn from(rule: StatusFrom) -> Self {
        rule.to_string()
    }
}
