//! From the records of one table to batches of rows.

use std::path::Path;

use dwellbench_proto::{Batch, BatchBuilder, MAX_TEXT_BYTES, Row};
use rustc_hash::FxHashMap;

use super::cells::{CellReaders, FoldState, Whose};
use super::ends::{Ends, STATUS_BETWEEN};
use super::filter::{Filter, Verdict};
use super::mapping::{Mapping, Origin};
use super::notes::Notes;
use super::options::{Field, Options};
use super::{doubts, usual};
use crate::cell::excerpt;
use crate::{Block, CellError, Record, Table};

/// A column with more numbers than this holds no statuses.
const MAX_STATUS_CODES: usize = 1000;
/// If `--where` lets fewer of the first records in, the others show the file's order too.
const ENOUGH_FOR_ORDER: usize = 100;

/// What outlasts a file.
#[derive(Debug, Default)]
pub(super) struct Output {
    pub(super) notes: Notes,
    pub(super) batches: Vec<Batch>,
    builder: BatchBuilder,
    /// Records let in so far. The count is the id of a row whose file has none.
    records: u64,
    ends: Ends,
    /// For each status that is a whole number, whether it was first written with `.0`.
    codes: FxHashMap<i64, bool>,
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

    /// Adds the rows that can only be made once every file is read.
    pub(super) fn finish(&mut self, options: &Options) {
        let between = options.records.status_between.as_deref().unwrap_or(STATUS_BETWEEN);
        std::mem::take(&mut self.ends).rows(between, |row| self.push(row));
        self.flush();
    }

    /// `1` and `1.0` are one status, which keeps its first spelling.
    fn spelled<'a>(&mut self, status: &'a str, room: &'a mut String) -> &'a str {
        let whole = status.strip_suffix(".0").unwrap_or(status);
        let has_point = whole.len() < status.len();
        let Some(code) = whole.parse().ok().filter(|_| self.codes.len() < MAX_STATUS_CODES) else {
            return status;
        };
        if *self.codes.entry(code).or_insert(has_point) == has_point {
            return status;
        }
        self.notes.respelled.get_or_insert_with(|| whole.to_owned());
        room.clear();
        room.extend([whole, if has_point { "" } else { ".0" }]);
        room
    }
}

pub(super) struct Converter<'a> {
    options: &'a Options,
    pub(super) mapping: Mapping,
    filter: Filter,
    pub(super) cells: CellReaders<'a>,
    /// Whether the table must be read from its end.
    pub(super) is_newest_first: bool,
    /// Room for each field's joined text, and for a status in another spelling.
    joined: [String; 8],
    status: String,
    /// Room for the id and the sensor of one of several values.
    split: [String; 2],
}

impl<'a> Converter<'a> {
    pub(super) fn new(
        file: &'a Path,
        options: &'a Options,
        table: &Table,
        folds: FoldState<'a>,
        notes: &mut Notes,
    ) -> Result<Self, String> {
        let mapping = Mapping::new(table.first(), options)?;
        let mut filter = Filter::new(&mapping, options, table.first())?;
        let is_in =
            |row: &Record<'_>| row.broken().is_none() && filter.judge(row) == Ok(Verdict::In);
        let first: Vec<_> = table.first().records().filter(is_in).collect();
        let cells = CellReaders::new(file, options, (&mapping, &first), table.delimiter(), folds);
        for doubt in doubts::of_columns(&mapping, &first, options, cells.doubtful_mark.as_deref()) {
            notes.doubt_of_file(file, &doubt);
        }
        let fitting = usual::best(Field::Status, &mapping.columns, |it| mapping.is_unused(it));
        notes.status_like = fitting
            .first()
            .filter(|_| fitting.len() == 1)
            .map(|column| excerpt(&mapping.columns[*column]));
        let is_newest_first = options.records.newest_first.unwrap_or_else(|| {
            if first.len() >= ENOUGH_FOR_ORDER {
                return cells.is_newest_first(&mapping, &first);
            }
            let all: Vec<_> = table.first().records().filter(|it| it.broken().is_none()).collect();
            [&first, &all].into_iter().any(|rows| cells.is_newest_first(&mapping, rows))
        });
        let (joined, status, split) = Default::default();
        let filter = Filter::new(&mapping, options, table.first())?;
        Ok(Self { options, mapping, filter, cells, is_newest_first, joined, status, split })
    }

    /// Lines that say where each field comes from, and how times and numbers are read.
    pub(super) fn describe(&self) -> String {
        let between = self.options.records.status_between.as_deref().unwrap_or(STATUS_BETWEEN);
        let ends = self.mapping.end.map(|column| {
            let name = excerpt(&self.mapping.columns[column]);
            format!("\n  ends       column {name}, after which the status is {between:?}")
        });
        let order = if self.is_newest_first {
            "\n  order      newest first, so it is read from its end"
        } else {
            ""
        };
        format!(
            "{}{}{}{order}",
            self.mapping,
            ends.unwrap_or_default(),
            self.cells.describe(self.options)
        )
    }

