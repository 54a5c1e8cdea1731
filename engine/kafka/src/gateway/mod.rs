//! The engine's gRPC services for a whole topic. A query fans out to the partitions, and a change
//! of settings is written to each of them, so that a rebuild meets it at the same place.

mod equipment;
mod fan_out;
pub(crate) mod merge;
mod views;

use std::sync::Arc;

use dwellbench_engine::methods::{Methods, Replies, single};
use dwellbench_engine::queries::{Answer, DevicePage, Query, QueryServer};
use dwellbench_engine::queries::{device_queries, namespace_info};
use dwellbench_engine::{Embedded, Error};
use dwellbench_proto::{FleetTime, Pipeline, pb};
use futures::{StreamExt, TryStreamExt};
use prost::Message;
use tonic::Status;
use tonic::service::Routes;

use self::fan_out::FanOut;
pub(crate) use self::fan_out::{Part, PartitionHeader};
pub(crate) use self::views::partition_routes;
use crate::producer::Producer;
use crate::records::Command;
use crate::topic::Topic;

const NO_INGEST: &str = "the engine on Kafka takes rows only from its topic; write them there";
const NO_REPLAY: &str =
    "the engine on Kafka derives its views again only when a node gains a partition";

type Result<T> = std::result::Result<T, Status>;

#[derive(Clone)]
pub struct Gateway {
    fan_out: Arc<FanOut>,
    producer: Producer,
}

impl QueryServer for Gateway {
    /// All partitions are asked for the same `now`.
    async fn query<In: Query, Page: DevicePage>(
        self,
        method: &'static str,
        _: Answer<In, Page>,
        mut request: In,
    ) -> Result<Replies<Page>> {
        let namespace = request.namespace().to_owned();
        if let Some(now) = request.now_mut().filter(|now| now.is_none()) {
            // Where no producer announces a clock, the time is that of the wall clock.
            *now = self.stats(&namespace).await?.now_us.or(Some(FleetTime::wall_clock().0));
        }
        Ok(merge::by_device(self.ask(method, &request).await?))
    }
}

impl Gateway {
    pub fn new(topic: Topic, producer: Producer) -> Self {
        Self { fan_out: Arc::new(FanOut::new(topic)), producer }
    }

    pub fn routes(self) -> Routes {
        device_queries(Methods::new(self))
            .unary("Engine/CreateNamespace", Self::create_namespace)
            .unary("Engine/DropNamespace", |gateway, request| async move {
                gateway.broadcast(&[Command::Drop(request)]).await
            })
            .streaming("Engine/Subscribe", Self::subscribe)
            .unary("Engine/Stats", |gateway, request: pb::NamespaceRequest| async move {
                gateway.stats(&request.namespace).await
            })
            .duplex("Equipment/SetDevices", Self::set_devices)
            .streaming("Equipment/Devices", Self::devices)
            .streaming("Equipment/Digests", Self::digests)
            .streaming("Equipment/Follow", Self::follow)
            .unary("Tables/ListNamespaces", |gateway, (): ()| async move {
                Ok(pb::NamespaceList { namespaces: gateway.namespaces().await? })
            })
            .streaming("Tables/Read", |gateway, request: pb::ReadRequest| async move {
                Ok(merge::any_order::<pb::TablePage>(gateway.ask("Tables/Read", &request).await?))
            })
            .streaming("Views/Read", Self::tile)
            .streaming("Views/Visible", Self::visible)
            // Nothing is held back, so it is enough that every partition has been read to its end.
            .unary("Views/Flush", |gateway, request: pb::NamespaceRequest| async move {
                gateway.stats(&request.namespace).await.map(drop)
            })
            .streaming("AlertLog/Read", Self::alert_log)
            .unary("Operations/Namespaces", |gateway, (): ()| gateway.states())
            .unary("Operations/EndProducer", Self::end_producer)
            .refuse("Engine/Ingest", NO_INGEST)
            .refuse("Engine/Send", NO_INGEST)
            .refuse("Tables/Replay", NO_REPLAY)
            .refuse("Tables/AddView", NO_REPLAY)
            .routes()
    }

