//! Rows as bytes: three numbers, the lengths of five texts, and the texts.

use std::ops::Range;

use dwellbench_proto::{FleetTime, Row};

use super::Spool;

const NUMBER_BYTES: usize = 3 * 8;
pub(super) const HEAD_BYTES: usize = NUMBER_BYTES + 5 * 2;

pub(super) fn encode(row: &Row<'_>, out: &mut Vec<u8>) {
    for time in [row.timestamp, row.arrival] {
        out.extend_from_slice(&time.unwrap_or(FleetTime::MIN).0.to_le_bytes());
    }
    out.extend_from_slice(&row.value.unwrap_or(f64::NAN).to_le_bytes());
    let texts = [row.event_id, row.device_id, row.kind, row.status, row.sensor];
    let length = |text: &str| u16::try_from(text.len()).expect("a batch has no longer text");
    out.extend_from_slice(texts.map(|text| length(text).to_le_bytes()).as_flattened());
    for text in texts {
        out.extend_from_slice(text.as_bytes());
    }
}

fn text_lengths(bytes: &[u8]) -> [usize; 5] {
    let lengths = bytes[NUMBER_BYTES..HEAD_BYTES].as_chunks().0;
    std::array::from_fn(|nth| u16::from_le_bytes(lengths[nth]).into())
}

/// Returns the bytes of the row that `bytes` begin with. They need only hold its head.
pub(super) fn length(bytes: &[u8]) -> usize {
    HEAD_BYTES + text_lengths(bytes).iter().sum::<usize>()
}

pub(super) fn decode(bytes: &[u8]) -> Row<'_> {
    let numbers = bytes[..NUMBER_BYTES].as_chunks().0;
    let [timestamp, arrival] = [0, 1].map(|nth| {
        Some(FleetTime(i64::from_le_bytes(numbers[nth]))).filter(|time| *time != FleetTime::MIN)
    });
    let value = Some(f64::from_le_bytes(numbers[2])).filter(|value| !value.is_nan());
    let mut rest = str::from_utf8(&bytes[HEAD_BYTES..length(bytes)]).expect("it was text");
    let [event_id, device_id, kind, status, sensor] = text_lengths(bytes).map(|length| {
        let text;
        (text, rest) = rest.split_at(length);
        text
    });
    Row { event_id, device_id, timestamp, arrival, kind, status, sensor, value }
}

/// Rows in groups, each of which is read as a whole. A [`RowSorter`](super::RowSorter) makes it.
#[derive(Debug, Default)]
pub struct RowStore(pub(super) Spool);

impl RowStore {
    /// Reads the rows at a place that the sorter gave.
    pub fn read(&self, place: Range<u64>) -> StoredRows {
        let mut bytes = Vec::new();
        self.0.read(place, &mut bytes);
        StoredRows(bytes)
    }
}

/// Some rows of a [`RowStore`], in memory.
#[derive(Debug, Default)]
pub struct StoredRows(Vec<u8>);

impl StoredRows {
    /// In the order in which they were added.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> + Clone {
        self.each().map(decode)
    }

    /// Returns how many bytes of the store the first so many rows take.
    pub fn bytes_of(&self, rows: usize) -> u64 {
        self.each().take(rows).map(|row| row.len() as u64).sum()
    }

    fn each(&self) -> impl Iterator<Item = &[u8]> + Clone {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            let bytes = (!rest.is_empty()).then(|| length(rest))?;
            rest.split_off(..bytes)
        })
    }
}
