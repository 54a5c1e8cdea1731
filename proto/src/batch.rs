//! Rows in columns, read in place from the bytes that crossed the wire.

use bytes::Bytes;

use crate::{CodedRow, FleetTime, pb};

/// The most rows in one batch.
pub const MAX_BATCH_ROWS: usize = 1 << 16;
/// The most bytes in one encoded batch.
pub const MAX_BATCH_BYTES: usize = 16 << 20;
/// The most bytes in one id, kind, status or sensor name.
pub const MAX_TEXT_BYTES: usize = 4096;

/// One row, as it was sent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Row<'a> {
    /// A resend carries the same one.
    pub event_id: &'a str,
    /// The partition key.
    pub device_id: &'a str,
    /// What the device's clock showed.
    pub timestamp: Option<FleetTime>,
    /// When the row reached the pipeline; `None` has the engine stamp it.
    pub arrival: Option<FleetTime>,
    /// The kind of message; empty means telemetry.
    pub kind: &'a str,
    /// May be empty.
    pub status: &'a str,
    /// The name of the value.
    pub sensor: &'a str,
    /// What the sensor read.
    pub value: Option<f64>,
}

impl<'a> From<&'a pb::Row> for Row<'a> {
    fn from(row: &'a pb::Row) -> Self {
        Self {
            event_id: &row.event_id,
            device_id: &row.device_id,
            timestamp: row.timestamp_us.map(FleetTime),
            arrival: row.arrival_us.map(FleetTime),
            kind: &row.kind,
            status: &row.status,
            sensor: &row.sensor,
            value: row.value,
        }
    }
}

