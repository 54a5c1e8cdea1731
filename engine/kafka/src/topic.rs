//! What the brokers know of a topic: its partitions, where they end, and who has them.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::config::FromClientConfigAndContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::groups::{GroupInfo, GroupMemberInfo};
use rdkafka::metadata::{MetadataPartition, MetadataTopic};
use rdkafka::topic_partition_list::TopicPartitionListElem;
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use super::client::{self, LastError};
use crate::error::{Error, Result, retry};
use crate::event_hubs;

/// The timeout of one request. A broker that is gone never answers, and whoever asked will ask again.
const TIMEOUT: Duration = Duration::from_secs(2);
/// Creating or deleting a topic takes the controller and several brokers.
const ADMIN_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLICAS: usize = 3;
const PASSWORD: &str = "sasl.password";

/// A partition, as a query finds it.
#[derive(Clone, Debug)]
pub struct PartitionInfo {
    pub partition: i32,
    /// The offset after the last record that was acked.
    pub end: i64,
    /// The group's offset, if it has one.
    pub committed: Option<i64>,
    /// The address of the node that last committed an offset for it. It is empty if none has.
    pub owner: String,
}

/// A client that only asks. It names a group so as to read its offsets, and never joins it.
#[derive(Clone)]
pub struct Topic {
    pub brokers: Arc<str>,
    pub name: Arc<str>,
    has_group: bool,
    /// It replaces the password that the process's other clients sign in with.
    password: Option<&'static str>,
    client: Arc<BaseConsumer<LastError>>,
}

impl Topic {
    pub fn new(brokers: &str, name: &str, group: Option<&str>) -> Result<Self> {
        Self::signed_in(brokers, name, group, None)
    }

    /// A topic that a pipeline writes its results to. As an Eventstream's destination, it has a
    /// connection string of its own, which also says where it is.
    pub fn output(brokers: &str, name: &str) -> Result<Self> {
        match event_hubs::output() {
            Some(own) => Self::signed_in(&own.broker, name, None, Some(&own.string)),
            None => Self::new(brokers, name, None),
        }
    }

    fn signed_in(
        brokers: &str,
        name: &str,
        group: Option<&str>,
        password: Option<&'static str>,
    ) -> Result<Self> {
        let fixed = group.map(|group| ("group.id", group)).into_iter();
        let fixed: Vec<_> = fixed.chain(password.map(|it| (PASSWORD, it))).collect();
        let client = Arc::new(client::create(brokers, &[], &fixed, LastError::default())?);
        let (brokers, name) = (brokers.into(), name.into());
        Ok(Self { brokers, name, has_group: group.is_some(), password, client })
    }

    /// Returns the topic in which engine nodes store their checkpoints of this one.
    #[must_use]
    pub fn of_checkpoints(&self) -> Self {
        Self { name: format!("{}.checkpoints", self.name).into(), ..self.clone() }
    }

    /// Like [`client::create`], for a client that signs in as this topic needs it.
    pub fn create_client<C: ClientContext, T: FromClientConfigAndContext<C>>(
        &self,
        defaults: &[(&str, &str)],
        fixed: &[(&str, &str)],
        context: C,
    ) -> Result<T> {
        let password = self.password.map(|it| (PASSWORD, it));
        client::create(&self.brokers, defaults, &[fixed, password.as_slice()].concat(), context)
    }

    /// The number of partitions, once each has a leader. A missing topic is created with
    /// `create_with` partitions, or else refused.
    pub async fn prepare(&self, create_with: Option<usize>, timeout: Duration) -> Result<usize> {
        let Self { brokers, name, .. } = self;
        let layout = retry(timeout, || self.ask(Self::layout)).await.map_err(|cause| {
            Error::Unavailable(format!("{cause}\nIs Kafka listening on {brokers}?"))
        })?;
        if layout.partitions.is_none() {
            let partitions = create_with.ok_or_else(|| {
                Error::Input(format!(
                    "{brokers} has no topic {name}; to create it, give the number of its partitions"
                ))
            })?;
            retry(timeout, || self.create(partitions, layout.brokers)).await?;
        }
        Ok(retry(timeout, || self.ask(Self::ends)).await?.count())
    }

