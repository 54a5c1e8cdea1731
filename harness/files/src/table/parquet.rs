//! Parquet, column by column. A field of a group is the column `group.field`; lists are left out.

use std::fs::File;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;
use jiff::tz::Offset;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::ColumnDescPtr;

use super::block::{Block, Cell, RowEnd};
use super::guard::guarded;
use super::{Decoder, MAX_COLUMNS, too_many_columns};
use crate::error::Problem;

const BLOCK_CELLS: usize = 1 << 15;
/// A dictionary can make a small file into far more text than any table of events has.
const MAX_BLOCK_BYTES: usize = 1 << 30;

pub(super) struct Parquet {
    file: SerializedFileReader<File>,
    /// The columns that have one value a row, with their places in the file.
    leaves: Vec<(usize, ColumnDescPtr)>,
    columns: Arc<[String]>,
    next_group: usize,
    readers: Vec<ColumnReader>,
    rows_read: u64,
}

impl Parquet {
    pub(super) fn open(file: File) -> Result<Self, Problem> {
        let file = guarded(|| Ok(SerializedFileReader::new(file)?))?;
        let all = file.metadata().file_metadata().schema_descr().columns().iter().cloned();
        let leaves: Vec<_> =
            all.enumerate().filter(|(_, leaf)| leaf.max_rep_level() == 0).collect();
        if leaves.len() > MAX_COLUMNS {
            return Err(too_many_columns());
        }
        let columns = leaves.iter().map(|(_, leaf)| leaf.path().string()).collect();
        Ok(Self { file, leaves, columns, next_group: 0, readers: Vec::new(), rows_read: 0 })
    }

    fn read_block(&mut self) -> Result<Option<Block>, Problem> {
        if self.readers.is_empty() {
            if self.next_group == self.file.num_row_groups() || self.leaves.is_empty() {
                return Ok(None);
            }
            let group = self.file.get_row_group(self.next_group)?;
            let readers = self.leaves.iter().map(|(index, _)| group.get_column_reader(*index));
            self.readers = readers.collect::<Result<_, _>>()?;
            self.next_group += 1;
        }
        let width = self.leaves.len();
        let mut block =
            Block { columns: Arc::clone(&self.columns), typed: true, ..Block::default() };
        block.cells.resize(BLOCK_CELLS / width * width, Cell::default());
        let mut rows = None;
        for (index, (reader, (_, leaf))) in self.readers.iter_mut().zip(&self.leaves).enumerate() {
            let read = Column { block: &mut block, index, width, leaf }.read(reader)?;
            if rows.replace(read).is_some_and(|others| others != read) {
                return Err("the file is damaged: its columns differ in length".into());
            }
        }
        for row in 1..=rows.unwrap_or(0) {
            self.rows_read += 1;
            block.rows.push(RowEnd { cells: row * width, line: self.rows_read, broken: false });
        }
        if block.rows.len() < BLOCK_CELLS / width {
            self.readers.clear();
        }
        Ok(Some(block))
    }
}

impl Decoder for Parquet {
    fn next_block(&mut self) -> Result<Option<Block>, Problem> {
        guarded(|| self.read_block())
    }
}

/// One column of a block that is being filled.
struct Column<'a> {
    block: &'a mut Block,
    index: usize,
    width: usize,
    leaf: &'a ColumnDescPtr,
}

