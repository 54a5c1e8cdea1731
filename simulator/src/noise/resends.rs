//! Copies of a message whose ack was lost.

use dwellbench_proto::{FleetTime, Span};

use super::{On, Table};
use crate::random::mix;
use crate::row::SimRow;
use crate::settings::Place;
use crate::{Lengths, Probability, SettingError};

noise_table! {
    /// Copies of a message whose ack was lost.
    Resends {
        /// The chance that a message is sent again.
        probability: Probability = Probability(0.02),
        /// The chance that a copy is followed by another.
        again: Probability = Probability(0.13),
        /// The most copies of one message.
        max_copies: u32 = 12,
        /// The wait before each copy.
        gap: Lengths = Lengths::new(Span::from_secs(5), Span::from_mins(2)),
        /// The chance that a message's copies are stamped when they are sent.
        new_timestamp: Probability = Probability(0.0),
    }
}

impl Table for Resends {
    fn check(&self, place: &Place) -> Result<(), SettingError> {
        place.key("max_copies").within(self.max_copies, 1..=100)?;
        self.gap.check(&place.key("gap"))
    }
}

impl On<Resends> {
    #[inline]
    pub fn loses_ack(&self, key: u64) -> bool {
        self.settings.probability.hits(self.salt.bits(key))
    }

    /// The wait before each copy of a row whose ack was lost.
    pub fn gaps(&self, key: u64) -> impl Iterator<Item = Span> {
        let mut random = self.salt.stream(key);
        (0..self.settings.max_copies).map_while(move |copy| {
            (copy == 0 || random.chance(self.settings.again))
                .then(|| self.settings.gap.draw(&mut random))
        })
    }

    pub fn copy(&self, row: &SimRow, sent: FleetTime) -> SimRow {
        self.restamped(row, sent, self.settings.new_timestamp)
    }
}

impl<T> On<T> {
    /// A copy that by `chance` shows the time of sending, on a clock as wrong as it was before.
    pub(super) fn restamped(&self, row: &SimRow, sent: FleetTime, chance: Probability) -> SimRow {
        if row.timestamp == FleetTime::MIN || !chance.hits(mix(self.salt.bits(row.key))) {
            return *row;
        }
        SimRow { timestamp: row.timestamp + sent.since(row.true_time), ..*row }
    }
}
