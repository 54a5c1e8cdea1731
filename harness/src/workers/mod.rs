//! Who sends and checks a fleet's devices: this process alone, or some agents.
//!
//! The devices are divided into [`Shares`], one for each member of the crew. All work on a share is
//! a [`Job`], which is the same code wherever it runs; for an agent it merely crosses the [`wire`].
//! What concerns the whole fleet, such as its feed or a timed query, stays with the coordinator, so
//! that a target has the same readers however many agents there are.

mod args;
mod job;
pub mod load;
mod remote;
mod sending;
mod shares;
pub mod wire;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use dwellbench_record::Agent;
use futures::future::try_join_all;
use tokio::sync::Mutex;

pub use args::AgentArgs;
pub use job::{Job, Join, Station, Watch};
pub use sending::{Due, Prepare, Stretch};
pub use shares::Shares;

use crate::connect::Peer;
use crate::error::{Error, Result};
use crate::output::Progress;
use crate::scenario::Scenario;
use crate::target::Target;
use remote::Remote;

/// Its agents stop what they are doing when it is dropped.
pub struct Crew {
    /// At least one.
    members: Vec<Mutex<Member>>,
    /// The devices that are ready to be sent.
    prepared: Option<Shares>,
}

enum Member {
    Here(Box<Station>),
    Away(Box<Remote>),
}

impl Member {
    async fn work<J: Job>(&mut self, job: &J, watch: &Watch) -> Result<J::Done> {
        match self {
            Self::Here(station) => job.work(station, watch).await,
            Self::Away(agent) => agent.order(job, watch).await,
        }
    }
}

impl Crew {
    /// Without agents, this process is the crew.
    pub async fn gather(agents: &[Peer], patience: Duration) -> Result<Self> {
        let agents =
            try_join_all(agents.iter().map(|peer| Remote::connect(peer, patience))).await?;
        let away = agents.into_iter().map(|agent| Mutex::new(Member::Away(Box::new(agent))));
        let mut members: Vec<_> = away.collect();
        if members.is_empty() {
            members.push(Mutex::new(Member::Here(Box::new(Station::new(u32::MAX)))));
        }
        Ok(Self { members, prepared: None })
    }

    /// From now on the crew sends to this target, and asks it.
    pub async fn join(&mut self, target: &Arc<dyn Target>, patience: Duration) -> Result<()> {
        let join = async |member: &mut Mutex<Member>| match member.get_mut() {
            Member::Here(station) => {
                station.aim_at(Arc::clone(target));
                Ok(())
            }
            Member::Away(agent) => {
                let ticket = target.ticket();
                let ticket = ticket.ok_or(Error::input("--agents cannot share this target"))?;
                agent.order(&Join { ticket, patience }, &Watch::default()).await
            }
        };
        try_join_all(self.members.iter_mut().map(join)).await.map(drop)
    }

    /// Divides some of a scenario's devices. The same devices are always divided alike.
    pub fn divide(&self, scenario: &Scenario, devices: &Range<u32>) -> Shares {
        Shares::new(&scenario.fleet, devices, self.members.len())
    }

    /// Has each job done by the member in its place, all at once. `progress` counts for them all.
    pub async fn work<J: Job>(&self, jobs: &[J], progress: &Progress) -> Result<Vec<J::Done>> {
        try_join_all(self.members.iter().zip(jobs).map(|(member, job)| async move {
            member.lock().await.work(job, &Watch::showing(progress)).await
        }))
        .await
    }

    /// Lets the agents go, and says what each has done.
    pub fn disband(self) -> Vec<Agent> {
        let record = |member: Mutex<Member>| match member.into_inner() {
            Member::Here(_) => None,
            Member::Away(agent) => Some(agent.record),
        };
        self.members.into_iter().filter_map(record).collect()
    }
}
