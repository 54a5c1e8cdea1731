//! Kafka's record batch, in format 2. Keys and values are copied into it, and nothing is allocated
//! for a record.

use std::time::{SystemTime, UNIX_EPOCH};

use bytes::{BufMut, Bytes};
use prost::encoding::{encode_varint, encoded_len_varint};

const FORMAT: u8 = 2;
/// Where the batch's length and its checksum end. Each covers all that follows it.
const LENGTH_END: usize = 12;
const CHECKSUM_END: usize = 21;
const HEADER_BYTES: usize = 61;
/// Four varints of up to five bytes, and three fields of one.
const MOST_BYTES_AROUND_A_RECORD: usize = 23;

/// The brokers know a batch that comes twice by its producer and the number of its first record.
#[derive(Clone, Copy)]
pub struct Sequence {
    producer_id: i64,
    epoch: i16,
    next: i32,
}

impl Sequence {
    pub fn new(producer_id: i64, epoch: i16) -> Self {
        Self { producer_id, epoch, next: 0 }
    }
}

/// Numbers the records from `sequence` on, and stamps them all with the present time. It also
/// returns the sequence of the batch that follows.
pub fn encode<'a>(
    records: impl Iterator<Item = (&'a [u8], &'a [u8])> + Clone,
    sequence: Sequence,
) -> (Bytes, Sequence) {
    let fitting = |number: usize| i32::try_from(number).expect("a batch is far below 2 GB");
    let sizes = records.clone().map(|(key, value)| key.len() + value.len());
    let (count, bytes) = sizes.fold((0, 0), |(count, bytes), size| (count + 1, bytes + size));
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let now_ms = i64::try_from(now.as_millis()).unwrap_or(i64::MAX);

    let mut out = Vec::with_capacity(HEADER_BYTES + bytes + count * MOST_BYTES_AROUND_A_RECORD);
    out.put_i64(0); // The broker gives the first offset.
    out.put_i32(0); // The length is filled in below.
    out.put_i32(-1); // The broker gives the leader's epoch.
    out.put_u8(FORMAT);
    out.put_u32(0); // The checksum is filled in below.
    out.put_i16(0); // There is no compression and no transaction.
    out.put_i32(fitting(count) - 1); // The last record's offset from the first.
    out.put_i64(now_ms); // The first timestamp.
    out.put_i64(now_ms); // The greatest timestamp.
    out.put_i64(sequence.producer_id);
    out.put_i16(sequence.epoch);
    out.put_i32(sequence.next);
    out.put_i32(fitting(count));
    for (offset, (key, value)) in records.enumerate() {
        push_record(&mut out, offset, key, value);
    }

    let length = fitting(out.len() - LENGTH_END);
    out[LENGTH_END - 4..LENGTH_END].copy_from_slice(&length.to_be_bytes());
    let checksum = crc_fast::crc32_iscsi(&out[CHECKSUM_END..]);
    out[CHECKSUM_END - 4..CHECKSUM_END].copy_from_slice(&checksum.to_be_bytes());
    // After the greatest number comes 0.
    let next = sequence.next.wrapping_add(fitting(count)) & i32::MAX;
    (out.into(), Sequence { next, ..sequence })
}

fn push_record(out: &mut Vec<u8>, offset: usize, key: &[u8], value: &[u8]) {
    let numbers = [offset, key.len(), value.len()].map(zigzag);
    let length =
        3 + numbers.map(encoded_len_varint).iter().sum::<usize>() + key.len() + value.len();
    encode_varint(zigzag(length), out);
    out.extend_from_slice(&[0, 0]); // It has no attributes, and the batch's timestamp.
    encode_varint(numbers[0], out);
    encode_varint(numbers[1], out);
    out.extend_from_slice(key);
    encode_varint(numbers[2], out);
    out.extend_from_slice(value);
    out.push(0); // It has no headers.
}

/// Kafka's varints are signed, and keep the sign in the lowest bit.
fn zigzag(number: usize) -> u64 {
    2 * number as u64
}

#[cfg(test)]
mod tests {
    use kafka_protocol::records::RecordBatchDecoder;

    use super::*;

    #[test]
    fn another_decoder_reads_records_of_every_length_of_varint() {
        let values = [0, 1, 57, 58, 63, 64, 8191, 8192, 1 << 20].map(|bytes| vec![b'v'; bytes]);
        let small = (0..9000).map(|_| (&b"k"[..], &b"{}"[..]));
        let records = values.iter().map(|value| (&value[..value.len().min(70)], &value[..]));
        let records = records.chain(small);
        let (mut batch, _) = encode(records.clone(), Sequence::new(7, 3));

        let read = RecordBatchDecoder::decode(&mut batch).unwrap().records;
        assert!(batch.is_empty());
        let texts =
            read.iter().map(|it| (it.key.as_deref().unwrap(), it.value.as_deref().unwrap()));
        assert!(texts.eq(records));
        for (at, record) in (0..).zip(&read) {
            assert_eq!((record.producer_id, record.producer_epoch, record.sequence), (7, 3, at));
        }
    }

    #[test]
    fn a_batch_is_numbered_from_where_the_last_ended_and_the_numbers_wrap() {
        let mut sequence = Sequence { next: i32::MAX - 3, ..Sequence::new(7, 0) };
        let firsts = [3, 2, 1].map(|count| {
            let records = std::iter::repeat_n((&b"k"[..], &b"v"[..]), count);
            let (mut batch, following) = encode(records, sequence);
            sequence = following;
            RecordBatchDecoder::decode_batch_info(&mut batch).unwrap()[0].base_sequence
        });
        assert_eq!(firsts, [i32::MAX - 3, i32::MAX, 1]);
    }
}
