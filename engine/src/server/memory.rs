//! The limit on the memory of a whole engine.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::{Error, process_stats};

/// A shard's thread takes about so much once it has worked, whatever it holds.
const SHARD_BYTES: u64 = 4_000_000;
/// Asking the system takes a while, so it is asked at one tick in so many.
const TICKS_PER_MEASUREMENT: u64 = 4;

#[derive(Debug, Default)]
pub(crate) struct MemoryLimit {
    /// 0 stands for none.
    limit: AtomicU64,
    resident: AtomicU64,
    ticks: AtomicU64,
}

impl MemoryLimit {
    pub fn set(&self, bytes: u64) {
        self.limit.store(bytes, Relaxed);
        self.resident.store(process_stats().resident_bytes, Relaxed);
    }

    pub fn tick(&self) {
        let is_due = self.ticks.fetch_add(1, Relaxed).is_multiple_of(TICKS_PER_MEASUREMENT);
        if is_due && self.limit.load(Relaxed) > 0 {
            self.resident.store(process_stats().resident_bytes, Relaxed);
        }
    }

    /// Refuses further rows while the process is past the limit.
    pub fn check(&self) -> Result<(), Error> {
        self.check_shards(0, 0)
    }

    /// Refuses `new` shards beside the `running` ones, which may not have taken their memory yet.
    pub fn check_shards(&self, running: usize, new: usize) -> Result<(), Error> {
        let [running, new] = [running, new].map(|shards| shards as u64 * SHARD_BYTES);
        let (needed, limit) =
            (self.resident.load(Relaxed).max(running) + new, self.limit.load(Relaxed));
        if limit > 0 && needed > limit { Err(Error::OutOfMemory { needed, limit }) } else { Ok(()) }
    }
}
