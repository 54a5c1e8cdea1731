//! Drives a producer's rows into a target, in an open loop, and measures how that went.
//!
//! The generator makes batches ahead of time, the sender gets them acked, and the meter times both.

mod generator;
mod merge;
mod meter;
mod schedule;
mod sender;
mod series;
mod visible;

use std::sync::Arc;
use std::time::Duration;

use dwellbench_proto::FleetTime;
use dwellbench_target::{SequencedBatch, Target, retrying};
use serde::{Deserialize, Serialize};
use tokio::time::{self, Instant, sleep_until};

pub use generator::Producer;
pub use merge::Measured;
pub use schedule::{DueTimes, Speed};

use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use generator::Generator;
use meter::Meter;
use schedule::Schedule;
use sender::Sender;
use visible::Visibility;

/// After an interrupt, what is under way gets this long to be acked.
const WINDING_UP: Duration = Duration::from_secs(1);
/// A pipeline has kept up if its last row is visible this soon after the last ack, and within a tenth
/// of the load's own time.
const TOLERATED_LAG: Duration = Duration::from_millis(250);
/// As often as a person can read.
pub const REPORT_EVERY: Duration = Duration::from_millis(100);

/// One part of a load.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// The load starts at the producer's clock, and ends when this one is acked.
    pub until: FleetTime,
    /// Without one there is no schedule: rows go as fast as the target takes them.
    pub speed: Option<Speed>,
    pub batch_rows: usize,
    /// How long the target may leave a batch unacked.
    pub timeout: Duration,
}

/// How far a load has come.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Reached {
    /// Of the last batch acked.
    pub clock: FleetTime,
    pub rows_acked: u64,
    pub elapsed: Duration,
}

/// Sends the producer's rows as planned, and tells `report` how far it is now and then. Returns
/// what was measured, and the producer for a further load or else why this one ended early.
pub async fn drive(
    producer: Producer,
    target: &Arc<dyn Target>,
    plan: Plan,
    interrupt: &Interrupt,
    report: impl FnMut(Reached),
) -> Result<(Measured, Result<Producer>)> {
    let (start, from, name) = (Instant::now(), producer.clock(), producer.name.clone());
    let description = target.describe();
    let sender = Sender::new(Arc::clone(target), &name, plan.timeout);
    let mut generator = Generator::start(producer, plan, description.limits.interval)?;
    // The schedule starts once the generator is under way.
    let next = generator.next().await;
    let origin = Instant::now();
    let schedule = plan.speed.map(|speed| Schedule { origin, from, speed });
    let (meter, source) =
        (Meter::new(start, origin, schedule), Source { generator, schedule, next });
    let visibility = Visibility::follow(target, &name, schedule);
    let mut pump = Pump { source, sender, meter, visibility, origin };

    let mut outcome = interrupt.guard(pump.run(report)).await;
    let last_ack = Instant::now();
    if outcome.is_ok() && from < plan.until {
        outcome = interrupt.guard(pump.see_through(&**target, plan)).await;
    }
    // An ack from a queue says nothing of the pipeline that reads it, which may be behind or dead.
    let kept_up = match pump.visibility {
        Some(_) => last_ack.elapsed() < TOLERATED_LAG.min((last_ack - origin) / 10),
        None => !description.pushes_results,
    };
    if outcome == Err(Error::Interrupted) {
        time::timeout(WINDING_UP, pump.drain()).await.ok();
    }
    let Pump { source, sender, meter, visibility, .. } = pump;
    let mut measured = meter.finish(Instant::now(), sender.oldest(), sender.cuts);
    measured.load.delivery.generator_limited &= kept_up && outcome.is_ok();
    if let Some((latencies, slots)) = visibility.map(|it| it.finish(Instant::now())) {
        (measured.load.latency.visible_us, measured.visible) =
            (Some(latencies.into()), Some(slots));
    }
    let producer = match outcome {
        Ok(()) => source.generator.finish().await,
        Err(error) => Err(error),
    };
    Ok((measured, producer))
}

/// In the unit of the histograms.
pub fn nanos(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// Sleeps until then. A timer alone would round even a time that has passed up to its next step.
pub async fn until_due(due: Instant) {
    if due > Instant::now() {
        sleep_until(due).await;
    }
}

/// The generator's batches, each held until it is due.
struct Source {
    generator: Generator,
    schedule: Option<Schedule>,
    next: Option<SequencedBatch>,
}

impl Source {
    /// Dropping the future loses nothing.
    async fn next_due(&mut self) -> Option<SequencedBatch> {
        if self.next.is_none() {
            self.next = self.generator.next().await;
        }
        let clock = self.next.as_ref()?.clock;
        if let Some(schedule) = self.schedule {
            until_due(schedule.due(clock)).await;
        }
        self.next.take()
    }
}

struct Pump {
    source: Source,
    sender: Sender,
    meter: Meter,
    visibility: Option<Visibility>,
    origin: Instant,
}

impl Pump {
    async fn run(&mut self, mut report: impl FnMut(Reached)) -> Result<()> {
        let (mut reported, mut full_since) = (self.origin, None);
        loop {
            tokio::select! {
                biased;
                sent = self.sender.next_ack(), if self.sender.oldest().is_some() => {
                    let (sent, now) = (sent?, Instant::now());
                    self.meter.acked(&sent, now);
                    if let Some(since) = full_since.take_if(|_| self.sender.has_room()) {
                        self.meter.blocked(since..now);
                    }
                    if now - reported >= REPORT_EVERY {
                        reported = now;
                        let (rows_acked, elapsed) = (self.meter.rows_acked(), now - self.origin);
                        report(Reached { clock: sent.batch.clock, rows_acked, elapsed });
                    }
                }
                batch = self.source.next_due(), if full_since.is_none() => {
                    let Some(batch) = batch else { return self.drain().await };
                    let now = Instant::now();
                    self.meter.sent(&batch, now);
                    if let Some(visibility) = &mut self.visibility {
                        visibility.sent(&batch, now);
                    }
                    self.sender.send(batch, now);
                    full_since = (!self.sender.has_room()).then_some(now);
                }
            }
        }
    }

    /// Waits until the rows that were acked are through every layer.
    async fn see_through(&mut self, target: &dyn Target, plan: Plan) -> Result<()> {
        retrying(plan.timeout, || target.flush()).await?;
        if let Some(visibility) = &mut self.visibility {
            visibility.wait(target, plan.until, plan.timeout).await?;
        }
        self.meter.through(Instant::now());
        Ok(())
    }

    async fn drain(&mut self) -> Result<()> {
        while self.sender.oldest().is_some() {
            let sent = self.sender.next_ack().await?;
            self.meter.acked(&sent, Instant::now());
        }
        Ok(())
    }
}
