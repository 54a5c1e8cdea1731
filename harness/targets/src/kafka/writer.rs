//! Writes batches to a topic, as JSON events or as batches.

use std::time::Duration;

use dwellbench_kafka::producer::{Delivery, Producer};
use dwellbench_kafka::records::{self, Command, Form, RECORD_BYTES};
use dwellbench_proto::{Batch, BatchBuilder, FleetTime, Row, pb};
use dwellbench_target::{Batches, Dialect, Replies, SendLimits, SequencedBatch};

use super::failed;
use crate::acks;

/// A batch is a record in every partition, and a broker's ack takes some milliseconds.
pub const SEND_LIMITS: SendLimits = SendLimits::new(Duration::from_millis(10), 1 << 18);
/// Two ends, three codes and three numbers, and what a label takes in a dictionary.
const BYTES_BESIDE_TEXTS: usize = 48;

/// How one sender's rows are written.
#[derive(Clone, Debug)]
pub struct Layout {
    pub partitions: usize,
    pub form: Form,
    /// For engine nodes. Without one there are only JSON events: no header, and no clock.
    pub namespace: Option<String>,
    pub dialect: Dialect,
}

/// Replies to each batch with its number and clock, in order, once the brokers have acked all of
/// its records.
pub fn ingest(
    producer: &Producer,
    layout: Layout,
    name: &str,
    batches: Batches,
) -> Replies<(u64, FleetTime)> {
    let parts = (0..layout.partitions).map(|_| Part::default()).collect();
    let (producer, name) = (producer.clone(), name.to_owned());
    let mut writer = Writer { producer, layout, name, parts, json: Vec::new() };
    acks::in_order(batches, move |batch| {
        let acked = writer.producer.clone().deliver(|delivery| writer.write(&batch, delivery));
        async move { acked.await.map(|()| (batch.sequence, batch.clock)).map_err(failed) }
    })
}

/// A partition's rows that are not yet in a record.
#[derive(Default)]
struct Part {
    rows: BatchBuilder,
    bytes: usize,
}

/// Turns one sender's batches into records.
struct Writer {
    producer: Producer,
    layout: Layout,
    name: String,
    parts: Vec<Part>,
    json: Vec<u8>,
}

impl Writer {
    /// For engine nodes, each partition's last record is a batch with the batch's number and
    /// clock, whether or not it has rows.
    fn write(&mut self, batch: &SequencedBatch, delivery: &Delivery) {
        for row in batch.rows.rows() {
            let key = self.layout.dialect.id_there(row.device_id);
            let partition = records::partition_of(key.as_bytes(), self.parts.len());
            match self.layout.form {
                Form::Json => self.event(partition, &key, &row, delivery),
                Form::Batches => self.add(partition, &row, delivery),
            }
        }
        if self.layout.namespace.is_some() {
            for partition in 0..self.parts.len() {
                self.batch(partition, Some(batch), delivery);
            }
        }
    }

    fn event(&mut self, partition: usize, key: &str, row: &Row<'_>, delivery: &Delivery) {
        self.json.clear();
        self.layout.dialect.push_event(&mut self.json, row);
        let namespace = self.layout.namespace.as_deref();
        let headers = namespace.map(|namespace| records::event_headers(namespace, &self.name));
        self.producer.send(partition, Some(key.as_bytes()), headers, &self.json, delivery);
    }

    fn add(&mut self, partition: usize, row: &Row<'_>, delivery: &Delivery) {
        let part = &mut self.parts[partition];
        let texts = [row.event_id, row.device_id, row.kind, row.status, row.sensor];
        part.bytes += BYTES_BESIDE_TEXTS + texts.map(str::len).iter().sum::<usize>();
        part.rows.push(row);
        if part.bytes >= RECORD_BYTES {
            self.batch(partition, None, delivery);
        }
    }

    fn batch(&mut self, partition: usize, ends: Option<&SequencedBatch>, delivery: &Delivery) {
        let part = &mut self.parts[partition];
        let rows: Batch = part.rows.finish();
        part.bytes = 0;
        let envelope = pb::Envelope {
            namespace: self.layout.namespace.clone().unwrap_or_default(),
            producer: self.name.clone(),
            sequence: ends.map_or(0, |batch| batch.sequence),
            clock_us: ends.map(|batch| batch.clock.0),
        };
        let batch = pb::Batch { envelope: Some(envelope), columns: Some(rows.into()) };
        self.producer.command(partition, &Command::Batch(Box::new(batch)), delivery);
    }
}
