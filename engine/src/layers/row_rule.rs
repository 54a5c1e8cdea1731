//! The further rules of a row: its decimals, a status from its value, and its dedup key.

use dwellbench_proto::{DedupKey, RowRules};

use super::clean::round_to;
use super::{Label, Labels, Reading};

/// The row rules of one device, with its statuses as labels.
#[derive(Clone, Debug)]
pub struct RowRule {
    key: DedupKey,
    scale: Option<f64>,
    limits: Option<Limits>,
}

#[derive(Clone, Debug)]
struct Limits {
    sensor: Option<String>,
    above: (Label, f64),
    below: (Label, f64),
}

impl RowRule {
    /// Adds the statuses that the rules can give to `labels`.
    pub fn new(rules: &RowRules, labels: &mut Labels) -> Self {
        let limits = rules.status_from.as_ref().map(|rule| {
            let [above, below] =
                [rule.above(), rule.below()].map(|(status, limit)| (labels.label(status), limit));
            Limits { sensor: rule.sensor().map(str::to_owned), above, below }
        });
        Self { key: rules.dedup_key, scale: rules.decimals.scale(), limits }
    }

    /// Returns the dedup key.
    pub fn key(&self) -> DedupKey {
        self.key
    }

    /// Takes a reading of this sensor as it was sent. Rounds its value, and decides its status.
    #[inline]
    pub fn apply(&self, reading: Reading, sensor: &str) -> Reading {
        let value = match self.scale {
            Some(scale) => round_to(reading.value, scale),
            // Adding zero turns a negative zero into the positive one.
            None if reading.value.is_finite() => reading.value + 0.0,
            None => f64::NAN,
        };
        let status = match &self.limits {
            None => reading.status,
            Some(Limits { sensor: Some(named), .. }) if named != sensor => Label::NONE,
            Some(Limits { above: (status, limit), .. }) if value > *limit => *status,
            Some(Limits { below: (status, limit), .. }) if value < *limit => *status,
            Some(_) => Label::NONE,
        };
        Reading { status, value, ..reading }
    }
}
