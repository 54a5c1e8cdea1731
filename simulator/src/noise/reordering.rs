//! Messages that are held back on the way, so that later ones overtake them.

use dwellbench_proto::Span;

use super::{On, Table};
use crate::settings::Place;
use crate::{Lengths, NoiseCounts, Probability, SettingError};

noise_table! {
    /// Messages that are held back on the way, so that later ones overtake them.
    Reordering {
        /// The chance that a message is held back.
        probability: Probability = Probability(0.005),
        /// For how long.
        lasts: Lengths = Lengths::new(Span::from_secs(15), Span::from_mins(3)),
    }
}

impl Table for Reordering {
    fn check(&self, place: &Place) -> Result<(), SettingError> {
        self.lasts.check(&place.key("lasts"))
    }
}

impl On<Reordering> {
    /// For how long a row is held back, if it is.
    #[inline]
    pub fn hold(&self, key: u64, counts: &mut NoiseCounts) -> Option<Span> {
        self.settings.probability.hits(self.salt.bits(key)).then(|| {
            counts.reordered_rows += 1;
            self.settings.lasts.draw(&mut self.salt.stream(key))
        })
    }
}
