//! From `--target` to a [`Target`].

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use dwellbench_checker::Layer;
use dwellbench_proto::Pipeline;
use dwellbench_record::FaultKind;
use tempfile::TempDir;

use super::child::ChildServer;
use super::grpc::GrpcTarget;
use super::relay::Relay;
use super::{Target, retrying};
use crate::connect::Peer;
use crate::error::{Error, Result};
use crate::output;
use crate::scenario::{Rate, Shards};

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
    /// The same, but it takes only so many rows in a second.
    Limited(NonZeroU64),
    /// An engine that is running.
    Grpc(Peer),
}

impl Address {
    /// Whether the harness starts it, on this machine.
    pub fn is_child(&self) -> bool {
        matches!(self, Self::Engine | Self::Durable(_) | Self::Null | Self::Limited(_))
    }
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Some(rate) = text.strip_prefix("null:") {
            let rate = rate.parse().ok().and_then(Rate::per_second);
            let whole = rate.and_then(|rate| rate.round().to_string().parse().ok());
            return whole.map(Self::Limited).ok_or("write null:RATE, like null:250k");
        }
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
            Self::Limited(rate) => write!(f, "null:{rate}"),
            Self::Grpc(peer) => peer.fmt(f),
        }
    }
}

impl Address {
    /// Only processes that the harness starts are ever harmed.
    pub fn can_suffer(&self, fault: FaultKind) -> bool {
        let is_own_engine = matches!(self, Self::Engine | Self::Durable(_));
        match fault {
            FaultKind::Kill | FaultKind::Cut => is_own_engine,
            FaultKind::Freeze => is_own_engine && cfg!(unix),
        }
    }
}

/// A pipeline that is running, on which targets can be opened.
#[derive(Debug)]
pub struct Host {
    peer: Peer,
    layers: &'static [Layer],
    child: Option<ChildServer>,
    /// Before a child that is to suffer faults, so that its address outlives it.
    relay: Option<Relay>,
    /// The data folder of a child that is to be killed and was given none. It outlives the child.
    scratch: Option<TempDir>,
}

impl Host {
    /// Starts whatever the harness has to start for this address.
    pub async fn start(address: &Address) -> Result<Self> {
        let limit;
        let (arguments, layers): (&[&str], &[Layer]) = match address {
            Address::Engine => (&["engine"], &Layer::ALL),
            Address::Durable(folder) => {
                let folder = folder.to_str().ok_or(Error::input("--data-dir must be UTF-8"))?;
                (&["engine", "--data-dir", folder], &Layer::ALL)
            }
            Address::Null => (&["engine", "--discard"], &[]),
            Address::Limited(rate) => {
                limit = rate.to_string();
                (&["engine", "--discard", "--limit", &limit], &[])
            }
            Address::Grpc(peer) => {
                return Ok(Self {
                    peer: peer.clone(),
                    layers: &Layer::ALL,
                    child: None,
                    relay: None,
                    scratch: None,
                });
            }
        };
        let child = ChildServer::start(arguments)
            .await
            .map_err(|cause| Error::Inconclusive(format!("cannot start the engine: {cause}")))?;
        Ok(Self {
            peer: child.peer.clone(),
            layers,
            child: Some(child),
            relay: None,
            scratch: None,
        })
    }

    /// The same, in such a way that it can come through these faults.
    pub async fn start_for(address: &Address, faults: &[FaultKind]) -> Result<Self> {
        let needs_folder = *address == Address::Engine && faults.contains(&FaultKind::Kill);
        let scratch = needs_folder.then(TempDir::new).transpose().map_err(Error::inconclusive)?;
        let durable = scratch.as_ref().map(|folder| Address::Durable(folder.path().to_owned()));
        let mut host = Self::start(durable.as_ref().unwrap_or(address)).await?;
        host.scratch = scratch;
        if host.child.is_some() && !faults.is_empty() {
            let relay = Relay::start(&host.peer).await.map_err(Error::inconclusive)?;
            host.peer = host.relay.insert(relay).peer.clone();
        }
        Ok(host)
    }

    /// Makes a fault that it was started for.
    pub async fn harm(&mut self, fault: FaultKind) -> io::Result<()> {
        let (child, relay) = self.victim()?;
        match fault {
            FaultKind::Kill => {
                child.kill().await?;
                // Its port is free now, and whoever takes it must get no rows.
                relay.lead_to(None);
            }
            FaultKind::Freeze => child.set_frozen(true)?,
            FaultKind::Cut => relay.lead_to(None),
        }
        Ok(())
    }

    /// Undoes that fault.
    pub async fn heal(&mut self, fault: FaultKind) -> io::Result<()> {
        let (child, relay) = self.victim()?;
        match fault {
            FaultKind::Kill => child.restart().await?,
            FaultKind::Freeze => return child.set_frozen(false),
            FaultKind::Cut => {}
        }
        relay.lead_to(Some(&child.peer));
        Ok(())
    }

    fn victim(&mut self) -> io::Result<(&mut ChildServer, &Relay)> {
        let victim = self.child.as_mut().zip(self.relay.as_ref());
        victim.ok_or(io::Error::other("the run has started no engine for it"))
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
