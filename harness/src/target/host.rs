//! From an [`Address`] to a [`Target`].

use std::io;
use std::sync::Arc;
use std::time::Duration;

use dwellbench_proto::Pipeline;
use dwellbench_record::FaultKind;

use super::engine_host::EngineHost;
use super::{Address, Target};
use crate::error::Result;
use crate::kafka;
use crate::kusto::{self, KustoTarget};
use crate::scenario::Shards;

/// A target that was never there is most likely mistyped, and the user should soon hear of it.
pub const FIRST_CONTACT_PATIENCE: Duration = Duration::from_secs(3);

/// A pipeline that is running, on which targets can be opened.
#[derive(Debug)]
pub enum Host {
    Engine(Box<EngineHost>),
    Kafka(Box<kafka::Host>),
    Kusto(Box<kusto::Url>),
}

impl Host {
    /// Starts whatever the harness has to start for this address.
    pub async fn start(address: &Address) -> Result<Self> {
        Self::start_for(address, &[]).await
    }

    /// The same, in such a way that it can come through these faults.
    pub async fn start_for(address: &Address, faults: &[FaultKind]) -> Result<Self> {
        let engine = match address {
            Address::Engine => EngineHost::start(None, faults).await?,
            Address::Durable(folder) => EngineHost::start(Some(folder), faults).await?,
            Address::Null => EngineHost::discarding(None).await?,
            Address::Limited(rate) => EngineHost::discarding(Some(*rate)).await?,
            Address::Grpc(peer) => EngineHost::running(peer.clone()),
            Address::Kusto(url) => return Ok(Self::Kusto(url.clone())),
            Address::Kafka(url) => {
                return Box::pin(kafka::Host::start(url)).await.map(Box::new).map(Self::Kafka);
            }
        };
        Ok(Self::Engine(Box::new(engine)))
    }

    /// An empty place with these settings. Without `shards`, the host chooses.
    pub async fn open(
        &self,
        pipeline: &Pipeline,
        shards: Option<Shards>,
        patience: Duration,
    ) -> Result<Arc<dyn Target>> {
        match self {
            Self::Engine(host) => host.open(pipeline, shards, patience).await,
            Self::Kafka(host) => Box::pin(host.open(pipeline, shards, patience)).await,
            Self::Kusto(url) => {
                Ok(Arc::new(Box::pin(KustoTarget::open(url, pipeline, patience)).await?))
            }
        }
    }

    /// Makes a fault that it was started for.
    pub async fn harm(&mut self, fault: FaultKind) -> io::Result<()> {
        match self {
            Self::Engine(host) => host.harm(fault).await,
            Self::Kafka(host) => host.harm(fault).await,
            Self::Kusto(_) => Err(io::ErrorKind::Unsupported.into()),
        }
    }

    /// Undoes that fault.
    pub async fn heal(&mut self, fault: FaultKind) -> io::Result<()> {
        match self {
            Self::Engine(host) => host.heal(fault).await,
            Self::Kafka(host) => host.heal(fault).await,
            Self::Kusto(_) => Ok(()),
        }
    }

    /// Ends what [`start`](Self::start) started.
    pub async fn stop(self) {
        match self {
            Self::Engine(host) => host.stop().await,
            Self::Kafka(host) => host.stop().await,
            Self::Kusto(_) => {}
        }
    }
}
