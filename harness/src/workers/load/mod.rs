//! Drives a producer's rows into a target, in an open loop, and measures how that went.
//!
//! The generator makes batches ahead of time, the sender gets them acked, and the meter times both.

mod generator;
mod merge;
mod meter;
mod metrics;
mod reached;
mod schedule;
mod series;
mod stages;
mod visible;

use std::sync::Arc;
use std::time::Duration;

use dwellbench_proto::FleetTime;
use dwellbench_target::{Sender, Sent, SequencedBatch, Target, retrying};
use serde::{Deserialize, Serialize};
use tokio::time::{self, Instant, MissedTickBehavior, sleep_until};

pub use generator::Producer;
pub use merge::Measured;
pub use metrics::{LoadMetrics, Publisher};
pub use reached::{Latencies, Reached};
pub use schedule::{DueTimes, Pace, Speed, Stretch};
pub use stages::ByStage;

use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use generator::Generator;
use meter::Meter;
use schedule::Schedule;
use visible::Visibility;

/// After an interrupt, each batch that is under way gets this long for its ack.
const WINDING_UP: Duration = Duration::from_secs(1);
/// A pipeline has kept up if its last row is visible this soon after the last ack, and within a tenth
/// of the load's own time.
const TOLERATED_LAG: Duration = Duration::from_millis(250);
/// At full speed a fault waits for a report, so they come often.
pub const REPORT_EVERY: Duration = Duration::from_millis(10);
/// Reading the histograms takes the sender's time, so a report's latencies may be this old.
const LATENCIES_EVERY: Duration = Duration::from_millis(250);

/// One part of a load.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// The load starts at the producer's clock, and ends when this one is acked.
    pub until: FleetTime,
    /// Without one there is no schedule: rows go as fast as the target takes them.
    pub pace: Option<Pace>,
    pub batch_rows: usize,
    /// How long the target may leave a batch unacked.
    pub timeout: Duration,
}

/// What came of one producer's load.
pub struct Driven {
    pub measured: Measured,
    /// It can send a further load, unless rows are unanswered or the target has failed.
    pub producer: Option<Producer>,
    /// Why the load ended early, if it did.
    pub outcome: Result<()>,
}

/// Sends the producer's rows as planned, and tells `report` how far it is now and then.
pub async fn drive(
    producer: Producer,
    target: &Arc<dyn Target>,
    plan: &Plan,
    interrupt: &Interrupt,
    report: impl FnMut(&Reached),
) -> Result<Driven> {
    let (start, from, name) = (Instant::now(), producer.clock(), producer.name.clone());
    let (description, has_work) = (target.describe(), producer.has_rows_through(plan.until));
    let sender = Sender::new(Arc::clone(target), &name, plan.timeout);
    let mut generator = Generator::start(producer, plan.clone(), description.limits.interval)?;
    // The schedule starts once the generator is under way.
    let next = generator.next().await;
    let origin = Instant::now();
    let schedule = plan.pace.clone().map(|pace| Schedule { origin, from, pace });
    let mut pump = Pump {
        meter: Meter::new(start, origin, schedule.clone()),
        visibility: Visibility::follow(target, &name, schedule.clone()),
        source: Source { generator, schedule, next },
        sender,
        reporter: Reporter { origin, reached: Reached::default(), latencies_at: None, report },
    };

    let mut outcome = interrupt.guard(pump.run()).await;
    let (last_ack, was_cut_short) = (Instant::now(), outcome == Err(Error::Interrupted));
    if outcome.is_ok() && has_work {
        outcome = interrupt.guard(pump.see_through(&**target, plan)).await;
    }
    // An ack from a queue says nothing of the pipeline that reads it, which may be behind or dead.
    let kept_up = match pump.visibility {
        Some(_) => last_ack.elapsed() < TOLERATED_LAG.min((last_ack - origin) / 10),
        None => !description.pushes_results,
    };
    let can_go_on = outcome.is_ok() || (was_cut_short && pump.wind_up().await);
    pump.reporter.latencies_at = None;
    pump.report();
    let Pump { source, sender, meter, visibility, .. } = pump;
    let mut measured = meter.finish(Instant::now(), sender.oldest(), sender.cuts);
    measured.load.delivery.generator_limited &= kept_up && outcome.is_ok();
    if let Some((latencies, slots, stages)) = visibility.map(|it| it.finish(Instant::now())) {
        (measured.load.latency.visible_us, measured.visible) =
            (Some(latencies.into()), Some(slots));
        measured.stages.merge(stages);
    }
    let producer = if can_go_on { Some(source.generator.finish(source.next).await?) } else { None };
    Ok(Driven { measured, producer, outcome })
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
        if let Some(schedule) = &self.schedule {
            until_due(schedule.due(clock)).await;
        }
        self.next.take()
    }
}

