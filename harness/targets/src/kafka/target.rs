//! A topic as a run's target: rows go to the brokers, and questions to the engine nodes, if any.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::Duration;
use std::{future, io};

use dwellbench_engine::methods::SERVICES;
use dwellbench_engine::{Listener, client};
use dwellbench_kafka::gateway::Gateway;
use dwellbench_kafka::producer::Producer;
use dwellbench_kafka::topic::Topic;
use dwellbench_proto::{FleetTime, Pipeline, pb};
use dwellbench_target::{Batches, Description, Dialect, EngineNamespace, Error, Feed, Layer};
use dwellbench_target::{
    Queries, Replies, Result, Target, TargetError, Ticket, Visibility, async_trait,
};
use futures::{StreamExt, TryStreamExt};
use tokio::task::JoinSet;

use super::fatal;
use super::offsets::GroupOffsets;
use super::url::{Readers, Url};
use super::writer::{self, Layout, SEND_LIMITS};
use crate::acks::Acked;
use crate::grpc::GrpcTarget;

pub struct KafkaTarget {
    /// It names the topic, and the group if there is one.
    url: Url,
    producer: Producer,
    layout: Layout,
    /// The engine nodes, as one engine.
    nodes: Option<GrpcTarget>,
    /// The gateway to the nodes is this process's own, so that it outlives any of them.
    gateway: JoinSet<()>,
    /// The group of a pipeline that is not ours and has no output to judge.
    followed: Option<(String, Arc<GroupOffsets>)>,
    acked: Acked,
}

impl KafkaTarget {
    /// Sends nothing yet.
    pub fn new(
        url: Url,
        namespace: &str,
        partitions: usize,
        pipeline: Pipeline,
        timeout: Duration,
    ) -> Result<Self> {
        let group =
            if let Readers::Group(group) = &url.readers { Some(group.as_str()) } else { None };
        let name = url.topic.as_deref().unwrap_or_default();
        let topic = Topic::new(&url.brokers, name, group).map_err(fatal)?;
        let producer = Producer::new(&topic).map_err(fatal)?;
        let layout = Layout {
            partitions,
            form: url.form,
            namespace: group.map(|_| namespace.to_owned()),
            dialect: Dialect::new(url.fields.clone()),
        };
        let mut target = Self {
            url,
            producer,
            layout,
            nodes: None,
            gateway: JoinSet::new(),
            followed: None,
            acked: Acked::default(),
        };
        if target.layout.namespace.is_some() {
            let address = target.serve_gateway(topic).map_err(Error::unavailable)?;
            let peer = address.parse().map_err(Error::unavailable)?;
            target.nodes =
                Some(GrpcTarget::new(EngineNamespace::new(&peer, namespace, timeout)?, pipeline));
        }
        Ok(target)
    }

    /// From now on, rows are visible once this group has committed them.
    pub async fn following(mut self, group: Option<String>, timeout: Duration) -> Result<Self> {
        if let Some(group) = group {
            let name = self.url.topic.as_deref().unwrap_or_default();
            let topic = Topic::new(&self.url.brokers, name, Some(&group)).map_err(fatal)?;
            let offsets = GroupOffsets::new(topic, &group, timeout).await?;
            self.followed = Some((group, Arc::new(offsets)));
        }
        Ok(self)
    }

    /// Returns its address. If it fails later, the calls to it say so.
    fn serve_gateway(&mut self, topic: Topic) -> io::Result<String> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        socket.set_nonblocking(true)?;
        let (address, routes) =
            (socket.local_addr()?, Gateway::new(topic, self.producer.clone()).routes());
        let listener =
            Listener::from(tokio::net::TcpListener::from_std(socket)?).with_token(client::token());
        self.gateway
            .spawn(async { drop(listener.serve(routes, &SERVICES, future::pending()).await) });
        Ok(address.to_string())
    }
}

#[async_trait]
impl Target for KafkaTarget {
    fn describe(&self) -> Description {
        let mut description = self.nodes.as_ref().map(Target::describe).unwrap_or_default();
        // A node takes each record through every layer at once.
        description.layers.retain(|layer| !matches!(layer, Layer::Batching | Layer::Materialize));
        let Layout { namespace, partitions, .. } = &self.layout;
        let group = self.followed.as_ref().map(|(group, _)| group);
        description.ticket = Some(Ticket::new(&self.url, &(namespace, partitions, group)));
        description.limits = SEND_LIMITS;
        description
    }

    fn ingest(&self, producer: &str, batches: Batches) -> Replies<u64> {
        let acks = writer::ingest(&self.producer, self.layout.clone(), producer, batches);
        let acked = self.acked.clone();
        acks.inspect_ok(move |(_, clock)| acked.set(*clock))
            .map_ok(|(sequence, _)| sequence)
            .boxed()
    }

    fn held_up_by(&self) -> Option<String> {
        self.followed.as_ref()?.1.held_up_by()
    }

    async fn stats(&self) -> Result<pb::NamespaceStats, TargetError> {
        let Some(nodes) = &self.nodes else { return Ok(pb::NamespaceStats::default()) };
        nodes.stats().await
    }

    async fn close(&self) -> Result<(), TargetError> {
        let Some(nodes) = &self.nodes else { return Ok(()) };
        nodes.close().await
    }

    fn queries(&self) -> Option<&dyn Queries> {
        self.nodes.as_ref()?.queries()
    }

    fn feed(&self) -> Option<&dyn Feed> {
        self.nodes.as_ref()?.feed()
    }

    fn visibility(&self) -> Option<&dyn Visibility> {
        if self.followed.is_some() { Some(self) } else { Some(self.nodes.as_ref()?) }
    }

    fn engine(&self) -> Option<&EngineNamespace> {
        self.nodes.as_ref()?.engine()
    }
}

impl Visibility for KafkaTarget {
    fn visible(&self, _: &str) -> Replies<FleetTime> {
        let (_, offsets) = self.followed.clone().expect("only a group makes rows visible");
        offsets.visible(self.acked.clone())
    }
}