impl Column<'_> {
    /// Returns how many rows there were.
    fn read(self, reader: &mut ColumnReader) -> Result<usize, Problem> {
        let leaf = self.leaf;
        match reader {
            ColumnReader::BoolColumnReader(reader) => {
                self.fill(reader, |truth, out| out.push_str(if *truth { "true" } else { "false" }))
            }
            ColumnReader::Int32ColumnReader(reader) => {
                self.fill(reader, |number, out| push_integer((*number).into(), leaf, out))
            }
            ColumnReader::Int64ColumnReader(reader) => {
                self.fill(reader, |number, out| push_integer(*number, leaf, out))
            }
            ColumnReader::Int96ColumnReader(reader) => {
                self.fill(reader, |time, out| push_time(time.to_micros(), true, out))
            }
            ColumnReader::FloatColumnReader(reader) => self.fill(reader, push_float),
            ColumnReader::DoubleColumnReader(reader) => self.fill(reader, push_float),
            ColumnReader::ByteArrayColumnReader(reader) => {
                self.fill(reader, |bytes, out| push_bytes(bytes, leaf, out))
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                self.fill(reader, |bytes, out| push_bytes(bytes, leaf, out))
            }
        }
    }

    fn fill<T: DataType>(
        self,
        reader: &mut ColumnReaderImpl<T>,
        push: impl Fn(&T::T, &mut String),
    ) -> Result<usize, Problem> {
        let (mut levels, mut values) = (Vec::new(), Vec::new());
        let wanted = BLOCK_CELLS / self.width;
        let (rows, ..) = reader.read_records(wanted, Some(&mut levels), None, &mut values)?;
        let present =
            |row: &usize| levels.get(*row).is_none_or(|l| *l == self.leaf.max_def_level());
        for (row, value) in (0..rows).filter(present).zip(&values) {
            let start = self.block.text.len();
            push(value, &mut self.block.text);
            if self.block.text.len() > MAX_BLOCK_BYTES {
                return Err(format!("the cells of {} are too long", self.leaf.path()).into());
            }
            self.block.cells[row * self.width + self.index] =
                Cell::at(start, self.block.text.len());
        }
        Ok(rows)
    }
}

fn push_float<F: zmij::Float>(number: &F, out: &mut String) {
    out.push_str(zmij::Buffer::new().format(*number));
}

fn push_integer(number: i64, leaf: &ColumnDescPtr, out: &mut String) {
    let mut digits = itoa::Buffer::new();
    match (leaf.logical_type_ref(), leaf.converted_type()) {
        (Some(LogicalType::Timestamp(time)), _) => {
            let micros = match time.unit {
                TimeUnit::MILLIS => number.saturating_mul(1000),
                TimeUnit::MICROS => number,
                TimeUnit::NANOS => number.div_euclid(1000),
            };
            push_time(micros, time.is_adjusted_to_u_t_c, out);
        }
        (_, ConvertedType::TIMESTAMP_MILLIS) => push_time(number.saturating_mul(1000), true, out),
        (_, ConvertedType::TIMESTAMP_MICROS) => push_time(number, true, out),
        (_, ConvertedType::DATE) => push_time(number.saturating_mul(86_400_000_000), false, out),
        (_, ConvertedType::DECIMAL) => {
            out.push_str(&Field::convert_int64(leaf, number).to_string());
        }
        (_, ConvertedType::UINT_64) => out.push_str(digits.format(number.cast_unsigned())),
        (_, ConvertedType::UINT_32) => out.push_str(digits.format(number & 0xffff_ffff)),
        _ => out.push_str(digits.format(number)),
    }
}

/// A time that is not in UTC is written without a zone, so that `--timezone` applies to it.
fn push_time(micros: i64, in_utc: bool, out: &mut String) {
    let printed = Timestamp::from_microsecond(micros).and_then(|time| {
        DateTimePrinter::new().print_datetime(&Offset::UTC.to_datetime(time), &mut *out)
    });
    match printed {
        Ok(()) if in_utc => out.push('Z'),
        Ok(()) => {}
        Err(_) => out.push_str(&dwellbench_proto::FleetTime(micros).to_string()),
    }
}

/// Bytes that are not text, such as a UUID's, are written in hexadecimal.
fn push_bytes(bytes: &parquet::data_type::ByteArray, leaf: &ColumnDescPtr, out: &mut String) {
    let is_uuid = matches!(leaf.logical_type_ref(), Some(LogicalType::Uuid));
    if leaf.converted_type() == ConvertedType::DECIMAL {
        out.extend(Field::convert_byte_array(leaf, bytes.clone()).map(|field| field.to_string()));
    } else if let (Ok(text), false) = (str::from_utf8(bytes.data()), is_uuid) {
        out.push_str(text);
    } else {
        for (index, byte) in bytes.data().iter().enumerate() {
            if is_uuid && matches!(index, 4 | 6 | 8 | 10) {
                out.push('-');
            }
            out.extend(
                [byte >> 4, byte & 15].iter().filter_map(|d| char::from_digit((*d).into(), 16)),
            );
        }
    }
}
