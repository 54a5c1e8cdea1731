//! Batches in the order in which they were added.

use std::ops::Range;

use dwellbench_proto::{Batch, pb};
use prost::Message;

use super::{BUDGET_BYTES, Spool};
use crate::FileError;

/// Keeps the first batches as they are, and the others in a temporary file.
#[derive(Debug, Default)]
pub struct BatchStore {
    held: Vec<Batch>,
    held_bytes: usize,
    spool: Spool,
    spooled: Vec<Range<u64>>,
}

impl BatchStore {
    /// Fails if the disk is full.
    pub fn push(&mut self, batch: Batch) -> Result<(), FileError> {
        if self.held_bytes < BUDGET_BYTES {
            self.held_bytes += batch.bytes();
            self.held.push(batch);
        } else {
            self.spooled.push(self.spool.append(&pb::Columns::from(batch).encode_to_vec())?);
        }
        Ok(())
    }

    /// Returns `None` past the last batch.
    pub fn get(&self, index: usize) -> Option<Batch> {
        let Some(index) = index.checked_sub(self.held.len()) else {
            return Some(self.held[index].clone());
        };
        let mut bytes = Vec::new();
        self.spool.read(self.spooled.get(index)?.clone(), &mut bytes);
        let columns = pb::Columns::decode(bytes::Bytes::from(bytes)).expect("it was encoded here");
        Some(columns.try_into().expect("it was a batch"))
    }

    /// Reads one batch at a time.
    pub fn batches(&self) -> impl Iterator<Item = Batch> {
        (0..).map_while(|index| self.get(index))
    }
}