    /// Returns every partition's replies to a method.
    async fn ask<Out: Message + Default + 'static>(
        &self,
        method: &str,
        request: &impl Query,
    ) -> Result<Vec<Part<Replies<Out>>>> {
        self.fan_out.locate(request.namespace()).await?.stream(method, request).await
    }

    async fn broadcast(&self, commands: &[Command]) -> Result<()> {
        let partitions = self.fan_out.topic.partitions().await?.len();
        Ok(self.producer.broadcast(commands, partitions).await?)
    }

    async fn stats(&self, namespace: &str) -> Result<pb::NamespaceStats> {
        let request = pb::NamespaceRequest { namespace: namespace.to_owned() };
        let partitions = self.fan_out.locate(namespace).await?;
        Ok(merge::stats(partitions.unary("Engine/Stats", &request).await?))
    }

    /// Returns the namespaces that any partition has, ordered by name.
    async fn namespaces(&self) -> Result<Vec<pb::NamespaceDescription>> {
        let partitions = self.fan_out.locate("").await?;
        let parts = partitions.unary::<pb::NamespaceList>("Tables/ListNamespaces", &()).await?;
        let mut all: Vec<_> = parts.into_iter().flat_map(|part| part.reply.namespaces).collect();
        // Raw is whole from the latest of the partitions' times on.
        all.sort_by(|a, b| a.name.cmp(&b.name).then(b.raw_from_us.cmp(&a.raw_from_us)));
        all.dedup_by(|a, b| a.name == b.name);
        Ok(all)
    }

    async fn states(self) -> Result<pb::NamespaceStates> {
        let partitions = self.fan_out.locate("").await?;
        let parts = partitions.unary::<pb::NamespaceStates>("Operations/Namespaces", &()).await?;
        Ok(merge::states(parts.into_iter().flat_map(|part| part.reply.namespaces)))
    }

    async fn end_producer(self, request: pb::ProducerRequest) -> Result<()> {
        let (name, all) = (Embedded::resolve(&request.namespace), self.clone().states().await?);
        let namespace = all.namespaces.iter().find(|namespace| namespace.name == name);
        let namespace = namespace.ok_or_else(|| Error::NoNamespace(name.to_owned()))?;
        if namespace.producers.iter().all(|producer| producer.name != request.producer) {
            return Err(Error::NoProducer(request.producer).into());
        }
        self.broadcast(&[Command::EndProducer(request)]).await
    }

    async fn create_namespace(
        self,
        mut request: pb::CreateNamespaceRequest,
    ) -> Result<pb::NamespaceInfo> {
        let settings = |pipeline: Option<pb::Pipeline>| {
            Pipeline::try_from(pipeline.unwrap_or_default()).map_err(Error::from)
        };
        // Rows become visible as they are read from the topic, and are held back no further.
        let pipeline = settings(request.pipeline)?.at_once();
        request.pipeline = Some(pipeline.clone().into());
        let name = Embedded::resolve(&request.namespace).to_owned();
        if let Some(held) = self.namespaces().await?.into_iter().find(|held| held.name == name)
            && settings(held.pipeline)? != pipeline
        {
            return Err(Error::NamespaceExists(name).into());
        }
        self.broadcast(&[Command::Create(Box::new(request))]).await?;
        Ok(namespace_info(self.stats(&name).await?.shards.len()))
    }

    /// A subscription is one for each partition, and ends when any of them moves.
    async fn subscribe(self, request: pb::SubscribeRequest) -> Result<Replies<pb::FeedPage>> {
        if request.resume.is_some() {
            return Err(Error::FellBehind.into());
        }
        let parts = self.ask::<pb::FeedPage>("Engine/Subscribe", &request).await?;
        let (cursor, mut told) = (Some(pb::FeedCursor::default()), None);
        let pages = merge::with_least_clock(parts, |page| page.complete_through_us)?;
        let pages = pages.try_filter_map(move |(page, complete_through_us)| {
            let brings_time =
                std::mem::replace(&mut told, complete_through_us) != complete_through_us;
            let page = pb::FeedPage { messages: page.messages, cursor, complete_through_us };
            std::future::ready(Ok((brings_time || !page.messages.is_empty()).then_some(page)))
        });
        Ok(single(pb::FeedPage { cursor, ..Default::default() }).chain(pages).boxed())
    }
}