    /// The host and the port of the broker that takes the partition's records.
    pub(crate) async fn leader_of(&self, partition: i32) -> Result<(String, u16)> {
        self.ask(move |topic| {
            let metadata = topic.client.fetch_metadata(Some(&topic.name), TIMEOUT)?;
            let mut partitions = metadata.topics().iter().flat_map(MetadataTopic::partitions);
            let leader = partitions.find(|it| it.id() == partition).map(MetadataPartition::leader);
            let broker = metadata.brokers().iter().find(|it| Some(it.id()) == leader);
            let address =
                broker.and_then(|it| Some((it.host().to_owned(), it.port().try_into().ok()?)));
            address.ok_or(KafkaError::MetadataFetch(RDKafkaErrorCode::LeaderNotAvailable))
        })
        .await
    }

    pub async fn count_brokers(&self) -> Result<usize> {
        Ok(self.ask(Self::layout).await?.brokers)
    }

    /// Every partition, in order.
    pub async fn partitions(&self) -> Result<Vec<PartitionInfo>> {
        self.ask(|topic| {
            let ends = topic.ends()?;
            let mut committed = ends.clone();
            committed.set_all_offsets(Offset::Invalid)?;
            if topic.has_group {
                committed = topic.client.committed_offsets(committed, TIMEOUT)?;
            }
            let partitions =
                ends.elements().into_iter().zip(committed.elements()).map(|(end, committed)| {
                    committed.error()?;
                    let (partition, owner) = (end.partition(), committed.metadata().to_owned());
                    let committed = committed.offset().to_raw().filter(|offset| *offset >= 0);
                    match end.offset() {
                        Offset::Offset(end) => {
                            Ok(PartitionInfo { partition, end, committed, owner })
                        }
                        _ => Err(KafkaError::OffsetFetch(RDKafkaErrorCode::OffsetNotAvailable)),
                    }
                });
            partitions.collect()
        })
        .await
    }

    /// Whether the group has members, and none of them is a dwellbench.
    pub async fn has_foreign_members(&self, group: &str) -> Result<bool> {
        let group = group.to_owned();
        self.ask(move |topic| {
            let found = topic.client.fetch_group_list(Some(&group), TIMEOUT)?;
            let groups =
                found.groups().iter().filter(|it| it.state() != "Dead" && it.state() != "Empty");
            let ids: Vec<_> =
                groups.flat_map(GroupInfo::members).map(GroupMemberInfo::client_id).collect();
            Ok(!ids.is_empty() && !ids.contains(&client::CLIENT_ID))
        })
        .await
    }

    /// The offsets that the partition still has.
    pub async fn offsets_of(&self, partition: i32) -> Result<Range<i64>> {
        self.ask(move |topic| topic.watermarks(partition)).await
    }

    /// Does the same, and blocks.
    pub(crate) fn blocking_offsets_of(&self, partition: i32) -> Result<Range<i64>> {
        self.ask_and_block(|topic| topic.watermarks(partition))
    }

    /// Compaction keeps a device's last row alone, and leaves gaps that look like transactions.
    pub async fn refuse_compaction(&self) -> Result<()> {
        let (admin, options) = self.admin()?;
        let topic = ResourceSpecifier::Topic(&self.name);
        let described = admin.describe_configs([&topic], &options);
        let settings = described.await.ok().and_then(|mut all| all.pop()?.ok());
        match settings.and_then(|settings| settings.get("cleanup.policy")?.value.clone()) {
            Some(policy) if policy.contains("compact") => Err(Error::Input(format!(
                "the topic {} has cleanup.policy={policy}, so Kafka drops all rows of a device but \
                 the last; engine nodes need a topic that has always had cleanup.policy=delete",
                self.name
            ))),
            Some(_) => Ok(()),
            None => {
                tracing::warn!("the topic's cleanup.policy cannot be read; it must not be compact");
                Ok(())
            }
        }
    }

    pub async fn delete_before(&self, partition: i32, offset: i64) -> Result<()> {
        let ((admin, options), mut list) = (self.admin()?, TopicPartitionList::new());
        let listed = list.add_partition_offset(&self.name, partition, Offset::Offset(offset));
        listed.map_err(|error| self.explain(&error))?;
        let deleted = admin.delete_records(&list, &options).await;
        let deleted =
            deleted.and_then(|it| it.elements().iter().try_for_each(TopicPartitionListElem::error));
        deleted.map_err(|error| self.explain(&error))
    }

