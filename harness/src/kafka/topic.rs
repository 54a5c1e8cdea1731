//! What the brokers know of a topic: its partitions, where they end, and who has them.

use std::sync::Arc;
use std::time::Duration;

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

use super::client::{self, Complaints};
use crate::error::{Error, Result};
use crate::target::{TargetError, retrying};

/// For one request. A broker that is gone never answers, and whoever asked will ask again.
const TIMEOUT: Duration = Duration::from_secs(2);
/// Creating or deleting a topic takes the controller and several brokers.
const ADMIN_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLICAS: usize = 3;

/// A partition, as a query finds it.
#[derive(Clone, Debug)]
pub struct Claim {
    pub partition: i32,
    /// The offset after the last record that was acked.
    pub end: i64,
    /// The group's offset, if it has one.
    pub committed: Option<i64>,
    /// What the node that last had it wrote beside its offset. It is empty if none has.
    pub owner: String,
}

/// A client that only asks. It names a group so as to read its offsets, and never joins it.
#[derive(Clone)]
pub struct Topic {
    pub brokers: Arc<str>,
    pub name: Arc<str>,
    has_group: bool,
    client: Arc<BaseConsumer<Complaints>>,
}

impl Topic {
    pub fn new(brokers: &str, name: &str, group: Option<&str>) -> Result<Self> {
        let fixed: Vec<_> = group.map(|group| ("group.id", group)).into_iter().collect();
        let client = Arc::new(client::create(brokers, &[], &fixed, Complaints::default())?);
        Ok(Self { brokers: brokers.into(), name: name.into(), has_group: group.is_some(), client })
    }

    /// The number of partitions, once each has a leader. A missing topic is created with
    /// `create_with` partitions, or else refused.
    pub async fn prepare(&self, create_with: Option<usize>, patience: Duration) -> Result<usize> {
        let Self { brokers, name, .. } = self;
        let unreachable =
            |cause| Error::Inconclusive(format!("{cause}\nIs Kafka listening on {brokers}?"));
        let layout = retrying(patience, || self.ask(Self::layout)).await.map_err(unreachable)?;
        if layout.partitions.is_none() {
            let partitions = create_with.ok_or_else(|| {
                Error::Input(format!(
                    "{brokers} has no topic {name}; to create it, give the number of its partitions"
                ))
            })?;
            retrying(patience, || self.create(partitions, layout.brokers)).await?;
        }
        Ok(retrying(patience, || self.ask(Self::ends)).await?.count())
    }

    pub async fn count_brokers(&self) -> Result<usize, TargetError> {
        Ok(self.ask(Self::layout).await?.brokers)
    }

    /// Every partition, in order.
    pub async fn claims(&self) -> Result<Vec<Claim>, TargetError> {
        self.ask(|topic| {
            let ends = topic.ends()?;
            let mut committed = ends.clone();
            committed.set_all_offsets(Offset::Invalid)?;
            if topic.has_group {
                committed = topic.client.committed_offsets(committed, TIMEOUT)?;
            }
            let claims =
                ends.elements().into_iter().zip(committed.elements()).map(|(end, committed)| {
                    committed.error()?;
                    let (partition, owner) = (end.partition(), committed.metadata().to_owned());
                    let committed = committed.offset().to_raw().filter(|offset| *offset >= 0);
                    match end.offset() {
                        Offset::Offset(end) => Ok(Claim { partition, end, committed, owner }),
                        _ => Err(KafkaError::OffsetFetch(RDKafkaErrorCode::OffsetNotAvailable)),
                    }
                });
            claims.collect()
        })
        .await
    }

    /// The first offset that the partition still has.
    pub async fn start_of(&self, partition: i32) -> Result<i64, TargetError> {
        self.ask(move |topic| Ok(topic.client.fetch_watermarks(&topic.name, partition, TIMEOUT)?.0))
            .await
    }

    pub async fn delete(&self) -> Result<(), TargetError> {
        let (admin, options) = self.admin()?;
        let outcomes = admin.delete_topics(&[&self.name], &options).await;
        match outcomes.map_err(|error| self.lost(&error))?.pop() {
            Some(Err((_, code))) => Err(TargetError::Refused(code.to_string())),
            _ => Ok(()),
        }
    }

