//! The gRPC methods: each finds its namespace and calls it.

mod equipment;
mod namespaces;
mod tables;
mod views;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use dwellbench_proto::pb::engine_server::{Engine, EngineServer};
use dwellbench_proto::pb::equipment_server::EquipmentServer;
use dwellbench_proto::pb::tables_server::TablesServer;
use dwellbench_proto::pb::views_server::ViewsServer;
use dwellbench_proto::{Batch, BatchBuilder, MAX_BATCH_BYTES, MAX_BATCH_ROWS, Row, pb};
use futures::stream::{BoxStream, StreamExt, TryStreamExt};
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::ReceiverStream;
use tonic::service::Routes;
use tonic::{Request, Response, Status, Streaming};

use self::namespaces::Namespaces;
pub(crate) use self::namespaces::or_default;
use crate::namespace::blocking;
use crate::{DEFAULT_MAX_DEVICES, Error, Namespace, Pages, Receipt};

/// A sender that leaves so many acks unread is no longer read from either.
const MAX_UNREAD_ACKS: usize = 256;

type Reply<T> = Result<Response<T>, Status>;
type Replies<T> = BoxStream<'static, Result<T, Status>>;

#[derive(Clone, Debug)]
pub(crate) struct Service {
    pub namespaces: Arc<Namespaces>,
    closing: watch::Sender<bool>,
    /// In one namespace.
    pub max_devices: usize,
}

fn stream<Page: 'static>(pages: Pages<Page>) -> Response<Replies<Page>> {
    Response::new(pages.err_into().boxed())
}

/// Plain rows pass the same checks as columns, in one batch.
fn to_columns(rows: &[pb::Row]) -> Result<pb::Columns, Error> {
    if rows.len() > MAX_BATCH_ROWS {
        return Err(dwellbench_proto::BatchError::TooManyRows(rows.len()).into());
    }
    let mut builder = BatchBuilder::default();
    for row in rows {
        builder.push(&Row::from(row));
    }
    Ok(builder.finish().into())
}

impl Service {
    /// Recovers the namespaces in `data_dir`, and keeps new ones there too.
    pub fn open(default_shards: usize, data_dir: Option<&Path>) -> Result<Self, Error> {
        let namespaces = Arc::new(Namespaces::open(default_shards, data_dir)?);
        Ok(Self {
            namespaces,
            closing: watch::Sender::new(false),
            max_devices: DEFAULT_MAX_DEVICES,
        })
    }

    pub fn routes(&self) -> Routes {
        Routes::new(EngineServer::new(self.clone()).max_decoding_message_size(MAX_BATCH_BYTES))
            .add_service(
                EquipmentServer::new(self.clone()).max_decoding_message_size(MAX_BATCH_BYTES),
            )
            .add_service(TablesServer::new(self.clone()))
            .add_service(ViewsServer::new(self.clone()))
    }

    pub fn tick(&self) {
        for (_, namespace) in self.namespaces.all() {
            namespace.tick();
        }
    }

    /// A namespace that is dropped meanwhile is left out.
    pub async fn stats_by_namespace(&self) -> BTreeMap<String, pb::NamespaceStats> {
        let mut all = BTreeMap::new();
        for (name, namespace) in self.namespaces.all() {
            all.extend(namespace.stats().await.ok().map(|stats| (name, stats)));
        }
        all
    }

    /// Ends the streams that would otherwise go on for ever. Batches already read are still acked.
    pub fn close(&self) {
        self.closing.send_replace(true);
    }

    pub fn closed(&self) -> impl Future<Output = ()> + use<> {
        let mut closing = self.closing.subscribe();
        async move { drop(closing.wait_for(|closing| *closing).await) }
    }

    /// For a stream that has no end of its own.
    fn until_closed<Page: Send + 'static>(&self, pages: Pages<Page>) -> Response<Replies<Page>> {
        let stopped = futures::stream::iter([Err(Error::Stopped)]);
        stream(pages.take_until(self.closed()).chain(stopped).boxed())
    }

    fn namespace(&self, name: &str) -> Result<Arc<Namespace>, Error> {
        self.namespaces.get(name)
    }

    fn selected(&self, selection: Option<&pb::Selection>) -> Result<Arc<Namespace>, Error> {
        self.namespace(selection.map_or("", |selection| &selection.namespace))
    }

    async fn queue(
        &self,
        envelope: Option<pb::Envelope>,
        columns: pb::Columns,
    ) -> Result<Receipt, Error> {
        self.admit(&envelope.unwrap_or_default(), Batch::try_from(columns)?).await
    }

    pub async fn admit(&self, envelope: &pb::Envelope, batch: Batch) -> Result<Receipt, Error> {
        let namespace = self.namespace(&envelope.namespace)?;
        namespace.check_quota(&batch, self.max_devices).await?;
        namespace.ingest(envelope, batch).await
    }

    /// Queues batches as they come, without waiting for the earlier ones to be applied.
    async fn read_batches(
        self,
        batches: Streaming<pb::Batch>,
        receipts: mpsc::Sender<Result<Receipt, Status>>,
    ) {
        let mut batches = std::pin::pin!(batches.take_until(self.closed()));
        while let Some(batch) = batches.next().await {
            let receipt = match batch {
                Ok(batch) => self
                    .queue(batch.envelope, batch.columns.unwrap_or_default())
                    .await
                    .map_err(Status::from),
                Err(status) => Err(status),
            };
            let refused = receipt.as_ref().inspect_err(|status| {
                tracing::warn!(code = ?status.code(), cause = ?status.message(), "ended a stream of batches");
            });
            let refused = refused.is_err();
            if receipts.send(receipt).await.is_err() || refused {
                break;
            }
        }
    }
}

