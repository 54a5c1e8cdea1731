//! The workers' load: every share is made ready, all start together, and their figures are merged.

use std::ops::Range;
use std::pin::pin;
use std::time::Duration;

use dwellbench_proto::FleetTime;
use dwellbench_record::{Load, UntilVisible};
use dwellbench_simulator::NoiseCounts;
use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, interval};

use super::{Job, JobMonitor, Shares, Worker, WorkerPool, WorkerState};
use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::output::{Progress, format};
use crate::source::LoadSource;
use crate::workers::load::{self, ByStage, Driven, DueTimes, Measured, Plan, Producer};
use crate::workers::load::{REPORT_EVERY, Reached};
use crate::{machine, runtime};

/// The memory of a simulated device, with the rows that it has made ahead.
pub const BYTES_PER_DEVICE: u64 = 400;

/// What came of the workers' load, whole or not.
pub struct Sent {
    pub load: Load,
    pub until_visible: UntilVisible,
    pub stages: ByStage,
    pub due: Due,
    /// If every share can send a further load, the greatest clock up to which one has made batches.
    pub made_through: Option<FleetTime>,
    /// The noise made so far, or why the load ended early.
    pub noise: Result<NoiseCounts>,
}

/// When each instant of fleet time was due, on this process's clock. Each share has its own.
#[derive(Debug)]
pub struct Due {
    shares: Shares,
    /// When the workers were told to start. The way of that order to an agent is left out, so a
    /// latency from these times is too long by that much, and never too short.
    started: Instant,
    times: Vec<Option<DueTimes>>,
}

impl Due {
    pub fn of(&self, device_id: &str, time: FleetTime) -> Option<Instant> {
        Some(self.started + self.times[self.shares.locate(device_id).0].as_ref()?.of(time)?)
    }
}

impl WorkerPool {
    /// Sets the devices up at the start of their load. Call it after [`join`](Self::join).
    pub async fn prepare(&mut self, source: &LoadSource, timeout: Duration) -> Result<()> {
        let shares = self.divide(source);
        let mut jobs = Vec::new();
        for (nth, (worker, devices)) in self.workers.iter_mut().zip(shares.ranges()).enumerate() {
            let mut agent = None;
            if let Worker::Agent(remote) = worker.get_mut() {
                remote.record.devices = devices.end - devices.start;
                agent = Some(nth + 1);
            }
            jobs.push(Prepare { source: source.clone(), devices, agent, timeout });
        }
        self.work(&jobs, &Progress::default()).await?;
        self.prepared = Some(shares);
        Ok(())
    }

    /// Sends the prepared devices' rows as planned, and tells `report` how far they are now and
    /// then. If one share fails or `report` does, they all wind up.
    pub async fn send(
        &mut self,
        plan: &Plan,
        interrupt: &Interrupt,
        mut report: impl FnMut(&Reached) -> Result<()>,
    ) -> Result<Sent> {
        let shares = self.prepared.clone().ok_or(Error::inconclusive("no device is prepared"))?;
        let monitors: Vec<_> = shares.ranges().map(|_| JobMonitor::default()).collect();
        let started = Instant::now();
        let workers = self.workers.iter_mut().zip(&monitors).enumerate();
        let mut sending: FuturesUnordered<_> = workers
            .map(|(nth, (worker, monitor))| async move {
                (nth, worker.get_mut().send(plan, monitor).await)
            })
            .collect();
        let (mut parts, mut times) = (Vec::new(), vec![None; monitors.len()]);
        let (mut stages, mut made_through) = (ByStage::default(), Vec::new());
        let (mut noise, mut first_error) = (NoiseCounts::default(), None);
        let (mut interrupted, mut ticks) =
            (pin!(interrupt.clone().raised().fuse()), interval(REPORT_EVERY));
        loop {
            let outcome = tokio::select! {
                biased;
                () = &mut interrupted => Err(Error::Interrupted),
                next = sending.next() => {
                    let Some((nth, done)) = next else { break };
                    done.and_then(|ShareSent { mut measured, made_through: clock, noise: made }| {
                        stages.merge(std::mem::take(&mut measured.stages));
                        made_through.extend(clock);
                        times[nth] = Some(measured.due.clone());
                        parts.push(measured);
                        made.map(|made| noise += made)
                    })
                }
                _ = ticks.tick() => together(&monitors).as_ref().map_or(Ok(()), &mut report),
            };
            if let Err(error) = outcome {
                first_error.get_or_insert(error);
                monitors.iter().for_each(JobMonitor::stop);
            }
        }
        // The load is over, so there is nothing left for the last report to stop.
        together(&monitors).as_ref().map(report);
        let can_go_on = made_through.len() == monitors.len();
        let made_through = made_through.into_iter().max().filter(|_| can_go_on);
        let noise = first_error.map_or(Ok(noise), Err);
        let (until_visible, load) = (Measured::take_visible(&mut parts), Measured::merge(parts));
        let due = Due { shares, started, times };
        Ok(Sent { load, until_visible, stages, due, made_through, noise })
    }
}