/// Why a batch is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum BatchError {
    #[error("the batch has {0} rows; the limit is {MAX_BATCH_ROWS}")]
    TooManyRows(usize),
    #[error("the column {column} has {found} bytes, but {rows} rows need {needed}")]
    Uneven { column: &'static str, rows: usize, needed: usize, found: usize },
    #[error("the column {column} has the code {code}, but its dictionary has {entries} entries")]
    CodeOutOfRange { column: &'static str, code: u16, entries: usize },
    #[error("the ends of the column {0} do not rise to the length of its text")]
    BadEnds(&'static str),
    #[error("the column {0} has a text that is not UTF-8")]
    NotUtf8(&'static str),
    #[error("the column {0} has a text of more than {MAX_TEXT_BYTES} bytes")]
    TextTooLong(&'static str),
}

/// A column of texts that are mostly distinct, such as ids.
#[derive(Clone, Debug, Default)]
pub struct TextColumn(pub(crate) pb::Texts);

/// A column of texts that repeat, such as statuses.
#[derive(Clone, Debug, Default)]
pub struct LabelColumn(pub(crate) pb::Labels);

/// Columns of equal length, with every index in range.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs, reason = "the columns are the fields of `Row`")]
pub struct Batch {
    pub event_ids: TextColumn,
    pub device_ids: TextColumn,
    pub kinds: LabelColumn,
    pub statuses: LabelColumn,
    pub sensors: LabelColumn,
    pub(crate) timestamps: Bytes,
    pub(crate) arrivals: Bytes,
    pub(crate) values: Bytes,
}

#[inline]
fn cells<const WIDTH: usize>(column: &[u8]) -> &[[u8; WIDTH]] {
    column.as_chunks().0
}

#[inline]
fn time_at(column: &[u8], row: usize) -> Option<FleetTime> {
    Some(FleetTime(i64::from_le_bytes(cells(column)[row]))).filter(|time| *time != FleetTime::MIN)
}

fn check_length(
    column: &'static str,
    data: &[u8],
    rows: usize,
    width: usize,
) -> Result<(), BatchError> {
    let (needed, found) = (rows * width, data.len());
    if needed == found { Ok(()) } else { Err(BatchError::Uneven { column, rows, needed, found }) }
}

impl TextColumn {
    /// The UTF-8 of one row.
    #[inline]
    pub fn bytes(&self, row: usize) -> &[u8] {
        self.reader(self.0.ends.len() / 4)(row)
    }

    /// Reads the UTF-8 of any of the column's `rows`.
    #[inline]
    pub fn reader<'a>(&'a self, rows: usize) -> impl Fn(usize) -> &'a [u8] + Copy {
        let (utf8, ends) = (&*self.0.utf8, &cells(&self.0.ends)[..rows]);
        move |row| {
            let end = u32::from_le_bytes(ends[row]);
            let start = if row == 0 { 0 } else { u32::from_le_bytes(ends[row - 1]) };
            &utf8[start as usize..end as usize]
        }
    }

    /// The text of one row.
    pub fn text(&self, row: usize) -> &str {
        str::from_utf8(self.bytes(row)).expect("a batch holds UTF-8")
    }

    /// Returns the text of each row. The UTF-8 is checked once for all of them.
    #[inline]
    fn texts(&self) -> impl ExactSizeIterator<Item = &str> {
        let (all, mut start) = (str::from_utf8(&self.0.utf8).expect("a batch holds UTF-8"), 0);
        cells(&self.0.ends).iter().map(move |end| {
            let end = u32::from_le_bytes(*end) as usize;
            &all[std::mem::replace(&mut start, end)..end]
        })
    }

    fn checked(
        column: &'static str,
        texts: Option<pb::Texts>,
        rows: usize,
    ) -> Result<Self, BatchError> {
        let texts = texts.unwrap_or_default();
        check_length(column, &texts.ends, rows, 4)?;
        let ends = cells(&texts.ends).iter().map(|end| u32::from_le_bytes(*end));
        let (mut last, mut falls, mut longest) = (0_u32, false, 0);
        for end in ends.clone() {
            falls |= end < last;
            longest = longest.max(end.wrapping_sub(last));
            last = end;
        }
        if falls || last as usize != texts.utf8.len() {
            return Err(BatchError::BadEnds(column));
        }
        if longest as usize > MAX_TEXT_BYTES {
            return Err(BatchError::TextTooLong(column));
        }
        // In ASCII every byte is a character, so no end can cut one in two.
        let whole_characters = texts.utf8.is_ascii()
            || str::from_utf8(&texts.utf8)
                .is_ok_and(|text| ends.into_iter().all(|end| text.is_char_boundary(end as usize)));
        if whole_characters { Ok(Self(texts)) } else { Err(BatchError::NotUtf8(column)) }
    }
}

impl LabelColumn {
    /// The texts that the codes stand for.
    pub fn dictionary(&self) -> &[String] {
        &self.0.dictionary
    }

    /// Where one row's text is in the dictionary.
    #[inline]
    pub fn code(&self, row: usize) -> usize {
        u16::from_le_bytes(cells(&self.0.codes)[row]).into()
    }

    /// The text of one row.
    #[inline]
    pub fn text(&self, row: usize) -> &str {
        &self.0.dictionary[self.code(row)]
    }

    fn checked(
        column: &'static str,
        labels: Option<pb::Labels>,
        rows: usize,
    ) -> Result<Self, BatchError> {
        let labels = labels.unwrap_or_default();
        check_length(column, &labels.codes, rows, 2)?;
        let entries = labels.dictionary.len();
        let greatest = cells(&labels.codes).iter().map(|code| u16::from_le_bytes(*code)).max();
        if let Some(code) = greatest.filter(|code| usize::from(*code) >= entries) {
            return Err(BatchError::CodeOutOfRange { column, code, entries });
        }
        if labels.dictionary.iter().any(|text| text.len() > MAX_TEXT_BYTES) {
            return Err(BatchError::TextTooLong(column));
        }
        Ok(Self(labels))
    }
}

impl Batch {
    /// How many rows there are.
    #[inline]
    pub fn len(&self) -> usize {
        self.values.len() / 8
    }

    /// A batch without rows still carries its producer's clock.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// About how many bytes the columns take.
    pub fn bytes(&self) -> usize {
        let labels = [&self.kinds, &self.statuses, &self.sensors].map(LabelColumn::dictionary);
        let label_bytes: usize =
            labels.into_iter().flatten().map(|text| size_of::<String>() + text.len()).sum();
        self.len() * FIXED_BYTES_PER_ROW
            + self.event_ids.0.utf8.len()
            + self.device_ids.0.utf8.len()
            + label_bytes
    }

    /// The timestamp of one row.
    #[inline]
    pub fn timestamp(&self, row: usize) -> Option<FleetTime> {
        time_at(&self.timestamps, row)
    }

    /// The arrival of one row.
    #[inline]
    pub fn arrival(&self, row: usize) -> Option<FleetTime> {
        time_at(&self.arrivals, row)
    }

    /// The value of one row; NaN if it is missing.
    #[inline]
    pub fn value(&self, row: usize) -> f64 {
        f64::from_le_bytes(cells(&self.values)[row])
    }

    /// Reads any row in its wire form. In a loop this is much quicker than the other methods, which
    /// find and measure their column anew each time.
    #[inline]
    pub fn reader<'a>(&'a self) -> impl Fn(usize) -> CodedRow<'a> + Copy {
        let (rows, rest) = (self.len(), self.reader_without_ids());
        let (event_id, device_id) = (self.event_ids.reader(rows), self.device_ids.reader(rows));
        #[inline(always)]
        move |row| CodedRow { event_id: event_id(row), device_id: device_id(row), ..rest(row) }
    }

    /// Does the same, but leaves both ids empty.
    #[doc(hidden)]
    #[inline(always)]
    #[expect(clippy::inline_always, reason = "one check of a row's bounds then serves all columns")]
    pub fn reader_without_ids<'a>(&'a self) -> impl Fn(usize) -> CodedRow<'a> + Copy {
        let rows = self.len();
        let numbers = |column: &'a Bytes| &cells::<8>(column)[..rows];
        let codes = |column: &'a LabelColumn| &cells::<2>(&column.0.codes)[..rows];
        let (timestamps, arrivals) = (numbers(&self.timestamps), numbers(&self.arrivals));
        let (kinds, statuses) = (codes(&self.kinds), codes(&self.statuses));
        let (sensors, values) = (codes(&self.sensors), numbers(&self.values));
        #[inline(always)]
        move |row| CodedRow {
            event_id: &[],
            device_id: &[],
            timestamp: FleetTime(i64::from_le_bytes(timestamps[row])),
            arrival: FleetTime(i64::from_le_bytes(arrivals[row])),
            kind: u16::from_le_bytes(kinds[row]),
            status: u16::from_le_bytes(statuses[row]),
            sensor: u16::from_le_bytes(sensors[row]),
            value: f64::from_le_bytes(values[row]),
        }
    }

    /// One whole row.
    pub fn row(&self, row: usize) -> Row<'_> {
        self.row_with(row, (self.event_ids.text(row), self.device_ids.text(row)))
    }

    #[inline]
    fn row_with<'a>(&'a self, row: usize, (event_id, device_id): (&'a str, &'a str)) -> Row<'a> {
        Row {
            event_id,
            device_id,
            timestamp: self.timestamp(row),
            arrival: self.arrival(row),
            kind: self.kinds.text(row),
            status: self.statuses.text(row),
            sensor: self.sensors.text(row),
            value: Some(self.value(row)).filter(|value| !value.is_nan()),
        }
    }

    /// Every row, in order of delivery.
    #[inline]
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        let ids = self.event_ids.texts().zip(self.device_ids.texts());
        ids.enumerate().map(|(row, ids)| self.row_with(row, ids))
    }

    /// Gives every row that has no arrival this one.
    pub fn stamp(&mut self, now: FleetTime) {
        self.arrivals = (0..self.len())
            .flat_map(|row| self.arrival(row).unwrap_or(now).0.to_le_bytes())
            .collect();
    }
}

