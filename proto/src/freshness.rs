//! The `[pipeline.batching]` and `[pipeline.materialization]` tables. They delay when rows are
//! visible, and change no final answer.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Pipeline, PipelineError, Span, pb};

/// An ingestion batching policy: a batch closes at the first of its limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Batching {
    /// How long it stays open.
    pub time: Span,
    /// How many rows fill it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<u64>,
    /// How many bytes of columns fill it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
}

/// How visible rows reach the views.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Materialization {
    /// The time between two materializations.
    pub every: Span,
    /// How a tile reads that says nothing else.
    pub reads: MaxAge,
}

/// A read takes only the materialized part of a view if that is younger than this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, schemars::JsonSchema)]
#[schemars(with = "String")]
pub struct MaxAge(pub Span);

/// Kusto's default time. Its other limits count files, or exceed what an engine holds back.
impl Default for Batching {
    fn default() -> Self {
        Self { time: Span::from_mins(5), rows: None, bytes: None }
    }
}

impl Default for Materialization {
    fn default() -> Self {
        Self { every: Span::from_mins(1), reads: MaxAge::FRESH }
    }
}

impl MaxAge {
    /// Nothing is young enough.
    pub const FRESH: Self = Self(Span::ZERO);
    /// Everything is.
    pub const MATERIALIZED: Self = Self(Span::UNLIMITED);
}

impl fmt::Display for MaxAge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::FRESH => f.pad("fresh"),
            Self::MATERIALIZED => f.pad("materialized"),
            Self(age) => age.fmt(f),
        }
    }
}

impl Serialize for MaxAge {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for MaxAge {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match String::deserialize(deserializer)?.trim() {
            "fresh" => Ok(Self::FRESH),
            "materialized" | "materialised" => Ok(Self::MATERIALIZED),
            age => age.parse().map(Self).map_err(|_| {
                de::Error::custom(format_args!(
                    "{age:?} is no way to read; write \"fresh\", \"materialized\" or a maximum age \
                     such as \"30s\""
                ))
            }),
        }
    }
}

impl Pipeline {
    /// Whether rows can be acked before they are through every layer.
    pub fn holds_rows_back(&self) -> bool {
        self.batching.is_some() || self.materialization.is_some()
    }

    /// The same without batching and materialization, which gives the same final answers.
    #[must_use]
    pub fn at_once(&self) -> Self {
        Self { batching: None, materialization: None, ..self.clone() }
    }

    pub(crate) fn validate_freshness(&self) -> Result<(), PipelineError> {
        let Batching { time, rows, bytes } = self.batching.unwrap_or_default();
        let every = self.materialization.unwrap_or_default().every;
        let zeros = [
            ("batching.time", time == Span::ZERO),
            ("batching.rows", rows == Some(0)),
            ("batching.bytes", bytes == Some(0)),
            ("materialization.every", every == Span::ZERO),
        ];
        let problem = "must be above 0; for no delay, leave its table out";
        let zero = zeros.into_iter().find(|(_, is_zero)| *is_zero);
        zero.map_or(Ok(()), |(key, _)| Err(PipelineError { key, problem }))
    }
}

impl TryFrom<pb::BatchingSettings> for Batching {
    type Error = PipelineError;

    fn try_from(given: pb::BatchingSettings) -> Result<Self, PipelineError> {
        let time = Self::default().time.or_wire("batching.time", given.time_us)?;
        Ok(Self { time, rows: given.rows, bytes: given.bytes })
    }
}

impl From<Batching> for pb::BatchingSettings {
    fn from(Batching { time, rows, bytes }: Batching) -> Self {
        Self { time_us: Some(time.micros()), rows, bytes }
    }
}

impl TryFrom<pb::MaterializationSettings> for Materialization {
    type Error = PipelineError;

    fn try_from(given: pb::MaterializationSettings) -> Result<Self, PipelineError> {
        Ok(Self {
            every: Self::default().every.or_wire("materialization.every", given.every_us)?,
            reads: MaxAge(Span::from_wire("materialization.reads", given.max_age_us)?),
        })
    }
}

impl From<Materialization> for pb::MaterializationSettings {
    fn from(Materialization { every, reads }: Materialization) -> Self {
        Self { every_us: Some(every.micros()), max_age_us: reads.0.micros() }
    }
}

impl pb::Tile {
    /// As it is written in scenarios and in every output.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Current => "current",
            Self::Levels => "levels",
            Self::Changes => "changes",
            Self::Flapping => "flapping",
            Self::Silent => "silent",
            Self::Hopping => "hopping",
            Self::Sessions => "sessions",
        }
    }
}
