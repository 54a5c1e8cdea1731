//! Writes a target file's messages to the partitions of its topic.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use dwellbench_kafka::Error;
use dwellbench_kafka::direct::PartitionWriter;
use dwellbench_kafka::producer::Producer;
use dwellbench_kafka::records::partition_of;
use dwellbench_kafka::topic::Topic;
use tokio::sync::Mutex;

use super::failed;
use super::host::FIRST_CONTACT_TIMEOUT;
use crate::file::Message;
use crate::file::lanes::{Failure, Server};

/// With their headers, they fit the 1 MB that a broker takes in one batch by default.
const REQUEST_BYTES: usize = 900_000;
pub const REQUEST_RECORDS: usize = 4096;
/// Each takes a connection, and a process may often have only 1,024 files open.
const MAX_DIRECT_PARTITIONS: usize = 512;

/// Each partition is a lane. An idempotent producer has one request in flight for each, and
/// librdkafka spins while further records wait behind it, so they wait in the lane instead.
#[derive(Default)]
pub struct Partitions {
    /// The greeting opens it.
    writer: OnceLock<Writer>,
    /// Why the last attempt failed, for each partition that is still trying.
    failures: parking_lot::Mutex<BTreeMap<usize, String>>,
}

enum Writer {
    /// It takes far less CPU, and has no settings.
    Direct(Vec<Mutex<PartitionWriter>>),
    Librdkafka {
        producer: Producer,
        partitions: usize,
    },
}

impl Partitions {
    pub async fn open(&self, topic: &Topic, partitions: usize) -> Result<(), Error> {
        let settings = super::settings();
        let has_settings = settings.event_hubs || settings.properties.is_some();
        let writer = if has_settings || partitions > MAX_DIRECT_PARTITIONS {
            Writer::Librdkafka { producer: Producer::new(topic)?, partitions }
        } else {
            let mut writers = Vec::with_capacity(partitions);
            for partition in 0..partitions {
                let writer = PartitionWriter::open(topic, partition, FIRST_CONTACT_TIMEOUT).await?;
                writers.push(Mutex::new(writer));
            }
            Writer::Direct(writers)
        };
        self.writer.get_or_init(|| writer);
        Ok(())
    }

    pub fn count(&self) -> usize {
        match self.writer.get() {
            Some(Writer::Direct(writers)) => writers.len(),
            Some(Writer::Librdkafka { partitions, .. }) => *partitions,
            None => 1,
        }
    }

    pub fn last_failure(&self) -> Option<String> {
        self.failures.lock().values().next().cloned()
    }

    async fn write(&self, request: &[Message<'_>]) -> Result<(), Error> {
        let partition = partition_of(request[0].device.as_bytes(), self.count());
        let records = request.iter().map(key_and_value);
        match self.writer.get().expect("a route is greeted before it sends") {
            Writer::Direct(writers) => {
                let remember = |cause| drop(self.failures.lock().insert(partition, cause));
                let outcome = writers[partition].lock().await.write(records, remember).await;
                self.failures.lock().remove(&partition);
                outcome
            }
            Writer::Librdkafka { producer, .. } => {
                let write = |delivery: &_| producer.send_all(partition, records, delivery);
                producer.clone().deliver(write).await
            }
        }
    }
}

fn key_and_value<'a>(message: &Message<'a>) -> (&'a [u8], &'a [u8]) {
    (message.device.as_bytes(), message.json)
}

impl Server for Partitions {
    type Connection = ();

    fn lane_of(&self, device: &str) -> Option<usize> {
        Some(partition_of(device.as_bytes(), self.count()))
    }

    fn connect(&self, _: Option<&Message<'_>>) -> impl Future<Output = Result<(), Failure>> {
        std::future::ready(Ok(()))
    }

    async fn deliver(&self, (): &mut (), messages: &[Message<'_>]) -> Result<(), Failure> {
        let longest = messages.iter().map(|it| it.device.len() + it.json.len()).max();
        for request in messages.chunks((REQUEST_BYTES / longest.unwrap_or(1)).max(1)) {
            self.write(request).await.map_err(failed)?;
        }
        Ok(())
    }
}