    pub(super) fn convert(&mut self, block: &Block, out: &mut Output) -> Result<(), String> {
        if block.columns().len() > self.mapping.columns.len() {
            self.mapping = self.mapping.grown(block, self.options)?;
        }
        for record in block.records() {
            record.prefetch_next();
            if let Some(reason) = record.broken() {
                out.notes.unreadable_rows.add(self.cells.file, record.line(), || reason.to_owned());
                out.push(&Row::default());
                continue;
            }
            let taken = self.filter.judge(&record).and_then(|verdict| match verdict {
                Verdict::In => self.push_rows(&record, out),
                verdict => {
                    self.leave_out(&record, verdict, &mut out.notes);
                    Ok(())
                }
            });
            taken.map_err(|why| format!("line {}: {why}", record.line()))?;
        }
        out.flush();
        Ok(())
    }

    fn leave_out(&self, record: &Record<'_>, verdict: Verdict, notes: &mut Notes) {
        let (file, line) = (self.cells.file, record.line());
        notes.left_out += 1;
        if let Verdict::Incomparable(why) = verdict {
            notes.incomparable.add(file, line, || why);
        } else if self.options.events.table.no_header
            && let Some(column) = self.filter.key_further_along(record)
        {
            let what = || format!("if keys and values alternate, add --pairs-from {column}");
            notes.further_keys.add(file, line, what);
        }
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
        for (field, default) in &self.options.records.defaults {
            if texts[*field as usize].is_empty() {
                texts[*field as usize] = default;
            }
        }
        let [mut event_id, device_id, timestamp, arrival, kind, mut status, sensor, value] = texts;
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
        if timestamp.is_empty() || device_id.is_empty() || event_id.is_empty() {
            out.notes.add_incomplete(cells.file, line, [event_id, device_id, timestamp, arrival]);
        }
        if status.as_bytes().last().is_some_and(u8::is_ascii_digit) {
            status = out.spelled(status, &mut self.status);
        }
        let whose = Whose { device: device_id, sensor, line };
        let (timestamp, arrival) = cells.times([timestamp, arrival], whose, &mut out.notes)?;
        let row =
            Row { event_id, device_id, timestamp, arrival, kind, status, sensor, value: None };
        if let Some(column) = self.mapping.end {
            add_end(cells, &row, record.get(column), line, out)?;
        }
        let Origin::Joined(columns) = self.mapping.of(Field::Value) else {
            return push(cells, row, value, line, out);
        };
        for column in columns {
            let name = &self.mapping.columns[*column];
            let [id, named] = &mut self.split;
            let event_id = if event_id.is_empty() { "" } else { with_suffix(id, event_id, name) };
            let sensor = if sensor.is_empty() { name } else { with_suffix(named, sensor, name) };
            let value = Some(record.get(*column)).filter(|text| !text.is_empty());
            let value = value.or_else(|| self.options.default_of(Field::Value)).unwrap_or_default();
            push(cells, Row { event_id, sensor, ..row }, value, line, out)?;
        }
        Ok(())
    }
}

fn with_suffix<'a>(room: &'a mut String, text: &str, suffix: &str) -> &'a str {
    room.clear();
    room.extend([text, "/", suffix]);
    room
}

fn too_long<'a>(row: &Row<'a>) -> Option<&'a str> {
    let texts = [row.event_id, row.device_id, row.kind, row.status, row.sensor];
    texts.into_iter().find(|text| text.len() > MAX_TEXT_BYTES)
}

fn add_end(
    cells: &CellReaders<'_>,
    row: &Row<'_>,
    end: &str,
    line: u64,
    out: &mut Output,
) -> Result<(), String> {
    let Some(start) = row.timestamp.filter(|_| too_long(row).is_none()) else { return Ok(()) };
    match cells.end(end, start) {
        Ok(end) => out.ends.add(row, start, end),
        Err(CellError::Ambiguous(why)) => return Err(why),
        Err(CellError::Unreadable) => {
            let what = || format!("{} is no time after the start", excerpt(end));
            out.notes.endless.add(cells.file, line, what);
        }
    }
    Ok(())
}

#[inline]
fn push(
    cells: &mut CellReaders<'_>,
    mut row: Row<'_>,
    value: &str,
    line: u64,
    out: &mut Output,
) -> Result<(), String> {
    row.value = cells.value(value, line, &mut out.notes)?;
    if let Some(text) = too_long(&row) {
        let what =
            || format!("{} is longer than the limit of {MAX_TEXT_BYTES} bytes", excerpt(text));
        out.notes.unreadable_rows.add(cells.file, line, what);
        row = Row { arrival: row.arrival, ..Row::default() };
    }
    out.push(&row);
    Ok(())
}
