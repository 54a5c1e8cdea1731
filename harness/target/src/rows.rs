//! Reads the rows of a pipeline's answers from JSON objects. Names and times are read as in a file.

use std::borrow::Cow;
use std::iter;

use dwellbench_files::{TimeOptions, TimeReader, is_same_name};
use dwellbench_proto::pb;
use serde_json::Value;

use crate::Dialect;

/// One row of an answer.
pub type Object = serde_json::Map<String, Value>;

/// Turns JSON objects into the rows that the checker compares.
#[derive(Clone)]
pub struct RowReader {
    dialect: Dialect,
    times: TimeReader,
}

impl RowReader {
    /// Expects the names and the tag of this dialect.
    pub fn new(dialect: &Dialect) -> Self {
        let times = TimeReader::new(&TimeOptions::default(), iter::empty());
        Self { dialect: dialect.clone(), times }
    }

    /// Returns the device's id, or `None` if the row is not about one of the run's devices.
    pub fn device(&self, row: &Object) -> Result<Option<String>, String> {
        let id = self.cell(row, "device_id").ok_or_else(|| self.lacks("device_id"))?;
        Ok(self.dialect.id_here(&id).map(str::to_owned))
    }

    /// Returns a field's text, or `None` if it is missing or null.
    pub fn cell<'r>(&self, row: &'r Object, field: &str) -> Option<Cow<'r, str>> {
        let name = self.dialect.names.of(field);
        let alike = || row.iter().find(|(key, _)| is_same_name(key, name)).map(|(_, value)| value);
        match row.get(name).or_else(alike)? {
            Value::Null => None,
            Value::String(text) => Some(text.into()),
            other => Some(other.to_string().into()),
        }
    }

    /// Reads a change of the device.
    pub fn change(&mut self, device_id: String, row: &Object) -> Result<pb::Change, String> {
        Ok(pb::Change {
            device_id,
            changed_at_us: self.time(row, "changed_at")?,
            previous_status: self.text(row, "previous_status"),
            status: self.cell(row, "status").ok_or_else(|| self.lacks("status"))?.into_owned(),
        })
    }

    /// Says whether a change is taken back.
    pub fn is_retracted(&self, row: &Object) -> bool {
        self.cell(row, "retracted").is_some_and(|it| it.eq_ignore_ascii_case("true") || it == "1")
    }

    /// Reads its current state.
    pub fn current(&mut self, device_id: String, row: &Object) -> Result<pb::CurrentState, String> {
        Ok(pb::CurrentState {
            device_id,
            timestamp_us: self.time(row, "timestamp")?,
            status: self.text(row, "status"),
            sensor: self.text(row, "sensor"),
            value: self.cell(row, "value").map(|_| self.number(row, "value")).transpose()?,
        })
    }

    /// Reads one of its bins.
    pub fn bin(&mut self, device_id: String, row: &Object) -> Result<pb::Bin, String> {
        Ok(pb::Bin {
            device_id,
            sensor: self.text(row, "sensor"),
            bin_us: self.time(row, "bin")?,
            count: self.number(row, "count")?,
            mean: self.number(row, "mean")?,
            min: self.number(row, "min")?,
            max: self.number(row, "max")?,
        })
    }

    /// Reads its count of transitions.
    pub fn transitions(
        &mut self,
        device_id: String,
        row: &Object,
    ) -> Result<pb::DeviceTransitions, String> {
        Ok(pb::DeviceTransitions { device_id, transitions: self.number(row, "transitions")? })
    }

    fn text(&self, row: &Object, field: &str) -> String {
        self.cell(row, field).unwrap_or_default().into_owned()
    }

    fn time(&mut self, row: &Object, field: &str) -> Result<i64, String> {
        let time = self.times.read(self.text(row, field).trim()).ok().flatten();
        time.map(|time| time.0).ok_or_else(|| format!("{} that is a time", self.lacks(field)))
    }

    fn number<T: std::str::FromStr>(&self, row: &Object, field: &str) -> Result<T, String> {
        let number = self.text(row, field).trim().trim_end_matches(".0").parse();
        number.map_err(|_| format!("{} that is a number", self.lacks(field)))
    }

    fn lacks(&self, field: &str) -> String {
        format!("a row has no {:?}", self.dialect.names.of(field))
    }
}
