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
use crate::runtime;
use crate::source::LoadSource;
use crate::workers::load::{self, DueTimes, Measured, Plan, Producer, REPORT_EVERY, Reached};

/// What came of the workers' load, whole or not.
pub struct Sent {
    pub load: Load,
    pub until_visible: UntilVisible,
    pub due: Due,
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
    /// then. If one share fails, the others wind up. After a whole load, a further one can follow.
    pub async fn send(
        &mut self,
        plan: Plan,
        interrupt: &Interrupt,
        mut report: impl FnMut(Reached),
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
        let (mut noise, mut first_error) = (NoiseCounts::default(), None);
        let (mut interrupted, mut ticks) =
            (pin!(interrupt.clone().raised().fuse()), interval(REPORT_EVERY));
        loop {
            let outcome = tokio::select! {
                biased;
                () = &mut interrupted => Err(Error::Interrupted),
                next = sending.next() => {
                    let Some((nth, done)) = next else { break };
                    done.and_then(|(measured, made)| {
                        times[nth] = Some(measured.due.clone());
                        parts.push(measured);
                        made.map(|made| noise += made)
                    })
                }
                _ = ticks.tick() => {
                    together(&monitors).map(&mut report);
                    continue;
                }
            };
            if let Err(error) = outcome {
                first_error.get_or_insert(error);
                monitors.iter().for_each(JobMonitor::stop);
            }
        }
        let noise = first_error.map_or(Ok(noise), Err);
        let (until_visible, load) = (Measured::take_visible(&mut parts), Measured::merge(parts));
        Ok(Sent { load, until_visible, due: Due { shares, started, times }, noise })
    }
}

/// A fleet has come as far as its slowest share.
fn together(monitors: &[JobMonitor]) -> Option<Reached> {
    let shares: Option<Vec<_>> = monitors.iter().map(|monitor| *monitor.reached.lock()).collect();
    shares?.into_iter().reduce(|a, b| Reached {
        clock: a.clock.min(b.clock),
        rows_acked: a.rows_acked + b.rows_acked,
        elapsed: a.elapsed.max(b.elapsed),
    })
}

impl Worker {
    async fn send(&mut self, plan: Plan, monitor: &JobMonitor) -> Result<<SendLoad as Job>::Done> {
        let done = self.work(&SendLoad(plan), monitor).await;
        let Self::Agent(agent) = self else { return done };
        let (measured, noise) = done?;
        agent.record.rows_acked += measured.load.delivery.rows_acked;
        agent.record.usage.cpu_s += agent.last_job_cpu_s;
        Ok((measured, noise.map_err(|error| agent.blame(&error))))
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

impl Job for SendLoad {
    const KIND: &str = "send";
    type Done = (Measured, Result<NoiseCounts>);

    async fn work(&self, state: &mut WorkerState, monitor: &JobMonitor) -> Result<Self::Done> {
        let (started, target) = (Instant::now(), state.target()?);
        let producer = state.producer.take().ok_or(Error::inconclusive("no device is prepared"))?;
        let report = |reached| *monitor.reached.lock() = Some(reached);
        let (measured, producer) =
            load::drive(producer, &target, self.0, &monitor.interrupt(), report).await?;
        let clock = producer.as_ref().map_or(FleetTime::MIN, Producer::clock);
        let rows_acked = measured.load.delivery.rows_acked;
        report(Reached { clock, rows_acked, elapsed: started.elapsed() });
        let noise = producer.map(|producer| state.producer.insert(producer).noise_counts());
        Ok((measured, noise))
    }
}
