//! Things filed under the slice of fleet time in which they are due.

use std::collections::BTreeMap;
use std::mem;

/// So many coming slices are found by position; later ones by search.
const NEAR_SLICES: u64 = 4096;
/// Only a slice that has grown this far takes over the memory of a past one.
const BUSY_SLICE: usize = 16;
const SPARE_SLICES: usize = 64;

/// Hands out its slices one after the other, from slice 0.
#[derive(Debug)]
pub struct Calendar<T> {
    next: u64,
    near: Vec<Vec<T>>,
    far: BTreeMap<u64, Vec<T>>,
    /// Memory of past slices, which is likely still in cache.
    spare: Vec<Vec<T>>,
}

impl<T: Copy> Calendar<T> {
    pub fn new() -> Self {
        let near = (0..NEAR_SLICES).map(|_| Vec::new()).collect();
        Self { next: 0, near, far: BTreeMap::new(), spare: Vec::new() }
    }

    /// The items of a slice that has not been taken, for adding one.
    #[inline(always)]
    pub fn slice(&mut self, slice: u64) -> &mut Vec<T> {
        let near = (slice % NEAR_SLICES) as usize;
        if slice - self.next < NEAR_SLICES && self.near[near].len() < self.near[near].capacity() {
            &mut self.near[near]
        } else {
            self.far_or_full(slice)
        }
    }

    #[cold]
    fn far_or_full(&mut self, slice: u64) -> &mut Vec<T> {
        if slice - self.next >= NEAR_SLICES {
            return self.far.entry(slice).or_default();
        }
        let items = &mut self.near[(slice % NEAR_SLICES) as usize];
        if items.len() == BUSY_SLICE
            && let Some(mut roomy) = self.spare.pop()
        {
            roomy.append(items);
            *items = roomy;
        }
        items
    }

    /// Replaces `items` by those of the next slice.
    pub fn take(&mut self, items: &mut Vec<T>) {
        let due = mem::take(&mut self.near[(self.next % NEAR_SLICES) as usize]);
        let mut past = mem::replace(items, due);
        if let Some(early) = self.far.remove(&self.next) {
            items.extend(early);
        }
        // What a storm has blown up is not kept for slices of ordinary size.
        let fits = (BUSY_SLICE..=4 * items.len()).contains(&past.capacity());
        if fits && self.spare.len() < SPARE_SLICES {
            past.clear();
            self.spare.push(past);
        }
        self.next += 1;
    }
}
