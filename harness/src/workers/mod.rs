//! Who sends and checks a fleet's devices: this process alone, or some agents.
//!
//! The devices are divided into [`Shares`], one for each worker. All work on a share is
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

use std::sync::Arc;
use std::time::Duration;

use dwellbench_engine::client::Peer;
use dwellbench_record::Agent;
use dwellbench_target::Target;
use futures::future::try_join_all;
use tokio::sync::Mutex;

pub use args::AgentArgs;
pub use job::{Job, JobMonitor, Join, WorkerState};
pub use sending::{BYTES_PER_DEVICE, Due, Prepare, SendLoad};
pub use shares::Shares;

use crate::error::{Error, Result};
use crate::output::Progress;
use crate::source::LoadSource;
use remote::Remote;

/// Its agents stop what they are doing when it is dropped.
pub struct WorkerPool {
    /// There is at least one.
    workers: Vec<Mutex<Worker>>,
    /// The devices that are ready to be sent.
    prepared: Option<Shares>,
}

enum Worker {
    Local(Box<WorkerState>),
    Agent(Box<Remote>),
}

impl Worker {
    async fn work<J: Job>(&mut self, job: &J, monitor: &JobMonitor) -> Result<J::Done> {
        match self {
            Self::Local(state) => job.work(state, monitor).await,
            Self::Agent(agent) => agent.run(job, monitor).await,
        }
    }
}

impl WorkerPool {
    /// Without agents, this process is the only worker.
    pub async fn connect(agents: &[Peer], timeout: Duration) -> Result<Self> {
        let agents = try_join_all(agents.iter().map(|peer| Remote::connect(peer, timeout))).await?;
        let agents = agents.into_iter().map(|agent| Mutex::new(Worker::Agent(Box::new(agent))));
        let mut workers: Vec<_> = agents.collect();
        if workers.is_empty() {
            workers.push(Mutex::new(Worker::Local(Box::new(WorkerState::new(u32::MAX)))));
        }
        Ok(Self { workers, prepared: None })
    }

    /// From now on the workers send to this target, and ask it.
    pub async fn join(&mut self, target: &Arc<dyn Target>, timeout: Duration) -> Result<()> {
        let join = async |worker: &mut Mutex<Worker>| match worker.get_mut() {
            Worker::Local(state) => {
                state.set_target(Arc::clone(target));
                Ok(())
            }
            Worker::Agent(agent) => {
                let ticket = target.describe().ticket;
                let ticket = ticket.ok_or(Error::input("--agents cannot share this target"))?;
                agent.run(&Join { ticket, timeout }, &JobMonitor::default()).await
            }
        };
        try_join_all(self.workers.iter_mut().map(join)).await.map(drop)
    }

    /// Divides the devices. The same devices are always divided alike.
    pub fn divide(&self, source: &LoadSource) -> Shares {
        Shares::new(source, self.workers.len())
    }

    /// Has each job done by the worker in its place, all at once. `progress` counts for them all.
    pub async fn work<J: Job>(&self, jobs: &[J], progress: &Progress) -> Result<Vec<J::Done>> {
        try_join_all(self.workers.iter().zip(jobs).map(|(worker, job)| async move {
            worker.lock().await.work(job, &JobMonitor::showing(progress)).await
        }))
        .await
    }

    /// Lets the agents go, and says what each has done.
    pub fn close(self) -> Vec<Agent> {
        let record = |worker: Mutex<Worker>| match worker.into_inner() {
            Worker::Local(_) => None,
            Worker::Agent(agent) => Some(agent.record),
        };
        self.workers.into_iter().filter_map(record).collect()
    }
}
