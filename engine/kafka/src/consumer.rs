//! A node's membership of the consumer group: it follows what Kafka assigns, and reads the records.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use dwellbench_engine::{Embedded, process_stats};
use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer as _, ConsumerContext};
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, Message, Offset, TopicPartitionList};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::checkpoint::Checkpoint;
use super::checkpoint_topic::CheckpointTopic;
use super::client::{self, LastError};
use super::partition::{Partition, Progress};
use super::topic::Topic;
use crate::error::{Error, Result, retry};
use crate::event_hubs;

const DEFAULTS: [(&str, &str); 6] = [
    // The least that brokers allow by default. A killed node's partitions wait so long.
    ("session.timeout.ms", "6000"),
    // The others hear of a rebalance with their next heartbeat.
    ("heartbeat.interval.ms", "250"),
    // A partition that is gained waits for the fetch in progress.
    ("fetch.wait.max.ms", "100"),
    // librdkafka would rest for a second whenever its queue is full, as it is in a rebuild.
    ("fetch.queue.backoff.ms", "5"),
    ("fetch.error.backoff.ms", "100"),
    ("topic.metadata.refresh.interval.ms", "10000"),
];
/// Records that keep coming are shown to queries this often.
const LONGEST_BURST: Duration = Duration::from_millis(20);
const TICK: Duration = Duration::from_millis(50);
/// A commit that a rebalance refused is made good by the next.
const COMMIT_EVERY: Duration = Duration::from_millis(250);
/// A node ends if the brokers leave a question unanswered for so long. It does not poll while it
/// asks, and the group would drop it after five minutes of that.
const BROKER_TIMEOUT: Duration = Duration::from_mins(2);
/// Where offsets are skipped, the topic is checked for compaction at most this often.
const POLICY_CHECK_EVERY: Duration = Duration::from_mins(1);

/// The partitions that a node has now.
pub type Held = Arc<Mutex<BTreeMap<i32, watch::Receiver<Progress>>>>;

enum Change {
    Gained(i32, Result<Option<Checkpoint>>),
    Lost(i32),
}

struct Membership {
    last_error: LastError,
    changes: Mutex<Vec<Change>>,
    checkpoints: Option<Arc<CheckpointTopic>>,
    leave: Arc<AtomicBool>,
}

impl Membership {
    fn checkpoints_of(&self, partition: i32) -> Option<&Arc<CheckpointTopic>> {
        self.checkpoints.as_ref().filter(|topic| topic.has(partition))
    }

    /// It does not do without a checkpoint that it cannot read, since the records may be gone.
    fn load(&self, partition: i32) -> Result<Option<Checkpoint>> {
        let Some(topic) = self.checkpoints_of(partition) else { return Ok(None) };
        let deadline = Instant::now() + BROKER_TIMEOUT;
        loop {
            match topic.load(partition) {
                Err(_) if Instant::now() < deadline && !self.leave.load(Relaxed) => {
                    std::thread::sleep(TICK);
                }
                outcome => return outcome,
            }
        }
    }
}

impl ClientContext for Membership {
    fn error(&self, error: KafkaError, reason: &str) {
        self.last_error.error(error, reason);
    }
}

impl ConsumerContext for Membership {
    /// Whatever the group has committed, a partition is read from its checkpoint or its start.
    fn rebalance(
        &self,
        client: &BaseConsumer<Self>,
        event: RDKafkaRespErr,
        list: &mut TopicPartitionList,
    ) {
        let (mut changes, mut outcome) = (self.changes.lock(), Ok(()));
        if event == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS {
            for mut element in list.elements() {
                let has_failed = changes.iter().any(|it| matches!(it, Change::Gained(_, Err(_))));
                let loaded = if has_failed { Ok(None) } else { self.load(element.partition()) };
                let next = loaded.iter().flatten().next().map(|checkpoint| checkpoint.next);
                outcome =
                    outcome.and(element.set_offset(next.map_or(Offset::Beginning, Offset::Offset)));
                changes.push(Change::Gained(element.partition(), loaded));
            }
            outcome = outcome.and_then(|()| client.incremental_assign(list));
        } else {
            changes.extend(list.elements().iter().map(|it| Change::Lost(it.partition())));
            outcome = client.incremental_unassign(list);
        }
        if let Err(error) = outcome {
            tracing::warn!(%error, "a rebalance failed");
        }
    }
}

