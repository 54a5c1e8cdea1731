//! What a run starts for a `kafka://` target, and the faults that it injects there.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use dwellbench_engine::client::Peer;
use dwellbench_kafka::records::Form;
use dwellbench_kafka::topic::Topic;
use dwellbench_target::{Error, FaultKind, Host, Opened, Request, Result, Target, TargetError};
use dwellbench_target::{FieldNames, async_trait, retrying, unique_name};
use futures::TryFutureExt;
use futures::future::try_join_all;
use tokio::time::{Instant, sleep};

use super::brokers::Brokers;
use super::outside::OutsideTarget;
use super::target::KafkaTarget;
use super::url::{Readers, Url};
use super::{failed, fatal, settings};
use crate::ChildServer;

/// One, two, three, four or six nodes get equal shares.
pub const DEFAULT_PARTITIONS: usize = 12;
/// Running brokers that do not answer are most likely mistyped.
pub const FIRST_CONTACT_TIMEOUT: Duration = Duration::from_secs(10);
/// For brokers to start, or a group to settle, on a busy machine.
const SETTLING_TIMEOUT: Duration = Duration::from_mins(2);
const PAUSE: Duration = Duration::from_millis(50);

pub struct KafkaHost {
    /// It names the topic, and the group if there is one.
    url: Url,
    topic: Topic,
    partitions: usize,
    owns_topic: bool,
    /// What a node of the harness's own is started with.
    node_arguments: Vec<String>,
    nodes: Vec<ChildServer>,
    brokers: Option<Brokers>,
}

impl KafkaHost {
    /// Returns once every node that it has started has its share of the partitions.
    pub async fn start(url: &Url) -> Result<Self> {
        let (args, own_name) = (settings(), unique_name("dwellbench"));
        let name = url.topic.clone().unwrap_or(own_name.clone());
        let (group, nodes) = match &url.readers {
            Readers::Nodes(nodes) => (Some(own_name), *nodes),
            Readers::Group(group) => (Some(group.clone()), 0),
            Readers::Others => (None, 0),
        };
        let topic = Topic::new(&url.brokers, &name, group.as_deref()).map_err(fatal)?;
        let mut brokers = None;
        if let Some(program) = &args.start {
            let started = brokers.insert(Brokers::start(program, &url.brokers).await?);
            wait_for_brokers(&topic, started).await?;
        }
        let is_new = url.topic.is_none() || brokers.is_some();
        let create_with = url.partitions.or(is_new.then_some(DEFAULT_PARTITIONS));
        let timeout = if brokers.is_some() { SETTLING_TIMEOUT } else { FIRST_CONTACT_TIMEOUT };
        let partitions = topic.prepare(create_with, timeout).await.map_err(fatal)?;
        if nodes > 0 && !is_new {
            topic.refuse_compaction().await.map_err(fatal)?;
        }

        let flags = [("--kafka", &url.brokers), ("--topic", &name)].into_iter();
        let properties = args.properties.map(|path| path.to_string_lossy().into_owned());
        let flags = flags.chain(group.iter().map(|group| ("--group", group)));
        let flags = flags.chain(properties.iter().map(|path| ("--kafka-properties", path)));
        let flags = flags.map(|(flag, value)| format!("{flag}={value}"));
        let flags = flags.chain(args.event_hubs.then(|| "--event-hubs".to_owned()));
        let node_arguments = ["engine".to_owned()].into_iter().chain(flags).collect();
        let readers = group.map_or(Readers::Others, Readers::Group);
        let owns_topic = url.topic.is_none();
        let url = Url { topic: Some(name), readers, ..url.clone() };
        let mut host =
            Self { url, topic, partitions, owns_topic, node_arguments, nodes: Vec::new(), brokers };
        if let Err(cause) = host.add_nodes(nodes).await {
            Box::new(host).stop().await;
            return Err(Error::Unavailable(format!("cannot start the engine nodes: {cause}")));
        }
        Ok(host)
    }

    /// Creates an empty namespace on the nodes, or begins to follow the user's pipeline.
    pub async fn open(&self, request: &Request) -> Result<Opened> {
        let (mut url, timeout) = (self.url.clone(), request.timeout);
        if let Some(output) = &url.output {
            let target = OutsideTarget::open(&url, output, self.partitions, timeout).await?;
            return Ok(Opened::new(target));
        }
        let (pipeline, mut followed) = (request.pipeline.clone().at_once(), None);
        if let Readers::Group(group) = &self.url.readers
            && self.is_foreign(group, timeout).await?
        {
            (url.readers, url.form, followed) = (Readers::Others, Form::Json, Some(group.clone()));
        }
        let target = KafkaTarget::new(
            url,
            &request.namespace(),
            self.partitions,
            pipeline.clone(),
            timeout,
        )?;
        if let Some(namespace) = target.engine() {
            let created = retrying(timeout, || namespace.create(&pipeline, request.shards)).await;
            if let Err(error) = created {
                return Err(self.silent_group().await.unwrap_or(error));
            }
        }
        Ok(Opened::new(target.following(followed, timeout).await?))
    }

