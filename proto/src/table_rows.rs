//! Rows of a table, each with its fate.

use std::collections::BTreeMap;

use crate::{Batch, BatchError, Fate, Row, pb};

/// A [`pb::TablePage`] that was found sound.
#[derive(Clone, Debug, Default)]
pub struct TableRows {
    /// The rows.
    pub batch: Batch,
    /// One for each row.
    pub fates: Vec<Fate>,
    /// What the device table says of the rows' devices, if the table is enriched.
    pub devices: BTreeMap<String, pb::Enrichment>,
}

impl TableRows {
    /// Each row with its fate.
    pub fn iter(&self) -> impl Iterator<Item = (Row<'_>, Fate)> {
        self.batch.rows().zip(self.fates.iter().copied())
    }
}

impl Fate {
    /// Its number in [`pb::RowFate`].
    pub const fn to_wire(self) -> i32 {
        self as i32 + 1
    }

    /// The fate with this number in [`pb::RowFate`].
    pub fn from_wire(number: i32) -> Option<Self> {
        Self::EVERY.into_iter().find(|fate| fate.to_wire() == number)
    }
}

impl TryFrom<pb::TablePage> for TableRows {
    type Error = BatchError;

    fn try_from(page: pb::TablePage) -> Result<Self, BatchError> {
        let batch = Batch::try_from(page.columns.unwrap_or_default())?;
        let fates: Vec<_> = page.fates.into_iter().filter_map(Fate::from_wire).collect();
        let (rows, found) = (batch.len(), fates.len());
        if found != rows {
            return Err(BatchError::Uneven { column: "fates", rows, needed: rows, found });
        }
        Ok(Self { batch, fates, devices: page.devices })
    }
}

impl From<TableRows> for pb::TablePage {
    fn from(TableRows { batch, fates, devices }: TableRows) -> Self {
        let fates = fates.into_iter().map(Fate::to_wire).collect();
        Self { columns: Some(batch.into()), fates, devices }
    }
}

impl From<Row<'_>> for pb::Row {
    fn from(row: Row<'_>) -> Self {
        Self {
            event_id: row.event_id.to_owned(),
            device_id: row.device_id.to_owned(),
            timestamp_us: row.timestamp.map(|time| time.0),
            arrival_us: row.arrival.map(|time| time.0),
            kind: row.kind.to_owned(),
            status: row.status.to_owned(),
            sensor: row.sensor.to_owned(),
            value: row.value,
        }
    }
}
