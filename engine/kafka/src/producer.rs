//! Writes records to a topic.
//!
//! The producer is idempotent and never gives up: librdkafka sends again what was not acked, and
//! the brokers store it once and in order. So a record is handed over once.

use std::sync::Arc;

use rdkafka::ClientContext;
use rdkafka::error::KafkaError;
use rdkafka::message::OwnedHeaders;
use rdkafka::producer::{BaseRecord, DeliveryResult, ProducerContext, ThreadedProducer};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::client::{self, LastError};
use super::records::Command;
use super::topic::Topic;
use crate::error::{Error, Result};

const DEFAULTS: [(&str, &str); 5] = [
    ("enable.idempotence", "true"),
    ("message.timeout.ms", "0"),
    // The records of one batch are written together.
    ("linger.ms", "1"),
    // The sender bounds what is unacked.
    ("queue.buffering.max.messages", "0"),
    ("retry.backoff.max.ms", "250"),
];

/// Records that are acked together share one. It reports the first that fails, and is dropped
/// with the last that is acked.
pub type Delivery = Arc<UnboundedSender<KafkaError>>;

struct Deliveries(LastError);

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
    last_error: LastError,
    topic: Arc<str>,
}

impl Producer {
    pub fn new(topic: &Topic) -> Result<Self> {
        let last_error = LastError::default();
        let client =
            client::create(&topic.brokers, &DEFAULTS, &[], Deliveries(last_error.clone()))?;
        Ok(Self { client, last_error, topic: Arc::clone(&topic.name) })
    }

    /// Writes the commands to every partition, and waits for the acks.
    pub async fn broadcast(&self, commands: &[Command], partitions: usize) -> Result<()> {
        let write = |delivery: &Delivery| {
            for command in commands {
                (0..partitions).for_each(|partition| self.command(partition, command, delivery));
            }
        };
        self.clone().deliver(write).await
    }

    /// Calls `write` at once, and waits for what it wrote.
    pub fn deliver<W: FnOnce(&Delivery)>(self, write: W) -> Acked {
        let (delivery, mut failures) = unbounded_channel();
        write(&Arc::new(delivery));
        Box::pin(async move {
            let Some(error) = failures.recv().await else { return Ok(()) };
            Err(Error::Refused(format!("Kafka: {}", self.last_error.explain(&error))))
        })
    }

    /// Writes a record that only engine nodes read.
    pub fn command(&self, partition: usize, command: &Command, delivery: &Delivery) {
        let (headers, value) = command.encode();
        self.send(partition, None, Some(headers), &value, delivery);
    }

    pub fn send(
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

pub type Acked = futures::future::BoxFuture<'static, Result<()>>;
