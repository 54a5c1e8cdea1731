//! Work on one share of the devices, and the place where it is done.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::output::Progress;
use crate::target::{Target, Ticket};
use crate::workers::load::{Producer, Reached};

/// It says all that is needed to do it. An agent knows the kinds in `agent::session`.
pub trait Job: Serialize + DeserializeOwned + Send + 'static {
    /// Names it on the wire and in an agent's log.
    const KIND: &str;
    type Done: Serialize + DeserializeOwned + Send + 'static;

    /// Dropping the future stops the work.
    async fn work(&self, station: &mut Station, watch: &Watch) -> Result<Self::Done>;
}

/// What a member of a crew keeps from one job to the next.
pub struct Station {
    target: Option<Arc<dyn Target>>,
    pub(super) producer: Option<Producer>,
    /// Each device that is being sent takes memory.
    pub(super) max_devices: u32,
}

impl Station {
    pub fn new(max_devices: u32) -> Self {
        Self { target: None, producer: None, max_devices }
    }

    pub(super) fn aim_at(&mut self, target: Arc<dyn Target>) {
        (self.target, self.producer) = (Some(target), None);
    }

    pub fn target(&self) -> Result<Arc<dyn Target>> {
        self.target.clone().ok_or(Error::inconclusive("no target was joined"))
    }
}

/// Follows one job while it is being done.
#[derive(Debug, Default)]
pub struct Watch {
    /// Counts devices.
    pub progress: Progress,
    /// How far a load has come.
    pub reached: Mutex<Option<Reached>>,
    stop: watch::Sender<bool>,
}

impl Watch {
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
    pub(super) patience: Duration,
}

impl Job for Join {
    const KIND: &str = "join";
    type Done = ();

    async fn work(&self, station: &mut Station, _: &Watch) -> Result<()> {
        self.ticket.join(self.patience).map(|target| station.aim_at(target))
    }
}
