//! Turns rows into a [`Batch`], with no allocation per row.

use std::collections::HashMap;
use std::mem;

use bytes::Bytes;

use crate::batch::FIXED_BYTES_PER_ROW;
use crate::{
    Batch, Ends, FleetTime, LabelColumn, MAX_BATCH_BYTES, MAX_BATCH_ROWS, Row, TextColumn, pb,
};

/// The labels of a source that knows them all in advance.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs, reason = "named after the fields of `Row`")]
pub struct Dictionaries {
    pub kinds: Vec<String>,
    pub statuses: Vec<String>,
    pub sensors: Vec<String>,
}

/// A [`Row`] in its wire form: labels are indexes into the builder's [`Dictionaries`], ids are
/// UTF-8, a missing time is [`FleetTime::MIN`] and a missing value is NaN.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "named after the fields of `Row`")]
pub struct CodedRow<'a> {
    pub event_id: &'a [u8],
    pub device_id: &'a [u8],
    pub timestamp: FleetTime,
    pub arrival: FleetTime,
    pub kind: u16,
    pub status: u16,
    pub sensor: u16,
    pub value: f64,
}

/// Collects rows, batch after batch. Call [`finish`](Self::finish) at the latest when it
/// [`is_full`](Self::is_full), and keep each text within [`MAX_TEXT_BYTES`](crate::MAX_TEXT_BYTES).
#[derive(Debug, Default)]
pub struct BatchBuilder {
    event_ids: TextBuilder,
    device_ids: TextBuilder,
    kinds: LabelBuilder,
    statuses: LabelBuilder,
    sensors: LabelBuilder,
    timestamps: Vec<[u8; 8]>,
    arrivals: Vec<[u8; 8]>,
    values: Vec<[u8; 8]>,
}

impl BatchBuilder {
    /// For [`extend_coded`](Self::extend_coded): every batch carries these dictionaries.
    pub fn with_dictionaries(dictionaries: Dictionaries) -> Self {
        Self {
            kinds: LabelBuilder::fixed(dictionaries.kinds),
            statuses: LabelBuilder::fixed(dictionaries.statuses),
            sensors: LabelBuilder::fixed(dictionaries.sensors),
            ..Self::default()
        }
    }

    /// How many rows were pushed since the last batch.
    #[inline]
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether no row was pushed since the last batch.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Whether the batch has as many rows as it may, or half the bytes.
    #[inline]
    pub fn is_full(&self) -> bool {
        let ids = self.event_ids.utf8.len() + self.device_ids.utf8.len();
        let labels = self.kinds.added_bytes + self.statuses.added_bytes + self.sensors.added_bytes;
        self.len() >= MAX_BATCH_ROWS
            || self.len() * FIXED_BYTES_PER_ROW + ids + labels >= MAX_BATCH_BYTES / 2
    }

    /// Adds a row.
    #[inline]
    pub fn push(&mut self, row: &Row<'_>) {
        self.event_ids.extend(&[row.event_id], |id, utf8| utf8.extend_from_slice(id.as_bytes()));
        self.device_ids.extend(&[row.device_id], |id, utf8| utf8.extend_from_slice(id.as_bytes()));
        self.timestamps.push(row.timestamp.unwrap_or(FleetTime::MIN).0.to_le_bytes());
        self.arrivals.push(row.arrival.unwrap_or(FleetTime::MIN).0.to_le_bytes());
        self.kinds.push(row.kind);
        self.statuses.push(row.status);
        self.sensors.push(row.sensor);
        self.values.push(row.value.unwrap_or(f64::NAN).to_le_bytes());
    }

    /// Adds rows whose labels need no looking up, a column at a time. Their ids are written in
    /// place by `event_id` and `device_id`, and all else is taken from `coded`.
    #[inline]
    pub fn extend_coded<T>(
        &mut self,
        rows: &[T],
        event_id: impl Fn(&T, &mut Vec<u8>),
        device_id: impl Fn(&T, &mut Vec<u8>),
        coded: impl Fn(&T) -> CodedRow<'_>,
    ) {
        self.event_ids.extend(rows, event_id);
        self.device_ids.extend(rows, device_id);
        self.timestamps.extend(rows.iter().map(|row| coded(row).timestamp.0.to_le_bytes()));
        self.arrivals.extend(rows.iter().map(|row| coded(row).arrival.0.to_le_bytes()));
        self.kinds.codes.extend(rows.iter().map(|row| coded(row).kind.to_le_bytes()));
        self.statuses.codes.extend(rows.iter().map(|row| coded(row).status.to_le_bytes()));
        self.sensors.codes.extend(rows.iter().map(|row| coded(row).sensor.to_le_bytes()));
        self.values.extend(rows.iter().map(|row| coded(row).value.to_le_bytes()));
    }

