//! A sorted map from times to small values, made for keys that mostly rise.
//!
//! Entries lie in short sorted chunks, each of which is packed once the next begins. A late key
//! moves at most one chunk's entries.

mod chunk;
mod recent;

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::{iter, mem};

use dwellbench_proto::{FleetTime, prefetch};

use self::chunk::Chunk;
use self::recent::Recent;

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it is the lower half")]
fn low(key: i64) -> u32 {
    key as u32
}

/// The key with the upper half of `key`, and this lower half.
fn with_low(key: i64, low: u32) -> i64 {
    key & !i64::from(u32::MAX) | i64::from(low)
}

/// Up to `RECENT` entries wait before they go into their chunk.
#[derive(Debug, Default)]
#[repr(C)]
pub(crate) struct Timeline<V: Default, const RECENT: usize = 1> {
    /// They count as the end of the last chunk.
    recent: Recent<V, RECENT>,
    /// With the recent entries, it is empty only if all is.
    last: Chunk<V>,
    earlier: BTreeMap<i64, Chunk<V>>,
}

impl<V: Default, const RECENT: usize> Timeline<V, RECENT> {
    /// The value at `key`, which is added if it is new, for a row that arrived at `arrival`.
    #[inline]
    pub fn entry(&mut self, key: i64, arrival: FleetTime) -> &mut V {
        if self.recent.append(key) || self.recent.newest() == Some(key) {
            return self.recent.touch(arrival);
        }
        self.entry_anywhere(key, arrival)
    }

    /// Does the same for the last entry, if that is at hand and its key is the wanted one.
    #[inline]
    pub fn last_entry_if(
        &mut self,
        is_wanted: impl FnOnce(i64) -> bool,
        arrival: FleetTime,
    ) -> Option<&mut V> {
        self.recent.newest().is_some_and(is_wanted).then(|| self.recent.touch(arrival))
    }

    /// Starts to load the last chunk, if a new key would move the recent entries there.
    #[inline]
    pub fn prefetch(&self) {
        if self.recent.is_full() {
            prefetch::line(&raw const self.last);
        }
    }

    #[cold]
    fn entry_anywhere(&mut self, key: i64, arrival: FleetTime) -> &mut V {
        let follows = self.recent.precede(key);
        self.move_recent();
        if !follows || self.last.room() == 0 {
            self.make_room(key);
            if !(self.last.takes(key) && self.last.precedes(key)) {
                let chunk = self.chunk_before(key).expect("room was made");
                chunk.touched = arrival;
                return chunk.entry(key);
            }
        }
        self.recent.begin(key, self.last.room());
        self.recent.touch(arrival)
    }

    fn move_recent(&mut self) {
        if !self.recent.is_empty() {
            self.last.touched = self.recent.touched;
            self.last.extend(self.recent.drain());
        }
    }

    /// Sees to it that some chunk takes `key` and is not full.
    fn make_room(&mut self, key: i64) {
        if self.last.is_empty() {
            self.last = Chunk::around(key);
            return;
        }
        let added = match self.chunk_before(key).filter(|chunk| chunk.takes(key)) {
            Some(chunk) => chunk.split_if_full(key),
            None => Some(Chunk::around(key)),
        };
        let Some(mut earlier) = added else { return };
        if earlier.from > self.last.from {
            mem::swap(&mut earlier, &mut self.last);
            earlier.pack();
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
        let recent = self.recent.iter().map(|(held, _)| held).rfind(|held| *held <= key);
        recent.or_else(|| self.chunks_before(key).find_map(|chunk| chunk.neighbours(key).0))
    }

    /// The least key that is greater than `key`.
    pub fn after(&self, key: i64) -> Option<i64> {
        let later = self.earlier.range((Excluded(key), Unbounded)).map(|(_, chunk)| chunk);
        let mut chunks = self.chunks_before(key).take(1).chain(later).chain([&self.last]);
        let recent = || self.recent.iter().map(|(held, _)| held).find(|held| *held > key);
        chunks.find_map(|chunk| chunk.neighbours(key).1).or_else(recent)
    }

    /// Every entry, by key.
    pub fn iter(&self) -> impl Iterator<Item = (i64, &V)> {
        self.chunks().flat_map(Chunk::iter).chain(self.recent.iter())
    }

    /// The entries from `key` on, by key.
    pub fn iter_from(&self, key: i64) -> impl Iterator<Item = (i64, &V)> + Clone {
        let first = self.chunks_before(key).next().map_or(key, |chunk| chunk.from);
        let chunks = self.earlier.range(first..).map(|(_, chunk)| chunk).chain([&self.last]);
        chunks
            .flat_map(Chunk::iter)
            .chain(self.recent.iter())
            .skip_while(move |(held, _)| *held < key)
    }

    /// Every entry, by key, with a time no earlier than any arrival that changed it. The times
    /// never fall, so making the entries again in this order lets none expire early.
    pub fn iter_touched(&self) -> impl Iterator<Item = (i64, FleetTime, &V)> {
        let earlier =
            self.earlier.values().flat_map(|chunk| chunk.iter().zip(iter::repeat(chunk.touched)));
        let last =
            self.last.iter().chain(self.recent.iter()).zip(iter::repeat(self.last_touched()));
        earlier.chain(last).scan(FleetTime::MIN, |latest, ((key, value), touched)| {
            *latest = touched.max(*latest);
            Some((key, *latest, value))
        })
    }

    fn last_touched(&self) -> FleetTime {
        if self.recent.is_empty() { self.last.touched } else { self.recent.touched }
    }

    /// Drops the chunks that no row has changed since before `horizon`.
    pub fn expire(&mut self, horizon: FleetTime) {
        self.earlier.retain(|_, chunk| chunk.touched >= horizon);
        if self.last_touched() < horizon {
            self.recent = Recent::default();
            self.last = self.earlier.pop_last().map(|(_, chunk)| chunk).unwrap_or_default();
        }
    }

    /// About how much memory this owns.
    pub fn heap_bytes(&self) -> usize {
        self.chunks().map(Chunk::heap_bytes).sum::<usize>() + tree_bytes(&self.earlier)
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
            let (mut timeline, mut plain) = (Timeline::<u32, 3>::default(), BTreeMap::new());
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
