//! Compares one device's rows of one layer with those of the model.

use std::fmt::Display;

use super::Tally;
use crate::digest::{mix, text_hash};
use crate::{Digest, Liberty};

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

/// Takes a row that names a key and all that was answered under it, and says what explains that.
pub(super) type Excuse<'e, T> = &'e dyn Fn(&T, &[&T]) -> Option<Liberty>;

pub(super) fn no_excuse<T>(_: &T, _: &[&T]) -> Option<Liberty> {
    None
}

impl Tally {
    /// Takes the model's rows in order of their keys, and the target's as it gave them.
    pub(super) fn diff<T: Output>(&mut self, device: &str, expected: &[T], found: &[T]) {
        self.diff_unless(device, expected, found, &no_excuse);
    }

    /// The same, for a target that may take liberties.
    pub(super) fn diff_unless<T: Output>(
        &mut self,
        device: &str,
        expected: &[T],
        found: &[T],
        excuse: Excuse<'_, T>,
    ) {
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
            let [expected, found]: [Vec<_>; 2] =
                [Side::Model, Side::Target].map(|side| of(side).map(|(_, row)| *row).collect());
            let differences = pair_up(expected, found.clone());
            let liberty = differences.first().and_then(|_| excuse(same_key[0].1, &found));
            for rows in differences {
                let [expected, found] = rows.map(|row| row.map(|row| row as &dyn Display));
                match liberty {
                    Some(liberty) => self.excuse(liberty, device, expected, found),
                    None => self.differ(Some(device), expected, found),
                }
            }
        }
    }
}

/// Of rows with one key: each that was expected and not found, beside what was found in its place.
fn pair_up<'r, T: Output>(
    mut expected: Vec<&'r T>,
    mut found: Vec<&'r T>,
) -> Vec<[Option<&'r T>; 2]> {
    expected.retain(|row| {
        let accepted = found.iter().rposition(|other| row.accepts(other));
        accepted.map(|place| found.remove(place)).is_none()
    });
    let (mut found, mut pairs) = (found.into_iter(), Vec::new());
    for row in expected {
        let instead = found.next();
        if instead.is_some() || !row.may_be_absent() {
            pairs.push([Some(row), instead]);
        }
    }
    pairs.extend(found.map(|row| [None, Some(row)]));
    pairs
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Model,
    Target,
}
