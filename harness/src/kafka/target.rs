//! A topic as a run's target: rows go to the brokers, and questions to the engine nodes, if any.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use dwellbench_checker::{Answers, Layer};
use dwellbench_engine::Listener;
use dwellbench_engine::methods::SERVICES;
use dwellbench_kafka::gateway::Gateway;
use dwellbench_kafka::producer::Producer;
use dwellbench_kafka::topic::Topic;
use dwellbench_proto::{Dwell, FleetTime, Pipeline, pb};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;

use super::url::{Readers, Url};
use super::writer::{self, GRAIN, Layout};
use crate::connect;
use crate::error::{Error, Result};
use crate::outside::Dialect;
use crate::scenario::Shards;
use crate::target::{
    EquipmentTarget, Grain, GrpcTarget, Parcel, Replies, Tables, Target, TargetError, Ticket,
};

pub struct KafkaTarget {
    /// It names the topic, and the group if there is one.
    url: Url,
    producer: Producer,
    layout: Layout,
    nodes: Option<Nodes>,
}

/// The engine nodes, as one engine. The gateway to them is this process's own, so that it
/// outlives any of them.
struct Nodes {
    engine: GrpcTarget,
    _gateway: JoinSet<()>,
}

/// Joins a run's namespace, and creates nothing.
pub fn join(
    url: &str,
    namespace: &str,
    partitions: usize,
    patience: Duration,
) -> Result<Arc<dyn Target>> {
    let url = url.parse().map_err(Error::Input)?;
    Ok(Arc::new(KafkaTarget::new(url, namespace, partitions, patience)?))
}

impl KafkaTarget {
    /// Nothing is sent yet.
    pub fn new(url: Url, namespace: &str, partitions: usize, patience: Duration) -> Result<Self> {
        let group = match &url.readers {
            Readers::Group(group) => Some(group.as_str()),
            Readers::Nodes(_) | Readers::Others => None,
        };
        let topic = Topic::new(&url.brokers, url.topic.as_deref().unwrap_or_default(), group)?;
        let producer = Producer::new(&topic)?;
        let gateway = group.map(|_| Gateway::new(topic, producer.clone()));
        let nodes =
            gateway.map(|gateway| Nodes::behind(gateway, namespace, patience)).transpose()?;
        let layout = Layout {
            partitions,
            form: url.form,
            namespace: group.map(|_| namespace.to_owned()),
            dialect: Dialect::new(url.fields.clone()),
        };
        Ok(Self { url, producer, layout, nodes })
    }

    /// Creates the namespace, with so many shards in each partition.
    pub async fn create(
        &mut self,
        pipeline: &Pipeline,
        shards: Option<Shards>,
        patience: Duration,
    ) -> Result<()> {
        let Some(Nodes { engine, .. }) = &mut self.nodes else { return Ok(()) };
        engine.pipeline = pipeline.clone().at_once();
        let engine = &*engine;
        crate::target::retrying(patience, || engine.create(shards)).await
    }

    fn engine(&self) -> Option<&GrpcTarget> {
        self.nodes.as_ref().map(|nodes| &nodes.engine)
    }
}

impl Nodes {
    fn behind(gateway: Gateway, namespace: &str, patience: Duration) -> Result<Self> {
        let listen = || {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            listener.set_nonblocking(true)?;
            std::io::Result::Ok((
                listener.local_addr()?,
                tokio::net::TcpListener::from_std(listener)?,
            ))
        };
        let (address, listener) = listen().map_err(Error::inconclusive)?;
        let (listener, mut serving) =
            (Listener::from(listener).with_token(connect::token()), JoinSet::new());
        // If it fails, the calls to it say so.
        serving.spawn(async {
            drop(listener.serve(gateway.routes(), &SERVICES, std::future::pending()).await);
        });
        let peer = address.to_string().parse().map_err(Error::inconclusive)?;
        Ok(Self {
            engine: GrpcTarget::named(&peer, namespace.to_owned(), patience)?,
            _gateway: serving,
        })
    }
}

#[tonic::async_trait]
impl Target for KafkaTarget {
    fn layers(&self) -> &[Layer] {
        self.engine().map_or(&[], Target::layers)
    }

    fn grain(&self) -> Grain {
        GRAIN
    }

    fn ingest(&self, producer: &str, parcels: UnboundedReceiver<Parcel>) -> Replies<u64> {
        writer::ingest(&self.producer, self.layout.clone(), producer, parcels)
            .map_ok(|(sequence, _)| sequence)
            .boxed()
    }

    fn visible(&self, producer: &str) -> Option<Replies<FleetTime>> {
        Some(self.engine()?.visible_through(producer))
    }

    fn feed(&self, resume: Option<pb::FeedCursor>) -> Replies<pb::FeedPage> {
        self.engine().map_or_else(|| stream::empty().boxed(), |engine| engine.feed(resume))
    }

    fn changes(&self, now: FleetTime, dwell: &Dwell) -> Replies<Vec<pb::Change>> {
        self.engine().map_or_else(|| stream::empty().boxed(), |engine| engine.changes(now, dwell))
    }

    async fn answers(&self, devices: &[String], now: FleetTime) -> Result<Answers, TargetError> {
        let Some(engine) = self.engine() else { return Ok(Answers::default()) };
        engine.answers(devices, now).await
    }

    fn tables(&self) -> Option<Tables> {
        self.engine()?.tables()
    }

    fn equipment(&self) -> Option<&EquipmentTarget> {
        self.engine()?.equipment()
    }

    fn ticket(&self) -> Option<Ticket> {
        let Layout { namespace, partitions, .. } = self.layout.clone();
        Some(Ticket::Kafka {
            url: self.url.to_string(),
            namespace: namespace.unwrap_or_default(),
            partitions,
        })
    }

    async fn stats(&self) -> Result<pb::NamespaceStats, TargetError> {
        let Some(engine) = self.engine() else { return Ok(pb::NamespaceStats::default()) };
        engine.stats().await
    }

    async fn close(&self) -> Result<(), TargetError> {
        let Some(engine) = self.engine() else { return Ok(()) };
        engine.close().await
    }
}
