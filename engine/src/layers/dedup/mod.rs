//! Layer 2: the event ids that a device used within the lookback.
//!
//! Ids are held as 64-bit hashes, in a log in order of arrival. So expiry cuts a prefix, which
//! waits until the index is full and has to be built again anyway. The log is read only where the
//! index suspects a copy.

#![expect(clippy::inline_always, reason = "the dedup pass would otherwise make calls for each row")]

mod index;
mod log;

use dwellbench_proto::{FleetTime, Span};

use self::index::Index;
use self::log::Log;

/// An index is built with room for at least so many more ids.
const LEAST_GROWTH: usize = 12;

/// The ids of one device's kept rows.
#[derive(Debug, Default)]
#[repr(align(64))] // It fills one cache line.
pub struct SeenIds {
    log: Log,
    index: Index,
}

/// Tells by its arrival whether an id is still within the lookback.
fn live_at(now: FleetTime, lookback: Span) -> impl Fn(FleetTime) -> bool + Copy {
    move |arrival| now.since(arrival) <= lookback
}

impl SeenIds {
    /// Whether a row is kept, given the [`id_hash`](dwellbench_proto::id_hash) of its event id.
    /// Arrivals must not run backwards, and the lookback must stay the same.
    #[inline(always)]
    pub fn admit(&mut self, hash: u64, arrival: FleetTime, lookback: Span) -> bool {
        let Self { log, index } = self;
        let is_plainly_new = log.len() != index.room()
            && log.push_if(
                hash,
                arrival,
                #[inline(always)]
                |block| index.add_if_new(hash, block),
            );
        is_plainly_new || self.admit_after_search(hash, arrival, lookback)
    }

    #[cold]
    #[inline(never)]
    fn admit_after_search(&mut self, hash: u64, arrival: FleetTime, lookback: Span) -> bool {
        if self.log.len() == self.index.room() {
            self.make_room(hash, arrival, lookback);
        }
        if self.is_copy(hash, arrival, lookback) {
            return false;
        }
        let block = self.log.push(hash, arrival);
        self.index.add(hash, block);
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
        size_of::<Self>() + self.log.heap_bytes() + self.index.heap_bytes()
    }

    /// Each id's hash and arrival, oldest first. Admitting them again restores this.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (u64, FleetTime)> {
        self.log.entries()
    }

    /// Frees what a device that fell quiet no longer needs, given that no row arrives before `now`.
    pub(crate) fn expire(&mut self, now: FleetTime, lookback: Span) {
        self.drop_if_most_expired(now, lookback, 0);
    }

    /// Starts to load what [`admit`](Self::admit) will touch.
    #[inline]
    pub(crate) fn prefetch(&self, hash: u64) {
        self.index.prefetch(hash);
        self.log.prefetch();
    }

    /// Leaves room for the id if it is no copy.
    fn is_copy(&mut self, hash: u64, now: FleetTime, lookback: Span) -> bool {
        let mut is_reused = false;
        let is_copy = self.index.any_block(hash, |block| {
            let is_live = self.log.is_live_in(block, hash, live_at(now, lookback));
            is_reused |= is_live.is_some();
            is_live == Some(true)
        });
        // An id that is reused without end would otherwise fill bucket after bucket.
        if is_reused && !is_copy {
            self.drop_if_most_expired(now, lookback, LEAST_GROWTH);
        }
        is_copy
    }

    fn drop_if_most_expired(&mut self, now: FleetTime, lookback: Span, least_growth: usize) {
        let expired = self.log.count_expired(live_at(now, lookback));
        let live = self.log.len() - expired;
        if expired > live {
            self.rebuild(expired, live + least_growth.max(live / 2));
        }
    }

    /// Grows by between 3/8 and 7/8, at random. Devices that report alike would otherwise all
    /// grow within one batch, and stall it.
    #[cold]
    fn make_room(&mut self, random_bits: u64, now: FleetTime, lookback: Span) {
        let expired = self.log.count_expired(live_at(now, lookback));
        let live = self.log.len() - expired;
        let growth = live * (24 + (random_bits % 32) as usize) / 64;
        self.rebuild(expired, live + growth.max(LEAST_GROWTH));
    }

    /// Drops the first `expired` ids, and builds an index with room for `capacity`.
    fn rebuild(&mut self, expired: usize, capacity: usize) {
        self.log.drop_oldest(expired);
        let mut index = Index::new(capacity);
        self.log.plan_for(index.room());
        self.log.for_each_hash(|hash, block| index.add(hash, block));
        self.index = index;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn hash(id: i64) -> u64 {
        dwellbench_proto::id_hash(&id.to_le_bytes())
    }

    #[test]
    fn it_keeps_what_a_plain_map_keeps() {
        // The last two cases give the ids few tags and one home, and make a long log.
        let cases = [(3, 2, !0), (300, 200, !0), (5000, 3000, !0), (400, 600, 0xC000_0FFF)];
        for (seed, (distinct, lookback, mask)) in
            (0..).zip(cases.into_iter().chain([(200_000, 60_000, !0)]))
        {
            let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
            let (mut ids, mut plain, mut now) = (SeenIds::default(), HashMap::new(), 0);
            for row in 0..100_000 {
                let pause = if row % 45_000 == 0 { 3 * lookback } else { 4 };
                now += random.random_range(0..pause);
                let id = hash(random.random_range(0..distinct)) & mask;
                let is_new = plain.get(&id).is_none_or(|kept| now - kept > lookback);
                plain.extend(is_new.then_some((id, now)));
                let lookback = Span::from_micros(lookback);
                assert_eq!(ids.admit(id, FleetTime(now), lookback), is_new, "{seed}: row {row}");
                if row % 1000 == 0 {
                    ids.expire(FleetTime(now), lookback);
                }
            }
        }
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
        assert!(most < 3601 * 23, "{most} bytes for 3,601 live ids");
    }

    #[test]
    fn an_id_that_is_reused_without_end_is_held_only_a_few_times() {
        let (mut ids, lookback) = (SeenIds::default(), Span::from_micros(1));
        (1..10_000).for_each(|id| assert!(ids.admit(hash(id), FleetTime(0), lookback)));
        (1..100).for_each(|nth| assert!(ids.admit(hash(0), FleetTime(2 * nth), lookback)));
        assert_eq!(ids.len(), 1);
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
        assert_eq!(ids.bytes(), size_of::<SeenIds>());
    }
}
