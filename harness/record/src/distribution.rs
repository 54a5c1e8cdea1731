//! A histogram of wall times with its main percentiles.

use base64::prelude::{BASE64_STANDARD, Engine};
use dwellbench_proto::histogram::{self, Histogram};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Wall times: their percentiles, and the histogram that those came from.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Distribution {
    /// In microseconds.
    #[serde(flatten)]
    pub percentiles: Percentiles,
    /// Stored as the base64 of the V2 encoding of HDR histograms.
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    #[schemars(with = "String")]
    pub histogram_ns: Histogram,
}

/// In microseconds. A percentile is withheld unless a sample lies beyond it: p99 needs 100 samples.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "the percentiles are named after themselves")]
pub struct Percentiles {
    /// How many samples there are.
    pub count: u64,
    pub p50: Option<f64>,
    pub p90: Option<f64>,
    pub p99: Option<f64>,
    pub p999: Option<f64>,
    pub max: Option<f64>,
}

impl Distribution {
    /// The microseconds that this share of the samples does not exceed. Short of the greatest, it
    /// is withheld unless a sample lies beyond it.
    pub fn at(&self, share: f64) -> Option<f64> {
        quantile(&self.histogram_ns, share)
    }
}

/// Without samples.
impl Default for Distribution {
    fn default() -> Self {
        histogram::new().into()
    }
}

impl From<Histogram> for Distribution {
    fn from(histogram_ns: Histogram) -> Self {
        Self { percentiles: Percentiles::from(&histogram_ns), histogram_ns }
    }
}

impl From<&Histogram> for Percentiles {
    fn from(nanoseconds: &Histogram) -> Self {
        let [p50, p90, p99, p999, max] =
            [0.5, 0.9, 0.99, 0.999, 1.0].map(|share| quantile(nanoseconds, share));
        Self { count: nanoseconds.len(), p50, p90, p99, p999, max }
    }
}

fn quantile(nanoseconds: &Histogram, share: f64) -> Option<f64> {
    let samples_needed = if share < 1.0 { (1.0 - share).recip().round() } else { 1.0 };
    (nanoseconds.len() as f64 >= samples_needed)
        .then(|| nanoseconds.value_at_quantile(share) as f64 / 1e3)
}

fn to_base64<S: Serializer>(histogram: &Histogram, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(histogram::encode(histogram)))
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Histogram, D::Error> {
    let text = String::deserialize(deserializer)?;
    let bytes = BASE64_STANDARD.decode(text).map_err(de::Error::custom)?;
    histogram::decode(&bytes).map_err(de::Error::custom)
}
