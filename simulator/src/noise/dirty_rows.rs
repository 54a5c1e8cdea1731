//! Rows that need cleaning, or are beyond it.

use dwellbench_proto::{Dictionaries, FleetTime};

use super::{On, Table};
use crate::random::{self, Salt};
use crate::row::SimRow;
use crate::settings::Place;
use crate::{NoiseCounts, Probability, SettingError};

noise_table! {
    /// Rows that need cleaning, or are beyond it. Each key is a message's chance of that one flaw.
    DirtyRows {
        /// The status in lower case and the kind in upper case.
        case: Probability = Probability(0.005),
        /// White space around status and kind.
        padding: Probability = Probability(0.005),
        /// An empty event id.
        empty_event_id: Probability = Probability(0.0002),
        /// An empty device id.
        empty_device_id: Probability = Probability(0.0002),
        /// No timestamp.
        missing_timestamp: Probability = Probability(0.0002),
    }
}

impl DirtyRows {
    fn chances(&self) -> [f64; 5] {
        [self.case, self.padding, self.empty_event_id, self.empty_device_id, self.missing_timestamp]
            .map(f64::from)
    }
}

impl Table for DirtyRows {
    fn check(&self, place: &Place) -> Result<(), SettingError> {
        place.require(
            self.chances().iter().sum::<f64>() <= 1.0 + 1e-9,
            "a message has at most one flaw; lower the chances so that they add up to 1 or less",
        )
    }
}

#[derive(Debug)]
pub struct Dirt {
    salt: Salt,
    chances: [f64; 5],
    any: Probability,
    /// How far a clean code is from that in the other case, and that from the padded one.
    kinds: u16,
    statuses: u16,
}

impl Dirt {
    pub(super) fn new(on: &On<DirtyRows>, labels: &mut Dictionaries) -> Self {
        let chances = on.settings.chances();
        Self {
            salt: on.salt,
            chances,
            any: Probability(chances.iter().sum()),
            kinds: add_spellings(&mut labels.kinds, str::to_ascii_uppercase),
            statuses: add_spellings(&mut labels.statuses, str::to_ascii_lowercase),
        }
    }

    #[inline(always)]
    pub fn soil(&self, row: &mut SimRow, counts: &mut NoiseCounts) {
        let bits = self.salt.bits(row.key);
        if !self.any.hits(bits) {
            return;
        }
        counts.dirty_rows += 1;
        match random::pick(&self.chances, random::mix(bits)) {
            0 => (row.kind, row.status) = (row.kind + self.kinds, row.status + self.statuses),
            1 => {
                (row.kind, row.status) =
                    (row.kind + 2 * self.kinds, row.status + 2 * self.statuses);
            }
            2 => row.lacks_event_id = true,
            3 => row.lacks_device_id = true,
            _ => row.timestamp = FleetTime::MIN,
        }
    }
}

/// Appends every label in the other case, then every label padded. Returns how many were clean.
fn add_spellings(dictionary: &mut Vec<String>, other_case: fn(&str) -> String) -> u16 {
    let clean = dictionary.clone();
    dictionary.extend(clean.iter().map(|label| other_case(label)));
    dictionary.extend(clean.iter().map(|label| format!(" {label} ")));
    clean.len().try_into().expect("groups and their states are limited")
}
