//! The engine's gRPC methods: each finds its namespace and calls it. Where the protocol has the
//! message `Empty`, a method has `()`, which is the same on the wire.

use std::collections::BTreeMap;
use std::future::ready;
use std::sync::{Arc, OnceLock};

use dwellbench_proto::{Batch, BatchBuilder, FleetTime, MAX_BATCH_ROWS, Row, Span, pb};
use futures::stream::{StreamExt, TryStreamExt};
use prost::Message;
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::ReceiverStream;
use tonic::service::Routes;
use tonic::{Status, Streaming};

use super::methods::{Methods, Replies, single};
use super::namespaces::Namespaces;
use super::queries::{Answer, DevicePage, Query, QueryServer};
use super::queries::{device_queries, join_device_change, namespace_info};
use crate::namespace::{Arrival, blocking};
use crate::{DEFAULT_MAX_DEVICES, DEFAULT_PRODUCER_TIMEOUT, Error, Namespace, Pages, Receipt};

/// A sender that leaves so many acks unread is no longer read from either.
const MAX_UNREAD_ACKS: usize = 256;
/// A change of the device table has room for a million devices, with several thresholds each.
const MAX_CHANGE_BYTES: usize = 256 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Service {
    pub namespaces: Arc<Namespaces>,
    closing: watch::Sender<bool>,
    /// The most devices that one namespace may have.
    pub max_devices: usize,
    pub producer_timeout: Span,
    /// When it first let wall time pass. No producer could reach it before.
    up_since: Arc<OnceLock<FleetTime>>,
}