    /// With three brokers or more, an acked record is on two. Nothing expires, since a node that
    /// gains a partition needs all of it.
    async fn create(&self, partitions: usize, brokers: usize) -> Result<(), TargetError> {
        let number = |count: usize| i32::try_from(count).unwrap_or(i32::MAX);
        let replicas = brokers.clamp(1, MAX_REPLICAS);
        let topic = NewTopic::new(
            &self.name,
            number(partitions),
            TopicReplication::Fixed(number(replicas)),
        )
        .set("min.insync.replicas", if replicas == MAX_REPLICAS { "2" } else { "1" })
        .set("cleanup.policy", "delete")
        .set("retention.ms", "-1");
        let (admin, options) = self.admin()?;
        let outcomes = admin.create_topics([&topic], &options).await;
        match outcomes.map_err(|error| self.lost(&error))?.pop() {
            Some(Ok(_) | Err((_, RDKafkaErrorCode::TopicAlreadyExists))) | None => Ok(()),
            Some(Err((name, code))) => {
                Err(TargetError::Refused(format!("cannot create the topic {name}: {code}")))
            }
        }
    }

    fn admin(&self) -> Result<(AdminClient<Complaints>, AdminOptions), TargetError> {
        let admin = client::create(&self.brokers, &[], &[], Complaints::default());
        let admin = admin.map_err(|error| TargetError::Refused(error.to_string()))?;
        Ok((admin, AdminOptions::new().request_timeout(Some(ADMIN_TIMEOUT))))
    }

    fn layout(&self) -> Result<Layout, KafkaError> {
        let metadata = self.client.fetch_metadata(Some(&self.name), TIMEOUT)?;
        let topic = metadata.topics().first();
        let partitions = match topic
            .and_then(rdkafka::metadata::MetadataTopic::error)
            .map(RDKafkaErrorCode::from)
        {
            Some(RDKafkaErrorCode::UnknownTopicOrPartition) => None,
            Some(code) => return Err(KafkaError::MetadataFetch(code)),
            None => topic.map(|topic| topic.partitions().len()).filter(|count| *count > 0),
        };
        Ok(Layout { brokers: metadata.brokers().len(), partitions })
    }

    /// The partitions are counted anew each time, since more can be added.
    fn ends(&self) -> Result<TopicPartitionList, KafkaError> {
        let missing = KafkaError::MetadataFetch(RDKafkaErrorCode::UnknownTopicOrPartition);
        let mut list = TopicPartitionList::new();
        for partition in (0..).take(self.layout()?.partitions.ok_or(missing)?) {
            list.add_partition_offset(&self.name, partition, Offset::End)?;
        }
        let ends = self.client.offsets_for_times(list, TIMEOUT)?;
        ends.elements()
            .iter()
            .try_for_each(rdkafka::topic_partition_list::TopicPartitionListElem::error)?;
        Ok(ends)
    }

    /// librdkafka's requests block.
    async fn ask<T: Send + 'static>(
        &self,
        request: impl FnOnce(&Self) -> Result<T, KafkaError> + Send + 'static,
    ) -> Result<T, TargetError> {
        let topic = self.clone();
        let asking = tokio::task::spawn_blocking(move || {
            let answer = request(&topic);
            // Complaints pile up until they are polled for, and a poll without time ends at a log line.
            let time = Duration::from_millis(if answer.is_ok() { 0 } else { 10 });
            while topic.client.poll(time).is_some() {}
            answer.map_err(|error| topic.lost(&error))
        });
        asking.await.map_err(|cause| TargetError::Lost(cause.to_string()))?
    }

    fn lost(&self, error: &KafkaError) -> TargetError {
        use RDKafkaErrorCode::{GroupAuthorizationFailed, TopicAuthorizationFailed};
        let cause = format!("Kafka: {}", self.client.context().explain(error));
        match error.rdkafka_error_code() {
            Some(TopicAuthorizationFailed | GroupAuthorizationFailed) => {
                TargetError::Refused(cause)
            }
            _ => TargetError::Lost(cause),
        }
    }
}

struct Layout {
    brokers: usize,
    /// `None` if there is no such topic.
    partitions: Option<usize>,
}
