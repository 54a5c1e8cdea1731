//! A sorted map from times to small values, made for keys that mostly rise.
//!
//! Entries lie in short sorted chunks and store only the lower half of their key. Appending touches
//! the end of one chunk; a late key moves at most one chunk's entries.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::{iter, mem};

use dwellbench_proto::FleetTime;

use super::prefetch;

/// Chunks expire whole, so this also decides how long rows outlive their retention, stored ones too.
const CHUNK_BYTES: usize = 2048;
const LOW_BITS: i64 = u32::MAX as i64;

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it is the lower half")]
fn low(key: i64) -> u32 {
    key as u32
}

/// Holds the keys from `from` up to the next chunk's that share their upper half with `from`.
#[derive(Debug, Default)]
struct Chunk<V> {
    entries: Vec<(u32, V)>,
    from: i64,
    /// The latest arrival that changed it.
    touched: FleetTime,
}

impl<V> Chunk<V> {
    const MOST: usize = CHUNK_BYTES / size_of::<(u32, V)>();

    #[inline]
    fn takes(&self, key: i64) -> bool {
        self.from <= key && (self.from ^ key) & !LOW_BITS == 0
    }

    fn key(&self, low: u32) -> i64 {
        self.from & !LOW_BITS | i64::from(low)
    }

    /// How many entries have a key of at most `key`.
    fn count_up_to(&self, key: i64) -> usize {
        self.entries.partition_point(|(low, _)| self.key(*low) <= key)
    }