/// Two ends, three codes and three numbers.
pub(crate) const FIXED_BYTES_PER_ROW: usize = 2 * 4 + 3 * 2 + 3 * 8;

impl TryFrom<pb::Columns> for Batch {
    type Error = BatchError;

    fn try_from(columns: pb::Columns) -> Result<Self, BatchError> {
        let rows = columns.rows as usize;
        if rows > MAX_BATCH_ROWS {
            return Err(BatchError::TooManyRows(rows));
        }
        check_length("timestamps_us", &columns.timestamps_us, rows, 8)?;
        check_length("arrivals_us", &columns.arrivals_us, rows, 8)?;
        check_length("values", &columns.values, rows, 8)?;
        Ok(Self {
            event_ids: TextColumn::checked("event_ids", columns.event_ids, rows)?,
            device_ids: TextColumn::checked("device_ids", columns.device_ids, rows)?,
            kinds: LabelColumn::checked("kinds", columns.kinds, rows)?,
            statuses: LabelColumn::checked("statuses", columns.statuses, rows)?,
            sensors: LabelColumn::checked("sensors", columns.sensors, rows)?,
            timestamps: columns.timestamps_us,
            arrivals: columns.arrivals_us,
            values: columns.values,
        })
    }
}

impl From<Batch> for pb::Columns {
    fn from(batch: Batch) -> Self {
        Self {
            rows: u32::try_from(batch.len()).unwrap_or(u32::MAX),
            event_ids: Some(batch.event_ids.0),
            device_ids: Some(batch.device_ids.0),
            timestamps_us: batch.timestamps,
            arrivals_us: batch.arrivals,
            kinds: Some(batch.kinds.0),
            statuses: Some(batch.statuses.0),
            sensors: Some(batch.sensors.0),
            values: batch.values,
        }
    }
}
