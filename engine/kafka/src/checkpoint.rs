//! A partition's state with its offset, and the records that it is stored as.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use dwellbench_proto::id_hash;
use prost::Message;
use prost::bytes::Bytes;

use crate::error::Result;
use crate::records::RECORD_BYTES;

const FORMAT: u32 = 1;
/// Fewer bytes of records than this are read again in a moment.
const LEAST_TAIL_BYTES: u64 = 4 << 20;
/// Checkpoints add at most about one part in so many to what a busy partition is sent.
const TAIL_BYTES_PER_CHECKPOINT_BYTE: u64 = 4;
/// A quiet partition is stored this often, so that its records may expire.
const LONGEST_WAIT: Duration = Duration::from_mins(1);
/// That takes at most one part in so many of a node's time.
const WAIT_PER_PAUSE: u32 = 100;

/// A field's number and meaning never change; new ones may be added.
#[derive(Clone, PartialEq, Message)]
pub struct Checkpoint {
    /// It has every record before this offset.
    #[prost(int64, tag = "1")]
    pub next: i64,
    #[prost(message, required, tag = "2")]
    pub last: Fingerprint,
    #[prost(uint64, tag = "3")]
    pub unreadable: u64,
    /// By namespace, why it lacks rows. The reason is empty for one that lacks none.
    #[prost(btree_map = "string, string", tag = "4")]
    pub incomplete: BTreeMap<String, String>,
    /// What every other namespace lacks.
    #[prost(string, optional, tag = "5")]
    pub gap: Option<String>,
    #[prost(bytes = "bytes", repeated, tag = "6")]
    pub namespaces: Vec<Bytes>,
}

/// What tells a record from the one at its offset in another topic of the same name.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Fingerprint {
    #[prost(int64, tag = "1")]
    pub offset: i64,
    #[prost(int64, optional, tag = "2")]
    timestamp_ms: Option<i64>,
    #[prost(uint64, tag = "3")]
    pub bytes: u64,
}

impl Fingerprint {
    pub fn of(record: &impl rdkafka::Message) -> Self {
        let bytes = record.payload().map_or(0, <[u8]>::len) as u64;
        Self { offset: record.offset(), timestamp_ms: record.timestamp().to_millis(), bytes }
    }
}

/// One record of a checkpoint.
#[derive(Message)]
struct Piece {
    #[prost(uint32, tag = "1")]
    format: u32,
    /// No piece of its checkpoint has an earlier offset.
    #[prost(int64, tag = "2")]
    from: i64,
    /// Of the whole checkpoint.
    #[prost(fixed64, tag = "3")]
    checksum: u64,
    #[prost(bytes = "bytes", tag = "4")]
    bytes: Bytes,
}

impl Piece {
    fn read(record: Bytes) -> Option<Self> {
        Self::decode(record).ok().filter(|piece| piece.format == FORMAT)
    }
}

impl Checkpoint {
    /// Returns its records, for a partition that ends at the offset `from`.
    pub fn into_records(self, from: i64) -> impl Iterator<Item = Vec<u8>> {
        let whole = Bytes::from(self.encode_to_vec());
        let checksum = id_hash(&whole);
        (0..whole.len()).step_by(RECORD_BYTES).map(move |start| {
            let bytes = whole.slice(start..whole.len().min(start + RECORD_BYTES));
            Piece { format: FORMAT, from, checksum, bytes }.encode_to_vec()
        })
    }

    /// Returns the last one that is whole among the offsets `held`. A node may have died while it
    /// wrote one, or have gone on writing after it had lost the partition.
    pub fn latest(
        held: Range<i64>,
        mut read: impl FnMut(Range<i64>) -> Result<Vec<Bytes>>,
    ) -> Result<Option<Self>> {
        let mut end = held.end;
        while end > held.start {
            let last = read(end - 1..end)?.pop().and_then(Piece::read);
            let from = last.map_or(end - 1, |last| last.from.clamp(held.start, end - 1));
            let mut joined = BTreeMap::<_, Vec<u8>>::new();
            for piece in read(from..end)?.into_iter().filter_map(Piece::read) {
                joined.entry((piece.from, piece.checksum)).or_default().extend(&piece.bytes);
            }
            let whole = joined.into_iter().filter(|((_, sum), bytes)| id_hash(bytes) == *sum);
            let whole = whole.filter_map(|(_, bytes)| Self::decode(Bytes::from(bytes)).ok());
            if let Some(latest) = whole.max_by_key(|checkpoint| checkpoint.next) {
                return Ok(Some(latest));
            }
            end = from;
        }
        Ok(None)
    }
}

