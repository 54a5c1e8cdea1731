//! The writer against the cluster that librdkafka simulates, read back by librdkafka's consumer.
//! That cluster stores a repeated batch twice, so `failover.py` tests a lost ack on real brokers.

use std::cell::RefCell;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use rdkafka::{Message, Offset, TopicPartitionList};

use super::PartitionWriter;
use crate::client::LastError;
use crate::error::{Error, Result};
use crate::topic::Topic;

const TIMEOUT: Duration = Duration::from_mins(1);

type Cluster = MockCluster<'static, DefaultProducerContext>;

/// The second of two partitions, which broker 1 of 2 leads.
async fn open() -> (&'static Cluster, PartitionWriter) {
    // The cluster outlives the test, since a consumer that closes waits for the brokers.
    let cluster = Box::leak(Box::new(MockCluster::new(2).unwrap()));
    cluster.create_topic("rows", 2, 2).unwrap();
    cluster.partition_leader("rows", 1, Some(1)).unwrap();
    let topic = Topic::new(&cluster.bootstrap_servers(), "rows", None).unwrap();
    (cluster, PartitionWriter::open(&topic, 1, TIMEOUT).await.unwrap())
}

/// Returns the causes of the attempts that failed.
async fn write(writer: &mut PartitionWriter, values: &[&str]) -> Result<Vec<String>> {
    let causes = RefCell::new(Vec::new());
    let records = values.iter().map(|value| (&b"pump"[..], value.as_bytes()));
    writer.write(records, |cause| causes.borrow_mut().push(cause)).await?;
    Ok(causes.into_inner())
}

async fn stored(PartitionWriter { topic, .. }: &PartitionWriter) -> Vec<String> {
    let consumer: BaseConsumer<LastError> =
        topic.create_client(&[], &[("group.id", "test")], LastError::default()).unwrap();
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_offset("rows", 1, Offset::Beginning).unwrap();
    consumer.assign(&partitions).unwrap();
    let value = |_| {
        let record = consumer.poll(TIMEOUT).unwrap().unwrap();
        assert_eq!(record.key(), Some(&b"pump"[..]));
        String::from_utf8(record.payload().unwrap().to_vec()).unwrap()
    };
    topic.offsets_of(1).await.unwrap().map(value).collect()
}

#[tokio::test]
async fn records_are_stored_in_order_through_a_new_leader_and_a_cut_connection() {
    let (cluster, mut writer) = open().await;
    assert_eq!(write(&mut writer, &["a", "b"]).await, Ok(vec![]));

    cluster.partition_leader("rows", 1, Some(2)).unwrap();
    let causes = write(&mut writer, &["c"]).await.unwrap();
    assert_eq!(causes[0], "Kafka: NotLeaderOrFollower");

    cluster.request_errors(RDKafkaApiKey::Produce, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR__TRANSPORT]);
    let causes = write(&mut writer, &["d", "e"]).await.unwrap();
    assert!(causes[0].starts_with("Kafka: the broker at 127.0.0.1:"), "{causes:?}");

    assert_eq!(stored(&writer).await, ["a", "b", "c", "d", "e"]);
}

#[tokio::test]
async fn a_refusal_is_not_tried_again_and_names_its_remedy() {
    let (cluster, mut writer) = open().await;
    let too_large = RDKafkaRespErr::RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE;
    cluster.request_errors(RDKafkaApiKey::Produce, &[too_large]);
    let refusal = write(&mut writer, &["a"]).await;
    assert!(
        matches!(&refusal, Err(Error::Refused(why)) if why.contains("batch.size")),
        "{refusal:?}"
    );
}
