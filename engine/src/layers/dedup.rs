//! Layer 2: the event ids that a device used within the lookback.
//!
//! Ids are held as 64-bit hashes, in a log in order of arrival. So expiry cuts a prefix, which
//! waits until the index is full and has to be built again anyway. That index of positions makes a
//! look-up read one cache line; the log is read only where the index suspects a copy. A log of one
//! block is scanned, and has no index.

#![expect(clippy::inline_always, reason = "the dedup pass would otherwise make calls for each row")]

use std::mem;

use dwellbench_proto::{FleetTime, Span};

use super::blocks::{BLOCK, Blocks};
use super::prefetch;

/// An index is built with room for at least so many more ids.
const LEAST_GROWTH: usize = 12;
const BUCKET_SLOTS: usize = 15;
/// The mean load of a bucket when the index is full. About one in seven then overflows.
const BUCKET_LOAD: usize = 11;

/// One kept row. The upper half of its arrival is in its [`Era`].
#[derive(Clone, Copy, Debug)]
#[repr(C, packed(4))]
struct Entry {
    hash: u64,
    arrival_low: u32,
}

/// The entries before `end` whose arrivals share their upper half: 72 minutes of fleet time.
#[derive(Clone, Copy, Debug)]
struct Era {
    end: usize,
    arrival_high: i32,
}

/// A cache line of the index. A slot has a position in its low bits, and bits of the hash above.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(64))]
struct Bucket {
    slots: [u32; BUCKET_SLOTS],
    len: u32,
}

/// The ids of one device's kept rows.
#[derive(Debug, Default)]
pub struct SeenIds {
    log: Blocks<Entry>,
    index: Box<[Bucket]>,
    position_mask: u32,
    latest_high: i32,
    earlier_eras: Vec<Era>,
}

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "they are halves")]
fn halves(time: FleetTime) -> (i32, u32) {
    ((time.0 >> 32) as i32, time.0 as u32)
}

/// How many ids a log may hold beside an index of this size.
#[inline]
fn room(buckets: usize) -> usize {
    (buckets * BUCKET_LOAD).max(BLOCK)
}

impl SeenIds {
    /// Whether a row is kept, given the [`id_hash`](dwellbench_proto::id_hash) of its event id.
    /// Arrivals must not run backwards, and the lookback must stay the same.
    #[inline(always)]
    pub fn admit(&mut self, hash: u64, arrival: FleetTime, lookback: Span) -> bool {
        if self.log.len() == room(self.index.len()) {
            self.make_room(hash, arrival, lookback);
        }
        let is_live = |ids: &Self, position| arrival.since(ids.arrival(position)) <= lookback;
        if self.index.is_empty() {
            let copy = self.log.last_block().iter().rposition(|entry| entry.hash == hash);
            if copy.is_some_and(|position| is_live(self, position)) {
                return false;
            }
        } else if let Some((bucket, slot, position)) = self.find(hash) {
            if is_live(self, position) {
                return false;
            }
            // Taking the slot over keeps an id that is reused without end from filling buckets.
            self.index[bucket].slots[slot] = self.slot(hash, self.log.len());
        } else {
            self.add_to_index(hash, self.log.len());
        }
        self.append(hash, arrival);
        true
    }

    /// How many ids are held, expired ones that are not yet dropped among them.
    pub fn len(&self) -> usize {
        self.log.len()
    }