pub struct Consumer {
    client: Arc<BaseConsumer<Membership>>,
    topic: Topic,
    /// Where this node is reached. It is committed beside each offset, which is how it is found.
    address: String,
    /// An empty engine for a partition.
    new_engine: Box<dyn Fn() -> Embedded + Send>,
    partitions: BTreeMap<i32, Partition>,
    /// Those whose end was reached since the last tick.
    at_end: BTreeSet<i32>,
    /// The error that was logged last, so that one which repeats is logged once.
    logged: Mutex<String>,
    /// The last checkpoint, on its way to the brokers.
    storing: Option<JoinHandle<()>>,
    next_policy_check: Instant,
    /// It ends once the process has more resident bytes than this.
    pub max_memory: u64,
    pub held: Held,
    /// Set it to have [`run`](Self::run) leave the group.
    pub leave: Arc<AtomicBool>,
}

impl Consumer {
    pub fn join(
        topic: &Topic,
        group: &str,
        address: String,
        checkpoints: Option<CheckpointTopic>,
        new_engine: impl Fn() -> Embedded + Send + 'static,
    ) -> Result<Self> {
        let fixed = [
            ("group.id", group),
            // Only what must move does, since whatever moves is rebuilt.
            ("partition.assignment.strategy", "cooperative-sticky"),
            ("enable.auto.commit", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "earliest"),
        ];
        let (leave, checkpoints) = (Arc::<AtomicBool>::default(), checkpoints.map(Arc::new));
        let (last_error, changes) = Default::default();
        let membership = Membership { last_error, changes, checkpoints, leave: Arc::clone(&leave) };
        let client: BaseConsumer<_> =
            client::create(&topic.brokers, &DEFAULTS, &fixed, membership)?;
        client.subscribe(&[&topic.name]).map_err(Error::unavailable)?;
        Ok(Self {
            client: Arc::new(client),
            topic: topic.clone(),
            address,
            new_engine: Box::new(new_engine),
            partitions: BTreeMap::new(),
            at_end: BTreeSet::new(),
            logged: Mutex::default(),
            storing: None,
            next_policy_check: Instant::now(),
            max_memory: u64::MAX,
            held: Held::default(),
            leave,
        })
    }

    /// It blocks while it waits for records, so it needs a thread of its own.
    pub async fn run(mut self) -> Result<()> {
        let (mut next_tick, mut next_commit) = (Instant::now(), Instant::now());
        while !self.leave.load(Relaxed) {
            self.burst().await?;
            let (has_changed, now) = (self.follow_the_group()?, Instant::now());
            if now >= next_tick {
                next_tick = now + TICK;
                self.tick().await?;
            }
            for partition in self.partitions.values_mut() {
                partition.settle().await.map_err(Error::unavailable)?;
            }
            if has_changed || now >= next_commit {
                next_commit = now + event_hubs::commit_interval().unwrap_or(COMMIT_EVERY);
                self.commit().unwrap_or_else(|error| tracing::debug!(%error, "a commit failed"));
                self.check_memory()?;
            }
            self.store_checkpoint().await?;
        }
        Ok(())
    }

    /// A record cannot be refused, so the node gives its partitions up instead.
    fn check_memory(&self) -> Result<()> {
        let (needed, limit) = (process_stats().resident_bytes, self.max_memory);
        if needed > limit {
            let refusal = dwellbench_engine::Error::OutOfMemory { needed, limit };
            return Err(Error::Refused(format!("{refusal}, or add nodes")));
        }
        Ok(())
    }

    /// Stores one checkpoint at a time, so that no more state than that is held twice.
    async fn store_checkpoint(&mut self) -> Result<()> {
        if self.storing.as_ref().is_some_and(|task| !task.is_finished()) {
            return Ok(());
        }
        let membership = self.client.context();
        let due = self.partitions.iter_mut().filter(|(_, partition)| partition.wants_checkpoint());
        let due =
            due.filter_map(|(number, it)| Some((*number, it, membership.checkpoints_of(*number)?)));
        let Some((number, partition, topic)) = due.min_by_key(|(_, it, _)| it.checkpointed) else {
            return Ok(());
        };
        let (topic, checkpoint) = (Arc::clone(topic), partition.checkpoint().await);
        let checkpoint = checkpoint.map_err(Error::unavailable)?;
        self.storing = Some(tokio::spawn(async move {
            let offset = checkpoint.next;
            match topic.store(number, checkpoint).await {
                Ok(()) => tracing::debug!(partition = number, offset, "stored a checkpoint"),
                Err(error) => tracing::warn!(partition = number, %error, "a checkpoint failed"),
            }
        }));
        Ok(())
    }

