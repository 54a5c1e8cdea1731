//! The gRPC methods about tables, replays and views.

use dwellbench_proto::pb::{self, tables_server::Tables};
use tonic::{Request, Response};

use super::{Replies, Reply, Service, stream};
use crate::namespace::blocking;

#[tonic::async_trait]
impl Tables for Service {
    type ReadStream = Replies<pb::TablePage>;

    async fn list_namespaces(&self, _: Request<pb::Empty>) -> Reply<pb::NamespaceList> {
        let all = self.namespaces.all().into_iter();
        let describe = || Ok(all.map(|(name, namespace)| namespace.describe(name)).collect());
        Ok(Response::new(pb::NamespaceList { namespaces: blocking(describe).await? }))
    }

    async fn read(&self, request: Request<pb::ReadRequest>) -> Reply<Self::ReadStream> {
        let request = request.into_inner();
        Ok(stream(self.selected(request.selection.as_ref())?.read(request).await?))
    }

    async fn replay(&self, request: Request<pb::ReplayRequest>) -> Reply<pb::Replayed> {
        let namespace = self.namespace(&request.get_ref().namespace)?;
        Ok(Response::new(blocking(move || namespace.replay(request.into_inner())).await?))
    }

    async fn add_view(&self, request: Request<pb::AddViewRequest>) -> Reply<pb::Replayed> {
        let namespace = self.namespace(&request.get_ref().namespace)?;
        Ok(Response::new(blocking(move || namespace.add_view(request.get_ref())).await?))
    }
}