    /// Whether no id is held.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The memory that this takes.
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.log.heap_bytes()
            + size_of_val(&*self.index)
            + self.earlier_eras.capacity() * size_of::<Era>()
    }

    /// Each id's hash and arrival, oldest first. Admitting them again restores this.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (u64, FleetTime)> {
        self.log.iter().enumerate().map(|(position, entry)| (entry.hash, self.arrival(position)))
    }

    /// Frees what a device that fell quiet no longer needs, given that no row arrives before `now`.
    pub(crate) fn expire(&mut self, now: FleetTime, lookback: Span) {
        let expired = self.count_expired(now, lookback);
        let live = self.log.len() - expired;
        if expired > live {
            self.rebuild(expired, live + live / 2);
        }
    }

    /// Starts to load what [`admit`](Self::admit) will touch.
    #[inline]
    pub(crate) fn prefetch(&self, hash: u64) {
        prefetch::line(self.index.as_ptr().wrapping_add(self.home(hash)));
        self.log.prefetch();
    }

    #[inline]
    fn append(&mut self, hash: u64, arrival: FleetTime) {
        let (high, arrival_low) = halves(arrival);
        if high != self.latest_high {
            if !self.is_empty() {
                self.earlier_eras.push(Era { end: self.log.len(), arrival_high: self.latest_high });
            }
            self.latest_high = high;
        }
        self.log.push(Entry { hash, arrival_low });
    }

    fn arrival(&self, position: usize) -> FleetTime {
        let era = self.earlier_eras.partition_point(|era| era.end <= position);
        let high = self.earlier_eras.get(era).map_or(self.latest_high, |era| era.arrival_high);
        FleetTime(i64::from(high) << 32 | i64::from(self.log[position].arrival_low))
    }

    #[inline]
    fn home(&self, hash: u64) -> usize {
        (((hash >> 32) * self.index.len() as u64) >> 32) as usize
    }

    #[inline]
    fn after(&self, bucket: usize) -> usize {
        if bucket + 1 == self.index.len() { 0 } else { bucket + 1 }
    }

    #[inline]
    #[expect(clippy::cast_possible_truncation, reason = "the low half tags, and a position fits")]
    fn slot(&self, hash: u64, position: usize) -> u32 {
        hash as u32 & !self.position_mask | position as u32
    }

    /// The bucket, the slot and the position of the latest entry with this hash.
    #[inline(always)]
    fn find(&self, hash: u64) -> Option<(usize, usize, usize)> {
        let (tag, mask) = (self.slot(hash, 0), self.position_mask);
        let mut at = self.home(hash);
        loop {
            let bucket = &self.index[at];
            #[expect(clippy::needless_bitwise_bool, reason = "without an early exit it vectorizes")]
            if bucket.slots.iter().fold(false, |any, slot| any | (slot & !mask == tag)) {
                for (place, slot) in bucket.slots[..bucket.len as usize].iter().enumerate() {
                    let position = (slot & mask) as usize;
                    if slot & !mask == tag && self.log[position].hash == hash {
                        return Some((at, place, position));
                    }
                }
            }
            if (bucket.len as usize) < BUCKET_SLOTS {
                return None;
            }
            at = self.after(at);
        }
    }

    #[inline]
    fn add_to_index(&mut self, hash: u64, position: usize) {
        let slot = self.slot(hash, position);
        let mut at = self.home(hash);
        loop {
            let bucket = &mut self.index[at];
            if let Some(free) = bucket.slots.get_mut(bucket.len as usize) {
                *free = slot;
                bucket.len += 1;
                return;
            }
            at = self.after(at);
        }
    }

    fn count_expired(&self, now: FleetTime, lookback: Span) -> usize {
        let (mut low, mut high) = (0, self.log.len());
        while low < high {
            // The oldest is tried first, since mostly none has expired.
            let middle = if low == 0 { 0 } else { low.midpoint(high) };
            if now.since(self.arrival(middle)) > lookback {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }

    /// Grows by between 3/8 and 7/8, at random. Devices that report alike would otherwise all
    /// grow within one batch, and stall it.
    #[cold]
    fn make_room(&mut self, random_bits: u64, now: FleetTime, lookback: Span) {
        let expired = self.count_expired(now, lookback);
        let live = self.log.len() - expired;
        let growth = live * (24 + (random_bits % 32) as usize) / 64;
        self.rebuild(expired, live + growth.max(LEAST_GROWTH));
    }

    /// Drops the first `expired` entries, and builds an index with room for `capacity`.
    fn rebuild(&mut self, expired: usize, capacity: usize) {
        let mut log = mem::take(&mut self.log);
        if expired > 0 {
            log = log.iter().skip(expired).copied().collect();
        }
        self.earlier_eras.retain(|era| era.end > expired);
        self.earlier_eras.iter_mut().for_each(|era| era.end -= expired);

        let buckets = if capacity > BLOCK { capacity.div_ceil(BUCKET_LOAD) } else { 0 };
        self.index = vec![Bucket::default(); buckets].into();
        self.position_mask = u32::try_from(room(buckets).next_power_of_two() - 1)
            .expect("a device has fewer than 2^32 ids within its lookback");
        if buckets > 0 {
            log.iter().enumerate().for_each(|(at, entry)| self.add_to_index(entry.hash, at));
        }
        self.log = log;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hash(id: i64) -> u64 {
        dwellbench_proto::id_hash(&id.to_le_bytes())
    }

    #[test]
    fn memory_goes_flat_once_the_lookback_is_full() {
        let mut ids = SeenIds::default();
        let lookback = Span::from_hours(1);
        let mut most = 0;
        for second in 0..100_000_i64 {
            assert!(ids.admit(hash(second), FleetTime(second * 1_000_000), lookback));
            most = most.max(ids.bytes());
        }
        assert!(most < 3601 * 36, "{most} bytes for 3,601 live ids");
    }

    #[test]
    fn a_quiet_device_gives_its_memory_back_but_no_live_id() {
        let mut ids = SeenIds::default();
        let lookback = Span::from_micros(1000);
        for n in 0..1000 {
            ids.admit(hash(n), FleetTime(n), lookback);
        }
        ids.expire(FleetTime(1999), lookback);
        assert_eq!(ids.len(), 1);
        assert!(!ids.admit(hash(999), FleetTime(1999), lookback));
        ids.expire(FleetTime(2000), lookback);
        assert!(ids.is_empty());
    }
}
