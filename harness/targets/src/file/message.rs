//! The user's own JSON, with places for the fields of a row.

use std::collections::BTreeMap;

use dwellbench_files::Field;
use dwellbench_proto::{Carried, FleetTime, Row};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::spec::Send;
use super::time_unit::TimeUnit;

const PADDING: &[u8; 16] = b"0123456789abcdef";

#[derive(Clone, Debug, PartialEq)]
enum Slot {
    Field(Field),
    /// The value of one sensor, by its place among those that the message names.
    Sensor(usize),
    Padding,
}

#[derive(Clone, Debug)]
pub struct Template {
    /// Each slot follows some constant JSON.
    pieces: Vec<(Vec<u8>, Slot)>,
    end: Vec<u8>,
    /// If there are any, a message has all of them, and its id is that of no single row.
    pub sensors: Vec<String>,
    time: TimeUnit,
    /// As JSON, by the clean status.
    statuses: BTreeMap<String, String>,
    pad_to: usize,
}

impl Template {
    /// Without a `[send.message]`, each field is sent under its own name.
    pub fn new(send: &Send) -> Result<Self, String> {
        let own = |field: Field| (field.to_string(), Value::from(format!("${field}")));
        let message = send.message.clone().unwrap_or(Field::ALL.into_iter().map(own).collect());
        let statuses = send.statuses.iter();
        let mut template = Self {
            pieces: Vec::new(),
            end: Vec::new(),
            sensors: Vec::new(),
            time: send.time,
            statuses: statuses.map(|(ours, theirs)| (clean(ours), theirs.to_string())).collect(),
            pad_to: send.pad_to.unwrap_or(0),
        };
        template.add(&Value::Object(message))?;
        if !template.sensors.is_empty()
            && (template.has(Field::Value) || template.has(Field::Sensor))
        {
            return Err(
                "write either \"$sensor\" and \"$value\", or \"$value.NAME\" for each sensor"
                    .into(),
            );
        }
        Ok(template)
    }

    fn add(&mut self, value: &Value) -> Result<(), String> {
        let (brackets, items): (_, Vec<_>) = match value {
            Value::Object(keys) => (b"{}", keys.iter().map(|(key, it)| (Some(key), it)).collect()),
            Value::Array(items) => (b"[]", items.iter().map(|it| (None, it)).collect()),
            Value::String(text) => return self.add_text(text),
            constant => {
                push_json(&mut self.end, constant);
                return Ok(());
            }
        };
        self.end.push(brackets[0]);
        for (at, (key, item)) in items.into_iter().enumerate() {
            self.end.extend((at > 0).then_some(b','));
            if let Some(key) = key {
                if key.starts_with("$__toml") {
                    return Err("JSON has no dates; put the date in quotes".into());
                }
                push_json(&mut self.end, key);
                self.end.push(b':');
            }
            self.add(item)?;
        }
        self.end.push(brackets[1]);
        Ok(())
    }

    fn add_text(&mut self, text: &str) -> Result<(), String> {
        let field = |name: &str| Field::ALL.into_iter().find(|field| field.to_string() == name);
        let slot = match text.strip_prefix('$') {
            None if super::pattern::names(text).iter().any(|name| field(name).is_some()) => {
                return Err(format!("{text:?}: a field stands alone, since it keeps its type"));
            }
            Some(name) if name.starts_with('$') => {
                push_json(&mut self.end, &name);
                return Ok(());
            }
            None => {
                push_json(&mut self.end, &text);
                return Ok(());
            }
            Some("padding") => Slot::Padding,
            Some(name) => match name.strip_prefix("value.").filter(|sensor| !sensor.is_empty()) {
                Some(sensor) => Slot::Sensor(self.place_of(sensor).unwrap_or_else(|| {
                    self.sensors.push(sensor.to_owned());
                    self.sensors.len() - 1
                })),
                None => Slot::Field(field(name).ok_or_else(|| {
                    let fields = Field::ALL.map(|field| format!("${field}")).join(", ");
                    format!(
                        "{text:?} is not one of {fields}, $value.SENSOR and $padding; a constant \
                         that begins with a dollar sign is written with two"
                    )
                })?),
            },
        };
        self.pieces.push((std::mem::take(&mut self.end), slot));
        Ok(())
    }

