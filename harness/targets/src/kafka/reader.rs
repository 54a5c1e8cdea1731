//! Reads the topic that a pipeline writes its results to.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use dwellbench_kafka::client::LastError;
use dwellbench_kafka::topic::{PartitionInfo, Topic};
use dwellbench_target::{Result, TargetError, unique_name};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Message, Offset, TopicPartitionList};

use super::fatal;

const TIMEOUT: Duration = Duration::from_secs(2);

/// Its methods block.
pub struct TopicReader {
    /// It never joins its group or commits, so it disturbs no other reader.
    consumer: BaseConsumer<LastError>,
    topic: String,
    /// By partition, the offset that comes next.
    next: BTreeMap<i32, i64>,
}

impl TopicReader {
    /// It reads what is written after these ends.
    pub fn new(topic: &Topic, ends: &[PartitionInfo]) -> Result<Self> {
        let group = unique_name("dwellbench");
        let fixed = [
            ("group.id", group.as_str()),
            ("enable.auto.commit", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "error"),
        ];
        let defaults = [("fetch.wait.max.ms", "50"), ("fetch.queue.backoff.ms", "5")];
        let consumer =
            topic.create_client(&defaults, &fixed, LastError::default()).map_err(fatal)?;
        let next = ends.iter().map(|info| (info.partition, info.end)).collect();
        Ok(Self { consumer, topic: topic.name.to_string(), next })
    }

    /// Reads on to these ends. A record that `take` cannot read is refused, since skipping it would
    /// blame the pipeline for a missing row.
    pub fn read_to(
        &mut self,
        ends: &[PartitionInfo],
        mut take: impl FnMut(&[u8]) -> Result<(), String>,
    ) -> Result<(), TargetError> {
        let mut behind = BTreeSet::new();
        for info in ends {
            if *self.next.entry(info.partition).or_default() < info.end {
                behind.insert(info.partition);
            }
        }
        self.assign(&behind)?;
        let topic = &self.topic;
        while !behind.is_empty() {
            let silent = || TargetError::Lost(format!("Kafka: no record of {topic} came"));
            let record = match self.consumer.poll(TIMEOUT).ok_or_else(silent)? {
                Err(KafkaError::PartitionEOF(partition)) => {
                    behind.remove(&partition);
                    continue;
                }
                polled => polled.map_err(|error| self.lost(&error))?,
            };
            let (partition, offset) = (record.partition(), record.offset());
            let located = |why| format!("{topic}, partition {partition}, offset {offset}: {why}");
            record
                .payload()
                .map_or(Ok(()), &mut take)
                .map_err(|why| TargetError::Refused(located(why)))?;
            self.next.insert(partition, offset + 1);
            if ends.iter().any(|info| info.partition == partition && info.end <= offset + 1) {
                behind.remove(&partition);
            }
        }
        self.consumer.unassign().map_err(|error| self.lost(&error))
    }

    /// Takes each record as it comes, for as long as it `is_wanted`, which is asked at least every
    /// `pause`. The client itself connects again after a cut.
    pub fn follow(
        &self,
        pause: Duration,
        is_wanted: impl Fn() -> bool,
        mut take: impl FnMut(&[u8]),
    ) -> Result<(), TargetError> {
        use RDKafkaErrorCode::{AllBrokersDown, BrokerTransportFailure};
        self.assign(&self.next.keys().copied().collect())?;
        while is_wanted() {
            match self.consumer.poll(pause) {
                Some(Ok(record)) => record.payload().into_iter().for_each(&mut take),
                None
                | Some(Err(
                    KafkaError::PartitionEOF(_)
                    | KafkaError::MessageConsumption(AllBrokersDown | BrokerTransportFailure),
                )) => {}
                Some(Err(error)) => return Err(self.lost(&error)),
            }
        }
        Ok(())
    }

    fn assign(&self, partitions: &BTreeSet<i32>) -> Result<(), TargetError> {
        let mut wanted = TopicPartitionList::new();
        let added = partitions.iter().try_for_each(|partition| {
            wanted.add_partition_offset(
                &self.topic,
                *partition,
                Offset::Offset(self.next[partition]),
            )
        });
        added.and_then(|()| self.consumer.assign(&wanted)).map_err(|error| self.lost(&error))
    }

    fn lost(&self, error: &KafkaError) -> TargetError {
        TargetError::Lost(format!(
            "Kafka: {}: {}",
            self.topic,
            self.consumer.context().explain(error)
        ))
    }
}
