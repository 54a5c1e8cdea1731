//! Serves the engine.

mod batches;
pub(crate) mod discard;
pub(crate) mod embedded;
pub(crate) mod listener;
mod memory;
pub mod methods;
pub(crate) mod metrics;
mod namespaces;
pub mod queries;
mod service;

use std::path::Path;
use std::time::Duration;

use dwellbench_proto::Span;
use futures::future::OptionFuture;
use tokio::net::TcpListener;

use self::methods::SERVICES;
use self::namespaces::Namespaces;
use self::service::Service;
use crate::namespace::blocking;
use crate::raw::{Access, Folder};
use crate::{Error, Listener, MAX_SHARDS, serve_stats};

/// How often the clock of a producer that leaves arrivals to the engine moves.
const TICK: Duration = Duration::from_millis(50);
/// The most devices in one namespace of a server that is told no other number.
pub const DEFAULT_MAX_DEVICES: usize = 10_000_000;
/// A producer that has sent nothing for so long in wall time rests, unless a server is told otherwise.
pub const DEFAULT_PRODUCER_TIMEOUT: Span = Span::from_secs(30);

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
    access: Access,
}

impl Server {
    /// With a `data_dir`, this locks the folder and blocks until its namespaces are recovered.
    pub fn open(options: &ServerOptions, data_dir: Option<&Path>) -> Result<Self, Error> {
        Self::with_access(options, data_dir, Access::Write)
    }

    /// Recovers a folder without changing it. Whatever would write to it is refused.
    pub fn open_to_read(options: &ServerOptions, data_dir: &Path) -> Result<Self, Error> {
        Self::with_access(options, Some(data_dir), Access::Read)
    }

    fn with_access(
        options: &ServerOptions,
        data_dir: Option<&Path>,
        access: Access,
    ) -> Result<Self, Error> {
        Error::check_limit(options.shards, MAX_SHARDS, "shards in a namespace")?;
        let namespaces = Namespaces::open(options.shards.max(1), data_dir.zip(Some(access)))?;
        Ok(Self { service: Service::new(namespaces), metrics: None, access })
    }

    /// Says what was left out of the folder as it was recovered, such as a torn tail.
    pub fn warnings(&self) -> Vec<String> {
        let all = self.service.namespaces.all();
        let writers = all.values().filter_map(|namespace| namespace.writer.as_ref());
        writers.flat_map(|writer| writer.log().lock().warnings()).collect()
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

    /// Refuses rows and namespaces that would take the process past so many resident bytes.
    #[must_use]
    pub fn with_max_memory(self, bytes: u64) -> Self {
        self.service.namespaces.memory.set(bytes);
        self
    }

    /// Has a producer rest once it has sent nothing for so long in wall time.
    #[must_use]
    pub fn with_producer_timeout(mut self, timeout: Span) -> Self {
        self.service.producer_timeout = timeout;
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
        let Self { service, metrics, access } = self;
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
        let outcome = tokio::select! {
            outcome = listener.into().serve(routes, &SERVICES, tick_until_shutdown) => outcome,
            Some(outcome) = scrapes => outcome,
        };
        let written =
            service.namespaces.all().into_values().filter(move |_| access == Access::Write);
        if let Err(error) = blocking(|| written.map(|it| it.seal()).fold(Ok(()), Result::and)).await
        {
            tracing::warn!(%error, "the length of a log could not be stored; no row is lost");
        }
        outcome
    }
}

async fn keep_ticking(service: &Service) {
    loop {
        tokio::time::sleep(TICK).await;
        service.tick();
    }
}