    /// Says whether the group is a pipeline of the user's. Engine nodes commit their addresses with
    /// their offsets, and have a client id of their own.
    async fn is_foreign(&self, group: &str, timeout: Duration) -> Result<bool> {
        if !self.nodes.is_empty() || self.url.fields != FieldNames::default() {
            return Ok(self.nodes.is_empty());
        }
        let partitions = retrying(timeout, || self.topic.partitions().map_err(failed)).await?;
        if partitions.iter().any(|partition| partition.committed.is_some()) {
            return Ok(partitions.iter().all(|partition| partition.owner.parse::<Peer>().is_err()));
        }
        Ok(self.topic.has_foreign_members(group).await.unwrap_or(false))
    }

    async fn silent_group(&self) -> Option<Error> {
        let (Readers::Group(group), topic) = (&self.url.readers, &self.topic.name) else {
            return None;
        };
        let is_silent = self.topic.partitions().await.ok()?.iter().all(|it| it.committed.is_none());
        let cause = format!("group {group} has committed nothing on {topic}; is it running?");
        is_silent.then_some(Error::Unavailable(cause))
    }

    /// Waits until the partitions are spread evenly over all of its nodes.
    async fn add_nodes(&mut self, count: usize) -> io::Result<()> {
        let starting = (0..count).map(|_| ChildServer::start(&self.node_arguments));
        let started = try_join_all(starting).await?;
        self.nodes.extend(started);
        if self.nodes.is_empty() {
            return Ok(());
        }
        let addresses: Vec<_> = self.nodes.iter().map(|node| node.peer.to_string()).collect();
        let (topic, addresses) = (&self.topic, &addresses);
        let is_settled = || async move {
            let mut shares: HashMap<_, usize> =
                addresses.iter().map(|address| (address, 0)).collect();
            let unsettled =
                || TargetError::Lost("the nodes have not shared out the partitions".to_owned());
            let partitions = topic.partitions().await.map_err(failed)?;
            for info in &partitions {
                *shares.get_mut(&info.owner).ok_or_else(unsettled)? += 1;
            }
            let fair = partitions.len() / shares.len();
            let is_even = shares.values().all(|share| (fair..=fair + 1).contains(share));
            is_even.then_some(()).ok_or_else(unsettled)
        };
        retrying(SETTLING_TIMEOUT, is_settled).await.map_err(io::Error::other)
    }
}

#[async_trait]
impl Host for KafkaHost {
    /// The oldest node suffers the fault.
    async fn inject_fault(&mut self, fault: FaultKind) -> io::Result<()> {
        let nobody = || io::Error::other("the run has started no process for it");
        match fault {
            FaultKind::Kill | FaultKind::KillNode if !self.nodes.is_empty() => {
                self.nodes.remove(0).kill().await
            }
            FaultKind::Freeze => self.nodes.first().ok_or_else(nobody)?.set_frozen(true),
            FaultKind::KillBroker => self.brokers.as_mut().ok_or_else(nobody)?.kill_one().await,
            FaultKind::AddNode => Ok(()),
            FaultKind::Kill | FaultKind::KillNode | FaultKind::Cut => Err(nobody()),
        }
    }

    /// The recovery is timed from the start of this, so a node's joining is part of it.
    async fn undo_fault(&mut self, fault: FaultKind) -> io::Result<()> {
        match fault {
            FaultKind::Kill | FaultKind::AddNode => self.add_nodes(1).await,
            FaultKind::Freeze => {
                self.nodes.first().map_or(Ok(()), |node| node.set_frozen(false))?;
                self.add_nodes(0).await
            }
            FaultKind::KillNode | FaultKind::KillBroker | FaultKind::Cut => Ok(()),
        }
    }

    async fn stop(self: Box<Self>) -> Vec<String> {
        let mut warnings = Vec::new();
        for node in self.nodes {
            let early_end = node.stop().await;
            warnings
                .extend(early_end.map(|status| format!("an engine node ended early ({status})")));
        }
        if let Some(brokers) = self.brokers {
            brokers.stop().await;
        } else if self.owns_topic {
            for topic in [self.topic.of_checkpoints(), self.topic] {
                if let Err(error) = topic.delete().await {
                    warnings
                        .push(format!("the topic {} could not be deleted: {error}", topic.name));
                }
            }
        }
        warnings
    }
}

/// A topic that was created sooner would have too few replicas.
async fn wait_for_brokers(topic: &Topic, brokers: &mut Brokers) -> Result<()> {
    let began = Instant::now();
    while topic.count_brokers().await.unwrap_or(0) < brokers.count() {
        brokers.check()?;
        if began.elapsed() > SETTLING_TIMEOUT {
            let why = format!("the brokers were not ready within {} s", SETTLING_TIMEOUT.as_secs());
            return Err(Error::Unavailable(why));
        }
        sleep(PAUSE).await;
    }
    Ok(())
}