struct Reporter<F> {
    origin: Instant,
    reached: Reached,
    /// When its latencies were last brought up to date.
    latencies_at: Option<Instant>,
    report: F,
}

impl<F: FnMut(&Reached)> Reporter<F> {
    fn report(&mut self, meter: &Meter, sender: &Sender, visibility: Option<&Visibility>) {
        let (now, reached) = (Instant::now(), &mut self.reached);
        if self.latencies_at.is_none_or(|then| now - then >= LATENCIES_EVERY) {
            self.latencies_at = Some(now);
            (reached.ack, reached.visible) =
                (meter.latencies(), visibility.map(Visibility::latencies));
        }
        let unacked = sender.oldest().map(|sent| meter.due(sent));
        let oldest = unacked.into_iter().chain(visibility.and_then(Visibility::oldest_due)).min();
        reached.backlog = now - oldest.unwrap_or(now);
        (reached.rows_acked, reached.connections_lost) = (meter.rows_acked(), sender.cuts);
        reached.elapsed = now - self.origin;
        (self.report)(reached);
    }
}

struct Pump<F> {
    source: Source,
    sender: Sender,
    meter: Meter,
    visibility: Option<Visibility>,
    reporter: Reporter<F>,
}

impl<F: FnMut(&Reached)> Pump<F> {
    async fn run(&mut self) -> Result<()> {
        let (mut full_since, mut has_more, mut ticks) = (None, true, time::interval(REPORT_EVERY));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while has_more || self.sender.oldest().is_some() {
            tokio::select! {
                biased;
                _ = ticks.tick() => self.report(),
                sent = self.sender.next_ack(), if self.sender.oldest().is_some() => {
                    let now = self.acked(&sent?);
                    if let Some(since) = full_since.take_if(|_| self.sender.has_room()) {
                        self.meter.blocked(since..now);
                    }
                }
                batch = self.source.next_due(), if has_more && full_since.is_none() => {
                    has_more = batch.is_some();
                    let Some(batch) = batch else { continue };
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
        Ok(())
    }

    /// Returns the time of the ack.
    fn acked(&mut self, sent: &Sent) -> Instant {
        let now = Instant::now();
        self.meter.acked(sent, now);
        self.reporter.reached.clock = Some(sent.batch.clock);
        now
    }

    fn report(&mut self) {
        if let Some(visibility) = &mut self.visibility {
            visibility.catch_up();
        }
        self.reporter.report(&self.meter, &self.sender, self.visibility.as_ref());
    }

    /// Waits until the rows that were acked are through every layer.
    async fn see_through(&mut self, target: &dyn Target, plan: &Plan) -> Result<()> {
        retrying(plan.timeout, || target.flush()).await?;
        if let Some(visibility) = &mut self.visibility {
            let report =
                |it: &Visibility| self.reporter.report(&self.meter, &self.sender, Some(it));
            visibility.wait(target, plan.until, plan.timeout, report).await?;
        }
        self.meter.through(Instant::now());
        Ok(())
    }

    /// Says whether every batch that was under way has got its ack.
    async fn wind_up(&mut self) -> bool {
        while self.sender.oldest().is_some() {
            let Ok(Ok(sent)) = time::timeout(WINDING_UP, self.sender.next_ack()).await else {
                return false;
            };
            self.acked(&sent);
        }
        true
    }
}
