//! Messages that never arrive.

use super::{On, Table};
use crate::{NoiseCounts, Probability};

noise_table! {
    /// Messages that never arrive, and are not sent again.
    Loss {
        /// The chance that a message is lost.
        probability: Probability = Probability(0.001),
    }
}

impl Table for Loss {}

impl On<Loss> {
    #[inline]
    pub fn loses(&self, key: u64, counts: &mut NoiseCounts) -> bool {
        let is_lost = self.settings.probability.hits(self.salt.bits(key));
        counts.lost_rows += u64::from(is_lost);
        is_lost
    }
}
