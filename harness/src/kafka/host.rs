//! What a run starts for a `kafka://` target, and the faults that it makes there.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use dwellbench_kafka::topic::Topic;
use dwellbench_proto::Pipeline;
use dwellbench_record::FaultKind;
use futures::future::try_join_all;
use tokio::time::{Instant, sleep};

use super::brokers::Brokers;
use super::client;
use super::outside::OutsideTarget;
use super::target::KafkaTarget;
use super::url::{Readers, Url};
use crate::error::{Error, Result};
use crate::output::{self, format};
use crate::scenario::{Scenario, Shards};
use crate::target::{ChildServer, Target, TargetError, retrying, unique_name};

/// One, two, three, four or six nodes get equal shares.
const DEFAULT_PARTITIONS: usize = 12;
/// Running brokers that do not answer are most likely mistyped.
const FIRST_CONTACT_PATIENCE: Duration = Duration::from_secs(10);
/// For brokers to start, or a group to settle, on a busy machine.
const SETTLING_PATIENCE: Duration = Duration::from_mins(2);
const PAUSE: Duration = Duration::from_millis(50);
/// With fewer, a topic does not outlive one.
const BROKERS_TO_LOSE_ONE: usize = 3;

impl Url {
    /// Only processes that the harness starts are ever harmed.
    pub fn can_suffer(&self, fault: FaultKind) -> bool {
        let has_own_nodes = matches!(self.readers, Readers::Nodes(_));
        match fault {
            FaultKind::Kill | FaultKind::AddNode | FaultKind::KillNode => has_own_nodes,
            FaultKind::Freeze => has_own_nodes && cfg!(unix),
            FaultKind::KillBroker => {
                client::args().kafka_start.is_some() && self.readers != Readers::Others
            }
            FaultKind::Cut => false,
        }
    }

    pub fn has_watermark(&self) -> bool {
        self.output.as_ref().is_some_and(|output| output.watermark.is_some())
    }

    /// Refuses a run that could not end well here. `keep` is `--keep`.
    pub fn admit(&self, scenario: &Scenario, keep: bool) -> Result<()> {
        let refuse = |problem: &str| Err(Error::Input(format!("{self}: {problem}")));
        if keep && (self.topic.is_none() || client::args().kafka_start.is_some()) {
            return refuse("--keep needs a named topic, on brokers that outlive the run");
        }
        let replay = &scenario.settings.replay;
        let has_gap =
            scenario.failing().settings.pipeline.failures.iter().any(|it| !it.transactional);
        if self.readers != Readers::Others
            && (has_gap && replay.mend || !replay.backfill.is_empty())
        {
            return refuse(
                "the engine on Kafka has no replay; in [replay], set mend = false and no backfill",
            );
        }
        let mut nodes = if let Readers::Nodes(nodes) = self.readers { nodes } else { 0 };
        let brokers = self.brokers.split(',').count();
        let mut has_lost_a_broker = false;
        for fault in scenario.faults() {
            match fault.kind {
                FaultKind::AddNode if nodes >= self.partitions.unwrap_or(DEFAULT_PARTITIONS) => {
                    return refuse(
                        "the node of `add-node` would get no partition; give more partitions",
                    );
                }
                FaultKind::AddNode => nodes += 1,
                FaultKind::KillNode if nodes < 2 => {
                    return refuse("`kill-node` would leave no node; give more nodes");
                }
                FaultKind::KillNode => nodes -= 1,
                FaultKind::KillBroker if brokers < BROKERS_TO_LOSE_ONE || has_lost_a_broker => {
                    return refuse(
                        "`kill-broker` needs three brokers or more, and can be made once",
                    );
                }
                FaultKind::KillBroker => has_lost_a_broker = true,
                FaultKind::Kill | FaultKind::Freeze | FaultKind::Cut => {}
            }
        }
        Ok(())
    }
}

pub struct Host {
    /// As a target joins it: with the topic named, and the group if there is one.
    url: Url,
    topic: Topic,
    partitions: usize,
    owns_topic: bool,
    /// What a node of the harness's own is started with.
    node_arguments: Vec<String>,
    nodes: Vec<ChildServer>,
    brokers: Option<Brokers>,
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Host({})", self.url)
    }
}

