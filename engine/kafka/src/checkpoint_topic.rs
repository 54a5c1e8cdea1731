//! The topic in which nodes store checkpoints, partition for partition beside that of the rows.

use std::ops::Range;
use std::time::{Duration, Instant};

use prost::bytes::Bytes;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset, TopicPartitionList};

use crate::checkpoint::{Checkpoint, Fingerprint};
use crate::client::LastError;
use crate::error::{Error, Result};
use crate::event_hubs;
use crate::producer::Producer;
use crate::topic::Topic;

/// For one request, or for the next record.
const TIMEOUT: Duration = Duration::from_secs(10);
/// Brokers that have just started take a while to make a topic.
const PREPARING_TIMEOUT: Duration = Duration::from_mins(1);

pub struct CheckpointTopic {
    rows: Topic,
    own: Topic,
    partitions: usize,
    producer: Producer,
    /// It is assigned partitions by hand, and never joins the group.
    reader: BaseConsumer<LastError>,
}

impl CheckpointTopic {
    /// Creates the topic if it is missing.
    pub async fn open(rows: &Topic, partitions: usize, group: &str) -> Result<Self> {
        let own = rows.of_checkpoints();
        // On Event Hubs a topic is a resource that its owner pays for.
        let create_with = event_hubs::commit_interval().is_none().then_some(partitions);
        let partitions = own.prepare(create_with, PREPARING_TIMEOUT).await?;
        let fixed = [
            ("group.id", group),
            ("enable.auto.commit", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "error"),
            // The next assignment waits for the fetch in progress.
            ("fetch.wait.max.ms", "5"),
            ("fetch.queue.backoff.ms", "5"),
        ];
        let reader = own.create_client(&[], &fixed, LastError::default())?;
        Ok(Self { rows: rows.clone(), producer: Producer::new(&own)?, own, partitions, reader })
    }

    /// The topic of the rows may have been given further partitions.
    pub fn has(&self, partition: i32) -> bool {
        usize::try_from(partition).is_ok_and(|partition| partition < self.partitions)
    }

    /// Returns the partition's last checkpoint, unless that is of another topic. It blocks.
    pub fn load(&self, partition: i32) -> Result<Option<Checkpoint>> {
        let value = |record: &BorrowedMessage<'_>| {
            Bytes::copy_from_slice(record.payload().unwrap_or_default())
        };
        let read = |offsets| self.read(&self.own, partition, offsets, value);
        let Some(found) = Checkpoint::latest(self.own.blocking_offsets_of(partition)?, read)?
        else {
            return Ok(None);
        };
        let (held, last) = (self.rows.blocking_offsets_of(partition)?, found.last);
        let is_of_this_topic = found.next <= held.end
            && (last.offset < held.start
                || self.read(&self.rows, partition, last.offset..last.offset + 1, |it| {
                    Fingerprint::of(it)
                })? == [last]);
        if !is_of_this_topic {
            tracing::warn!(partition, "its checkpoint is of an earlier topic, and is passed over");
        }
        Ok(is_of_this_topic.then_some(found))
    }

    /// Writes a checkpoint, and then deletes those before it.
    pub async fn store(&self, partition: i32, checkpoint: Checkpoint) -> Result<()> {
        let from = self.own.offsets_of(partition).await?.end;
        let place = partition.try_into().expect("it is one of the topic's");
        let write = |delivery: &_| {
            for record in checkpoint.into_records(from) {
                self.producer.send(place, None, None, &record, delivery);
            }
        };
        self.producer.clone().deliver(write).await?;
        if from > 0
            && let Err(error) = self.own.delete_before(partition, from).await
        {
            tracing::warn!(partition, %error, "earlier checkpoints could not be deleted");
        }
        Ok(())
    }

    fn read<T>(
        &self,
        topic: &Topic,
        partition: i32,
        offsets: Range<i64>,
        take: impl Fn(&BorrowedMessage<'_>) -> T,
    ) -> Result<Vec<T>> {
        // The reader has been idle, and the leader that it knows may be gone.
        let leaders = self.reader.fetch_metadata(Some(&topic.name), TIMEOUT);
        leaders.map_err(|error| self.failed(&error))?;
        let mut list = TopicPartitionList::new();
        let listed =
            list.add_partition_offset(&topic.name, partition, Offset::Offset(offsets.start));
        listed.and_then(|()| self.reader.assign(&list)).map_err(|error| self.failed(&error))?;
        let (mut taken, mut deadline) = (Vec::new(), Instant::now() + TIMEOUT);
        let outcome = loop {
            match self.reader.poll(TIMEOUT) {
                Some(Ok(record)) => {
                    deadline = Instant::now() + TIMEOUT;
                    taken.extend(offsets.contains(&record.offset()).then(|| take(&record)));
                    if record.offset() + 1 >= offsets.end {
                        break Ok(taken);
                    }
                }
                Some(Err(KafkaError::PartitionEOF(_))) => break Ok(taken),
                Some(Err(error)) => break Err(self.failed(&error)),
                None if Instant::now() < deadline => {}
                None => break Err(Error::unavailable(format!("{} sent no record", topic.name))),
            }
        };
        self.reader.unassign().map_err(|error| self.failed(&error)).and(outcome)
    }

    fn failed(&self, error: &KafkaError) -> Error {
        Error::unavailable(format!("Kafka: {}", self.reader.context().explain(error)))
    }
}
