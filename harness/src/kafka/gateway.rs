//! The engine's gRPC services for a whole topic. A query fans out to the partitions, and a change
//! of settings is written to each of them, so that a rebuild meets it at the same place.

mod equipment;
mod tables;

use std::sync::Arc;

use dwellbench_engine::{Embedded, Error};
use dwellbench_proto::pb::engine_client::EngineClient;
use dwellbench_proto::pb::engine_server::{self, Engine, EngineServer};
use dwellbench_proto::pb::equipment_server::{self, EquipmentServer};
use dwellbench_proto::pb::tables_server::{self, TablesServer};
use dwellbench_proto::pb::views_server::{self, ViewsServer};
use dwellbench_proto::{FleetTime, MAX_BATCH_BYTES, Pipeline, pb};
use futures::{StreamExt, TryStreamExt, stream};
use tonic::service::Routes;
use tonic::{Request, Response, Status, Streaming};

use super::fan_out::{FanOut, Pages, to_status};
use super::merge;
use super::producer::Producer;
use super::records::Command;
use super::topic::Topic;

pub const SERVICES: [&str; 4] = [
    engine_server::SERVICE_NAME,
    equipment_server::SERVICE_NAME,
    tables_server::SERVICE_NAME,
    views_server::SERVICE_NAME,
];

type Reply<T> = Result<Response<T>, Status>;

/// Every partition's reply to one method of a generated client.
macro_rules! ask {
    ($gateway:expr, $client:ident . $method:ident, $namespace:expr, $request:expr) => {
        Box::pin($gateway.fan_out.ask($namespace, $request, |connection, request| async move {
            $client::new(connection).max_decoding_message_size(usize::MAX).$method(request).await
        }))
        .await?
    };
}

/// Answers a query about devices. With `at_one_time`, all partitions are asked for one `now`.
macro_rules! by_device {
    ($gateway:expr, $client:ident . $method:ident, $request:expr) => {{
        let request = $request.into_inner();
        let parts = ask!($gateway, $client.$method, &request.namespace, &request);
        Ok(Response::new(merge::by_device(parts)))
    }};
    ($gateway:expr, $client:ident . $method:ident, $request:expr, at_one_time) => {{
        let mut request = $request.into_inner();
        let namespace = namespace_of(request.selection.as_ref());
        request.now_us = Some($gateway.now(namespace, request.now_us).await?);
        Ok(Response::new(merge::by_device(ask!($gateway, $client.$method, namespace, &request))))
    }};
}

use {ask, by_device};

fn namespace_of(selection: Option<&pb::Selection>) -> &str {
    selection.map_or("", |selection| &selection.namespace)
}

fn not_on_kafka<T>(advice: &str) -> Reply<T> {
    Err(Status::unimplemented(format!("the engine on Kafka {advice}")))
}

#[derive(Clone)]
pub struct Gateway {
    fan_out: Arc<FanOut>,
    producer: Producer,
}

impl Gateway {
    pub fn new(topic: Topic, producer: Producer) -> Self {
        Self { fan_out: Arc::new(FanOut::new(topic)), producer }
    }

    pub fn routes(self) -> Routes {
        Routes::new(EngineServer::new(self.clone()).max_decoding_message_size(MAX_BATCH_BYTES))
            .add_service(
                EquipmentServer::new(self.clone()).max_decoding_message_size(MAX_BATCH_BYTES),
            )
            .add_service(TablesServer::new(self.clone()))
            .add_service(ViewsServer::new(self))
    }

    async fn whole_stats(&self, namespace: &str) -> Result<pb::NamespaceStats, Status> {
        let request = pb::NamespaceRequest { namespace: namespace.to_owned() };
        Ok(merge::stats(ask!(self, EngineClient.stats, namespace, &request)))
    }

    /// Where no producer announces a clock, it is the wall clock.
    async fn now(&self, namespace: &str, asked: Option<i64>) -> Result<i64, Status> {
        match asked {
            Some(now) => Ok(now),
            None => {
                Ok(self.whole_stats(namespace).await?.now_us.unwrap_or(FleetTime::wall_clock().0))
            }
        }
    }