impl Host {
    /// Returns once every node that it has started has its share of the partitions.
    pub async fn start(url: &Url) -> Result<Self> {
        let (args, own_name) = (client::args(), unique_name("dwellbench"));
        let name = url.topic.clone().unwrap_or(own_name.clone());
        let (group, nodes) = match &url.readers {
            Readers::Nodes(nodes) => (Some(own_name), *nodes),
            Readers::Group(group) => (Some(group.clone()), 0),
            Readers::Others => (None, 0),
        };
        let topic = Topic::new(&url.brokers, &name, group.as_deref())?;
        let mut brokers = None;
        if let Some(program) = &args.kafka_start {
            let started = brokers.insert(Brokers::start(program, &url.brokers).await?);
            wait_for_brokers(&topic, started).await?;
        }
        let is_new = url.topic.is_none() || brokers.is_some();
        let create_with = url.partitions.or(is_new.then_some(DEFAULT_PARTITIONS));
        let patience = if brokers.is_some() { SETTLING_PATIENCE } else { FIRST_CONTACT_PATIENCE };
        let partitions = topic.prepare(create_with, patience).await?;

        let flags = [("--kafka", &url.brokers), ("--topic", &name)].into_iter();
        let properties = args.kafka_properties.map(|path| path.to_string_lossy().into_owned());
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
            host.stop().await;
            return Err(Error::Inconclusive(format!("cannot start the engine nodes: {cause}")));
        }
        Ok(host)
    }

    /// An empty namespace, with `shards` in each partition.
    pub async fn open(
        &self,
        pipeline: &Pipeline,
        shards: Option<Shards>,
        patience: Duration,
    ) -> Result<Arc<dyn Target>> {
        if let Some(output) = &self.url.output {
            return Ok(Arc::new(
                OutsideTarget::open(&self.url, output, self.partitions, patience).await?,
            ));
        }
        let mut target =
            KafkaTarget::new(self.url.clone(), &unique_name("run"), self.partitions, patience)?;
        target.create(pipeline, shards, patience).await?;
        Ok(Arc::new(target))
    }

    /// The oldest node is the victim.
    pub async fn harm(&mut self, fault: FaultKind) -> io::Result<()> {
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
    pub async fn heal(&mut self, fault: FaultKind) -> io::Result<()> {
        match fault {
            FaultKind::Kill | FaultKind::AddNode => self.add_nodes(1).await,
            FaultKind::Freeze => {
                self.nodes.first().map_or(Ok(()), |node| node.set_frozen(false))?;
                self.add_nodes(0).await
            }
            FaultKind::KillNode | FaultKind::KillBroker | FaultKind::Cut => Ok(()),
        }
    }

    /// Ends and removes what [`start`](Self::start) made.
    pub async fn stop(self) {
        for node in self.nodes {
            if let Some(status) = node.stop().await {
                output::warn(format_args!("an engine node ended early ({status})"));
            }
        }
        if let Some(brokers) = self.brokers {
            brokers.stop().await;
        } else if self.owns_topic
            && let Err(error) = self.topic.delete().await
        {
            output::warn(format_args!(
                "the topic {} could not be deleted: {error}",
                self.topic.name
            ));
        }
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
            let partitions = topic.partitions().await?;
            for info in &partitions {
                *shares.get_mut(&info.owner).ok_or_else(unsettled)? += 1;
            }
            let fair = partitions.len() / shares.len();
            shares
                .values()
                .all(|share| (fair..=fair + 1).contains(share))
                .then_some(())
                .ok_or_else(unsettled)
        };
        retrying(SETTLING_PATIENCE, is_settled).await.map_err(io::Error::other)
    }
}

/// A topic that was created sooner would have too few replicas.
async fn wait_for_brokers(topic: &Topic, brokers: &mut Brokers) -> Result<()> {
    let began = Instant::now();
    while topic.count_brokers().await.unwrap_or(0) < brokers.count() {
        brokers.check()?;
        if began.elapsed() > SETTLING_PATIENCE {
            let waited = format::wall(SETTLING_PATIENCE);
            return Err(Error::Inconclusive(format!("the brokers were not ready within {waited}")));
        }
        sleep(PAUSE).await;
    }
    Ok(())
}
