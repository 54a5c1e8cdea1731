//! Devices whose messages have no event id.

use super::{On, Table};
use crate::Probability;

noise_table! {
    /// Devices whose messages have no event id. Only the dedup key `timestamp` keeps their rows.
    NoIds {
        /// The share of devices that send none.
        devices: Probability = Probability(1.0),
    }
}

impl Table for NoIds {}

impl On<NoIds> {
    pub fn strikes(&self, device: u32) -> bool {
        self.salt.stream(device).chance(self.settings.devices)
    }
}