    pub fn has(&self, field: Field) -> bool {
        self.pieces.iter().any(|(_, slot)| *slot == Slot::Field(field))
    }

    pub fn place_of(&self, sensor: &str) -> Option<usize> {
        self.sensors.iter().position(|own| own == sensor)
    }

    pub fn cut(&self, time: FleetTime) -> FleetTime {
        FleetTime(time.0.saturating_sub(time.0.rem_euclid(self.time.step())))
    }

    pub fn carried(&self) -> Carried {
        let (mut carried, has_one_value) = (Carried::default(), self.sensors.is_empty());
        carried.time_step = Some(self.time.step()).filter(|step| *step > 1);
        carried.lacks_id = !self.has(Field::EventId);
        carried.lacks_kind = !self.has(Field::Kind);
        carried.lacks_status = !self.has(Field::Status);
        carried.lacks_sensor = has_one_value && !self.has(Field::Sensor);
        carried.lacks_value = has_one_value && !self.has(Field::Value);
        carried.sensors.clone_from(&self.sensors);
        carried
    }

    /// Appends one message. `values` are those of the sensors that it names.
    pub fn push(&self, out: &mut Vec<u8>, row: &Row<'_>, values: &[Option<f64>]) {
        let (start, mut padding_at) = (out.len(), None);
        for (constant, slot) in &self.pieces {
            out.extend_from_slice(constant);
            match slot {
                Slot::Field(Field::EventId) => push_text(out, row.event_id),
                Slot::Field(Field::DeviceId) => push_text(out, row.device_id),
                Slot::Field(Field::Timestamp) => self.time.push(out, row.timestamp),
                Slot::Field(Field::Arrival) => self.time.push(out, row.arrival),
                Slot::Field(Field::Kind) => push_text(out, row.kind),
                Slot::Field(Field::Status) => self.push_status(out, row.status),
                Slot::Field(Field::Sensor) => push_text(out, row.sensor),
                Slot::Field(Field::Value) => push_json(out, &row.value),
                Slot::Sensor(place) => push_json(out, &values[*place]),
                Slot::Padding => {
                    padding_at = Some(out.len() + 1);
                    out.extend_from_slice(b"\"\"");
                }
            }
        }
        out.extend_from_slice(&self.end);
        let lacking = self.pad_to.saturating_sub(out.len() - start);
        if lacking > 0 {
            pad(out, start, padding_at, lacking);
        }
    }

    fn push_status(&self, out: &mut Vec<u8>, status: &str) {
        let theirs = (!self.statuses.is_empty())
            .then(|| self.statuses.get(status).or_else(|| self.statuses.get(&clean(status))));
        match theirs.flatten() {
            Some(json) => out.extend_from_slice(json.as_bytes()),
            None => push_text(out, status),
        }
    }
}

/// A text of its own gets digits that differ from message to message, so that it does not compress
/// to nothing. Without one there are spaces, which no reader of JSON sees.
fn pad(out: &mut Vec<u8>, start: usize, text_at: Option<usize>, bytes: usize) {
    let Some(at) = text_at else {
        let last = out.len() - 1;
        out.resize(out.len() + bytes, b' ');
        return out.swap(last, last + bytes);
    };
    let seed = xxh3_64(&out[start..]);
    let bits = (0..).flat_map(|nth| xxh3_64(&seed.wrapping_add(nth).to_le_bytes()).to_le_bytes());
    out.splice(at..at, bits.map(|byte| PADDING[usize::from(byte % 16)]).take(bytes));
}

pub fn clean(status: &str) -> String {
    status.trim().to_uppercase()
}

/// Nearly every text needs no escape, and copying it is several times as fast as serializing it.
fn push_text(out: &mut Vec<u8>, text: &str) {
    // Without an early exit, the compiler tests many bytes at once.
    let is_special = |byte: u8| byte < b' ' || byte == b'"' || byte == b'\\';
    if text.bytes().fold(false, |found, byte| found | is_special(byte)) {
        return push_json(out, &text);
    }
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
}

fn push_json(out: &mut Vec<u8>, value: &impl serde::Serialize) {
    serde_json::to_writer(out, value).expect("memory takes any text");
}
