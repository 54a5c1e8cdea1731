//! The gRPC methods about tables and views.

use dwellbench_proto::pb::tables_client::TablesClient;
use dwellbench_proto::pb::views_client::ViewsClient;
use dwellbench_proto::pb::{self, tables_server::Tables, views_server::Views};
use futures::{StreamExt, TryStreamExt};
use tonic::{Request, Response, Status};

use super::{Gateway, Reply, ask, namespace_of, not_on_kafka};
use crate::kafka::fan_out::Pages;
use crate::kafka::merge;

const NO_REPLAY: &str = "derives its views again only when a node gains a partition";

impl Gateway {
    /// Those that any partition has, ordered by name.
    pub(super) async fn namespaces(&self) -> Result<Vec<pb::NamespaceDescription>, Status> {
        let parts = ask!(self, TablesClient.list_namespaces, "", &pb::Empty {});
        let mut all: Vec<_> = parts.into_iter().flat_map(|part| part.reply.namespaces).collect();
        // Raw is whole from the latest of the partitions' times on.
        all.sort_by(|a, b| a.name.cmp(&b.name).then(b.raw_from_us.cmp(&a.raw_from_us)));
        all.dedup_by(|a, b| a.name == b.name);
        Ok(all)
    }
}

#[tonic::async_trait]
impl Tables for Gateway {
    type ReadStream = Pages<pb::TablePage>;

    async fn list_namespaces(&self, _: Request<pb::Empty>) -> Reply<pb::NamespaceList> {
        Ok(Response::new(pb::NamespaceList { namespaces: self.namespaces().await? }))
    }

    async fn read(&self, request: Request<pb::ReadRequest>) -> Reply<Self::ReadStream> {
        let request = request.into_inner();
        let parts =
            ask!(self, TablesClient.read, namespace_of(request.selection.as_ref()), &request);
        Ok(Response::new(merge::any_order(parts)))
    }

    async fn replay(&self, _: Request<pb::ReplayRequest>) -> Reply<pb::Replayed> {
        not_on_kafka(NO_REPLAY)
    }

    async fn add_view(&self, _: Request<pb::AddViewRequest>) -> Reply<pb::Replayed> {
        not_on_kafka(NO_REPLAY)
    }
}

#[tonic::async_trait]
impl Views for Gateway {
    type ReadStream = Pages<pb::TilePage>;
    type VisibleStream = Pages<pb::VisibleThrough>;

    async fn read(&self, _: Request<pb::TileRequest>) -> Reply<Self::ReadStream> {
        not_on_kafka("has no stale reads; use the queries of Engine and Equipment")
    }

    async fn visible(&self, request: Request<pb::VisibleRequest>) -> Reply<Self::VisibleStream> {
        let request = request.into_inner();
        let parts = ask!(self, ViewsClient.visible, &request.namespace, &request);
        let mut told = None;
        let clocks = merge::with_least_clock(parts, |through| Some(through.clock_us))?;
        let moves = clocks.try_filter_map(move |(_, least)| {
            let moved = least.filter(|_| std::mem::replace(&mut told, least) != least);
            std::future::ready(Ok(moved.map(|clock_us| pb::VisibleThrough { clock_us })))
        });
        Ok(Response::new(moves.boxed()))
    }

    /// Nothing is held back, so it is enough that every partition has been read to its end.
    async fn flush(&self, request: Request<pb::NamespaceRequest>) -> Reply<pb::Empty> {
        self.whole_stats(&request.get_ref().namespace).await?;
        Ok(Response::new(pb::Empty {}))
    }
}
