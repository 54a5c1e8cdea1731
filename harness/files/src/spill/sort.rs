//! Sorts rows by a number: in runs that fit the budget, which are then merged.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::ops::Range;

use dwellbench_proto::{Batch, BatchBuilder, Row};

use super::rows::{HEAD_BYTES, RowStore, decode, encode, length};
use super::{BUDGET_BYTES, Spool};
use crate::FileError;

const KEY_BYTES: usize = 8;
/// So much is read or written at a time. A billion rows make about 2,000 runs, each with a buffer.
const CHUNK_BYTES: usize = BUDGET_BYTES >> 9;
const BATCH_ROWS: usize = 4096;

/// Rows with the same key stay in the order in which they were added.
#[derive(Debug, Default)]
pub struct RowSorter {
    rows: Vec<u8>,
    /// Each row's key, and where the row begins.
    keys: Vec<(i64, usize)>,
    spool: Spool,
    runs: Vec<Range<u64>>,
}

impl RowSorter {
    /// Fails if the disk is full.
    pub fn push(&mut self, key: i64, row: &Row<'_>) -> Result<(), FileError> {
        self.keys.push((key, self.rows.len()));
        encode(row, &mut self.rows);
        if self.rows.len() >= BUDGET_BYTES { self.write_run() } else { Ok(()) }
    }

    /// Hands over the rows in order.
    pub fn into_batches<E: From<FileError>>(
        self,
        mut take: impl FnMut(Batch) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut builder = BatchBuilder::default();
        self.merge(|_, row| {
            builder.push(&decode(row));
            let is_full = builder.len() >= BATCH_ROWS || builder.is_full();
            if is_full { take(builder.finish()) } else { Ok(()) }
        })?;
        if builder.is_empty() { Ok(()) } else { take(builder.finish()) }
    }

    /// Stores the rows of each key together, and returns the place of each key's, in order.
    pub fn into_groups(self) -> Result<(RowStore, Vec<Range<u64>>), FileError> {
        let (mut store, mut chunk) = (RowStore::default(), Vec::new());
        let (mut places, mut last_key) = (Vec::<Range<u64>>::new(), None);
        self.merge(|key, row| {
            let start = store.0.length + chunk.len() as u64;
            match places.last_mut() {
                Some(place) if last_key == Some(key) => place.end += row.len() as u64,
                _ => places.push(start..start + row.len() as u64),
            }
            last_key = Some(key);
            chunk.extend_from_slice(row);
            write_if_full(&mut chunk, &mut store.0)
        })?;
        store.0.append(&chunk)?;
        Ok((store, places))
    }

    fn write_run(&mut self) -> Result<(), FileError> {
        let (start, mut chunk) = (self.spool.length, Vec::new());
        self.keys.sort_unstable();
        for (key, at) in self.keys.drain(..) {
            chunk.extend_from_slice(&key.to_le_bytes());
            chunk.extend_from_slice(&self.rows[at..at + length(&self.rows[at..])]);
            write_if_full(&mut chunk, &mut self.spool)?;
        }
        self.runs.push(start..self.spool.append(&chunk)?.end);
        self.rows.clear();
        Ok(())
    }

    fn merge<E: From<FileError>>(
        mut self,
        mut take: impl FnMut(i64, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        self.write_run()?;
        let Self { spool, runs, .. } = { self };
        let mut runs: Vec<_> =
            runs.into_iter().map(|unread| Run { unread, buffer: Vec::new(), used: 0 }).collect();
        let firsts = runs.iter_mut().enumerate();
        let mut next: BinaryHeap<_> =
            firsts.filter_map(|(nth, run)| Some(Reverse((run.next_key(&spool)?, nth)))).collect();
        while let Some(mut least) = next.peek_mut() {
            let Reverse((key, nth)) = *least;
            take(key, runs[nth].next_row(&spool))?;
            match runs[nth].next_key(&spool) {
                Some(key) => least.0.0 = key,
                None => drop(PeekMut::pop(least)),
            }
        }
        Ok(())
    }
}

fn write_if_full(chunk: &mut Vec<u8>, spool: &mut Spool) -> Result<(), FileError> {
    if chunk.len() >= CHUNK_BYTES {
        spool.append(chunk)?;
        chunk.clear();
    }
    Ok(())
}

/// Sorted keys and rows, which are read in turn.
struct Run {
    unread: Range<u64>,
    buffer: Vec<u8>,
    used: usize,
}

impl Run {
    fn next_key(&mut self, spool: &Spool) -> Option<i64> {
        let key = *self.peek(KEY_BYTES, spool).first_chunk()?;
        self.used += KEY_BYTES;
        Some(i64::from_le_bytes(key))
    }

    fn next_row(&mut self, spool: &Spool) -> &[u8] {
        let bytes = length(self.peek(HEAD_BYTES, spool));
        self.peek(bytes, spool);
        self.used += bytes;
        &self.buffer[self.used - bytes..self.used]
    }

    /// Returns at least so many bytes, unless the run ends before.
    fn peek(&mut self, bytes: usize, spool: &Spool) -> &[u8] {
        if self.buffer.len() - self.used < bytes {
            self.buffer.drain(..std::mem::take(&mut self.used));
            let end = self.unread.end.min(self.unread.start + bytes.max(CHUNK_BYTES) as u64);
            spool.read(self.unread.start..end, &mut self.buffer);
            self.unread.start = end;
        }
        &self.buffer[self.used..]
    }
}

#[cfg(test)]
mod tests {
    use dwellbench_proto::FleetTime;
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::BatchStore;

    #[test]
    fn rows_far_past_the_budget_come_back_whole_and_in_a_stable_order() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        let ids: Vec<_> = (0..9000).map(|nth| format!("{nth}{}", "é".repeat(nth % 40))).collect();
        let keyed =
            |id: &'_ String| (random.random_range(-20..20), random.random_bool(0.5), id.clone());
        let drawn: Vec<_> = ids.iter().map(keyed).collect();
        let mut rows: Vec<_> = drawn
            .iter()
            .map(|(key, is_full, id)| {
                let (timestamp, value) =
                    (is_full.then_some(FleetTime(*key)), is_full.then_some(1.5));
                (*key, Row { event_id: id, status: "ON", timestamp, value, ..Row::default() })
            })
            .collect();
        let [in_batches, in_groups] = [(); 2].map(|()| {
            let mut sorter = RowSorter::default();
            rows.iter().try_for_each(|(key, row)| sorter.push(*key, row)).unwrap();
            assert!(sorter.runs.len() > 100);
            sorter
        });
        rows.sort_by_key(|(key, _)| *key);

        let mut store = BatchStore::default();
        in_batches.into_batches(|batch| store.push(batch)).unwrap();
        let batches: Vec<_> = store.batches().collect();
        assert!(batches.iter().flat_map(Batch::rows).eq(rows.iter().map(|(_, row)| *row)));

        let (store, places) = in_groups.into_groups().unwrap();
        assert_eq!(places.len(), 40);
        for (place, group) in places.into_iter().zip(rows.chunk_by(|a, b| a.0 == b.0)) {
            assert!(store.read(place).rows().eq(group.iter().map(|(_, row)| *row)));
        }
    }
}
