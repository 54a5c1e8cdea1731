//! Work on one share of the devices, and what a worker keeps between jobs.

use std::sync::Arc;
use std::time::Duration;

use dwellbench_target::{Target, Ticket};
use dwellbench_targets::Address;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::output::Progress;
use crate::workers::load::{Producer, Reached};

/// A job holds all that is needed to do it. An agent knows the kinds in `agent_server::session`.
pub trait Job: Serialize + DeserializeOwned + Send + 'static {
    /// Names it on the wire and in an agent's log.
    const KIND: &str;
    type Done: Serialize + DeserializeOwned + Send + 'static;

    /// Dropping the future stops the work.
    async fn work(&self, state: &mut WorkerState, monitor: &JobMonitor) -> Result<Self::Done>;
}

/// What a worker keeps from one job to the next.
pub struct WorkerState {
    target: Option<Arc<dyn Target>>,
    pub(super) producer: Option<Producer>,
    /// Each device that is being sent takes memory.
    pub(super) max_devices: u32,
}

impl WorkerState {
    pub fn new(max_devices: u32) -> Self {
        Self { target: None, producer: None, max_devices }
    }

    pub(super) fn set_target(&mut self, target: Arc<dyn Target>) {
        (self.target, self.producer) = (Some(target), None);
    }

    pub fn target(&self) -> Result<Arc<dyn Target>> {
        self.target.clone().ok_or(Error::inconclusive("no target was joined"))
    }
}

/// Follows one job while it is being done.
#[derive(Debug, Default)]
pub struct JobMonitor {
    /// Counts devices.
    pub progress: Progress,
    /// How far a load has come.
    pub reached: Mutex<Option<Reached>>,
    stop: watch::Sender<bool>,
}

impl JobMonitor {
    pub(super) fn showing(progress: &Progress) -> Self {
        Self { progress: progress.clone(), ..Self::default() }
    }

    /// Asks a load to wind up, and to say how far it came.
    pub fn stop(&self) {
        self.stop.send_replace(true);
    }

    pub(super) fn interrupt(&self) -> Interrupt {
        self.stop.subscribe().into()
    }
}

/// Gives an agent the run's target.
#[derive(Serialize, Deserialize)]
pub struct Join {
    pub(super) ticket: Ticket,
    pub(super) timeout: Duration,
}

impl Job for Join {
    const KIND: &str = "join";
    type Done = ();

    async fn work(&self, state: &mut WorkerState, _: &JobMonitor) -> Result<()> {
        let address: Address = self.ticket.url.parse().map_err(Error::Input)?;
        state.set_target(address.join_async(&self.ticket, self.timeout).await?);
        Ok(())
    }
}
