//! Serves the engine.

pub(crate) mod discard;
pub(crate) mod embedded;
pub(crate) mod listener;
pub mod methods;
pub(crate) mod metrics;
mod namespaces;
pub mod queries;
mod service;

use std::path::Path;
use std::time::Duration;

use futures::future::OptionFuture;
use tokio::net::TcpListener;

use self::methods::SERVICES;
use self::service::Service;
use crate::raw::Folder;
use crate::{Error, Listener, MAX_SHARDS, serve_stats};

/// How often the clock of a producer that leaves arrivals to the engine moves.
const TICK: Duration = Duration::from_millis(50);
/// The most devices in one namespace of a server that is told no other number.
pub const DEFAULT_MAX_DEVICES: usize = 10_000_000;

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
    shutdown: impl Future<Output = ()> + Send,
) -> Result<(), Error> {
    Server::open(&options, None)?.serve(listener, shutdown).await
}

/// An engine that is ready to serve.
#[derive(Debug)]
pub struct Server {
    service: Service,
    metrics: Option<TcpListener>,
}

impl Server {
    /// With a `data_dir`, this locks the folder and blocks until its namespaces are recovered.
    pub fn open(options: &ServerOptions, data_dir: Option<&Path>) -> Result<Self, Error> {
        Error::check_limit(options.shards, MAX_SHARDS, "shards in a namespace")?;
        Ok(Self { service: Service::open(options.shards.max(1), data_dir)?, metrics: None })
    }

    /// Whether an engine has ever had this folder for its data.
    pub fn is_data_dir(path: &Path) -> bool {
        Folder::exists(path)
    }

    /// Refuses a batch that would give a namespace more devices than this.
    #[must_use]
    pub fn with_max_devices(mut self, max_devices: usize) -> Self {
        self.service.max_devices = max_devices;
        self
    }

    /// Also serves Prometheus metrics, over plain HTTP and without a token.
    #[must_use]
    pub fn with_metrics(self, metrics: Option<TcpListener>) -> Self {
        Self { metrics, ..self }
    }

    /// Serves until `shutdown` completes, and then lets the calls in progress finish.
    pub async fn serve(
        self,
        listener: impl Into<Listener>,
        shutdown: impl Future<Output = ()> + Send,
    ) -> Result<(), Error> {
        let Self { service, metrics } = self;
        let routes = service.routes();
        let tick_until_shutdown = async {
            tokio::select! {
                () = shutdown => service.close(),
                () = keep_ticking(&service) => {}
            }
        };
        let watched = service.clone();
        let stats = move || {
            let service = watched.clone();
            async move { service.stats_by_namespace().await }
        };
        let scrapes = OptionFuture::from(metrics.map(|listener| serve_stats(listener, stats)));
        tokio::select! {
            outcome = listener.into().serve(routes, &SERVICES, tick_until_shutdown) => outcome,
            Some(outcome) = scrapes => outcome,
        }
    }
}

async fn keep_ticking(service: &Service) {
    loop {
        tokio::time::sleep(TICK).await;
        service.tick();
    }
}