/// Returns `None` until every share has reported.
fn together(monitors: &[JobMonitor]) -> Option<Reached> {
    let (first, others) = monitors.split_first()?;
    let first = first.reached.lock().clone()?;
    let first = Reached { shares: vec![(first.rows_acked, first.backlog)], ..first };
    others.iter().try_fold(first, |mut all, share| {
        let share = share.reached.lock();
        all.shares.push(share.as_ref().map(|share| (share.rows_acked, share.backlog))?);
        Some(all.beside(share.as_ref()?))
    })
}

impl Worker {
    async fn send(&mut self, plan: &Plan, monitor: &JobMonitor) -> Result<ShareSent> {
        let done = self.work(&SendLoad(plan.clone()), monitor).await;
        let Self::Agent(agent) = self else { return done };
        let done = done?;
        agent.record.rows_acked += done.measured.load.delivery.rows_acked;
        agent.record.usage.cpu_s += agent.last_job_cpu_s;
        Ok(ShareSent { noise: done.noise.map_err(|error| agent.blame(&error)), ..done })
    }
}

/// Makes a share's producer.
#[derive(Serialize, Deserialize)]
pub struct Prepare {
    source: LoadSource,
    devices: Range<u32>,
    /// Counts from 1.
    agent: Option<usize>,
    timeout: Duration,
}

impl Job for Prepare {
    const KIND: &str = "prepare";
    type Done = ();

    async fn work(&self, state: &mut WorkerState, _: &JobMonitor) -> Result<()> {
        let (source, devices) = (self.source.clone(), self.devices.clone());
        if devices.len() > state.max_devices as usize {
            let [asked, most] = [devices.len() as u64, state.max_devices.into()].map(format::count);
            return Err(Error::Input(format!(
                "its share has {asked} devices, and it takes {most}; add agents, or raise its \
                 --max-devices"
            )));
        }
        let (needed, free) =
            (devices.len() as u64 * BYTES_PER_DEVICE, machine::memory().free_bytes);
        if self.agent.is_some() && needed > free {
            let [needed, free] = [needed, free].map(format::bytes);
            let problem =
                format!("its share would take about {needed} of memory, and {free} are free");
            return Err(Error::Input(format!("{problem}; add agents")));
        }
        // A million devices take a while to set up, in which Ctrl-C must still be heard.
        let stream = runtime::blocking(move |_| source.stream(devices)).await?;
        let name = self.agent.map_or("harness".to_owned(), |nth| format!("agent-{nth}"));
        let mut producer = Producer::new(&name, stream);
        if self.agent.is_some() {
            producer.introduce(state.target()?, self.timeout).await?;
        }
        state.producer = Some(producer);
        Ok(())
    }
}

/// Sends one part of a share's load.
#[derive(Serialize, Deserialize)]
pub struct SendLoad(Plan);

/// What came of one share's load. Its parts are those of [`Sent`].
#[derive(Serialize, Deserialize)]
pub struct ShareSent {
    measured: Measured,
    made_through: Option<FleetTime>,
    noise: Result<NoiseCounts>,
}

impl Job for SendLoad {
    const KIND: &str = "send";
    type Done = ShareSent;

    async fn work(&self, state: &mut WorkerState, monitor: &JobMonitor) -> Result<ShareSent> {
        let target = state.target()?;
        let producer = state.producer.take().ok_or(Error::inconclusive("no device is prepared"))?;
        let report = |reached: &Reached| *monitor.reached.lock() = Some(reached.clone());
        let Driven { measured, producer, outcome } =
            load::drive(producer, &target, &self.0, &monitor.interrupt(), report).await?;
        let made_through = producer.as_ref().map(Producer::clock);
        let noise = outcome.map(|()| producer.as_ref().map(Producer::noise_counts));
        state.producer = producer;
        Ok(ShareSent { measured, made_through, noise: noise.map(Option::unwrap_or_default) })
    }
}
