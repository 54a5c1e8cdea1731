//! The values of a Parquet column as text.

use parquet::basic::{ConvertedType, LogicalType, TimeUnit, TimestampType};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::record::Field;
use parquet::schema::types::ColumnDescPtr;

use super::time_text::{DAY_US, Form, push as push_time};
use crate::error::Problem;
use crate::table::block::{Block, Cell};

/// A dictionary can make a small file into far more text than any table of events has.
pub(super) const MAX_BLOCK_BYTES: usize = 1 << 30;

/// One column of a block that is being filled.
pub(super) struct Column<'a> {
    pub(super) block: &'a mut Block,
    pub(super) index: usize,
    pub(super) width: usize,
    pub(super) leaf: &'a ColumnDescPtr,
}

impl Column<'_> {
    /// Returns how many rows there were.
    pub(super) fn read(self, reader: &mut ColumnReader) -> Result<usize, Problem> {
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
                self.fill(reader, |time, out| push_time(time.to_micros(), Form::Utc, out))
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
        let wanted = self.block.cells.len() / self.width;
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

fn micros_in(count: i64, unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::MILLIS => count.saturating_mul(1000),
        TimeUnit::MICROS => count,
        TimeUnit::NANOS => count.div_euclid(1000),
    }
}

pub(super) fn push_timestamp(count: i64, time: &TimestampType, out: &mut String) {
    let form = if time.is_adjusted_to_u_t_c { Form::Utc } else { Form::Local };
    push_time(micros_in(count, time.unit), form, out);
}

fn push_integer(number: i64, leaf: &ColumnDescPtr, out: &mut String) {
    let mut digits = itoa::Buffer::new();
    let micros = |unit| micros_in(number, unit);
    match (leaf.logical_type_ref(), leaf.converted_type()) {
        (Some(LogicalType::Timestamp(time)), _) => push_timestamp(number, time, out),
        (Some(LogicalType::Time(time)), _) => push_time(micros(time.unit), Form::TimeOfDay, out),
        (_, ConvertedType::TIMESTAMP_MILLIS) => {
            push_time(micros(TimeUnit::MILLIS), Form::Utc, out);
        }
        (_, ConvertedType::TIMESTAMP_MICROS) => push_time(number, Form::Utc, out),
        (_, ConvertedType::TIME_MILLIS) => {
            push_time(micros(TimeUnit::MILLIS), Form::TimeOfDay, out);
        }
        (_, ConvertedType::TIME_MICROS) => push_time(number, Form::TimeOfDay, out),
        (_, ConvertedType::DATE) => push_time(number.saturating_mul(DAY_US), Form::Date, out),
        (_, ConvertedType::DECIMAL) => push_number(&Field::convert_int64(leaf, number), out),
        (_, ConvertedType::UINT_64) => out.push_str(digits.format(number.cast_unsigned())),
        (_, ConvertedType::UINT_32) => out.push_str(digits.format(number & 0xffff_ffff)),
        _ => out.push_str(digits.format(number)),
    }
}

/// The library ends a decimal without a fraction with a point.
fn push_number(number: &Field, out: &mut String) {
    out.push_str(number.to_string().trim_end_matches('.'));
}

/// Bytes that are not text, such as a UUID's, are written in hexadecimal.
fn push_bytes(bytes: &parquet::data_type::ByteArray, leaf: &ColumnDescPtr, out: &mut String) {
    let is_uuid = matches!(leaf.logical_type_ref(), Some(LogicalType::Uuid));
    let is_half = matches!(leaf.logical_type_ref(), Some(LogicalType::Float16));
    if is_half || leaf.converted_type() == ConvertedType::DECIMAL {
        if let Ok(number) = Field::convert_byte_array(leaf, bytes.clone()) {
            push_number(&number, out);
        }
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
