//! The gRPC methods about stale reads and visibility.

use dwellbench_proto::pb::{self, views_server::Views};
use tonic::{Request, Response};

use super::{Replies, Reply, Service, stream};

#[tonic::async_trait]
impl Views for Service {
    type ReadStream = Replies<pb::TilePage>;
    type VisibleStream = Replies<pb::VisibleThrough>;

    async fn read(&self, request: Request<pb::TileRequest>) -> Reply<Self::ReadStream> {
        let request = request.into_inner();
        Ok(stream(self.selected(request.selection.as_ref())?.tile(request)?))
    }

    async fn visible(&self, request: Request<pb::VisibleRequest>) -> Reply<Self::VisibleStream> {
        let pb::VisibleRequest { namespace, producer } = request.into_inner();
        Ok(self.until_closed(self.namespace(&namespace)?.visible(producer)))
    }

    async fn flush(&self, request: Request<pb::NamespaceRequest>) -> Reply<pb::Empty> {
        self.namespace(&request.get_ref().namespace)?.flush().await?;
        Ok(Response::new(pb::Empty {}))
    }
}
