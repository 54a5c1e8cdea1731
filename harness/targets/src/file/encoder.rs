//! Turns batches of rows into messages.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use dwellbench_files::Field;
use dwellbench_proto::{Batch, BatchBuilder, FleetTime, Row, Span};
use serde::{Deserialize, Serialize};

use super::message::Template;

/// What the encoder needs to know of a run. An agent is told the same.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rules {
    /// It ends the id of each of the run's devices.
    pub suffix: String,
    pub future_limit: Span,
    pub gateway_size: u32,
    /// Whether a row without a device has no way in, as when each device signs in for itself.
    pub needs_device: bool,
}

/// The messages of one batch.
#[derive(Debug, Default)]
pub struct Messages {
    bodies: Vec<u8>,
    devices: String,
    parts: Vec<Part>,
}

#[derive(Debug)]
struct Part {
    body: Range<usize>,
    device: Range<usize>,
    gateway: Option<u32>,
    is_malformed: bool,
}

#[derive(Clone, Debug)]
pub struct Message<'a> {
    pub device: &'a str,
    /// A device whose id ends in no number has none.
    pub gateway: Option<u32>,
    pub json: &'a [u8],
    /// Whether it lacks an id or its timestamp, so that a server may rightly refuse it.
    pub is_malformed: bool,
}

impl Messages {
    pub fn len(&self) -> usize {
        self.parts.len()
    }

    pub fn get(&self, index: usize) -> Message<'_> {
        let Part { body, device, gateway, is_malformed } = &self.parts[index];
        let (device, json) = (&self.devices[device.clone()], &self.bodies[body.clone()]);
        Message { device, gateway: *gateway, json, is_malformed: *is_malformed }
    }

    pub fn iter(&self) -> impl Iterator<Item = Message<'_>> {
        (0..self.len()).map(|index| self.get(index))
    }
}

/// How many rows were not sent, by the reason.
#[derive(Debug, Default)]
pub struct Withheld {
    pub from_the_future: AtomicU64,
    pub without_device: AtomicU64,
}

#[derive(Clone)]
pub struct Encoder {
    template: Template,
    rules: Rules,
    has_arrival: bool,
    has_id: bool,
    pub withheld: Arc<Withheld>,
    /// The start of a message whose other sensors are in the next batch.
    unfinished: Option<Batch>,
    /// In the last batch. It tells how much room the next one needs.
    bytes_per_row: usize,
}

#[derive(Default)]
struct Draft {
    messages: Messages,
    values: Vec<Option<f64>>,
}

impl Encoder {
    pub fn new(template: Template, rules: Rules) -> Self {
        let (has_arrival, has_id) = (template.has(Field::Arrival), template.has(Field::EventId));
        let (withheld, unfinished, bytes_per_row) = Default::default();
        Self { template, rules, has_arrival, has_id, withheld, unfinished, bytes_per_row }
    }

    /// Every arrival up to `clock` is among these rows or earlier ones. Probes keep their own ids.
    pub fn encode(&mut self, batch: &Batch, clock: FleetTime, probes: Option<&Batch>) -> Messages {
        let (mut draft, begun) = (Draft::default(), self.unfinished.take());
        draft.messages.bodies.reserve(batch.len() * (self.bytes_per_row + 1));
        draft.messages.parts.reserve(batch.len());
        let mut together: Vec<Row<'_>> = Vec::new();
        for row in begun.iter().flat_map(Batch::rows).chain(batch.rows()) {
            if !self.can_send(&row) {
                continue;
            }
            if !self.continues(&together, &row) {
                self.add(&mut draft, &together, &self.rules.suffix);
                together.clear();
            }
            together.push(row);
        }
        if !self.template.sensors.is_empty() && together.iter().any(|row| row.arrival > Some(clock))
        {
            let mut builder = BatchBuilder::default();
            together.drain(..).for_each(|row| builder.push(&row));
            self.unfinished = Some(builder.finish());
        }
        self.add(&mut draft, &together, &self.rules.suffix);
        probes.into_iter().flat_map(Batch::rows).for_each(|row| self.add(&mut draft, &[row], ""));
        self.bytes_per_row = draft.messages.bodies.len().div_ceil(batch.len().max(1));
        draft.messages
    }

    /// The rules drop both kinds of row that it holds back, so no answer changes. Without an
    /// arrival a pipeline cannot tell which rows are stamped ahead of fleet time.
    fn can_send(&self, row: &Row<'_>) -> bool {
        let is_ahead = || {
            let latest = row.arrival.map(|arrival| arrival + self.rules.future_limit);
            let stamp = row.timestamp.map(|time| self.template.cut(time));
            latest.is_some() && stamp > latest
        };
        let count = if !self.has_arrival && is_ahead() {
            &self.withheld.from_the_future
        } else if self.rules.needs_device && row.device_id.is_empty() {
            &self.withheld.without_device
        } else {
            return true;
        };
        count.fetch_add(1, Ordering::Relaxed);
        false
    }

    /// Says whether the row is a further sensor of the message that these rows make.
    fn continues(&self, together: &[Row<'_>], row: &Row<'_>) -> bool {
        !self.template.sensors.is_empty()
            && together.first().is_some_and(|first| shared_part(first) == shared_part(row))
            && together.iter().all(|other| other.sensor != row.sensor)
    }

    fn add(&self, draft: &mut Draft, together: &[Row<'_>], suffix: &str) {
        let Some(mut row) = together.first().copied() else { return };
        let Draft { messages: Messages { bodies, devices, parts }, values } = draft;
        if !self.template.sensors.is_empty() {
            let value = |name: &String| together.iter().find(|row| row.sensor == name)?.value;
            values.clear();
            values.extend(self.template.sensors.iter().map(value));
            row = shared_part(&row);
        }
        let (body, device) = (bodies.len(), devices.len());
        if !row.device_id.is_empty() {
            devices.extend([row.device_id, suffix]);
        }
        self.template.push(bodies, &Row { device_id: &devices[device..], ..row }, values);
        let digits = row.device_id.bytes().rev().take_while(u8::is_ascii_digit).count();
        let number = row.device_id[row.device_id.len() - digits..].parse::<u32>().ok();
        let lacks_id = row.device_id.is_empty() || self.has_id && row.event_id.is_empty();
        parts.push(Part {
            body: body..bodies.len(),
            device: device..devices.len(),
            gateway: number.map(|number| number / self.rules.gateway_size.max(1)),
            is_malformed: lacks_id || row.timestamp.is_none(),
        });
    }
}

/// The rows of one message differ only in the sensor, whose name also ends their ids.
fn shared_part<'a>(row: &Row<'a>) -> Row<'a> {
    let stem = row.event_id.strip_suffix(row.sensor).and_then(|id| id.strip_suffix('/'));
    Row { event_id: stem.unwrap_or(row.event_id), sensor: "", value: None, ..*row }
}
