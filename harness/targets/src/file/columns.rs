//! Reads a pipeline's rows by its own names for columns and statuses, and in its unit of time.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use dwellbench_proto::{Carried, FleetTime, Span};
use dwellbench_target::{Dialect, FieldNames, KeptEvent, Layer, Object, RowReader};
use serde_json::Value;

use super::message::clean;
use super::records::cell;
use super::spec::{Read, Send};
use super::time_unit::TimeUnit;
use crate::results::Entry;

/// A number that one unit brings this near to the fleet's time is in that unit.
const NEAR: Span = Span::from_hours(30 * 24);

/// Returns the fields of a layer's rows. The first is the device, and the second the time.
pub fn fields(layer: Layer) -> &'static [&'static str] {
    match layer {
        Layer::Changes => &["device_id", "changed_at", "status", "previous_status", "retracted"],
        Layer::Current => &["device_id", "timestamp", "status", "sensor", "value"],
        Layer::Rollup => &["device_id", "bin", "sensor", "count", "mean", "min", "max"],
        _ => &["device_id", "timestamp", "event_id"],
    }
}

/// What every read of a run needs to know of it.
#[derive(Clone, Debug)]
pub struct Run {
    pub suffix: String,
    pub probe: String,
    pub period: Range<FleetTime>,
    pub carried: Carried,
}

#[derive(Clone)]
pub struct Columns {
    layer: Layer,
    run: Run,
    names: BTreeMap<String, String>,
    /// Ours, by the pipeline's in capitals.
    statuses: BTreeMap<String, String>,
    /// Of times that are numbers, once it is known. Until then they are taken to be as they were sent.
    unit: Option<TimeUnit>,
    sent_unit: TimeUnit,
    /// Whether rows of other tables come between its own.
    is_mixed: bool,
    /// The fields that the verdict depends on, and that no row has had so far. JSON may leave out a null.
    unseen: BTreeSet<&'static str>,
    keys: Option<String>,
    reader: RowReader,
}

impl Columns {
    pub fn new(layer: Layer, read: &Read, send: &Send, run: &Run, is_mixed: bool) -> Self {
        let statuses = read.statuses.as_ref().unwrap_or(&send.statuses).iter();
        let is_needed = |field: &&str| match *field {
            "previous_status" | "retracted" => false,
            "sensor" => !run.carried.lacks_sensor,
            "value" => !run.carried.lacks_value,
            "event_id" => !run.carried.lacks_id,
            _ => true,
        };
        let named = |field: &&str| *field == "previous_status" && read.columns.contains_key(*field);
        Self {
            layer,
            run: run.clone(),
            names: read.columns.clone(),
            statuses: statuses.map(|(ours, theirs)| (clean(&text(theirs)), clean(ours))).collect(),
            unit: read.time,
            sent_unit: send.time,
            is_mixed,
            unseen: fields(layer).iter().copied().filter(|it| is_needed(it) || named(it)).collect(),
            keys: None,
            reader: RowReader::new(&Dialect::new(FieldNames::default())),
        }
    }

    /// Returns the row with its device, or `None` if it is about none of the run's.
    pub fn read(&mut self, row: &Object) -> Result<Option<(String, Entry)>, String> {
        let &[device, time, ..] = fields(self.layer) else { unreachable!("every table has both") };
        if self.is_mixed && cell(row, self.name_of(time)).is_none_or(|it| it.is_null()) {
            return Ok(None);
        }
        let id = cell(row, self.name_of(device)).ok_or_else(|| self.lacks(device, &keys(row)))?;
        let id = text(&id);
        let own = id.strip_suffix(&self.run.suffix).filter(|id| !id.starts_with(&self.run.probe));
        let Some(id) = own.map(str::to_owned) else { return Ok(None) };
        self.keys.get_or_insert_with(|| keys(row));
        let mut ours = Object::new();
        for &field in fields(self.layer) {
            let Some(value) = cell(row, self.name_of(field)) else { continue };
            self.unseen.remove(field);
            let value = match field {
                "status" | "previous_status" => self.status(&value),
                _ if field == time => self.time(&value),
                _ => value.into_owned(),
            };
            ours.insert(field.to_owned(), value);
        }
        let entry = self.entry(id.clone(), &ours).map_err(|why| match self.missing() {
            Err(lack) => lack,
            Ok(()) => format!("{why}: {}", Value::from(row.clone())),
        })?;
        Ok(Some((id, entry)))
    }

    /// Names a column that none of the run's rows has had, since every row would then seem wrong.
    pub fn missing(&self) -> Result<(), String> {
        let lack = self.keys.as_ref().zip(self.unseen.first());
        lack.map_or(Ok(()), |(keys, field)| Err(self.lacks(field, keys)))
    }

    fn entry(&mut self, id: String, row: &Object) -> Result<Entry, String> {
        let reader = &mut self.reader;
        Ok(match self.layer {
            Layer::Changes if reader.is_retracted(row) => {
                Entry::Retraction(reader.change(id, row)?)
            }
            Layer::Changes => Entry::Change(reader.change(id, row)?),
            Layer::Current => Entry::Current(reader.current(id, row)?),
            Layer::Rollup => Entry::Bin(reader.bin(id, row)?),
            _ => {
                let event_id = reader.cell(row, "event_id").unwrap_or_default().into_owned();
                let time = FleetTime(reader.current(id.clone(), row)?.timestamp_us);
                Entry::Kept(KeptEvent::new(id, event_id, time))
            }
        })
    }

    fn name_of<'a>(&'a self, field: &'a str) -> &'a str {
        self.names.get(field).map_or(field, String::as_str)
    }

    fn lacks(&self, field: &str, keys: &str) -> String {
        format!(
            "the rows have no {:?}, only {keys}; write columns = {{ {field} = \"NAME\" }}, or name \
             an array of rows in `rows`",
            self.name_of(field)
        )
    }

    fn status(&self, theirs: &Value) -> Value {
        let ours = self.statuses.get(&clean(&text(theirs))).filter(|_| !theirs.is_null());
        ours.map_or_else(|| theirs.clone(), |ours| ours.as_str().into())
    }

    /// The size of a number does not tell its unit, since a broken clock counts from 1970.
    fn time(&mut self, theirs: &Value) -> Value {
        let number = text(theirs);
        let near = self.run.period.start - NEAR..self.run.period.end + NEAR;
        let fits = |unit: &TimeUnit| unit.read(&number).is_some_and(|time| near.contains(&time));
        self.unit = self.unit.or_else(|| TimeUnit::EPOCHS.into_iter().find(fits));
        let unit =
            Some(self.unit.unwrap_or(self.sent_unit)).filter(|it| TimeUnit::EPOCHS.contains(it));
        unit.and_then(|unit| unit.read(&number))
            .map_or_else(|| theirs.clone(), |time| time.to_string().into())
    }
}

pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn keys(row: &Object) -> String {
    row.keys().take(20).map(|key| format!("{key:?}")).collect::<Vec<_>>().join(", ")
}
