//! A short sorted stretch of a [`Timeline`](super::Timeline).

use std::{iter, mem};

use dwellbench_proto::FleetTime;

use super::{low, with_low};
use crate::layers::packed::PackedTimes;

/// Chunks expire whole, so this also decides how long rows outlive their retention, stored ones too.
const CHUNK_BYTES: usize = 2048;

#[derive(Debug)]
enum Entries<V> {
    /// The lower half of each key, with its value.
    Plain(Vec<(u32, V)>),
    /// Smaller, for a chunk that will probably not change again.
    Packed(Box<(PackedTimes, Box<[V]>)>),
}

/// Holds the keys from `from` up to the next chunk's that share their upper half with `from`.
#[derive(Debug)]
pub struct Chunk<V> {
    entries: Entries<V>,
    pub from: i64,
    /// The latest arrival that changed it.
    pub touched: FleetTime,
}

impl<V> Default for Chunk<V> {
    fn default() -> Self {
        Self { entries: Entries::Plain(Vec::new()), from: 0, touched: FleetTime::default() }
    }
}

impl<V: Default> Chunk<V> {
    const MOST: usize = CHUNK_BYTES / size_of::<(u32, V)>();

    /// An empty chunk for all keys with the upper half of this one.
    pub fn around(key: i64) -> Self {
        Self { from: with_low(key, 0), ..Self::default() }
    }

    #[inline]
    pub fn takes(&self, key: i64) -> bool {
        self.from <= key && with_low(self.from, low(key)) == key
    }

    pub fn is_empty(&self) -> bool {
        matches!(&self.entries, Entries::Plain(entries) if entries.is_empty())
    }

    /// How many more entries it can take.
    pub fn room(&mut self) -> usize {
        Self::MOST - self.plain().len()
    }

    /// Whether all its keys are less than this one, which it takes.
    pub fn precedes(&mut self, key: i64) -> bool {
        self.plain().last().is_none_or(|(newest, _)| *newest < low(key))
    }

    /// Appends entries that follow all others, and for which it has room.
    pub fn extend(&mut self, later: impl ExactSizeIterator<Item = (u32, V)>) {
        self.reserve(later.len()).extend(later);
    }

    /// Every device has a chunk that is growing, so doubling would leave much unused.
    fn reserve(&mut self, more: usize) -> &mut Vec<(u32, V)> {
        let entries = self.plain();
        if entries.len() + more > entries.capacity() {
            let growth = (2 * entries.len().max(more)).min(Self::MOST / 4);
            entries.reserve_exact(growth.min(Self::MOST - entries.len()).max(more));
        }
        entries
    }

    /// The value at a key that the chunk takes. It must not be full.
    pub fn entry(&mut self, key: i64) -> &mut V {
        let found = self.plain().binary_search_by_key(&low(key), |(low, _)| *low);
        let place = found.unwrap_or_else(|place| {
            self.reserve(1).insert(place, (low(key), V::default()));
            place
        });
        &mut self.plain()[place].1
    }

    /// If the chunk is full, returns a chunk to follow it, so that one of the two has room for `key`.
    pub fn split_if_full(&mut self, key: i64) -> Option<Self> {
        let from = self.from;
        let entries = self.plain();
        let (newest, _) = entries.get(Self::MOST - 1)?;
        if *newest < low(key) {
            return Some(Self { from: with_low(from, newest + 1), ..Self::default() });
        }
        let later = entries.split_off(Self::MOST / 2);
        let from = with_low(from, later[0].0);
        Some(Self { from, touched: self.touched, entries: Entries::Plain(later) })
    }

    pub fn pack(&mut self) {
        let from = self.from;
        if let Entries::Plain(entries) = &mut self.entries {
            let keys = PackedTimes::new(entries, |(low, _)| with_low(from, *low));
            let values = entries.drain(..).map(|(_, value)| value).collect();
            self.entries = Entries::Packed(Box::new((keys, values)));
        }
    }

    #[inline]
    fn plain(&mut self) -> &mut Vec<(u32, V)> {
        if matches!(self.entries, Entries::Packed(_)) {
            self.unpack();
        }
        let Entries::Plain(entries) = &mut self.entries else { unreachable!("it was unpacked") };
        entries
    }

    #[cold]
    fn unpack(&mut self) {
        if let Entries::Packed(packed) = mem::replace(&mut self.entries, Entries::Plain(Vec::new()))
        {
            let (keys, values) = *packed;
            let mut entries = Vec::with_capacity(values.len());
            entries.extend(keys.iter().map(low).zip(values));
            self.entries = Entries::Plain(entries);
        }
    }

    /// Every entry, by key.
    pub fn iter(&self) -> impl Iterator<Item = (i64, &V)> + Clone {
        let (plain, packed) = match &self.entries {
            Entries::Plain(entries) => (&entries[..], None),
            Entries::Packed(packed) => (&[][..], Some(packed.0.iter().zip(&packed.1))),
        };
        let plain = plain.iter().map(|(low, value)| (with_low(self.from, *low), value));
        plain.chain(packed.into_iter().flatten())
    }

    /// The greatest key that is at most `key`, and the least that is greater.
    pub fn neighbours(&self, key: i64) -> (Option<i64>, Option<i64>) {
        match &self.entries {
            Entries::Plain(entries) => {
                let (up_to, after) = entries
                    .split_at(entries.partition_point(|(low, _)| with_low(self.from, *low) <= key));
                let key_of = |(low, _): &(u32, V)| with_low(self.from, *low);
                (up_to.last().map(key_of), after.first().map(key_of))
            }
            Entries::Packed(packed) => {
                let mut keys = packed.0.iter().peekable();
                (iter::from_fn(|| keys.next_if(|held| *held <= key)).last(), keys.next())
            }
        }
    }

    pub fn heap_bytes(&self) -> usize {
        match &self.entries {
            Entries::Plain(entries) => entries.capacity() * size_of::<(u32, V)>(),
            Entries::Packed(packed) => {
                size_of_val(&**packed) + packed.0.heap_bytes() + size_of_val(&*packed.1)
            }
        }
    }
}
