//! Writes whole batches of records to a partition's leader, without librdkafka.
//!
//! librdkafka allocates, queues and reports each record by itself, which takes more CPU than all the
//! rest of a load. This writer has none of its settings: it speaks plaintext, compresses nothing
//! and waits for all replicas. It is idempotent, so a batch that is sent again is stored once.

mod batch;
mod connection;
#[cfg(test)]
mod tests;

use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{InitProducerIdRequest, ProduceRequest, TopicName};

use self::batch::Sequence;
use self::connection::{Connection, REQUEST_TIMEOUT_MS};
use crate::error::{Error, RETRY_PAUSE, Result, retry};
use crate::topic::Topic;

/// Every broker since Kafka 0.11 takes these versions.
const INIT_PRODUCER_ID_VERSION: i16 = 0;
const PRODUCE_VERSION: i16 = 3;
const ALL_REPLICAS: i16 = -1;

/// An idempotent producer for one partition, with a connection of its own and one request in flight.
pub struct PartitionWriter {
    topic: Topic,
    partition: i32,
    sequence: Sequence,
    /// After a failure there is none, and the leader is looked up anew.
    connection: Option<Connection>,
}

impl PartitionWriter {
    pub async fn open(topic: &Topic, partition: usize, timeout: Duration) -> Result<Self> {
        let partition = partition.try_into().expect("Kafka counts partitions in an i32");
        let attempt = || async {
            let mut connection = Connection::open(topic.leader_of(partition).await?).await?;
            let request = InitProducerIdRequest::default().with_transactional_id(None);
            let given = connection.ask(&request, INIT_PRODUCER_ID_VERSION).await?;
            outcome(given.error_code)?;
            let sequence = Sequence::new(given.producer_id.0, given.producer_epoch);
            Ok(Self { topic: topic.clone(), partition, sequence, connection: Some(connection) })
        };
        retry(timeout, attempt).await
    }

    /// Writes keys and values as one batch, and waits for the ack. Only a refusal makes it give
    /// up; `on_failure` is told the cause of each other attempt that fails.
    pub async fn write<'a>(
        &mut self,
        records: impl Iterator<Item = (&'a [u8], &'a [u8])> + Clone,
        on_failure: impl Fn(String),
    ) -> Result<()> {
        let (batch, following) = batch::encode(records, self.sequence);
        let request = self.request(batch);
        loop {
            match self.attempt(&request).await {
                Err(Error::Unavailable(cause)) => on_failure(cause),
                settled => return settled.map(|()| self.sequence = following),
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    fn request(&self, batch: Bytes) -> ProduceRequest {
        let partition =
            PartitionProduceData::default().with_index(self.partition).with_records(Some(batch));
        let topic = TopicProduceData::default()
            .with_name(TopicName(self.topic.name.to_string().into()))
            .with_partition_data(vec![partition]);
        ProduceRequest::default()
            .with_acks(ALL_REPLICAS)
            .with_timeout_ms(REQUEST_TIMEOUT_MS.into())
            .with_topic_data(vec![topic])
    }

    async fn attempt(&mut self, request: &ProduceRequest) -> Result<()> {
        let mut connection = match self.connection.take() {
            Some(open) => open,
            None => Connection::open(self.topic.leader_of(self.partition).await?).await?,
        };
        let answer = connection.ask(request, PRODUCE_VERSION).await?;
        let ack = answer.responses.iter().flat_map(|topic| &topic.partition_responses).next();
        outcome(ack.ok_or(Error::unavailable("Kafka: an answer names no partition"))?.error_code)?;
        self.connection = Some(connection);
        Ok(())
    }
}

fn outcome(code: i16) -> Result<()> {
    match ResponseError::try_from_code(code) {
        // An earlier attempt was stored, and only its ack was lost.
        None | Some(ResponseError::DuplicateSequenceNumber) => Ok(()),
        Some(error) if error.is_retriable() => Err(Error::unavailable(format!("Kafka: {error}"))),
        Some(error @ (ResponseError::MessageTooLarge | ResponseError::RecordListTooLarge)) => {
            Err(Error::Refused(format!(
                "Kafka: {error}; if the topic takes less than 1 MB at once, set batch.size in \
                 --kafka-properties"
            )))
        }
        Some(error) => Err(Error::Refused(format!("Kafka: {error}"))),
    }
}
