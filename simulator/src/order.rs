//! Puts rows in order of delivery without moving them.

use std::ops::Range;

use crate::row::SimRow;

const DIGIT_BITS: u32 = 10;
const DIGITS: usize = 1 << DIGIT_BITS;
/// With fewer rows than this, counting digits costs more than it saves.
const FEW_ROWS: usize = 128;

/// The positions of some rows by arrival, then device, then the device's own order.
#[derive(Debug, Default)]
pub struct Order {
    /// The two leading digits of a row's arrival, above its position in the low 32 bits.
    keys: Vec<u64>,
    spare: Vec<u64>,
}

impl Order {
    /// A radix sort on the leading digits does nearly all the work; comparisons settle its ties.
    pub fn sort(&mut self, rows: &[SimRow]) {
        let (first, last) = rows.iter().fold((i64::MAX, i64::MIN), |(first, last), row| {
            (first.min(row.arrival.0), last.max(row.arrival.0))
        });
        let shift = (64 - last.abs_diff(first).leading_zeros()).saturating_sub(2 * DIGIT_BITS);
        let key = |(row, position): (&SimRow, u64)| {
            (row.arrival.0.abs_diff(first) >> shift) << 32 | position
        };
        self.keys.clear();
        self.keys.extend(rows.iter().zip(0..u64::MAX).map(key));
        if rows.len() < FEW_ROWS {
            self.keys.sort_unstable();
        } else {
            self.spare.resize(rows.len(), 0);
            sort_by_digit(&self.keys, &mut self.spare, 32);
            sort_by_digit(&self.spare, &mut self.keys, 32 + DIGIT_BITS);
        }
        for tied in self.keys.chunk_by_mut(|a, b| a >> 32 == b >> 32).filter(|tied| tied.len() > 1)
        {
            tied.sort_unstable_by_key(|key| {
                let row = &rows[position(*key)];
                (row.arrival, row.device, row.sequence)
            });
        }
    }

    /// Where the rows of these ranks are.
    #[inline]
    pub fn positions(
        &self,
        ranks: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = usize> + ExactSizeIterator + Clone {
        self.keys[ranks].iter().map(|key| position(*key))
    }

    /// Where the row of this rank is.
    #[inline]
    pub fn position(&self, rank: usize) -> usize {
        position(self.keys[rank])
    }
}

#[inline]
fn position(key: u64) -> usize {
    (key & 0xFFFF_FFFF) as usize
}

fn sort_by_digit(keys: &[u64], sorted: &mut [u64], shift: u32) {
    let digit = |key: u64| position(key >> shift) % DIGITS;
    let mut starts = [0_u32; DIGITS];
    for key in keys {
        starts[digit(*key)] += 1;
    }
    let mut total = 0;
    for start in &mut starts {
        total += std::mem::replace(start, total);
    }
    for key in keys {
        let start = &mut starts[digit(*key)];
        sorted[*start as usize] = *key;
        *start += 1;
    }
}
