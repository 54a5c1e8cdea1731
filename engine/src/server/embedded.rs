//! An engine in memory, for a program that feeds it itself and serves only its queries.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use bytes::Bytes;
use dwellbench_proto::{Batch, FleetTime, Span, pb};
use prost::Message;
use tonic::service::Routes;

use super::methods::{Methods, Replies};
use super::namespaces::Namespaces;
use super::service::{Service, replies};
use crate::namespace::Arrival;
use crate::raw::Image;
use crate::{Error, Receipt};

/// A handle on the namespaces of one engine. Each method does what the gRPC method does.
#[derive(Clone, Debug)]
pub struct Embedded {
    service: Service,
    routes: OnceLock<Routes>,
}

impl Embedded {
    /// `shards` are those of a namespace that names no number of its own.
    pub fn new(shards: usize, max_devices: usize) -> Self {
        let mut namespaces =
            Namespaces::open(shards.max(1), None).expect("only a folder can fail to open");
        namespaces.dates_default = false;
        let mut service = Service::new(namespaces);
        service.max_devices = max_devices;
        Self { service, routes: OnceLock::new() }
    }

    /// Has a producer rest once it has sent nothing for so long in wall time.
    #[must_use]
    pub fn with_producer_timeout(mut self, timeout: Span) -> Self {
        self.service.producer_timeout = timeout;
        self
    }

    /// The name that a namespace goes by: an empty one means the default.
    pub fn resolve(namespace: &str) -> &str {
        super::namespaces::or_default(namespace)
    }

    /// Its gRPC services.
    pub fn routes(&self) -> Routes {
        self.routes.get_or_init(|| self.service.routes()).clone()
    }

    /// Returns those of its gRPC methods that only read.
    #[doc(hidden)]
    pub fn read_methods(&self) -> Methods<Self> {
        self.service.read_methods().with_state(self.clone())
    }

    /// Does what `Views/Read` does, for the time `at` if that is given.
    #[doc(hidden)]
    pub fn tile(
        &self,
        request: pb::TileRequest,
        at: Option<FleetTime>,
    ) -> Result<Replies<pb::TilePage>, Error> {
        Ok(replies(self.service.namespace_of(&request)?.tile(request, at)?))
    }

    /// Says whether the namespace is new.
    pub fn create(&self, request: pb::CreateNamespaceRequest) -> Result<bool, Error> {
        self.create_at(request, FleetTime::wall_clock())
    }

    /// Does the same for a request that was sent at this wall time.
    #[doc(hidden)]
    pub fn create_at(
        &self,
        request: pb::CreateNamespaceRequest,
        sent: FleetTime,
    ) -> Result<bool, Error> {
        let is_new = self.service.namespaces.find(&request.namespace).is_none();
        self.service.create(request, sent)?;
        Ok(is_new)
    }

    /// Drops a namespace.
    pub fn remove(&self, namespace: &str) -> Result<(), Error> {
        self.service.namespaces.remove(namespace)
    }

    /// Queues a batch, once there is room.
    pub async fn ingest(&self, envelope: &pb::Envelope, batch: Batch) -> Result<Receipt, Error> {
        self.ingest_at(envelope, batch, FleetTime::wall_clock()).await
    }

    /// Does the same for a batch that was sent at this wall time.
    #[doc(hidden)]
    pub async fn ingest_at(
        &self,
        envelope: &pb::Envelope,
        batch: Batch,
        sent: FleetTime,
    ) -> Result<Receipt, Error> {
        self.service.admit(envelope, batch, Arrival { wall: FleetTime::wall_clock(), sent }).await
    }

    /// Puts a producer to rest.
    pub async fn end_producer(&self, request: pb::ProducerRequest) -> Result<(), Error> {
        self.service.namespace_of(&request)?.end_producer(request.producer).await
    }

    /// Does what `AlertLog/Read` does, with the cursor's position for this partition.
    #[doc(hidden)]
    pub async fn alert_log(
        &self,
        request: pb::AlertLogRequest,
        partition: i32,
    ) -> Result<Replies<pb::AlertLogPage>, Error> {
        Ok(replies(
            self.service.namespace_of(&request)?.alert_log(request.cursor, partition).await?,
        ))
    }

    /// Returns the state of each namespace. It blocks, and every batch must have been acked.
    #[doc(hidden)]
    pub fn save(&self) -> Result<Vec<Bytes>, Error> {
        let all = self.service.namespaces.all().into_values();
        all.map(|namespace| Ok(namespace.image()?.encode_to_vec().into())).collect()
    }

    /// Adds a namespace from what [`save`](Self::save) has returned for it.
    #[doc(hidden)]
    pub fn restore(&self, saved: Bytes) -> Result<(), Error> {
        // An image that cannot be decoded lacks its manifest.
        self.service.namespaces.recover(Image::decode(saved).unwrap_or_default().open()?)
    }

    /// Changes a namespace's device table.
    pub async fn set_devices(&self, change: pb::SetDevicesRequest) -> Result<(), Error> {
        self.service.namespaces.get(&change.namespace)?.set_devices(change).await
    }

    /// By namespace.
    pub async fn stats(&self) -> BTreeMap<String, pb::NamespaceStats> {
        self.service.stats_by_namespace().await
    }

    /// Lets wall time pass. Call it many times a second.
    pub fn tick(&self) {
        self.service.tick();
    }

    /// Ends the streams that would otherwise go on for ever.
    pub fn close(&self) {
        self.service.close();
    }
}
