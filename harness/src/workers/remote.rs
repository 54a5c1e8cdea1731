//! An agent, as its coordinator sees it.

use std::fmt::Display;
use std::pin::pin;
use std::time::Duration;

use dwellbench_engine::client::Peer;
use dwellbench_proto::pb::{self, agent_client::AgentClient};
use dwellbench_record::{Agent, Machine};
use dwellbench_target::{Retry, TargetError};
use futures::{FutureExt, stream};
use tokio::time::{self, sleep_until};
use tonic::Code;

use super::wire::{self, Finished, Inbox, Message, Outbox, Status};
use super::{Job, JobMonitor};
use crate::error::{Error, Result};
use crate::output::format;

/// A session with an agent. It ends when this is dropped.
pub struct Remote {
    orders: Outbox,
    reports: Inbox,
    pub record: Agent,
    pub last_job_cpu_s: f64,
}

impl Remote {
    pub async fn connect(peer: &Peer, timeout: Duration) -> Result<Self> {
        let silence = wire::longest_silence(timeout);
        // A channel notices a silence within half its timeout.
        let mut client = AgentClient::new(peer.channel(2 * silence)?);
        let unreachable = |cause: &dyn Display| {
            let cause = format!("the agent {peer} cannot be reached: {cause}");
            Error::Inconclusive(peer.unreachable("agent", cause))
        };
        let refused = |cause| Error::Inconclusive(format!("the agent {peer} refused: {cause}"));
        let mut retry = Retry::new(Retry::FIRST_CONTACT);
        let (orders, mut reports) = loop {
            let (orders, queued) = Outbox::open();
            orders.send(Message::write(wire::HELLO, &silence)?);
            let beating = stream::unfold(queued, |mut queued| async move {
                let next = time::timeout(wire::HEARTBEAT, queued.recv()).await;
                Some((next.unwrap_or_else(|_| Some(pb::AgentMessage::default()))?, queued))
            });
            let opened = time::timeout(wire::HANDSHAKE, Box::pin(client.work(beating))).await;
            let waited = |_| format!("it did not answer for {}", format::wall(wire::HANDSHAKE));
            let failure = match opened.map_err(waited).map_err(|cause| unreachable(&cause))? {
                Ok(reports) => break (orders, Inbox::new(reports.into_inner())),
                Err(status) if status.code() == Code::Unimplemented => {
                    return Err(unreachable(&"another kind of server is there"));
                }
                Err(status) => TargetError::from(status),
            };
            if let TargetError::Refused(cause) = failure {
                return Err(refused(cause));
            }
            sleep_until(retry.after(failure.clone()).map_err(|_| unreachable(&failure))?).await;
        };
        let welcome = async { reports.next().await?.read::<Machine>().await };
        let machine = welcome.await.map_err(|error| unreachable(&error))?;
        let record = Agent::new(peer.to_string(), machine);
        Ok(Self { orders, reports, record, last_job_cpu_s: 0.0 })
    }

    /// Has the job done there, and passes on to `monitor` what the agent tells of it.
    pub async fn run<J: Job>(&mut self, job: &J, monitor: &JobMonitor) -> Result<J::Done> {
        self.orders.send(Message::write(J::KIND, job).map_err(|error| self.blame(&error))?);
        let finished = self.follow::<J>(monitor).await.map_err(|cause| {
            self.record.lost = true;
            Error::Inconclusive(format!("the agent {} was lost: {cause}", self.record.address))
        });
        let Finished { done, usage } = finished?;
        self.record.usage.peak_resident_bytes = usage.peak_resident_bytes;
        self.last_job_cpu_s = usage.cpu_s;
        done.map_err(|error| self.blame(&error))
    }

    async fn follow<J: Job>(&mut self, monitor: &JobMonitor) -> Result<Finished<J::Done>> {
        let (mut stopped, mut counted) = (pin!(monitor.interrupt().raised().fuse()), 0);
        loop {
            let message = tokio::select! {
                message = self.reports.next() => message?,
                () = &mut stopped => {
                    self.orders.send(Message::write(wire::STOP, &())?);
                    continue;
                }
            };
            if message.kind != wire::STATUS {
                return message.read().await;
            }
            let Status { devices, reached } = message.read().await?;
            monitor.progress.advance(devices.saturating_sub(counted));
            counted = devices;
            *monitor.reached.lock() = reached;
        }
    }

    /// Names the agent in what went wrong there.
    pub fn blame(&self, error: &Error) -> Error {
        let agent = &self.record.address;
        Error::Inconclusive(match error {
            Error::Interrupted => format!("the agent {agent} was told to shut down"),
            _ => format!("the agent {agent}: {error}"),
        })
    }
}