    fn key_at(&self, place: usize) -> Option<i64> {
        self.entries.get(place).map(|(low, _)| self.key(*low))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Timeline<V> {
    /// Empty only if all is.
    last: Chunk<V>,
    earlier: BTreeMap<i64, Chunk<V>>,
}

impl<V: Default> Timeline<V> {
    /// The value at `key`, which is added if it is new, for a row that arrived at `arrival`.
    #[inline]
    pub fn entry(&mut self, key: i64, arrival: FleetTime) -> &mut V {
        let last = &mut self.last;
        let newest = last.entries.last().map(|(newest, _)| *newest).filter(|_| last.takes(key));
        match newest {
            Some(newest) if newest == low(key) => {}
            Some(newest) if newest < low(key) && last.entries.len() < Chunk::<V>::MOST => {
                last.entries.push((low(key), V::default()));
            }
            _ => return self.entry_anywhere(key, arrival),
        }
        self.last.touched = arrival;
        &mut self.last.entries.last_mut().expect("it has the key").1
    }

    /// Starts to load what [`entry`](Self::entry) will most likely touch.
    #[inline]
    pub fn prefetch(&self) {
        let end = self.last.entries.as_ptr_range().end;
        prefetch::line(end.wrapping_sub(1));
        prefetch::line(end);
    }

    #[cold]
    fn entry_anywhere(&mut self, key: i64, arrival: FleetTime) -> &mut V {
        self.make_room(key);
        let chunk = self.chunk_before(key).expect("room was made");
        chunk.touched = arrival;
        let found = chunk.entries.binary_search_by_key(&low(key), |(low, _)| *low);
        let place = found.unwrap_or_else(|place| {
            chunk.entries.insert(place, (low(key), V::default()));
            place
        });
        &mut chunk.entries[place].1
    }

    /// Sees to it that some chunk takes `key` and is not full.
    fn make_room(&mut self, key: i64) {
        if self.last.entries.is_empty() {
            self.last.from = key & !LOW_BITS;
            return;
        }
        let added = match self.chunk_before(key).filter(|chunk| chunk.takes(key)) {
            None => Chunk { from: key & !LOW_BITS, ..Chunk::default() },
            Some(chunk) if chunk.entries.len() < Chunk::<V>::MOST => return,
            Some(full) if full.key_at(Chunk::<V>::MOST - 1) < Some(key) => {
                let from = full.key_at(Chunk::<V>::MOST - 1).map_or(key, |newest| newest + 1);
                Chunk { from, ..Chunk::default() }
            }
            Some(full) => {
                let entries = full.entries.split_off(Chunk::<V>::MOST / 2);
                Chunk { from: full.key(entries[0].0), touched: full.touched, entries }
            }
        };
        let mut earlier = added;
        if earlier.from > self.last.from {
            mem::swap(&mut earlier, &mut self.last);
            earlier.entries.shrink_to_fit();
            // The device will probably go on as it did.
            self.last
                .entries
                .reserve_exact(earlier.entries.len().saturating_sub(self.last.entries.len()));
        }
        self.earlier.insert(earlier.from, earlier);
    }

    /// The last chunk that starts at or before `key`.
    fn chunk_before(&mut self, key: i64) -> Option<&mut Chunk<V>> {
        if self.last.from <= key {
            return Some(&mut self.last);
        }
        self.earlier.range_mut(..=key).next_back().map(|(_, chunk)| chunk)
    }

    /// The chunks that start at or before `key`, latest first.
    fn chunks_before(&self, key: i64) -> impl Iterator<Item = &Chunk<V>> {
        let last = iter::once(&self.last).filter(move |last| last.from <= key);
        last.chain(self.earlier.range(..=key).rev().map(|(_, chunk)| chunk))
    }

    fn chunks(&self) -> impl Iterator<Item = &Chunk<V>> {
        self.earlier.values().chain([&self.last])
    }

    /// The greatest key that is at most `key`.
    pub fn up_to(&self, key: i64) -> Option<i64> {
        self.chunks_before(key)
            .find_map(|chunk| chunk.key_at(chunk.count_up_to(key).checked_sub(1)?))
    }

    /// The least key that is greater than `key`.
    pub fn after(&self, key: i64) -> Option<i64> {
        let later = self.earlier.range((Excluded(key), Unbounded)).map(|(_, chunk)| chunk);
        let mut chunks = self.chunks_before(key).take(1).chain(later).chain([&self.last]);
        chunks.find_map(|chunk| chunk.key_at(chunk.count_up_to(key)))
    }

    /// Every entry, by key.
    pub fn iter(&self) -> impl Iterator<Item = (i64, &V)> {
        self.chunks()
            .flat_map(|chunk| chunk.entries.iter().map(|(low, value)| (chunk.key(*low), value)))
    }

    /// The entries from `key` on, by key.
    pub fn iter_from(&self, key: i64) -> impl Iterator<Item = (i64, &V)> + Clone {
        let first = self.chunks_before(key).next().map_or(key, |chunk| chunk.from);
        let chunks = self.earlier.range(first..).map(|(_, chunk)| chunk).chain([&self.last]);
        chunks.flat_map(move |chunk| {
            let before = chunk.entries.partition_point(|(low, _)| chunk.key(*low) < key);
            chunk.entries[before..].iter().map(|(low, value)| (chunk.key(*low), value))
        })
    }

    /// Every entry, by key, with a time no earlier than any arrival that changed it. The times
    /// never fall, so making the entries again in this order lets none expire early.
    pub fn iter_touched(&self) -> impl Iterator<Item = (i64, FleetTime, &V)> {
        let mut latest = FleetTime::MIN;
        self.chunks().flat_map(move |chunk| {
            latest = latest.max(chunk.touched);
            chunk.entries.iter().map(move |(low, value)| (chunk.key(*low), latest, value))
        })
    }

    /// Drops the chunks that no row has changed since before `horizon`.
    pub fn expire(&mut self, horizon: FleetTime) {
        self.earlier.retain(|_, chunk| chunk.touched >= horizon);
        if self.last.touched < horizon {
            self.last = self.earlier.pop_last().map(|(_, chunk)| chunk).unwrap_or_default();
        }
    }

    /// About how much memory this owns.
    pub fn heap_bytes(&self) -> usize {
        let entries: usize = self.chunks().map(|chunk| chunk.entries.capacity()).sum();
        entries * size_of::<(u32, V)>() + tree_bytes(&self.earlier)
    }
}

/// About how much memory a map owns. Filled in rising order, its nodes hold 6 entries of 11.
pub(crate) fn tree_bytes<K, V>(tree: &BTreeMap<K, V>) -> usize {
    tree.len().div_ceil(6) * 11 * size_of::<(K, V)>()
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn it_equals_a_plain_map_for_keys_in_any_order() {
        let key_of = |(key, _): (&i64, &u32)| *key;
        for (seed, (step, spread)) in
            (0..).zip([(3, 5), (-3, 5), (0, 4000), (9_000_000, 1 << 33), (0, i64::MAX)])
        {
            let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
            let (mut timeline, mut plain) = (Timeline::<u32>::default(), BTreeMap::new());
            for n in 0..5000 {
                let mut near = || n * step + random.random_range(-spread..spread);
                let (key, probe) = (near(), near());
                *timeline.entry(key, FleetTime(n)) += 1;
                *plain.entry(key).or_insert(0) += 1;
                assert_eq!(timeline.up_to(probe), plain.range(..=probe).next_back().map(key_of));
                assert_eq!(timeline.after(probe), plain.range(probe + 1..).next().map(key_of));
            }
            for from in plain.keys().step_by(500).flat_map(|key| [*key, key + 1]) {
                let keys = timeline.iter_from(from).map(|(key, _)| key);
                assert!(keys.eq(plain.range(from..).map(key_of)));
            }
            assert!(timeline.iter().eq(plain.iter().map(|(key, count)| (*key, count))));
        }
    }

    #[test]
    fn an_old_key_that_arrived_lately_outlives_expiry() {
        let mut timeline = Timeline::<()>::default();
        for n in 0..10_000 {
            timeline.entry((1 << 40) + n, FleetTime(n));
        }
        timeline.entry(7, FleetTime(10_000));
        timeline.expire(FleetTime(10_000));
        assert_eq!(timeline.iter().collect::<Vec<_>>(), [(7, &())]);
    }
}
