//! A device's ids with their arrivals, oldest first, in numbered blocks.

use std::slice;

use dwellbench_proto::{FleetTime, prefetch};

use crate::layers::packed::PackedTimes;

/// How many ids a block holds.
pub const BLOCK: usize = 64;
/// The room that the open block has at first, and then for a while.
const FIRST_ROOMS: [usize; 2] = [12, 32];
/// How far ahead a walk over the log asks for a block.
const BLOCKS_AHEAD: usize = 2;

#[derive(Clone, Copy, Debug)]
struct Entry {
    hash: u64,
    arrival: FleetTime,
}

#[derive(Debug)]
struct FullBlock {
    hashes: Box<[u64; BLOCK]>,
    arrivals: PackedTimes,
}

#[derive(Debug, Default)]
pub struct Log {
    full: Vec<FullBlock>,
    /// The last block. It is empty only if all is.
    open: Vec<Entry>,
}

impl Log {
    #[inline]
    pub fn len(&self) -> usize {
        self.full.len() * BLOCK + self.open.len()
    }

    /// Appends an id if that takes no more memory, and `accepts` agrees to the number of its block.
    #[inline(always)]
    pub fn push_if(
        &mut self,
        hash: u64,
        arrival: FleetTime,
        accepts: impl FnOnce(usize) -> bool,
    ) -> bool {
        let is_taken = self.open.len() != self.open.capacity() && accepts(self.full.len());
        if is_taken {
            self.open.push(Entry { hash, arrival });
        }
        is_taken
    }

    /// Appends an id, and returns the number of its block.
    #[inline]
    pub fn push(&mut self, hash: u64, arrival: FleetTime) -> usize {
        if self.open.len() == self.open.capacity() {
            self.make_room();
        }
        self.open.push(Entry { hash, arrival });
        self.full.len()
    }

    #[cold]
    fn make_room(&mut self) {
        let held = self.open.len();
        if let Some(entries) = self.open.first_chunk::<BLOCK>() {
            self.full.push(FullBlock {
                hashes: Box::new(entries.map(|entry| entry.hash)),
                arrivals: PackedTimes::new(entries, |entry| entry.arrival.0),
            });
            self.open.clear();
        } else {
            let room = FIRST_ROOMS.into_iter().find(|room| *room > held).unwrap_or(BLOCK);
            self.open.reserve_exact(room - held);
        }
    }

    /// Makes the list of full blocks as long as so many ids need.
    pub fn plan_for(&mut self, ids: usize) {
        let blocks = ids.saturating_sub(1) / BLOCK;
        self.full.shrink_to(blocks);
        self.full.reserve_exact(blocks.saturating_sub(self.full.len()));
    }

    /// Whether the last entry with this hash in a block is live, if there is one.
    pub fn is_live_in(
        &self,
        block: usize,
        hash: u64,
        is_live: impl Fn(FleetTime) -> bool,
    ) -> Option<bool> {
        let Some(FullBlock { hashes, arrivals }) = self.full.get(block) else {
            return Some(is_live(self.open.iter().rfind(|entry| entry.hash == hash)?.arrival));
        };
        let place = hashes.iter().rposition(|held| *held == hash)?;
        Some(arrivals.iter().take(place + 1).any(|arrival| is_live(FleetTime(arrival))))
    }

    /// How many of the oldest ids can be dropped. A full block goes only as a whole.
    pub fn count_expired(&self, is_live: impl Fn(FleetTime) -> bool) -> usize {
        let has_expired = |block: &FullBlock| !is_live(FleetTime(block.arrivals.first()));
        // Mostly none has expired, and a search would fetch several blocks to find that.
        if self.full.first().is_some_and(|oldest| !has_expired(oldest)) {
            return 0;
        }
        match self.open.partition_point(|entry| !is_live(entry.arrival)) {
            0 => self.full.partition_point(has_expired).saturating_sub(1) * BLOCK,
            of_open => self.full.len() * BLOCK + of_open,
        }
    }

    /// Drops as many ids as [`count_expired`](Self::count_expired) gave.
    pub fn drop_oldest(&mut self, count: usize) {
        let of_open = count.saturating_sub(self.full.len() * BLOCK);
        self.full.drain(..(count - of_open) / BLOCK);
        if of_open > 0 {
            self.open.drain(..of_open);
            self.open.shrink_to(2 * self.open.len());
        }
    }

    /// Hands each hash to `take`, with the number of its block.
    #[inline]
    pub fn for_each_hash(&self, mut take: impl FnMut(u64, usize)) {
        for (number, block) in self.full.iter().enumerate() {
            // The blocks lie far apart, so the processor cannot guess the next.
            if let Some(ahead) = self.full.get(number + BLOCKS_AHEAD) {
                prefetch::element(slice::from_ref(&*ahead.hashes), 0);
            }
            block.hashes.iter().for_each(|hash| take(*hash, number));
        }
        self.open.iter().for_each(|entry| take(entry.hash, self.full.len()));
    }

    pub fn entries(&self) -> impl Iterator<Item = (u64, FleetTime)> {
        let full = self.full.iter().flat_map(|FullBlock { hashes, arrivals }| {
            hashes.iter().copied().zip(arrivals.iter().map(FleetTime))
        });
        full.chain(self.open.iter().map(|entry| (entry.hash, entry.arrival)))
    }

    /// Starts to load what [`push`](Self::push) will touch.
    #[inline]
    pub fn prefetch(&self) {
        prefetch::line(self.open.as_ptr_range().end);
    }

    pub fn heap_bytes(&self) -> usize {
        let of_block =
            |block: &FullBlock| size_of_val(&*block.hashes) + block.arrivals.heap_bytes();
        self.full.iter().map(of_block).sum::<usize>()
            + self.full.capacity() * size_of::<FullBlock>()
            + self.open.capacity() * size_of::<Entry>()
    }
}