#[tonic::async_trait]
impl Engine for Service {
    type IngestStream = Replies<pb::Ack>;
    type FatesStream = Replies<pb::FatesPage>;
    type CurrentStream = Replies<pb::CurrentPage>;
    type RollupStream = Replies<pb::RollupPage>;
    type ChangesStream = Replies<pb::ChangesPage>;
    type TransitionsStream = Replies<pb::TransitionsPage>;
    type SubscribeStream = Replies<pb::FeedPage>;

    async fn create_namespace(
        &self,
        request: Request<pb::CreateNamespaceRequest>,
    ) -> Reply<pb::NamespaceInfo> {
        let request = request.into_inner();
        let pipeline = request.pipeline.unwrap_or_default().try_into().map_err(Error::Pipeline)?;
        let namespaces = Arc::clone(&self.namespaces);
        let namespace =
            blocking(move || namespaces.create(&request.namespace, pipeline, request.shards))
                .await?;
        Ok(Response::new(pb::NamespaceInfo {
            shards: namespace.shards().try_into().unwrap_or(u32::MAX),
            engine_version: env!("CARGO_PKG_VERSION").to_owned(),
        }))
    }

    async fn drop_namespace(&self, request: Request<pb::NamespaceRequest>) -> Reply<pb::Empty> {
        let namespaces = Arc::clone(&self.namespaces);
        blocking(move || namespaces.remove(&request.get_ref().namespace)).await?;
        Ok(Response::new(pb::Empty {}))
    }

    async fn ingest(&self, request: Request<Streaming<pb::Batch>>) -> Reply<Self::IngestStream> {
        let (receipts, waiting) = mpsc::channel(MAX_UNREAD_ACKS);
        tokio::spawn(self.clone().read_batches(request.into_inner(), receipts));
        let acks = ReceiverStream::new(waiting).and_then(async |receipt| Ok(receipt.ack().await?));
        Ok(Response::new(acks.boxed()))
    }

    async fn send(&self, request: Request<pb::Rows>) -> Reply<pb::Ack> {
        let pb::Rows { envelope, rows } = request.into_inner();
        Ok(Response::new(self.queue(envelope, to_columns(&rows)?).await?.ack().await?))
    }

    async fn fates(&self, request: Request<pb::Selection>) -> Reply<Self::FatesStream> {
        Ok(stream(self.namespace(&request.get_ref().namespace)?.fates(request.into_inner())))
    }

    async fn current(&self, request: Request<pb::Selection>) -> Reply<Self::CurrentStream> {
        Ok(stream(self.namespace(&request.get_ref().namespace)?.current(request.into_inner())))
    }

    async fn rollup(&self, request: Request<pb::Selection>) -> Reply<Self::RollupStream> {
        Ok(stream(self.namespace(&request.get_ref().namespace)?.rollup(request.into_inner())))
    }

    async fn changes(&self, request: Request<pb::ChangesRequest>) -> Reply<Self::ChangesStream> {
        let namespace = self.selected(request.get_ref().selection.as_ref())?;
        Ok(stream(namespace.changes(request.into_inner())?))
    }

    async fn transitions(
        &self,
        request: Request<pb::TransitionsRequest>,
    ) -> Reply<Self::TransitionsStream> {
        let namespace = self.selected(request.get_ref().selection.as_ref())?;
        Ok(stream(namespace.transitions(request.into_inner())?))
    }

    async fn subscribe(
        &self,
        request: Request<pb::SubscribeRequest>,
    ) -> Reply<Self::SubscribeStream> {
        let pages =
            self.namespace(&request.get_ref().namespace)?.subscribe(request.into_inner())?;
        Ok(self.until_closed(pages))
    }

    async fn stats(&self, request: Request<pb::NamespaceRequest>) -> Reply<pb::NamespaceStats> {
        Ok(Response::new(self.namespace(&request.get_ref().namespace)?.stats().await?))
    }
}
