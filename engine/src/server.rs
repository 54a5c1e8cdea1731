//! Serves the engine, with health checks and reflection.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use dwellbench_proto::pb::tables_server::TablesServer;
use dwellbench_proto::pb::{self, engine_server::EngineServer, equipment_server::EquipmentServer};
use dwellbench_proto::{MAX_BATCH_BYTES, transport};
use tokio::net::TcpListener;
use tonic::transport::server::TcpIncoming;

use crate::raw::Folder;
use crate::service::Service;
use crate::{Error, MAX_SHARDS};

/// How often the clock of a producer that leaves arrivals to the engine moves.
const TICK: Duration = Duration::from_millis(50);
/// How long calls in progress get to finish at shutdown.
const DRAIN: Duration = Duration::from_secs(5);

/// How to serve.
#[derive(Clone, Debug)]
pub struct ServerOptions {
    /// The shards of a namespace that names no number of its own.
    pub shards: usize,
}

/// Serves from memory. See [`Server::serve`].
pub async fn serve(
    listener: TcpListener,
    options: ServerOptions,
    shutdown: impl Future<Output = ()>,
) -> Result<(), Error> {
    Server::open(&options, None)?.serve(listener, shutdown).await
}

/// An engine that is ready to serve.
#[derive(Debug)]
pub struct Server(Service);

impl Server {
    /// With a `data_dir`, this locks the folder and blocks until its namespaces are recovered.
    pub fn open(options: &ServerOptions, data_dir: Option<&Path>) -> Result<Self, Error> {
        Error::check_limit(options.shards, MAX_SHARDS, "shards in a namespace")?;
        Service::open(options.shards.max(1), data_dir).map(Self)
    }

    /// Whether an engine has ever had this folder for its data.
    pub fn is_data_dir(path: &Path) -> bool {
        Folder::exists(path)
    }

    /// Serves on `listener` until `shutdown` completes, and then lets the calls in progress finish.
    pub async fn serve(
        self,
        listener: TcpListener,
        shutdown: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let Self(service) = self;
        let (health_reporter, health) = tonic_health::server::health_reporter();
        health_reporter.set_serving::<EngineServer<Service>>().await;
        health_reporter.set_serving::<EquipmentServer<Service>>().await;
        health_reporter.set_serving::<TablesServer<Service>>().await;
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(pb::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let server = transport::server()
            .add_service(health)
            .add_service(reflection().build_v1().map_err(failed)?)
            .add_service(reflection().build_v1alpha().map_err(failed)?)
            .add_service(
                EngineServer::new(service.clone()).max_decoding_message_size(MAX_BATCH_BYTES),
            )
            .add_service(
                EquipmentServer::new(service.clone()).max_decoding_message_size(MAX_BATCH_BYTES),
            )
            .add_service(TablesServer::new(service.clone()))
            .serve_with_incoming_shutdown(
                TcpIncoming::from(listener).with_nodelay(Some(true)),
                service.closed(),
            );
        let tick_until_shutdown = async {
            tokio::select! {
                () = shutdown => service.close(),
                () = keep_ticking(&service) => {}
            }
            tokio::time::sleep(DRAIN).await;
        };
        tokio::select! {
            outcome = server => outcome.map_err(failed),
            () = tick_until_shutdown => Ok(()),
        }
    }
}

async fn keep_ticking(service: &Service) {
    loop {
        tokio::time::sleep(TICK).await;
        service.tick();
    }
}

fn failed(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::Serve(Arc::new(error))
}
