//! From the records of one table to batches of rows.

use std::path::Path;

use dwellbench_proto::{Batch, BatchBuilder, FleetTime, MAX_TEXT_BYTES, Row};

use super::mapping::{Mapping, Origin};
use super::notes::Notes;
use super::options::{EventOptions, Field};
use crate::cell::excerpt;
use crate::{Block, CellError, DateOrder, DecimalMark, NumberReader, Record, TimeReader};

/// What outlasts a file.
#[derive(Debug, Default)]
pub(super) struct Output {
    pub(super) notes: Notes,
    pub(super) batches: Vec<Batch>,
    builder: BatchBuilder,
    /// Records let in so far. The count is the id of a row whose file has none.
    records: u64,
}

impl Output {
    #[inline]
    fn push(&mut self, row: &Row<'_>) {
        self.builder.push(row);
        if self.builder.is_full() {
            self.flush();
        }
    }

    fn flush(&mut self) {
        if !self.builder.is_empty() {
            self.batches.push(self.builder.finish());
        }
    }
}

pub(super) struct Converter<'a> {
    options: &'a EventOptions,
    pub(super) mapping: Mapping,
    cells: CellReaders<'a>,
    /// Room for each field's joined text.
    joined: [String; 8],
    /// Room for the id and the sensor of one of several values.
    split: [String; 2],
}

struct CellReaders<'a> {
    file: &'a Path,
    timestamps: TimeReader,
    arrivals: TimeReader,
    numbers: NumberReader,
    /// Some record had a timestamp that could be read.
    any_time: bool,
}

impl<'a> Converter<'a> {
    pub(super) fn new(
        file: &'a Path,
        options: &'a EventOptions,
        first: &Block,
        delimiter: Option<u8>,
    ) -> Result<Self, String> {
        let mapping = Mapping::new(first.columns(), options)?;
        let sample = |field| {
            let columns = mapping.of(field).columns();
            let rows = first.records().filter(|row| mapping.admits(row));
            rows.flat_map(move |row| columns.iter().map(move |column| row.get(*column)))
        };
        let times = sample(Field::Timestamp).chain(sample(Field::Arrival));
        let timestamps = TimeReader::new(&options.times, times);
        let mut numbers = NumberReader::new(options.decimal, sample(Field::Value));
        // Spreadsheets write semicolons where the comma is taken by numbers.
        if numbers.mark().is_none()
            && delimiter == Some(b';')
            && sample(Field::Value).any(|text| text.contains(','))
        {
            numbers = NumberReader::new(Some(DecimalMark::Comma), std::iter::empty());
        }
        let arrivals = timestamps.clone();
        let cells = CellReaders { file, timestamps, arrivals, numbers, any_time: false };
        Ok(Self { options, mapping, cells, joined: Default::default(), split: Default::default() })
    }

    /// Lines that say where each field comes from, and how times and numbers are read.
    pub(super) fn describe(&self) -> String {
        let zone = self.options.times.zone.as_ref();
        let zone = zone.map_or("UTC", |zone| zone.iana_name().unwrap_or("the given offset"));
        let order = match self.cells.timestamps.date_order() {
            Some(DateOrder::DayFirst) => "; day first",
            Some(DateOrder::MonthFirst) => "; month first",
            None => "",
        };
        let comma = self.cells.numbers.mark() == Some(DecimalMark::Comma);
        let numbers = if comma { "\n  numbers    with a decimal comma" } else { "" };
        format!("{}\n  times      in {zone} unless they name a zone{order}{numbers}", self.mapping)
    }

    pub(super) fn read_any_time(&self) -> bool {
        self.cells.any_time
    }

    pub(super) fn convert(&mut self, block: &Block, out: &mut Output) -> Result<(), String> {
        if block.columns().len() > self.mapping.columns.len() {
            self.mapping = Mapping::new(block.columns(), self.options)?;
        }
        for record in block.records() {
            if let Some(reason) = record.broken() {
                out.notes.unreadable_rows.add(self.cells.file, record.line(), || reason.to_owned());
                out.push(&Row::default());
            } else if self.mapping.admits(&record) {
                self.push_rows(&record, out)
                    .map_err(|why| format!("line {}: {why}", record.line()))?;
            } else {
                out.notes.left_out += 1;
            }
        }
        out.flush();
        Ok(())
    }

