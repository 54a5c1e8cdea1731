//! From `--target` to a [`Target`].

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use dwellbench_checker::Layer;
use dwellbench_proto::Pipeline;

use super::child::ChildServer;
use super::grpc::GrpcTarget;
use super::{Target, retrying};
use crate::connect::Peer;
use crate::error::{Error, Result};
use crate::output;
use crate::scenario::Shards;

/// A target that was never there is most likely mistyped, and the user should soon hear of it.
pub const FIRST_CONTACT_PATIENCE: Duration = Duration::from_secs(3);

/// Where a target is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// An engine that the harness starts.
    Engine,
    /// The same, with this data folder.
    Durable(PathBuf),
    /// A server that the harness starts, which acks and discards.
    Null,
    /// An engine that is running.
    Grpc(Peer),
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "engine" => Ok(Self::Engine),
            "null" => Ok(Self::Null),
            _ => text.parse().map(Self::Grpc).or(Err("write grpc://HOST:PORT, engine or null")),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Engine | Self::Durable(_) => f.write_str("engine"),
            Self::Null => f.write_str("null"),
            Self::Grpc(peer) => peer.fmt(f),
        }
    }
}

/// A pipeline that is running, on which targets can be opened.
#[derive(Debug)]
pub struct Host {
    peer: Peer,
    layers: &'static [Layer],
    child: Option<ChildServer>,
}

impl Host {
    /// Starts whatever the harness has to start for this address.
    pub async fn start(address: &Address) -> Result<Self> {
        let (arguments, layers): (&[&str], &[Layer]) = match address {
            Address::Engine => (&["engine"], &Layer::ALL),
            Address::Durable(folder) => {
                let folder = folder.to_str().ok_or(Error::input("--data-dir must be UTF-8"))?;
                (&["engine", "--data-dir", folder], &Layer::ALL)
            }
            Address::Null => (&["engine", "--discard"], &[]),
            Address::Grpc(peer) => {
                return Ok(Self { peer: peer.clone(), layers: &Layer::ALL, child: None });
            }
        };
        let child = ChildServer::start(arguments)
            .await
            .map_err(|cause| Error::Inconclusive(format!("cannot start the engine: {cause}")))?;
        Ok(Self { peer: child.peer.clone(), layers, child: Some(child) })
    }

    /// An empty place with these settings. Without `shards`, the host chooses.
    pub async fn open(
        &self,
        pipeline: &Pipeline,
        shards: Option<Shards>,
        patience: Duration,
    ) -> Result<Arc<dyn Target>> {
        let target = GrpcTarget::new(&self.peer, self.layers, pipeline, patience)?;
        let created = retrying(patience.min(FIRST_CONTACT_PATIENCE), || target.create(shards));
        created.await.map_err(|error| self.peer.unreachable("engine", error))?;
        Ok(Arc::new(target))
    }

    /// Ends what [`start`](Self::start) started.
    pub async fn stop(self) {
        if let Some(child) = self.child
            && let Some(status) = child.stop().await
        {
            output::warn(format_args!(
                "the engine's process ended early ({status}); if memory ran out, try fewer --devices"
            ));
        }
    }
}
