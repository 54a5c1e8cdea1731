//! An agent, as its coordinator sees it.

use std::fmt::Display;
use std::pin::pin;
use std::time::Duration;

use dwellbench_proto::pb::{self, agent_client::AgentClient};
use dwellbench_record::{Agent, Machine};
use futures::{FutureExt, stream};
use tokio::time::{sleep_until, timeout};
use tonic::Code;

use super::wire::{self, Finished, Inbox, Letter, Outbox, Status};
use super::{Job, Watch};
use crate::connect::Peer;
use crate::error::{Error, Result};
use crate::output::format;
use crate::target::{FIRST_CONTACT_PATIENCE, Retry, TargetError};

/// A session with an agent. It ends when this is dropped.
pub struct Remote {
    orders: Outbox,
    reports: Inbox,
    pub record: Agent,
    pub last_job_cpu_s: f64,
}

impl Remote {
    pub async fn connect(peer: &Peer, patience: Duration) -> Result<Self> {
        let silence = wire::longest_silence(patience);
        // A channel notices a silence within half its patience.
        let mut client = AgentClient::new(peer.channel(2 * silence)?);
        let unreachable = |cause: &dyn Display| {
            let cause = format!("the agent {peer} cannot be reached: {cause}");
            Error::Inconclusive(peer.unreachable("agent", cause))
        };
        let refused = |cause| Error::Inconclusive(format!("the agent {peer} refused: {cause}"));
        let mut retry = Retry::new(FIRST_CONTACT_PATIENCE);
        let (orders, mut reports) = loop {
            let (orders, queued) = Outbox::open();
            orders.send(Letter::write(wire::HELLO, &silence)?);
            let beating = stream::unfold(queued, |mut queued| async move {
                let next = timeout(wire::HEARTBEAT, queued.recv()).await;
                Some((next.unwrap_or_else(|_| Some(pb::AgentMessage::default()))?, queued))
            });
            let opened = timeout(wire::HANDSHAKE, Box::pin(client.work(beating))).await;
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
        Ok(Self {
            orders,
            reports,
            record: Agent::new(peer.to_string(), machine),
            last_job_cpu_s: 0.0,
        })
    }

    /// Has the job done there, and passes on to `watch` what the agent tells of it.
    pub async fn order<J: Job>(&mut self, job: &J, watch: &Watch) -> Result<J::Done> {
        self.orders.send(Letter::write(J::KIND, job).map_err(|error| self.blame(&error))?);
        let finished = self.follow(watch).await.map_err(|cause| {
            self.record.lost = true;
            Error::Inconclusive(format!("the agent {} was lost: {cause}", self.record.address))
        });
        let Finished { done, usage } = finished?;
        self.record.usage.peak_resident_bytes = usage.peak_resident_bytes;
        self.last_job_cpu_s = usage.cpu_s;
        done.map_err(|error| self.blame(&error))
    }

    async fn follow<Done>(&mut self, watch: &Watch) -> Result<Finished<Done>>
    where
        Done: serde::de::DeserializeOwned + Send + 'static,
    {
        let (mut stopped, mut counted) = (pin!(watch.interrupt().raised().fuse()), 0);
        loop {
            let letter = tokio::select! {
                letter = self.reports.next() => letter?,
                () = &mut stopped => {
                    self.orders.send(Letter::write(wire::STOP, &())?);
                    continue;
                }
            };
            if letter.kind != wire::STATUS {
                return letter.read().await;
            }
            let Status { devices, reached } = letter.read().await?;
            watch.progress.advance(devices.saturating_sub(counted));
            counted = devices;
            *watch.reached.lock() = reached;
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
