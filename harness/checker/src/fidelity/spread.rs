//! How some lengths of fleet time are distributed.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use dwellbench_proto::Span;
use dwellbench_proto::histogram::{self, Histogram};
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// The leading bits by which an HDR histogram of three digits tells values apart.
const SIGNIFICANT_BITS: u32 = 11;

/// An HDR histogram of spans. It holds only the buckets in use, since a sweep has thousands of
/// these and one broken clock would stretch a dense one to 300 kB.
///
/// Serialized, it has `count`, `p50_s`, `p95_s`, `p99_s`, `p999_s`, `max_s` and `histogram_us`
/// (the V2 format in base64).
#[derive(Clone, Debug, Default, PartialEq, Eq, JsonSchema)]
#[schemars(with = "Written")]
pub struct Spread {
    /// Counts by the least value of their bucket.
    buckets: FxHashMap<u64, u64>,
    max: Span,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Written {
    count: u64,
    p50_s: Option<f64>,
    p95_s: Option<f64>,
    p99_s: Option<f64>,
    p999_s: Option<f64>,
    max_s: Option<f64>,
    /// The same, exactly.
    max_us: i64,
    histogram_us: String,
}

impl Spread {
    /// Adds a sample.
    pub fn record(&mut self, span: Span) {
        self.count_in_bucket(span.micros().unsigned_abs(), 1);
        self.max = self.max.max(span);
    }

    /// Adds every sample of `other`.
    pub fn merge(&mut self, other: &Self) {
        other.buckets.iter().for_each(|(micros, count)| self.count_in_bucket(*micros, *count));
        self.max = self.max.max(other.max);
    }

    /// How many samples there are.
    pub fn count(&self) -> u64 {
        self.buckets.values().sum()
    }

    /// The greatest sample, exactly.
    pub fn max(&self) -> Option<Span> {
        (!self.buckets.is_empty()).then_some(self.max)
    }

    /// What this share of the samples does not exceed, rounded up in its third digit. It is
    /// withheld unless a sample lies beyond it: 0.95 takes 20 samples, 0.99 takes 100.
    pub fn quantile(&self, share: f64) -> Option<Span> {
        let beyond = self.count() as f64 * (1.0 - share);
        // In binary, 1 - 0.9 is a little less than a tenth.
        (beyond > 1.0 - 1e-9).then(|| {
            let micros = self.histogram().value_at_quantile(share);
            Span::from_micros(micros.try_into().unwrap_or(i64::MAX)).min(self.max)
        })
    }

    /// The samples in microseconds.
    pub fn histogram(&self) -> Histogram {
        let mut dense = histogram::new();
        for (micros, count) in &self.buckets {
            histogram::record(&mut dense, *micros, *count);
        }
        dense
    }

    fn count_in_bucket(&mut self, micros: u64, count: u64) {
        let dropped = (u64::BITS - micros.leading_zeros()).saturating_sub(SIGNIFICANT_BITS);
        *self.buckets.entry(micros >> dropped << dropped).or_default() += count;
    }
}

impl Serialize for Spread {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let seconds = |share| self.quantile(share).map(Span::as_secs_f64);
        let written = Written {
            count: self.count(),
            p50_s: seconds(0.5),
            p95_s: seconds(0.95),
            p99_s: seconds(0.99),
            p999_s: seconds(0.999),
            max_s: self.max().map(Span::as_secs_f64),
            max_us: self.max.micros(),
            histogram_us: BASE64_STANDARD.encode(histogram::encode(&self.histogram())),
        };
        written.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Spread {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = Written::deserialize(deserializer)?;
        let bytes = BASE64_STANDARD.decode(written.histogram_us).map_err(de::Error::custom)?;
        let mut spread = Self { max: Span::from_micros(written.max_us), ..Self::default() };
        for bucket in histogram::decode(&bytes).map_err(de::Error::custom)?.iter_recorded() {
            spread.count_in_bucket(bucket.value_iterated_to(), bucket.count_at_value());
        }
        Ok(spread)
    }
}
