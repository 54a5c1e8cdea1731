//! A number from 0 to 1.

use serde::{Deserialize, Serialize};

/// A chance or a share, from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "f64", into = "f64")]
#[schemars(extend("minimum" = 0, "maximum" = 1))]
pub struct Probability(pub(crate) f64);

impl Probability {
    /// Whether 64 random bits make it happen.
    #[inline]
    pub(crate) fn hits(self, bits: u64) -> bool {
        crate::random::fraction(bits) < self.0
    }
}

impl TryFrom<f64> for Probability {
    type Error = String;

    fn try_from(number: f64) -> Result<Self, String> {
        if (0.0..=1.0).contains(&number) {
            Ok(Self(number))
        } else if (1.0..=100.0).contains(&number) {
            let share = (number * 1e6).round() / 1e8;
            Err(format!("a probability is at most 1; for {number}% write {share}"))
        } else {
            Err(format!("{number} is not a probability; write a number from 0 to 1"))
        }
    }
}

impl From<Probability> for f64 {
    fn from(probability: Probability) -> Self {
        probability.0
    }
}
