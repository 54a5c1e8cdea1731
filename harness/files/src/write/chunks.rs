//! The columns of each table that is written as Parquet.

use dwellbench_proto::{Batch, FleetTime, TableRows, pb};
use parquet::data_type::{DoubleType, Int64Type};

use super::parquet::{Chunk, Group};
use crate::error::Problem;

const EVENT_COLUMNS: &str = "
    required binary event_id (STRING);
    required binary device_id (STRING);
    optional int64 timestamp (TIMESTAMP(MICROS, true));
    optional int64 arrival (TIMESTAMP(MICROS, true));
    required binary kind (STRING);
    required binary status (STRING);
    required binary sensor (STRING);
    optional double value;";
pub(super) const TRUE_TIME: &str = "required int64 true_time (TIMESTAMP(MICROS, true));";

fn event_columns<C: Chunk>(
    group: &mut Group<'_, C>,
    batch: fn(&C) -> &Batch,
) -> Result<(), Problem> {
    group.texts(|chunk, row| batch(chunk).event_ids.bytes(row))?;
    group.texts(|chunk, row| batch(chunk).device_ids.bytes(row))?;
    group.optional::<Int64Type>(|chunk, row| batch(chunk).timestamp(row).map(|time| time.0))?;
    group.optional::<Int64Type>(|chunk, row| batch(chunk).arrival(row).map(|time| time.0))?;
    group.texts(|chunk, row| batch(chunk).kinds.text(row).as_bytes())?;
    group.texts(|chunk, row| batch(chunk).statuses.text(row).as_bytes())?;
    group.texts(|chunk, row| batch(chunk).sensors.text(row).as_bytes())?;
    group.optional::<DoubleType>(|chunk, row| Some(batch(chunk).value(row)).filter(|v| !v.is_nan()))
}

/// Events, with their true times or with none.
pub(super) struct Events(pub Batch, pub Vec<FleetTime>);

impl Chunk for Events {
    fn rows(&self) -> usize {
        self.0.len()
    }

    fn schema() -> String {
        EVENT_COLUMNS.to_owned()
    }

    fn columns(group: &mut Group<'_, Self>) -> Result<(), Problem> {
        event_columns(group, |events| &events.0)?;
        let true_times = group.chunks.iter().flat_map(|events| &events.1).map(|time| time.0);
        group.column::<Int64Type>(&true_times.collect::<Vec<_>>(), None)
    }
}

impl Chunk for TableRows {
    fn rows(&self) -> usize {
        self.batch.len()
    }

    fn schema() -> String {
        format!("{EVENT_COLUMNS} required binary fate (STRING);")
    }

    fn columns(group: &mut Group<'_, Self>) -> Result<(), Problem> {
        event_columns(group, |rows| &rows.batch)?;
        group.texts(|rows, row| rows.fates[row].name().as_bytes())
    }
}

impl Chunk for Vec<pb::Change> {
    fn rows(&self) -> usize {
        self.len()
    }

    fn schema() -> String {
        "required binary device_id (STRING);
         required int64 changed_at (TIMESTAMP(MICROS, true));
         required binary previous_status (STRING);
         required binary status (STRING);"
            .to_owned()
    }

    fn columns(group: &mut Group<'_, Self>) -> Result<(), Problem> {
        group.texts(|changes, row| changes[row].device_id.as_bytes())?;
        group.required::<Int64Type>(|changes, row| changes[row].changed_at_us)?;
        group.texts(|changes, row| changes[row].previous_status.as_bytes())?;
        group.texts(|changes, row| changes[row].status.as_bytes())
    }
}

impl Chunk for Vec<pb::Bin> {
    fn rows(&self) -> usize {
        self.len()
    }

    fn schema() -> String {
        "required binary device_id (STRING);
         required binary sensor (STRING);
         required int64 bin (TIMESTAMP(MICROS, true));
         required int64 count;
         required double mean;
         required double min;
         required double max;"
            .to_owned()
    }

    fn columns(group: &mut Group<'_, Self>) -> Result<(), Problem> {
        group.texts(|bins, row| bins[row].device_id.as_bytes())?;
        group.texts(|bins, row| bins[row].sensor.as_bytes())?;
        group.required::<Int64Type>(|bins, row| bins[row].bin_us)?;
        group.required::<Int64Type>(|bins, row| bins[row].count.cast_signed())?;
        group.required::<DoubleType>(|bins, row| bins[row].mean)?;
        group.required::<DoubleType>(|bins, row| bins[row].min)?;
        group.required::<DoubleType>(|bins, row| bins[row].max)
    }
}
