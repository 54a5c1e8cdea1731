//! What can become of a row, and how rows are counted.

use std::iter::Sum;
use std::ops::{AddAssign, Index, IndexMut};

use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{FleetTime, pb};

/// Every row gets exactly one fate: the first of these that fits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Fate {
    /// An id is empty, or the timestamp is missing.
    Malformed,
    /// Stamped too far in the future.
    Quarantined,
    /// A heartbeat or a calibration row.
    Ignored,
    /// An alarm message.
    Alarm,
    /// Of a kind that has no route.
    Unrecognised,
    /// A copy of a row kept within the lookback.
    Duplicate,
    /// Telemetry that reaches the views.
    Kept,
    /// Arrived while a policy was made to fail, which goes before all the others.
    PolicyFailed,
}

impl Fate {
    /// Those of a pipeline that does not fail, in order of precedence.
    pub const ALL: [Self; 7] = [
        Self::Malformed,
        Self::Quarantined,
        Self::Ignored,
        Self::Alarm,
        Self::Unrecognised,
        Self::Duplicate,
        Self::Kept,
    ];

    pub(crate) const EVERY: [Self; 8] = {
        let [a, b, c, d, e, f, g] = Self::ALL;
        [a, b, c, d, e, f, g, Self::PolicyFailed]
    };

    /// The name of its count in every output.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Malformed => "malformed",
            Self::Quarantined => "quarantined",
            Self::Ignored => "ignored",
            Self::Alarm => "alarms",
            Self::Unrecognised => "unrecognised",
            Self::Duplicate => "duplicates",
            Self::Kept => "kept",
            Self::PolicyFailed => "policy_failed",
        }
    }
}

/// Rows by fate. Serialized, it has `rows` and then each fate by its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts([u64; Fate::EVERY.len()]);

impl Counts {
    /// All rows, whatever their fate.
    pub fn rows(&self) -> u64 {
        self.0.iter().sum()
    }

    /// The fates to show, with their rows: `policy_failed` only if there are any.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Fate, u64)> {
        let counts = Fate::EVERY.into_iter().map(|fate| (fate, self[fate]));
        counts.filter(|(fate, rows)| *fate != Fate::PolicyFailed || *rows > 0)
    }
}

impl Index<Fate> for Counts {
    type Output = u64;

    #[inline]
    fn index(&self, fate: Fate) -> &u64 {
        &self.0[fate as usize]
    }
}

impl IndexMut<Fate> for Counts {
    #[inline]
    fn index_mut(&mut self, fate: Fate) -> &mut u64 {
        &mut self.0[fate as usize]
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        for fate in Fate::EVERY {
            self[fate] += other[fate];
        }
    }
}

impl Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.for_each(|part| total += part);
        total
    }
}

/// Converts to and from the protocol's message, given its fields in the order of [`Fate`].
macro_rules! convert_counts {
    ($($fate:ident)*) => {
        impl From<pb::FateCounts> for Counts {
            fn from(pb::FateCounts { $($fate),* }: pb::FateCounts) -> Self {
                Self([$($fate),*])
            }
        }

        impl From<Counts> for pb::FateCounts {
            fn from(Counts([$($fate),*]): Counts) -> Self {
                Self { $($fate),* }
            }
        }
    };
}

convert_counts!(malformed quarantined ignored alarms unrecognised duplicates kept policy_failed);

impl Serialize for Counts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("rows", &self.rows())?;
        for (fate, rows) in self.iter() {
            map.serialize_entry(fate.name(), &rows)?;
        }
        map.end()
    }
}

impl<'de> Deserialize<'de> for Counts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let named = std::collections::BTreeMap::<String, u64>::deserialize(deserializer)?;
        Ok(Self(Fate::EVERY.map(|fate| named.get(fate.name()).copied().unwrap_or(0))))
    }
}

/// The protocol's hash of an id, the same in every release.
#[inline]
pub fn id_hash(id: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(id)
}

/// What one kept row adds to [`pb::DeviceFates::kept_digest`], given the [`id_hash`] of its event id.
#[inline]
pub fn kept_digest(event_id_hash: u64, timestamp: FleetTime, arrival: FleetTime) -> u64 {
    event_id_hash.wrapping_add_signed(timestamp.0).rotate_left(32) ^ arrival.0.cast_unsigned()
}
