//! One engine over gRPC, and the faults that a run makes on one that it has started.

use std::io;
use std::num::NonZeroU64;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use dwellbench_checker::Layer;
use dwellbench_proto::Pipeline;
use dwellbench_record::FaultKind;
use tempfile::TempDir;

use super::child::ChildServer;
use super::grpc::GrpcTarget;
use super::relay::Relay;
use super::{FIRST_CONTACT_PATIENCE, Target, retrying};
use crate::connect::Peer;
use crate::error::{Error, Result};
use crate::output;
use crate::scenario::Shards;

#[derive(Debug)]
pub struct EngineHost {
    peer: Peer,
    layers: &'static [Layer],
    child: Option<ChildServer>,
    /// Before a child that is to suffer faults, so that its address outlives it.
    relay: Option<Relay>,
    /// The data folder of a child that is to be killed and was given none. It outlives the child.
    _scratch: Option<TempDir>,
}

impl EngineHost {
    pub fn running(peer: Peer) -> Self {
        Self { peer, layers: &Layer::ALL, child: None, relay: None, _scratch: None }
    }

    /// Starts an engine in such a way that it can come through these faults.
    pub async fn start(folder: Option<&Path>, faults: &[FaultKind]) -> Result<Self> {
        let needs_folder = folder.is_none() && faults.contains(&FaultKind::Kill);
        let scratch = needs_folder.then(TempDir::new).transpose().map_err(Error::inconclusive)?;
        let mut flags = Vec::new();
        if let Some(folder) = folder.or(scratch.as_ref().map(TempDir::path)) {
            let folder = folder.to_str().ok_or(Error::input("--data-dir must be UTF-8"))?;
            flags.push(format!("--data-dir={folder}"));
        }
        let mut host = Self { _scratch: scratch, ..Self::child(flags, &Layer::ALL).await? };
        if !faults.is_empty() {
            let relay = Relay::start(&host.peer).await.map_err(Error::inconclusive)?;
            host.peer = host.relay.insert(relay).peer.clone();
        }
        Ok(host)
    }

    /// Starts a server that acks and discards, at most so many rows in a second.
    pub async fn discarding(limit: Option<NonZeroU64>) -> Result<Self> {
        let limit = limit.map(|rate| format!("--limit={rate}"));
        Self::child(["--discard".to_owned()].into_iter().chain(limit).collect(), &[]).await
    }

    async fn child(flags: Vec<String>, layers: &'static [Layer]) -> Result<Self> {
        let child = ChildServer::start(&[vec!["engine".to_owned()], flags].concat())
            .await
            .map_err(|cause| Error::Inconclusive(format!("cannot start the engine: {cause}")))?;
        let host = Self::running(child.peer.clone());
        Ok(Self { layers, child: Some(child), ..host })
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
            _ => return Err(io::Error::other("it needs Kafka")),
        }
        Ok(())
    }

    /// Undoes that fault.
    pub async fn heal(&mut self, fault: FaultKind) -> io::Result<()> {
        let (child, relay) = self.victim()?;
        match fault {
            FaultKind::Kill => child.restart().await?,
            FaultKind::Freeze => return child.set_frozen(false),
            _ => {}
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
        created
            .await
            .map_err(|error| Error::Inconclusive(self.peer.unreachable("engine", error)))?;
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