    /// Reads until no record waits. A rebalance ends it too.
    async fn burst(&mut self) -> Result<()> {
        let client = Arc::clone(&self.client);
        let (mut wait, mut began) = (TICK, None);
        while let Some(polled) = client.poll(wait) {
            match polled {
                Ok(message) => {
                    self.go_to(message.partition(), Some(message.offset())).await?;
                    let partition = self.partitions.get_mut(&message.partition());
                    if let Some(partition) = partition.filter(|it| it.next() == message.offset()) {
                        partition.read(&message).await;
                    }
                }
                Err(KafkaError::PartitionEOF(number)) => drop(self.at_end.insert(number)),
                Err(error @ KafkaError::MessageConsumptionFatal(_)) => {
                    let cause = client.context().last_error.explain(&error);
                    return Err(Error::Refused(format!("Kafka: {cause}")));
                }
                // librdkafka tries again by itself.
                Err(error) => self.report(&client.context().last_error.explain(&error)),
            }
            wait = Duration::ZERO;
            if began.get_or_insert_with(Instant::now).elapsed() >= LONGEST_BURST {
                break;
            }
        }
        for partition in self.partitions.values_mut() {
            partition.flush().await;
        }
        Ok(())
    }

    /// Moves a partition to an offset, or else to its start. Only the brokers can say whether
    /// what is passed over has been deleted, so this waits for them.
    async fn go_to(&mut self, number: i32, offset: Option<i64>) -> Result<()> {
        if self.partitions.get(&number).is_none_or(|partition| offset == Some(partition.next())) {
            return Ok(());
        }
        let ask = || async {
            if self.leave.load(Relaxed) {
                return Ok(None);
            }
            let start = self.topic.offsets_of(number).await;
            start.map(|held| Some(held.start)).inspect_err(|error| self.report(&error.to_string()))
        };
        let start = retry(BROKER_TIMEOUT, ask).await?;
        if offset.is_some() && Instant::now() >= self.next_policy_check {
            self.next_policy_check = Instant::now() + POLICY_CHECK_EVERY;
            self.topic.refuse_compaction().await?;
        }
        if let Some((start, partition)) = start.zip(self.partitions.get_mut(&number)) {
            partition.flush().await;
            partition.jump(offset.unwrap_or(start.max(partition.next())), start);
        }
        Ok(())
    }

    /// Logs an error, and shows it to the queries that wait. Kafka does not say which partition
    /// it concerns, so all are told.
    fn report(&self, cause: &str) {
        if std::mem::replace(&mut *self.logged.lock(), cause.to_owned()) != cause {
            tracing::warn!(cause, "cannot read the topic; trying again");
        }
        self.partitions.values().for_each(|partition| partition.report(cause));
    }

    /// Says whether anything has changed.
    fn follow_the_group(&mut self) -> Result<bool> {
        let changes = std::mem::take(&mut *self.client.context().changes.lock());
        let has_changed = !changes.is_empty();
        for change in changes {
            match change {
                Change::Gained(number, checkpoint) => {
                    let failed = |cause: String| {
                        let topic = self.topic.of_checkpoints().name;
                        Error::Refused(format!(
                            "cannot load partition {number} of {topic}: {cause}"
                        ))
                    };
                    let mut partition = Partition::new(number, (self.new_engine)());
                    if let Some(checkpoint) = checkpoint.map_err(|it| failed(it.to_string()))? {
                        partition.restore(checkpoint).map_err(|it| failed(it.to_string()))?;
                    }
                    tracing::info!(partition = number, from_offset = partition.next(), "gained");
                    self.held.lock().insert(number, partition.progress());
                    self.partitions.insert(number, partition);
                }
                Change::Lost(number) => {
                    tracing::info!(partition = number, "given up");
                    self.held.lock().remove(&number);
                    self.partitions.remove(&number);
                    self.at_end.remove(&number);
                }
            }
        }
        Ok(has_changed)
    }

    /// A partition can end in offsets that bring no record, and queries wait for those too.
    async fn tick(&mut self) -> Result<()> {
        self.partitions.values().for_each(Partition::tick);
        let Ok(positions) = self.client.position().map(|list| list.to_topic_map()) else {
            return Ok(());
        };
        for ((_, number), position) in positions {
            let Some(next) = self.partitions.get(&number).map(Partition::next) else { continue };
            match position {
                _ if !self.at_end.remove(&number) => {}
                Offset::Offset(offset) => self.go_to(number, Some(offset.max(next))).await?,
                _ => self.go_to(number, None).await?,
            }
        }
        Ok(())
    }

    /// No node starts from these offsets. They show the lag to Kafka's own tools, and the owner
    /// to a query.
    fn commit(&self) -> Result<(), KafkaError> {
        let mut list = TopicPartitionList::new();
        for (number, partition) in &self.partitions {
            let mut element = list.add_partition(&self.topic.name, *number);
            element.set_offset(Offset::Offset(partition.next()))?;
            element.set_metadata(&self.address);
        }
        if list.count() == 0 { Ok(()) } else { self.client.commit(&list, CommitMode::Async) }
    }
}
