//! Events as JSON objects.

use std::sync::LazyLock;

use dwellbench_proto::{Batch, FleetTime, Row};

use super::events::TIMES;
use super::lines::push_time;
use crate::Field;

static OWN_KEYS: LazyLock<JsonKeys> = LazyLock::new(|| JsonKeys::new(|field| field.to_string()));

/// Writes events under given names.
#[derive(Clone, Debug)]
pub struct JsonKeys(Vec<(Field, String)>);

impl JsonKeys {
    /// A field whose name is empty is left out.
    pub fn new(name_of: impl Fn(Field) -> String) -> Self {
        let named = Field::ALL.into_iter().map(|field| (field, name_of(field)));
        let key = |(at, (field, name))| {
            let comma = if at == 0 { "" } else { "," };
            (field, format!("{comma}{}:", serde_json::Value::String(name)))
        };
        Self(named.filter(|(_, name)| !name.is_empty()).enumerate().map(key).collect())
    }

    /// Appends the row as one object.
    pub fn push(&self, out: &mut Vec<u8>, row: &Row<'_>) {
        out.push(b'{');
        for (field, key) in &self.0 {
            out.extend_from_slice(key.as_bytes());
            match field {
                Field::EventId => push_value(out, &row.event_id),
                Field::DeviceId => push_value(out, &row.device_id),
                Field::Timestamp => push_quoted_time(out, row.timestamp),
                Field::Arrival => push_quoted_time(out, row.arrival),
                Field::Kind => push_value(out, &row.kind),
                Field::Status => push_value(out, &row.status),
                Field::Sensor => push_value(out, &row.sensor),
                Field::Value => push_value(out, &row.value),
            }
        }
        out.push(b'}');
    }
}

/// How many bytes these rows take in JSON Lines.
pub fn json_bytes(batch: &Batch) -> usize {
    let mut lines = Vec::new();
    batch.rows().for_each(|row| push_json_line(&mut lines, &row, None));
    lines.len()
}

pub(super) fn push_json_line(out: &mut Vec<u8>, row: &Row<'_>, true_time: Option<FleetTime>) {
    OWN_KEYS.push(out, row);
    if true_time.is_some() {
        out.pop();
        out.extend_from_slice(b",\"true_time\":");
        push_quoted_time(out, true_time);
        out.push(b'}');
    }
    out.push(b'\n');
}

fn push_value(out: &mut Vec<u8>, value: &impl serde::Serialize) {
    serde_json::to_writer(out, value).expect("memory takes any text");
}

fn push_quoted_time(out: &mut Vec<u8>, time: Option<FleetTime>) {
    let Some(time) = time else { return out.extend_from_slice(b"null") };
    out.push(b'"');
    push_time(out, time, &TIMES);
    out.push(b'"');
}
