//! A histogram of wall times with its main percentiles.

use base64::prelude::{BASE64_STANDARD, Engine};
use dwellbench_proto::histogram::{self, Histogram};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Wall times: their percentiles, and the histogram that those came from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Distribution {
    /// In microseconds.
    #[serde(flatten)]
    pub percentiles: Percentiles,
    /// Stored as the base64 of the V2 encoding of HDR histograms.
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    pub histogram_ns: Histogram,
}

/// In microseconds. A percentile is withheld unless a sample lies beyond it: p99 needs 100 samples.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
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
        let count = nanoseconds.len();
        let at = |quantile, samples_needed| {
            (count >= samples_needed).then(|| nanoseconds.value_at_quantile(quantile) as f64 / 1e3)
        };
        Self {
            count,
            p50: at(0.5, 2),
            p90: at(0.9, 10),
            p99: at(0.99, 100),
            p999: at(0.999, 1000),
            max: at(1.0, 1),
        }
    }
}

fn to_base64<S: Serializer>(histogram: &Histogram, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(histogram::encode(histogram)))
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Histogram, D::Error> {
    let text = String::deserialize(deserializer)?;
    let bytes = BASE64_STANDARD.decode(text).map_err(de::Error::custom)?;
    histogram::decode(&bytes).map_err(de::Error::custom)
}
