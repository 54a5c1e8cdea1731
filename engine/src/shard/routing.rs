//! Which shard owns a device.

use dwellbench_proto::{Batch, id_hash, prefetch};

/// The upper half of the id's hash picks the shard, and the lower one the place in its directory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Address {
    pub shard: usize,
    pub hash: u32,
}

impl Address {
    #[inline]
    #[expect(clippy::cast_possible_truncation, reason = "it is the lower half")]
    pub fn of(device_id: &[u8], shards: usize) -> Self {
        let hash = id_hash(device_id);
        Self { shard: (((hash >> 32) * shards as u64) >> 32) as usize, hash: hash as u32 }
    }
}

/// A row of a batch, and the hash of its device.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Routed {
    pub row: u32,
    pub hash: u32,
}

/// Each shard's rows, in order of delivery.
pub(crate) fn route(batch: &Batch, shards: usize) -> Vec<Vec<Routed>> {
    let fair_share = batch.len() / shards;
    let mut parts: Vec<_> =
        (0..shards).map(|_| Vec::with_capacity(fair_share + fair_share / 4)).collect();
    let device_id = batch.device_ids.reader(batch.len());
    for (index, row) in (0..batch.len()).zip(0..) {
        prefetch::text_after(device_id(index));
        let Address { shard, hash } = Address::of(device_id(index), shards);
        parts[shard].push(Routed { row, hash });
    }
    parts
}