    /// Hands over the rows pushed so far, and starts the next batch.
    pub fn finish(&mut self) -> Batch {
        Batch {
            event_ids: self.event_ids.finish(),
            device_ids: self.device_ids.finish(),
            kinds: self.kinds.finish(),
            statuses: self.statuses.finish(),
            sensors: self.sensors.finish(),
            timestamps: hand_over(&mut self.timestamps),
            arrivals: hand_over(&mut self.arrivals),
            values: hand_over(&mut self.values),
        }
    }
}

/// Leaves room for a next batch a little larger than this one.
fn take<T>(column: &mut Vec<T>) -> Vec<T> {
    let next = Vec::with_capacity(column.len() + column.len() / 8);
    mem::replace(column, next)
}

fn hand_over<const WIDTH: usize>(column: &mut Vec<[u8; WIDTH]>) -> Bytes {
    take(column).into_flattened().into()
}

#[derive(Debug, Default)]
struct TextBuilder {
    utf8: Vec<u8>,
    ends: Vec<[u8; 4]>,
}

impl TextBuilder {
    #[inline]
    #[expect(clippy::cast_possible_truncation, reason = "a full batch is far below 4 GiB")]
    fn extend<T>(&mut self, rows: &[T], write: impl Fn(&T, &mut Vec<u8>)) {
        // As a local, its length can stay in a register.
        let mut utf8 = mem::take(&mut self.utf8);
        self.ends.extend(rows.iter().map(|row| {
            write(row, &mut utf8);
            (utf8.len() as u32).to_le_bytes()
        }));
        self.utf8 = utf8;
    }

    fn finish(&mut self) -> TextColumn {
        TextColumn(pb::Texts { utf8: take(&mut self.utf8).into(), ends: hand_over(&mut self.ends) })
    }
}

/// So many labels are compared one by one, which is quicker than hashing. Few columns have more.
const SCANNED_LABELS: usize = 12;

#[derive(Debug, Default)]
struct LabelBuilder {
    dictionary: Vec<String>,
    /// How many entries stay from batch to batch.
    fixed: usize,
    /// Those of the first [`SCANNED_LABELS`] entries.
    scanned: Vec<Ends>,
    hashed: HashMap<String, usize>,
    added_bytes: usize,
    codes: Vec<[u8; 2]>,
}

impl LabelBuilder {
    fn fixed(dictionary: Vec<String>) -> Self {
        let scanned =
            dictionary.iter().take(SCANNED_LABELS).map(|it| Ends::of(it.as_bytes())).collect();
        Self { fixed: dictionary.len(), dictionary, scanned, ..Self::default() }
    }

    #[inline(always)]
    #[expect(clippy::inline_always, reason = "it is called three times for each row")]
    fn push(&mut self, label: &str) {
        let ends = Ends::of(label.as_bytes());
        let scanned = self.scanned.iter().position(|known| *known == ends);
        let code = scanned.filter(|_| ends.are_whole()).unwrap_or_else(|| self.find_or_add(label));
        let code = u16::try_from(code).expect("a batch is finished when it is full");
        self.codes.push(code.to_le_bytes());
    }

    fn find_or_add(&mut self, label: &str) -> usize {
        let scanned = self.dictionary.iter().take(SCANNED_LABELS).position(|known| known == label);
        scanned.or_else(|| self.hashed.get(label).copied()).unwrap_or_else(|| self.add(label))
    }

    fn add(&mut self, label: &str) -> usize {
        let code = self.dictionary.len();
        if code < SCANNED_LABELS {
            self.scanned.push(Ends::of(label.as_bytes()));
        } else {
            self.hashed.insert(label.to_owned(), code);
        }
        self.added_bytes += label.len();
        self.dictionary.push(label.to_owned());
        code
    }

    fn finish(&mut self) -> LabelColumn {
        let staying = self.dictionary[..self.fixed].to_vec();
        self.scanned.truncate(self.fixed);
        self.hashed.clear();
        self.added_bytes = 0;
        LabelColumn(pb::Labels {
            dictionary: mem::replace(&mut self.dictionary, staying),
            codes: hand_over(&mut self.codes),
        })
    }
}