/// What a partition has read since its last checkpoint, and what that one cost.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tail {
    pub records: u64,
    pub bytes: u64,
    pub checkpoint_bytes: u64,
    pub pause: Duration,
}

impl Tail {
    pub fn wants_checkpoint(&self, age: Duration) -> bool {
        let is_long = self.bytes
            >= LEAST_TAIL_BYTES.max(TAIL_BYTES_PER_CHECKPOINT_BYTE * self.checkpoint_bytes);
        is_long || self.records > 0 && age >= LONGEST_WAIT.max(WAIT_PER_PAUSE * self.pause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It takes three records.
    fn checkpoint(next: i64) -> Checkpoint {
        let namespaces = vec![vec![next.to_le_bytes()[0]; 2 * RECORD_BYTES].into()];
        Checkpoint { next, namespaces, ..Checkpoint::default() }
    }

    fn records(next: i64, from: i64) -> Vec<Vec<u8>> {
        checkpoint(next).into_records(from).collect()
    }

    /// Returns the offset of the checkpoint that is found, and how many records were read for it.
    fn latest(start: i64, topic: &[Vec<u8>]) -> (Option<i64>, usize) {
        let mut count = 0;
        let found = Checkpoint::latest(start..topic.len().try_into().unwrap(), |offsets| {
            let read = offsets.map(|at| topic[usize::try_from(at).unwrap()].clone().into());
            Ok(read.inspect(|_| count += 1).collect())
        });
        let found = found.unwrap().inspect(|found| assert!(*found == checkpoint(found.next)));
        (found.map(|found| found.next), count)
    }

    #[test]
    fn only_the_last_checkpoint_is_read() {
        let topic: Vec<_> = (0..9).flat_map(|nth| records(nth, 3 * nth)).collect();
        assert_eq!(latest(0, &topic), (Some(8), 4));
        assert_eq!(latest(0, &[]), (None, 0));
    }

    #[test]
    fn one_that_is_cut_damaged_or_foreign_is_passed_over() {
        let (first, second) = (records(1, 0), records(2, 3));
        assert_eq!(latest(0, &[&first[..], &second[..2]].concat()).0, Some(1));
        assert_eq!(latest(0, &[&first[..], &[b"junk".to_vec()]].concat()).0, Some(1));
        assert_eq!(latest(1, &first).0, None);
        let mut damaged = [first, second].concat();
        damaged[4][1000] ^= 1;
        assert_eq!(latest(0, &damaged).0, Some(1));
    }

    #[test]
    fn two_nodes_may_write_at_once() {
        let mixed = records(7, 0).into_iter().zip(records(5, 0)).flat_map(<[_; 2]>::from);
        assert_eq!(latest(0, &mixed.collect::<Vec<_>>()).0, Some(7));
    }

    #[test]
    fn a_checkpoint_waits_for_a_tail_that_is_worth_it_or_for_a_minute() {
        let tail = |mib: u64, checkpoint_mib: u64, pause_s| Tail {
            records: mib,
            bytes: mib << 20,
            checkpoint_bytes: checkpoint_mib << 20,
            pause: Duration::from_secs(pause_s),
        };
        let [soon, late] = [1, 61].map(Duration::from_secs);
        assert!(tail(4, 0, 0).wants_checkpoint(soon) && !tail(3, 0, 0).wants_checkpoint(soon));
        assert!(tail(40, 10, 0).wants_checkpoint(soon) && !tail(39, 10, 0).wants_checkpoint(soon));
        assert!(tail(1, 10, 0).wants_checkpoint(late) && !tail(1, 10, 1).wants_checkpoint(late));
        assert!(!tail(0, 0, 0).wants_checkpoint(late));
    }
}
