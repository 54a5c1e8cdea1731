//! An engine in memory, for a program that feeds it itself and serves only its queries.

use std::collections::BTreeMap;

use dwellbench_proto::{Batch, pb};
use tonic::service::Routes;

use crate::service::Service;
use crate::{Error, Receipt};

/// A handle on the namespaces of one engine. Each method does what the gRPC method does.
#[derive(Clone, Debug)]
pub struct Embedded {
    service: Service,
    routes: Routes,
}

impl Embedded {
    /// `shards` are those of a namespace that names no number of its own.
    pub fn new(shards: usize, max_devices: usize) -> Self {
        let mut service =
            Service::open(shards.max(1), None).expect("only a folder can fail to open");
        service.max_devices = max_devices;
        Self { routes: service.routes(), service }
    }

    /// The name that a namespace goes by: an empty one means the default.
    pub fn resolve(namespace: &str) -> &str {
        crate::service::or_default(namespace)
    }

    /// Its gRPC services.
    pub fn routes(&self) -> Routes {
        self.routes.clone()
    }

    /// Says whether the namespace is new.
    pub fn create(&self, request: pb::CreateNamespaceRequest) -> Result<bool, Error> {
        let (namespaces, name) = (&self.service.namespaces, &request.namespace);
        let is_new = namespaces.find(name).is_none();
        namespaces.create(
            name,
            request.pipeline.unwrap_or_default().try_into()?,
            request.shards,
        )?;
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
