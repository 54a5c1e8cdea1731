//! An engine that a run has started, and the faults that it injects there.

use std::io;

use dwellbench_engine::client::Peer;
use dwellbench_target::{FaultKind, Host, async_trait};
use tempfile::TempDir;

use super::relay::Relay;
use crate::ChildServer;

pub struct EngineHost {
    child: ChildServer,
    /// It stands before a child that will suffer faults, so that the address outlives the child.
    relay: Option<Relay>,
    /// A data folder that is removed after the child has ended.
    _scratch: Option<TempDir>,
}

impl EngineHost {
    pub async fn start(
        arguments: &[String],
        has_faults: bool,
        scratch: Option<TempDir>,
    ) -> io::Result<Self> {
        let child = ChildServer::start(arguments).await?;
        let relay = if has_faults { Some(Relay::start(&child.peer).await?) } else { None };
        Ok(Self { child, relay, _scratch: scratch })
    }

    pub fn peer(&self) -> &Peer {
        self.relay.as_ref().map_or(&self.child.peer, |relay| &relay.peer)
    }

    fn set_reachable(&self, is_reachable: bool) {
        self.relay.iter().for_each(|relay| relay.lead_to(is_reachable.then_some(&self.child.peer)));
    }
}

#[async_trait]
impl Host for EngineHost {
    async fn inject_fault(&mut self, fault: FaultKind) -> io::Result<()> {
        match fault {
            FaultKind::Freeze => return self.child.set_frozen(true),
            FaultKind::Kill => self.child.kill().await?,
            _ => {}
        }
        // After a kill the port is free, and whoever takes it must get no rows.
        self.set_reachable(false);
        Ok(())
    }

    async fn undo_fault(&mut self, fault: FaultKind) -> io::Result<()> {
        match fault {
            FaultKind::Freeze => return self.child.set_frozen(false),
            FaultKind::Kill => self.child.restart().await?,
            _ => {}
        }
        self.set_reachable(true);
        Ok(())
    }

    async fn stop(self: Box<Self>) -> Vec<String> {
        let warning = |status| {
            format!(
                "the engine's process ended early ({status}); if memory ran out, try fewer --devices"
            )
        };
        self.child.stop().await.map(warning).into_iter().collect()
    }
}
