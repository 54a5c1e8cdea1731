//! Writes parcels to a topic, as JSON events or as batches.
//!
//! The producer is idempotent and never gives up: librdkafka sends again what was not acked, and
//! the brokers store it once and in order. So a parcel is handed over once.

use std::sync::Arc;
use std::time::Duration;

use dwellbench_proto::{Batch, BatchBuilder, FleetTime, Row, pb};
use futures::{StreamExt, stream};
use rdkafka::ClientContext;
use rdkafka::error::KafkaError;
use rdkafka::message::OwnedHeaders;
use rdkafka::producer::{BaseRecord, DeliveryResult, ProducerContext, ThreadedProducer};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_stream::wrappers::UnboundedReceiverStream;

use super::client::{self, Complaints};
use super::records::{self, Command, Form, RECORD_BYTES};
use super::topic::Topic;
use crate::error::Result;
use crate::outside::Dialect;
use crate::target::{Grain, Parcel, Replies, TargetError};

const DEFAULTS: [(&str, &str); 5] = [
    ("enable.idempotence", "true"),
    ("message.timeout.ms", "0"),
    // A parcel's records are written together.
    ("linger.ms", "1"),
    // The sender bounds what is unacked.
    ("queue.buffering.max.messages", "0"),
    ("retry.backoff.max.ms", "250"),
];
/// A parcel is a record in every partition, and a broker's ack takes some milliseconds.
pub const GRAIN: Grain = Grain { time: Duration::from_millis(10), unacked_rows: 1 << 18 };
/// Two ends, three codes and three numbers, and what a label takes in a dictionary.
const BYTES_BESIDE_TEXTS: usize = 48;

/// Shared by some records. Whoever waits hears of the first that fails, or of the last one's end.
type Delivery = Arc<UnboundedSender<KafkaError>>;

struct Deliveries(Complaints);

impl ClientContext for Deliveries {
    fn error(&self, error: KafkaError, reason: &str) {
        self.0.error(error, reason);
    }
}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = Delivery;

    fn delivery(&self, outcome: &DeliveryResult<'_>, delivery: Delivery) {
        if let Err((error, _)) = outcome {
            delivery.send(error.clone()).ok();
        }
    }
}

#[derive(Clone)]
pub struct Producer {
    client: ThreadedProducer<Deliveries>,
    complaints: Complaints,
    topic: Arc<str>,
}

/// How one sender's rows are written.
#[derive(Clone, Debug)]
pub struct Layout {
    pub partitions: usize,
    pub form: Form,
    /// For engine nodes. Without one there are only JSON events: no header, and no clock.
    pub namespace: Option<String>,
    pub dialect: Dialect,
}

impl Producer {
    pub fn new(topic: &Topic) -> Result<Self> {
        let complaints = Complaints::default();
        let client =
            client::create(&topic.brokers, &DEFAULTS, &[], Deliveries(complaints.clone()))?;
        Ok(Self { client, complaints, topic: Arc::clone(&topic.name) })
    }

    /// Replies to each parcel with its number and clock, in order, once the brokers have acked all of its records.
    pub fn ingest(
        &self,
        layout: Layout,
        name: &str,
        parcels: UnboundedReceiver<Parcel>,
    ) -> Replies<(u64, FleetTime)> {
        let parts = (0..layout.partitions).map(|_| Part::default()).collect();
        let (producer, name) = (self.clone(), name.to_owned());
        let mut writer = Writer { producer, layout, name, parts, json: Vec::new() };
        let acks = UnboundedReceiverStream::new(parcels).map(move |parcel| {
            let acked = writer.producer.clone().deliver(|delivery| writer.write(&parcel, delivery));
            async move { acked.await.map(|()| (parcel.sequence, parcel.clock)) }
        });
        // A parcel goes out when it comes, and not when the reader next looks for an ack.
        let (tell, sent) = unbounded_channel();
        tokio::spawn(acks.for_each(move |ack| {
            tell.send(ack).ok();
            std::future::ready(())
        }));
        UnboundedReceiverStream::new(sent).flat_map(stream::once).boxed()
    }

    /// Writes the commands to every partition, and waits for the acks.
    pub async fn broadcast(
        &self,
        commands: &[Command],
        partitions: usize,
    ) -> Result<(), TargetError> {
        let write = |delivery: &Delivery| {
            for command in commands {
                (0..partitions).for_each(|partition| self.command(partition, command, delivery));
            }
        };
        self.clone().deliver(write).await
    }

    /// Calls `write` at once, and waits for what it wrote.
    fn deliver<W: FnOnce(&Delivery)>(self, write: W) -> Acked {
        let (delivery, mut failures) = unbounded_channel();
        write(&Arc::new(delivery));
        Box::pin(async move {
            let Some(error) = failures.recv().await else { return Ok(()) };
            Err(TargetError::Refused(format!("Kafka: {}", self.complaints.explain(&error))))
        })
    }

    fn command(&self, partition: usize, command: &Command, delivery: &Delivery) {
        let (headers, value) = command.encode();
        self.send(partition, None, Some(headers), &value, delivery);
    }

    fn send(
        &self,
        partition: usize,
        key: Option<&[u8]>,
        headers: Option<OwnedHeaders>,
        value: &[u8],
        delivery: &Delivery,
    ) {
        let record = BaseRecord {
            topic: &self.topic,
            partition: Some(partition.try_into().expect("Kafka counts partitions in an i32")),
            payload: Some(value),
            key,
            timestamp: None,
            headers,
            delivery_opaque: Arc::clone(delivery),
        };
        if let Err((error, _)) = self.client.send(record) {
            delivery.send(error).ok();
        }
    }
}

type Acked = futures::future::BoxFuture<'static, Result<(), TargetError>>;

/// A partition's rows that are not yet in a record.
#[derive(Default)]
struct Part {
    rows: BatchBuilder,
    bytes: usize,
}

/// Turns one sender's parcels into records.
struct Writer {
    producer: Producer,
    layout: Layout,
    name: String,
    parts: Vec<Part>,
    json: Vec<u8>,
}

impl Writer {
    /// For engine nodes, each partition's last record is a batch with the parcel's number and
    /// clock, whether or not it has rows.
    fn write(&mut self, parcel: &Parcel, delivery: &Delivery) {
        for row in parcel.batch.rows() {
            let key = self.layout.dialect.id_there(row.device_id);
            let partition = records::partition_of(key.as_bytes(), self.parts.len());
            match self.layout.form {
                Form::Json => self.event(partition, &key, &row, delivery),
                Form::Batches => self.add(partition, &row, delivery),
            }
        }
        if self.layout.namespace.is_some() {
            for partition in 0..self.parts.len() {
                self.batch(partition, Some(parcel), delivery);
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

    fn batch(&mut self, partition: usize, ends: Option<&Parcel>, delivery: &Delivery) {
        let part = &mut self.parts[partition];
        let rows: Batch = part.rows.finish();
        part.bytes = 0;
        let envelope = pb::Envelope {
            namespace: self.layout.namespace.clone().unwrap_or_default(),
            producer: self.name.clone(),
            sequence: ends.map_or(0, |parcel| parcel.sequence),
            clock_us: ends.map(|parcel| parcel.clock.0),
        };
        let batch = pb::Batch { envelope: Some(envelope), columns: Some(rows.into()) };
        self.producer.command(partition, &Command::Batch(Box::new(batch)), delivery);
    }
}