    pub async fn delete(&self) -> Result<()> {
        let (admin, options) = self.admin()?;
        let outcomes = admin.delete_topics(&[&self.name], &options).await;
        match outcomes.map_err(|error| self.explain(&error))?.pop() {
            Some(Ok(_) | Err((_, RDKafkaErrorCode::UnknownTopicOrPartition))) | None => Ok(()),
            Some(Err((_, code))) => Err(Error::Refused(code.to_string())),
        }
    }

    /// With three brokers or more, an acked record is on two. Nothing expires until its owner
    /// says so.
    async fn create(&self, partitions: usize, brokers: usize) -> Result<()> {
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
        match outcomes.map_err(|error| self.explain(&error))?.pop() {
            Some(Ok(_) | Err((_, RDKafkaErrorCode::TopicAlreadyExists))) | None => Ok(()),
            Some(Err((name, code))) => {
                Err(Error::Refused(format!("cannot create the topic {name}: {code}")))
            }
        }
    }

    fn admin(&self) -> Result<(AdminClient<LastError>, AdminOptions)> {
        let admin = self.create_client(&[], &[], LastError::default())?;
        Ok((admin, AdminOptions::new().request_timeout(Some(ADMIN_TIMEOUT))))
    }

    fn layout(&self) -> Result<Layout, KafkaError> {
        let metadata = self.client.fetch_metadata(Some(&self.name), TIMEOUT)?;
        let topic = metadata.topics().first();
        let partitions = match topic.and_then(MetadataTopic::error).map(RDKafkaErrorCode::from) {
            Some(RDKafkaErrorCode::UnknownTopicOrPartition) => None,
            Some(code) => return Err(KafkaError::MetadataFetch(code)),
            None => topic.map(|topic| topic.partitions().len()).filter(|count| *count > 0),
        };
        Ok(Layout { brokers: metadata.brokers().len(), partitions })
    }

    /// librdkafka asks the leader that it last heard of, even a dead one, so it is told anew first.
    fn watermarks(&self, partition: i32) -> Result<Range<i64>, KafkaError> {
        self.layout()?;
        self.client.fetch_watermarks(&self.name, partition, TIMEOUT).map(|(start, end)| start..end)
    }

    /// The partitions are counted anew each time, since more can be added.
    fn ends(&self) -> Result<TopicPartitionList, KafkaError> {
        let missing = KafkaError::MetadataFetch(RDKafkaErrorCode::UnknownTopicOrPartition);
        let mut list = TopicPartitionList::new();
        for partition in (0..).take(self.layout()?.partitions.ok_or(missing)?) {
            list.add_partition_offset(&self.name, partition, Offset::End)?;
        }
        let ends = self.client.offsets_for_times(list, TIMEOUT)?;
        ends.elements().iter().try_for_each(TopicPartitionListElem::error)?;
        Ok(ends)
    }

    /// librdkafka's requests block.
    async fn ask<T: Send + 'static>(
        &self,
        request: impl FnOnce(&Self) -> Result<T, KafkaError> + Send + 'static,
    ) -> Result<T> {
        let topic = self.clone();
        let asking = tokio::task::spawn_blocking(move || topic.ask_and_block(request));
        asking.await.map_err(Error::unavailable)?
    }

    fn ask_and_block<T>(&self, request: impl FnOnce(&Self) -> Result<T, KafkaError>) -> Result<T> {
        let answer = request(self);
        // Errors pile up until they are polled for, and a poll without time ends at a log line.
        let time = Duration::from_millis(if answer.is_ok() { 0 } else { 10 });
        while self.client.poll(time).is_some() {}
        answer.map_err(|error| self.explain(&error))
    }

    fn explain(&self, error: &KafkaError) -> Error {
        use RDKafkaErrorCode::{GroupAuthorizationFailed, TopicAuthorizationFailed};
        let cause = format!("Kafka: {}", self.client.context().explain(error));
        match error.rdkafka_error_code() {
            Some(TopicAuthorizationFailed | GroupAuthorizationFailed) => Error::Refused(cause),
            _ => Error::Unavailable(cause),
        }
    }
}

struct Layout {
    brokers: usize,
    /// `None` if there is no such topic.
    partitions: Option<usize>,
}
