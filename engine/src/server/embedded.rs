//! An engine in memory, for a program that feeds it itself and serves only its queries.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use dwellbench_proto::{Batch, FleetTime, pb};
use tonic::service::Routes;

use super::methods::{Methods, Replies};
use super::service::{Service, replies};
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
        let mut service =
            Service::open(shards.max(1), None).expect("only a folder can fail to open");
        service.max_devices = max_devices;
        Self { service, routes: OnceLock::new() }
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
        let is_new = self.service.namespaces.find(&request.namespace).is_none();
        self.service.create(request)?;
        Ok(is_new)
    }

    /// Drops a namespace.
    pub fn remove(&self, namespace: &str) -> Result<(), Error> {
        self.service.namespaces.remove(namespace)
    }

    /// Queues a batch, once there is room.
    pub async fn ingest(&self, envelope: &pb::Envelope, batch: Batch) -> Result<Receipt, Error> {
        self.service.admit(envelope, batch).await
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