    #[inline]
    fn push_rows(&mut self, record: &Record<'_>, out: &mut Output) -> Result<(), String> {
        let (cells, line) = (&mut self.cells, record.line());
        let mut texts = [""; 8];
        for ((text, origin), joined) in
            texts.iter_mut().zip(&self.mapping.origins).zip(&mut self.joined)
        {
            *text = origin.text(record, joined);
        }
        let [mut event_id, device_id, timestamp, arrival, kind, status, sensor, value] = texts;
        let mut digits = itoa::Buffer::new();
        out.records += 1;
        if self.mapping.has(Field::EventId) {
            out.notes.has_ids = true;
        } else {
            event_id = digits.format(out.records);
        }
        if record.overflows() {
            let what = || "the extra cells are not read".to_owned();
            out.notes.overflowing.add(cells.file, line, what);
        }
        // Such as a footer. If it has an arrival, it is a dirty row like any other.
        if timestamp.is_empty() && device_id.is_empty() && arrival.is_empty() {
            let what = || "there is neither a device nor a timestamp".to_owned();
            out.notes.unreadable_rows.add(cells.file, line, what);
        }
        let (timestamp, arrival) = cells.times(timestamp, arrival, line, &mut out.notes)?;
        let row =
            Row { event_id, device_id, timestamp, arrival, kind, status, sensor, value: None };
        let Origin::Joined(columns) = self.mapping.of(Field::Value) else {
            return cells.push(row, value, line, out);
        };
        for column in columns {
            let name = &self.mapping.columns[*column];
            let [id, named] = &mut self.split;
            let event_id = if event_id.is_empty() { "" } else { with_suffix(id, event_id, name) };
            let sensor = if sensor.is_empty() { name } else { with_suffix(named, sensor, name) };
            cells.push(Row { event_id, sensor, ..row }, record.get(*column), line, out)?;
        }
        Ok(())
    }
}

fn with_suffix<'a>(room: &'a mut String, text: &str, suffix: &str) -> &'a str {
    room.clear();
    room.extend([text, "/", suffix]);
    room
}

impl CellReaders<'_> {
    /// A row with a time that cannot be read has no timestamp.
    #[inline]
    fn times(
        &mut self,
        timestamp: &str,
        arrival: &str,
        line: u64,
        notes: &mut Notes,
    ) -> Result<(Option<FleetTime>, Option<FleetTime>), String> {
        let (field, text, arrived) =
            match (self.timestamps.read(timestamp), self.arrivals.read(arrival)) {
                (Ok(timestamp), Ok(arrival)) => {
                    self.any_time |= timestamp.is_some();
                    return Ok((timestamp, arrival));
                }
                (Err(CellError::Ambiguous(why)), _) | (_, Err(CellError::Ambiguous(why))) => {
                    return Err(why);
                }
                (Err(CellError::Unreadable), arrived) => {
                    (Field::Timestamp, timestamp, arrived.unwrap_or(None))
                }
                (Ok(_), Err(CellError::Unreadable)) => (Field::Arrival, arrival, None),
            };
        let what = || format!("the {field} {} is not a time", excerpt(text));
        notes.unreadable_rows.add(self.file, line, what);
        Ok((None, arrived))
    }

    #[inline]
    fn push(
        &mut self,
        mut row: Row<'_>,
        value: &str,
        line: u64,
        out: &mut Output,
    ) -> Result<(), String> {
        match self.numbers.read(value) {
            Ok(value) => row.value = value,
            Err(CellError::Ambiguous(why)) => return Err(why),
            Err(CellError::Unreadable) => {
                let what = || format!("{} is not a number", excerpt(value));
                out.notes.unreadable_values.add(self.file, line, what);
            }
        }
        let texts = [row.event_id, row.device_id, row.kind, row.status, row.sensor];
        if let Some(text) = texts.iter().find(|text| text.len() > MAX_TEXT_BYTES) {
            let what =
                || format!("{} is longer than the limit of {MAX_TEXT_BYTES} bytes", excerpt(text));
            out.notes.unreadable_rows.add(self.file, line, what);
            row = Row { arrival: row.arrival, ..Row::default() };
        }
        out.push(&row);
        Ok(())
    }
}
