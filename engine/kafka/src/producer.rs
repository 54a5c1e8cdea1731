//! Writes records to a topic.
//!
//! The producer is idempotent and never gives up: librdkafka sends again what was not acked, and
//! the brokers store it once and in order. So a record is handed over once.

use std::ffi::CString;
use std::ptr::null_mut;
use std::sync::Arc;

use rdkafka::error::KafkaError;
use rdkafka::message::OwnedHeaders;
use rdkafka::producer::{
    BaseRecord, DeliveryResult, Producer as _, ProducerContext, ThreadedProducer,
};
use rdkafka::types::RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR as NO_ERROR;
use rdkafka::{ClientContext, IntoOpaque, bindings};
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

    /// Writes keys and values to one partition. It looks up the topic and reads the clock once,
    /// where [`send`](Self::send) does so for each record.
    #[expect(unsafe_code, reason = "the crate rdkafka does not wrap librdkafka's call for this")]
    pub fn send_all<'a>(
        &self,
        partition: usize,
        records: impl Iterator<Item = (&'a [u8], &'a [u8])>,
        delivery: &Delivery,
    ) {
        let partition = partition.try_into().expect("Kafka counts partitions in an i32");
        let message = |(key, value): (&[u8], &[u8])| bindings::rd_kafka_message_t {
            err: NO_ERROR,
            rkt: null_mut(),
            partition,
            payload: value.as_ptr().cast_mut().cast(),
            len: value.len(),
            key: key.as_ptr().cast_mut().cast(),
            key_len: key.len(),
            offset: 0,
            _private: Arc::clone(delivery).into_ptr(),
        };
        let mut messages: Vec<_> = records.map(message).collect();
        let count = messages.len().try_into().expect("a request has far fewer records");
        let name = CString::new(&*self.topic).expect("a topic's name was checked");
        let copy = bindings::RD_KAFKA_MSG_F_COPY;
        // SAFETY: The client and the name outlive the calls, and the handle is released once. Keys
        // and values are only read, and are copied before the call returns.
        unsafe {
            let client = self.client.client().native_ptr();
            let topic = bindings::rd_kafka_topic_new(client, name.as_ptr(), null_mut());
            assert!(!topic.is_null(), "a topic's name was checked");
            bindings::rd_kafka_produce_batch(topic, partition, copy, messages.as_mut_ptr(), count);
            bindings::rd_kafka_topic_destroy(topic);
        }
        for refused in messages.iter().filter(|message| message.err != NO_ERROR) {
            // SAFETY: It is from `into_ptr`, and no report comes for a record that was refused.
            let delivery = unsafe { Delivery::from_ptr(refused._private) };
            delivery.send(KafkaError::MessageProduction(refused.err.into())).ok();
        }
    }
}

pub type Acked = futures::future::BoxFuture<'static, Result<()>>;
