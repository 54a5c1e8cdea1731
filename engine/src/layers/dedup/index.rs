//! Says in which blocks of the log an id may be. For a new id it reads one cache line, and mostly
//! says "in none".
//!
//! An id takes a slot of 16 bits: the number of its block, below a tag from its hash. A long log
//! would leave too few bits for the tag, so its slots have 16 more bits, in a second half
//! of the array.

#![expect(clippy::inline_always, reason = "the dedup pass would otherwise make calls for each row")]

use dwellbench_proto::prefetch;

use super::log::BLOCK;

const BUCKET_SLOTS: usize = 31;
/// The mean load of a bucket when the index is full. About one in five then overflows.
const BUCKET_LOAD: usize = 26;
/// A short log has at most 256 blocks. With more, over a tenth of new ids would be looked for in it.
const MOST_SHORT_BUCKETS: usize = 256 * BLOCK / BUCKET_LOAD;

/// One cache line: the slots, and then how many are taken.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
struct Bucket([u16; BUCKET_SLOTS + 1]);

impl Bucket {
    #[inline(always)]
    fn len(&self) -> usize {
        self.0[BUCKET_SLOTS].into()
    }
}

/// Its layout follows from its length, so that it takes little room beside the log.
#[derive(Debug, Default)]
pub struct Index(Box<[Bucket]>);

#[expect(clippy::cast_possible_truncation, reason = "it is the low bits")]
fn low(number: usize) -> u16 {
    number as u16
}

/// Where and how an id is noted.
struct Probe {
    buckets: usize,
    /// The low 16 bits of a block's number are in the second half, and a slot has only those above.
    is_long: bool,
    /// The bits of a slot that are not its tag.
    block_mask: u16,
    tag: u16,
    /// The bucket to look at. A full one overflows into the next.
    at: usize,
}

impl Probe {
    #[inline(always)]
    fn matches(&self, slot: u16) -> bool {
        slot & !self.block_mask == self.tag
    }

    #[inline(always)]
    fn step(&mut self) {
        self.at = if self.at + 1 == self.buckets { 0 } else { self.at + 1 };
    }
}

impl Index {
    /// An empty index with room for at least so many ids.
    pub fn new(ids: usize) -> Self {
        let buckets = ids.div_ceil(BUCKET_LOAD);
        let halves = if buckets > MOST_SHORT_BUCKETS { 2 } else { 1 };
        Self(vec![Bucket::default(); halves * buckets].into())
    }

    /// How many ids it may hold.
    #[inline(always)]
    pub fn room(&self) -> usize {
        self.probe(0).buckets * BUCKET_LOAD
    }

    #[inline(always)]
    #[expect(clippy::cast_possible_truncation, reason = "the upper half picks, and the lower tags")]
    fn probe(&self, hash: u64) -> Probe {
        let is_long = self.0.len() > MOST_SHORT_BUCKETS;
        let buckets = self.0.len() >> u32::from(is_long);
        let last_block = (buckets * BUCKET_LOAD / BLOCK) >> if is_long { u16::BITS } else { 0 };
        let block_mask = u16::MAX >> (low(last_block) | 1).leading_zeros();
        let at = (((hash >> 32) * buckets as u64) >> 32) as usize;
        Probe { buckets, is_long, block_mask, tag: hash as u16 & !block_mask, at }
    }

    /// Notes that an id is in this block, if it is certainly new. The index must have room.
    #[inline(always)]
    pub fn add_if_new(&mut self, hash: u64, block: usize) -> bool {
        let mut probe = self.probe(hash);
        loop {
            // Over the whole line and without an early exit, it is a few vector instructions.
            let bucket = &self.0[probe.at];
            if bucket.0.iter().fold(false, |any, slot| any | probe.matches(*slot)) {
                return false;
            }
            if bucket.len() < BUCKET_SLOTS {
                self.put(&probe, block);
                return true;
            }
            probe.step();
        }
    }

    /// Whether `holds` is true of any block in which the id may be.
    pub fn any_block(&self, hash: u64, mut holds: impl FnMut(usize) -> bool) -> bool {
        let mut probe = self.probe(hash);
        loop {
            let bucket = &self.0[probe.at];
            let slots = bucket.0[..bucket.len()].iter().enumerate();
            for (place, slot) in slots.rev().filter(|(_, slot)| probe.matches(**slot)) {
                let mut block = usize::from(slot & probe.block_mask);
                if probe.is_long {
                    let low_bits = self.0[probe.buckets + probe.at].0[place];
                    block = block << u16::BITS | usize::from(low_bits);
                }
                if holds(block) {
                    return true;
                }
            }
            if bucket.len() < BUCKET_SLOTS {
                return false;
            }
            probe.step();
        }
    }

    /// Notes that an id is in this block. The index must have room.
    #[inline(always)]
    pub fn add(&mut self, hash: u64, block: usize) {
        let mut probe = self.probe(hash);
        while self.0[probe.at].len() >= BUCKET_SLOTS {
            probe.step();
        }
        self.put(&probe, block);
    }

    /// Takes the next slot of the probe's bucket, which is not full.
    #[inline(always)]
    fn put(&mut self, probe: &Probe, block: usize) {
        let bucket = &mut self.0[probe.at];
        let place = bucket.len();
        bucket.0[BUCKET_SLOTS] = low(place + 1);
        if probe.is_long {
            bucket.0[place] = probe.tag | low(block >> u16::BITS);
            self.0[probe.buckets + probe.at].0[place] = low(block);
        } else {
            bucket.0[place] = probe.tag | low(block);
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, hash: u64) {
        let Probe { buckets, is_long, at, .. } = self.probe(hash);
        prefetch::line(self.0.as_ptr().wrapping_add(at));
        // A full bucket overflows into this one, which is mostly on the same page.
        prefetch::line(self.0.as_ptr().wrapping_add(at + 1));
        if is_long {
            prefetch::line(self.0.as_ptr().wrapping_add(buckets + at));
        }
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(&*self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_block_is_found_in_a_short_a_long_and_a_very_long_log() {
        let most_short = MOST_SHORT_BUCKETS * BUCKET_LOAD;
        for ids in [1, most_short, most_short + 1, 70_000 * BLOCK] {
            let mut index = Index::new(ids);
            let last = (index.room() - 1) / BLOCK;
            index.add(u64::MAX, last);
            assert!(!index.add_if_new(u64::MAX, 0) && index.any_block(u64::MAX, |it| it == last));
            assert!(index.add_if_new(u64::MAX ^ 0x8000, 0));
        }
    }
}
