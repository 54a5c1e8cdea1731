//! Events as Parquet, with times as timestamps and missing cells as nulls.

use std::fs::File;
use std::sync::Arc;

use dwellbench_proto::{Batch, FleetTime};
use parquet::basic::Compression;
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;

use crate::error::Problem;

/// The rows of a group are held in memory, since a file has them column by column.
const GROUP_ROWS: usize = 1 << 18;

const COLUMNS: &str = "
    required binary event_id (STRING);
    required binary device_id (STRING);
    optional int64 timestamp (TIMESTAMP(MICROS, true));
    optional int64 arrival (TIMESTAMP(MICROS, true));
    required binary kind (STRING);
    required binary status (STRING);
    required binary sensor (STRING);
    optional double value;";
const TRUE_TIME: &str = "required int64 true_time (TIMESTAMP(MICROS, true));";

pub(super) struct ParquetEvents {
    file: SerializedFileWriter<File>,
    batches: Vec<Batch>,
    true_times: Vec<i64>,
}

impl ParquetEvents {
    pub(super) fn new(file: File, with_true_time: bool) -> Result<Self, Problem> {
        let last = if with_true_time { TRUE_TIME } else { "" };
        let schema = parse_message_type(&format!("message events {{ {COLUMNS} {last} }}"))?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_column_dictionary_enabled("event_id".into(), false)
            .build();
        let file = SerializedFileWriter::new(file, Arc::new(schema), Arc::new(properties))?;
        Ok(Self { file, batches: Vec::new(), true_times: Vec::new() })
    }

    pub(super) fn write(&mut self, batch: &Batch, true_times: &[FleetTime]) -> Result<(), Problem> {
        self.batches.push(batch.clone());
        self.true_times.extend(true_times.iter().map(|time| time.0));
        if self.batches.iter().map(Batch::len).sum::<usize>() < GROUP_ROWS {
            return Ok(());
        }
        self.write_group()
    }

    pub(super) fn finish(mut self) -> Result<(), Problem> {
        self.write_group()?;
        self.file.close()?;
        Ok(())
    }

    fn write_group(&mut self) -> Result<(), Problem> {
        let batches = std::mem::take(&mut self.batches);
        let mut group = Group { writer: self.file.next_row_group()?, batches: &batches };
        group.texts(|batch, row| batch.event_ids.bytes(row))?;
        group.texts(|batch, row| batch.device_ids.bytes(row))?;
        group.optional::<Int64Type>(|batch, row| batch.timestamp(row).map(|time| time.0))?;
        group.optional::<Int64Type>(|batch, row| batch.arrival(row).map(|time| time.0))?;
        group.texts(|batch, row| batch.kinds.text(row).as_bytes())?;
        group.texts(|batch, row| batch.statuses.text(row).as_bytes())?;
        group.texts(|batch, row| batch.sensors.text(row).as_bytes())?;
        group
            .optional::<DoubleType>(|batch, row| Some(batch.value(row)).filter(|v| !v.is_nan()))?;
        group.column::<Int64Type>(&self.true_times, None)?;
        group.writer.close()?;
        self.true_times.clear();
        Ok(())
    }
}

struct Group<'a> {
    writer: SerializedRowGroupWriter<'a, File>,
    batches: &'a [Batch],
}

impl<'a> Group<'a> {
    fn cells<T>(&self, cell: impl Fn(&'a Batch, usize) -> T) -> Vec<T> {
        let rows =
            self.batches.iter().flat_map(|batch| (0..batch.len()).map(move |row| (batch, row)));
        rows.map(|(batch, row)| cell(batch, row)).collect()
    }

    /// The texts are slices of one allocation.
    fn texts(&mut self, cell: impl Fn(&'a Batch, usize) -> &'a [u8]) -> Result<(), Problem> {
        let texts = self.cells(cell);
        let all = ByteArray::from(texts.concat());
        let slices = texts.iter().scan(0, |end, text| {
            *end += text.len();
            Some(all.slice(*end - text.len(), text.len()))
        });
        self.column::<ByteArrayType>(&slices.collect::<Vec<_>>(), None)
    }

    fn optional<T: DataType>(
        &mut self,
        cell: impl Fn(&'a Batch, usize) -> Option<T::T>,
    ) -> Result<(), Problem> {
        let cells = self.cells(cell);
        let levels: Vec<i16> = cells.iter().map(|cell| cell.is_some().into()).collect();
        self.column::<T>(&cells.into_iter().flatten().collect::<Vec<_>>(), Some(&levels))
    }

    /// Writes the next column, if the file has another.
    fn column<T: DataType>(
        &mut self,
        values: &[T::T],
        levels: Option<&[i16]>,
    ) -> Result<(), Problem> {
        if let Some(mut column) = self.writer.next_column()? {
            column.typed::<T>().write_batch(values, levels, None)?;
            column.close()?;
        }
        Ok(())
    }
}
