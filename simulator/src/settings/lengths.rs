//! How long something lasts when it is not always the same.

use std::fmt;

use dwellbench_proto::Span;
use rand_distr::{Distribution, StandardNormal};
use serde::de::value::MapAccessDeserializer;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::error::SHORTEST_PERIOD;
use super::{Place, SettingError};
use crate::random::{Random, normal_quantiles};

/// So many standard deviations above its median lies a normal distribution's 99th percentile.
const P99_DEVIATIONS: f64 = 2.326_348;

/// A long-tailed (log-normal) distribution of durations. A duration alone stands for the median.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, remote = "Self")]
#[schemars(extend("type" = ["object", "string"]))]
pub struct Lengths {
    /// Half are shorter.
    pub median: Span,
    /// One in a hundred is longer. Without it, all are as long as the median.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub p99: Option<Span>,
    /// Shorter ones are raised to this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min: Option<Span>,
    /// Longer ones are cut to this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max: Option<Span>,
}

impl Serialize for Lengths {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Lengths {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TableOrMedian)
    }
}

struct TableOrMedian;

impl<'de> de::Visitor<'de> for TableOrMedian {
    type Value = Lengths;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "a duration such as \"5m\", or a table such as { median = \"5m\", p99 = \"1h\" }",
        )
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Lengths, E> {
        Ok(Lengths { median: text.parse().map_err(E::custom)?, p99: None, min: None, max: None })
    }

    fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<Lengths, A::Error> {
        Lengths::deserialize(MapAccessDeserializer::new(table))
    }
}

impl Lengths {
    pub(crate) const fn new(median: Span, p99: Span) -> Self {
        Self { median, p99: Some(p99), min: None, max: None }
    }

    pub(crate) fn check(&self, place: &Place) -> Result<(), SettingError> {
        let median = self.median;
        place.key("median").period(median)?;
        for (key, upper) in [("p99", self.p99), ("max", self.max)] {
            place.key(key).require(
                upper.is_none_or(|upper| upper >= median),
                format_args!("{key} is below the median; write at least \"{median}\""),
            )?;
        }
        place.key("min").require(
            self.shortest() <= median,
            format_args!("min is above the median; write at most \"{median}\""),
        )
    }

    pub(crate) fn shortest(&self) -> Span {
        self.min.unwrap_or_default().max(SHORTEST_PERIOD)
    }

    pub(crate) fn draw(&self, random: &mut Random) -> Span {
        self.at(StandardNormal.sample(&mut random.0))
    }

    /// Draws the length of the one that is under way at a random time, which favours long ones.
    pub(crate) fn draw_by_time(&self, random: &mut Random) -> Span {
        let ratio = self.p99.map_or(1.0, |p99| p99.as_secs_f64() / self.median.as_secs_f64());
        let deviations: f64 = StandardNormal.sample(&mut random.0);
        self.at(deviations + ratio.ln() / P99_DEVIATIONS)
    }

    /// The length that lies so many standard deviations from the median.
    pub(crate) fn at(&self, deviations: f64) -> Span {
        let median = self.median.as_secs_f64();
        let ratio = self.p99.map_or(1.0, |p99| p99.as_secs_f64() / median);
        Span::from_secs_f64(median * ratio.powf(deviations / P99_DEVIATIONS))
            .clamp(self.shortest(), self.max.unwrap_or(Span::UNLIMITED))
    }

    pub(crate) fn mean_secs(&self) -> f64 {
        let points = normal_quantiles().iter().skip(4).step_by(8);
        let count = points.len() as f64;
        points.map(|deviations| self.at(*deviations).as_secs_f64()).sum::<f64>() / count
    }
}
