//! Compares one device's rows of one layer with those of the model.

use std::fmt::Display;

use super::Tally;
use crate::Digest;
use crate::digest::{mix, text_hash};

/// A row of some layer's output. It is displayed in words.
pub(super) trait Output: Display + PartialEq {
    /// Two rows with one key are the same row, rightly or wrongly answered.
    type Key: Ord;

    fn key(&self) -> Self::Key;

    /// A hash of whatever must be exactly equal.
    fn hash(&self) -> u64;

    /// Whether the protocol lets `next` follow this row.
    fn may_precede(&self, next: &Self) -> bool {
        self.key() <= next.key()
    }

    /// Whether `found` is a right answer for this row of the model.
    fn accepts(&self, found: &Self) -> bool {
        self == found
    }

    /// Whether the target need not have this row of the model.
    fn may_be_absent(&self) -> bool {
        false
    }
}

impl Tally {
    /// Takes the model's rows in order of their keys, and the target's as it gave them.
    pub(super) fn diff<T: Output>(&mut self, device: &str, expected: &[T], found: &[T]) {
        let device_hash = text_hash(device);
        for row in found {
            self.digest += Digest(mix([device_hash, row.hash()]));
        }
        if expected.len() == found.len() && expected.iter().zip(found).all(|(e, f)| e.accepts(f)) {
            return;
        }
        if let Some([first, second]) = found.array_windows().find(|[a, b]| !a.may_precede(b)) {
            let found = format_args!("{first} ahead of {second}");
            self.differ(Some(device), Some(&"rows in order"), Some(&found));
        }
        let mut rows: Vec<_> = expected.iter().map(|row| (Side::Model, row)).collect();
        rows.extend(found.iter().map(|row| (Side::Target, row)));
        rows.sort_by_key(|(_, row)| row.key());
        for same_key in rows.chunk_by(|(_, a), (_, b)| a.key() == b.key()) {
            let of = |wanted| same_key.iter().filter(move |(side, _)| *side == wanted);
            let found = of(Side::Target).map(|(_, row)| *row).collect();
            self.diff_one_key(device, of(Side::Model).map(|(_, row)| *row).collect(), found);
        }
    }

    fn diff_one_key<T: Output>(&mut self, device: &str, mut expected: Vec<&T>, mut found: Vec<&T>) {
        expected.retain(|row| {
            let accepted = found.iter().rposition(|other| row.accepts(other));
            accepted.map(|place| found.remove(place)).is_none()
        });
        let mut found = found.into_iter().map(|row| row as &dyn Display);
        for row in expected {
            let instead = found.next();
            if instead.is_some() || !row.may_be_absent() {
                self.differ(Some(device), Some(row), instead);
            }
        }
        found.for_each(|row| self.differ(Some(device), None, Some(row)));
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Model,
    Target,
}
