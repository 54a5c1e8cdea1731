//! The last few entries of a [`Timeline`](super::Timeline), which lie within it.
//!
//! The ends of the devices' chunks are each on a page of their own, and finding a page costs more
//! than reading it. So rows go here, beside the device's other state, and move on a few at a time.

use std::{array, mem};

use dwellbench_proto::FleetTime;

use super::{low, with_low};

/// Their keys share their upper half.
#[derive(Debug)]
#[repr(C)]
pub struct Recent<V, const MOST: usize> {
    newest: i64,
    /// The latest arrival that changed them.
    pub touched: FleetTime,
    len: u16,
    /// How many there may be until the last chunk is full.
    room: u16,
    entries: [(u32, V); MOST],
}

impl<V: Default, const MOST: usize> Default for Recent<V, MOST> {
    fn default() -> Self {
        let entries = array::from_fn(|_| Default::default());
        Self { newest: 0, touched: FleetTime::MIN, len: 0, room: 0, entries }
    }
}

impl<V: Default, const MOST: usize> Recent<V, MOST> {
    /// Whether a key comes after them all, and belongs in the same chunk if that has room.
    #[inline]
    pub fn precede(&self, key: i64) -> bool {
        self.len > 0 && self.newest < key && with_low(self.newest, low(key)) == key
    }

    /// Adds a key after the others, if there is room for it here.
    #[inline]
    pub fn append(&mut self, key: i64) -> bool {
        let fits = MOST > 1 && !self.is_full() && self.precede(key);
        if fits {
            self.push(key);
        }
        fits
    }

    #[inline]
    pub fn newest(&self) -> Option<i64> {
        (self.len > 0).then_some(self.newest)
    }

    /// Begins anew with this key, given how many entries the last chunk can still take.
    pub fn begin(&mut self, key: i64, room: usize) {
        self.room = room.min(MOST).try_into().expect("they are few");
        self.push(key);
    }

    #[inline]
    fn push(&mut self, key: i64) {
        self.entries[usize::from(self.len)] = (low(key), V::default());
        (self.newest, self.len) = (key, self.len + 1);
    }

    /// The value of the newest entry, for a row that arrived at `arrival`.
    #[inline]
    pub fn touch(&mut self, arrival: FleetTime) -> &mut V {
        self.touched = arrival;
        &mut self.entries[usize::from(self.len) - 1].1
    }

    /// Takes them all out.
    pub fn drain(&mut self) -> impl ExactSizeIterator<Item = (u32, V)> {
        self.entries[..mem::take(&mut self.len).into()].iter_mut().map(mem::take)
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.len >= self.room
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (i64, &V)> + Clone {
        let entries = self.entries[..self.len.into()].iter();
        entries.map(|(low, value)| (with_low(self.newest, *low), value))
    }
}