    async fn broadcast(&self, commands: &[Command]) -> Result<(), Status> {
        let partitions = self.fan_out.topic.claims().await.map_err(to_status)?.len();
        self.producer.broadcast(commands, partitions).await.map_err(to_status)
    }
}

#[tonic::async_trait]
impl Engine for Gateway {
    type IngestStream = Pages<pb::Ack>;
    type FatesStream = Pages<pb::FatesPage>;
    type CurrentStream = Pages<pb::CurrentPage>;
    type RollupStream = Pages<pb::RollupPage>;
    type ChangesStream = Pages<pb::ChangesPage>;
    type TransitionsStream = Pages<pb::TransitionsPage>;
    type SubscribeStream = Pages<pb::FeedPage>;

    async fn create_namespace(
        &self,
        request: Request<pb::CreateNamespaceRequest>,
    ) -> Reply<pb::NamespaceInfo> {
        let mut request = request.into_inner();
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
        let shards = self.whole_stats(&name).await?.shards.len().try_into().unwrap_or(u32::MAX);
        Ok(Response::new(pb::NamespaceInfo {
            shards,
            engine_version: env!("CARGO_PKG_VERSION").to_owned(),
        }))
    }

    async fn drop_namespace(&self, request: Request<pb::NamespaceRequest>) -> Reply<pb::Empty> {
        self.broadcast(&[Command::Drop(request.into_inner())]).await?;
        Ok(Response::new(pb::Empty {}))
    }

    async fn ingest(&self, _: Request<Streaming<pb::Batch>>) -> Reply<Self::IngestStream> {
        not_on_kafka("takes rows only from its topic; write them there")
    }

    async fn send(&self, _: Request<pb::Rows>) -> Reply<pb::Ack> {
        not_on_kafka("takes rows only from its topic; write them there")
    }

    async fn fates(&self, request: Request<pb::Selection>) -> Reply<Self::FatesStream> {
        by_device!(self, EngineClient.fates, request)
    }

    async fn current(&self, request: Request<pb::Selection>) -> Reply<Self::CurrentStream> {
        by_device!(self, EngineClient.current, request)
    }

    async fn rollup(&self, request: Request<pb::Selection>) -> Reply<Self::RollupStream> {
        by_device!(self, EngineClient.rollup, request)
    }

    async fn changes(&self, request: Request<pb::ChangesRequest>) -> Reply<Self::ChangesStream> {
        by_device!(self, EngineClient.changes, request, at_one_time)
    }

    async fn transitions(
        &self,
        request: Request<pb::TransitionsRequest>,
    ) -> Reply<Self::TransitionsStream> {
        by_device!(self, EngineClient.transitions, request, at_one_time)
    }

    /// A subscription is one for each partition, and ends when any of them moves.
    async fn subscribe(
        &self,
        request: Request<pb::SubscribeRequest>,
    ) -> Reply<Self::SubscribeStream> {
        let request = request.into_inner();
        if request.resume.is_some() {
            return Err(Error::FellBehind.into());
        }
        let parts = ask!(self, EngineClient.subscribe, &request.namespace, &request);
        let blank =
            pb::FeedPage { cursor: Some(pb::FeedCursor::default()), ..pb::FeedPage::default() };
        let (cursor, mut told) = (blank.cursor, None);
        let pages = merge::with_least_clock(parts, |page| page.complete_through_us)?;
        let pages = pages.try_filter_map(move |(page, complete_through_us)| {
            let brings_time =
                std::mem::replace(&mut told, complete_through_us) != complete_through_us;
            let page = pb::FeedPage { messages: page.messages, cursor, complete_through_us };
            std::future::ready(Ok((brings_time || !page.messages.is_empty()).then_some(page)))
        });
        Ok(Response::new(stream::iter([Ok(blank)]).chain(pages).boxed()))
    }

    async fn stats(&self, request: Request<pb::NamespaceRequest>) -> Reply<pb::NamespaceStats> {
        self.whole_stats(&request.get_ref().namespace).await.map(Response::new)
    }
}