pub(super) fn replies<Page: 'static>(pages: Pages<Page>) -> Replies<Page> {
    pages.err_into().boxed()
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
    pub fn new(namespaces: Namespaces) -> Self {
        Self {
            namespaces: Arc::new(namespaces),
            closing: watch::Sender::new(false),
            max_devices: DEFAULT_MAX_DEVICES,
            producer_timeout: DEFAULT_PRODUCER_TIMEOUT,
            up_since: Arc::default(),
        }
    }

    pub fn routes(&self) -> Routes {
        self.read_methods()
            .unary("Engine/CreateNamespace", |service, request| {
                let now = FleetTime::wall_clock();
                service.off_thread(move |it| Ok(namespace_info(it.create(request, now)?.shards())))
            })
            .unary("Engine/DropNamespace", |service, request: pb::NamespaceRequest| {
                service.off_thread(move |service| service.namespaces.remove(&request.namespace))
            })
            .ingest(Self::ingest)
            .unary("Engine/Send", Self::send)
            .duplex("Equipment/SetDevices", Self::set_devices)
            .unary("Tables/Replay", |service, request: pb::ReplayRequest| {
                service.off_thread(|it| it.namespace_of(&request)?.replay(request))
            })
            .unary("Tables/AddView", |service, request: pb::AddViewRequest| {
                service.off_thread(move |it| it.namespace_of(&request)?.add_view(&request))
            })
            .unary("Views/Flush", |service, request: pb::NamespaceRequest| async move {
                let namespace = service.namespace_of(&request)?;
                namespace.flush().await?;
                service.off_thread(move |_| namespace.seal()).await
            })
            .unary("Operations/EndProducer", |service, request: pb::ProducerRequest| async move {
                Ok(service.namespace_of(&request)?.end_producer(request.producer).await?)
            })
            .streaming("AlertLog/Read", |service, request: pb::AlertLogRequest| async move {
                Ok(replies(service.namespace_of(&request)?.alert_log(request.cursor, 0).await?))
            })
            .routes()
    }

    /// Returns the methods that change nothing.
    pub fn read_methods(&self) -> Methods<Self> {
        device_queries(Methods::new(self.clone()))
            .pages("Equipment/Devices", |namespace, selection| Ok(namespace.devices(selection)))
            .pages("Equipment/Digests", Namespace::digests)
            .pages("Views/Read", |namespace, request| namespace.tile(request, None))
            .endless("Engine/Subscribe", Namespace::subscribe)
            .endless("Equipment/Follow", |namespace, _: pb::NamespaceRequest| namespace.follow())
            .endless("Views/Visible", |namespace, request: pb::VisibleRequest| {
                Ok(namespace.visible(request.producer))
            })
            .streaming("Tables/Read", |service, request: pb::ReadRequest| async move {
                Ok(replies(service.namespace_of(&request)?.read(request).await?))
            })
            .unary("Engine/Stats", |service, request: pb::NamespaceRequest| async move {
                Ok(service.namespace_of(&request)?.stats().await?)
            })
            .unary("Tables/ListNamespaces", |service, (): ()| {
                service.off_thread(|it| Ok(it.list()))
            })
            .unary("Operations/Namespaces", |service, (): ()| async move {
                let mut namespaces = Vec::new();
                for namespace in service.namespaces.all().into_values() {
                    namespaces.push(namespace.state().await?);
                }
                Ok(pb::NamespaceStates { namespaces })
            })
    }

    pub fn create(
        &self,
        request: pb::CreateNamespaceRequest,
        now: FleetTime,
    ) -> Result<Arc<Namespace>, Error> {
        let pipeline = request.pipeline.unwrap_or_default().try_into()?;
        self.namespaces.create(&request.namespace, pipeline, request.shards, Some(now))
    }

    pub fn tick(&self) {
        self.namespaces.memory.tick();
        let now = FleetTime::wall_clock();
        let is_new = now.since(*self.up_since.get_or_init(|| now)) < self.producer_timeout;
        let producer_timeout = if is_new { Span::UNLIMITED } else { self.producer_timeout };
        for (_, namespace) in self.namespaces.all() {
            namespace.tick(FleetTime::wall_clock(), producer_timeout);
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

    fn closed(&self) -> impl Future<Output = ()> + use<> {
        let mut closing = self.closing.subscribe();
        async move { drop(closing.wait_for(|closing| *closing).await) }
    }

    pub fn namespace_of(&self, request: &impl Query) -> Result<Arc<Namespace>, Error> {
        self.namespaces.get(request.namespace())
    }

    fn answer<In: Query, Page: 'static>(
        &self,
        answer: Answer<In, Page>,
        request: In,
    ) -> Result<Replies<Page>, Status> {
        Ok(replies(answer(&*self.namespace_of(&request)?, request)?))
    }

    /// Runs work that may wait for the disk on a thread where that holds up no other call.
    async fn off_thread<T: Send + 'static>(
        self,
        work: impl FnOnce(Self) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Status> {
        Ok(blocking(|| work(self)).await?)
    }

    fn list(&self) -> pb::NamespaceList {
        let all = self.namespaces.all().into_iter();
        pb::NamespaceList { namespaces: all.map(|(name, it)| it.describe(name)).collect() }
    }

    async fn set_devices(
        self,
        parts: Streaming<pb::SetDevicesRequest>,
    ) -> Result<Replies<()>, Status> {
        let change = join_device_change(parts, MAX_CHANGE_BYTES).await?;
        self.namespaces.get(&change.namespace)?.set_devices(change).await?;
        Ok(single(()))
    }

    async fn send(self, pb::Rows { envelope, rows }: pb::Rows) -> Result<pb::Ack, Status> {
        let batch = pb::Batch { envelope, columns: Some(to_columns(&rows)?) };
        Ok(self.queue(batch).await?.ack().await?)
    }

    fn ingest(self, batches: Replies<pb::Batch>) -> Replies<pb::Ack> {
        let (receipts, waiting) = mpsc::channel(MAX_UNREAD_ACKS);
        tokio::spawn(self.read_batches(batches, receipts));
        ReceiverStream::new(waiting).and_then(async |receipt| Ok(receipt.ack().await?)).boxed()
    }

    async fn queue(&self, pb::Batch { envelope, columns }: pb::Batch) -> Result<Receipt, Status> {
        let batch = Batch::try_from(columns.unwrap_or_default()).map_err(Error::from)?;
        // A clock alone is let through, since it lets state expire.
        if !batch.is_empty() {
            self.namespaces.memory.check()?;
        }
        let arrival = Arrival::at(FleetTime::wall_clock());
        Ok(self.admit(&envelope.unwrap_or_default(), batch, arrival).await?)
    }

    pub async fn admit(
        &self,
        envelope: &pb::Envelope,
        batch: Batch,
        arrival: Arrival,
    ) -> Result<Receipt, Error> {
        let namespace = self.namespaces.get(&envelope.namespace)?;
        namespace.admit(envelope, batch, arrival, self.max_devices).await
    }

    /// Queues batches as they come, without waiting for the earlier ones to be applied.
    async fn read_batches(
        self,
        batches: Replies<pb::Batch>,
        receipts: mpsc::Sender<Result<Receipt, Status>>,
    ) {
        let mut batches = std::pin::pin!(batches.take_until(self.closed()));
        while let Some(batch) = batches.next().await {
            let receipt = match batch {
                Ok(batch) => self.queue(batch).await,
                Err(status) => Err(status),
            };
            if let Err(status) = &receipt {
                let (code, cause) = (status.code(), status.message());
                tracing::warn!(?code, ?cause, "ended a stream of batches");
            }
            let refused = receipt.is_err();
            if receipts.send(receipt).await.is_err() || refused {
                break;
            }
        }
    }
}

impl QueryServer for Service {
    fn query<In: Query, Page: DevicePage>(
        self,
        _: &'static str,
        answer: Answer<In, Page>,
        request: In,
    ) -> impl Future<Output = Result<Replies<Page>, Status>> + Send + 'static {
        ready(self.answer(answer, request))
    }
}

impl Methods<Service> {
    /// Adds a method that a namespace answers with pages.
    fn pages<In: Query, Page: Message + 'static>(
        self,
        method: &str,
        answer: Answer<In, Page>,
    ) -> Self {
        self.streaming(method, move |service, request| ready(service.answer(answer, request)))
    }

    /// Adds a method whose pages have no end of their own. They end when the service closes.
    fn endless<In: Query, Page: Message + 'static>(
        self,
        method: &str,
        answer: Answer<In, Page>,
    ) -> Self {
        self.streaming(method, move |service, request| async move {
            let stopped = futures::stream::iter([Err(Error::Stopped.into())]);
            Ok(service.answer(answer, request)?.take_until(service.closed()).chain(stopped).boxed())
        })
    }
}
