//! Times rows until queries see them, on a target whose ack does not mean that.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use dwellbench_proto::FleetTime;
use dwellbench_proto::histogram::{self, Histogram};
use dwellbench_target::{Retry, SequencedBatch, Target, TargetError};
use futures::StreamExt;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::schedule::Schedule;
use super::series::{Series, Slots};
use super::{ByStage, Latencies, nanos};
use crate::error::{Error, Result};

/// Between two attempts to follow a target that is away.
const PAUSE: Duration = Duration::from_millis(20);

/// Rows that were due together, and are visible once the target's clock reaches `arrival`.
struct Unseen {
    arrival: FleetTime,
    due: Instant,
    rows: u64,
}

/// Follows what a target makes visible. Dropping it ends the following.
pub struct Visibility {
    heard: UnboundedReceiver<Result<(FleetTime, Instant), TargetError>>,
    _following: JoinSet<()>,
    refusal: Option<TargetError>,
    schedule: Option<Schedule>,
    unseen: VecDeque<Unseen>,
    through: FleetTime,
    /// It has one sample for each row that became visible.
    latencies: Series,
    stages: ByStage,
}

impl Visibility {
    /// Returns `None` if the target's ack means visible.
    pub fn follow(
        target: &Arc<dyn Target>,
        producer: &str,
        schedule: Option<Schedule>,
    ) -> Option<Self> {
        let mut next = Some(target.visibility()?.visible(producer));
        let (target, producer) = (Arc::clone(target), producer.to_owned());
        let ((tell, heard), mut following) = (unbounded_channel(), JoinSet::new());
        following.spawn(async move {
            while let Some(mut clocks) = next {
                while let Some(clock) = clocks.next().await {
                    match clock {
                        Ok(clock) => drop(tell.send(Ok((clock, Instant::now())))),
                        Err(TargetError::Lost(_)) => break,
                        Err(refusal) => return drop(tell.send(Err(refusal))),
                    }
                }
                sleep(PAUSE).await;
                next = target.visibility().map(|target| target.visible(&producer));
            }
        });
        Some(Self {
            heard,
            _following: following,
            refusal: None,
            schedule,
            unseen: VecDeque::new(),
            through: FleetTime::MIN,
            latencies: Series::new(Instant::now()),
            stages: ByStage::default(),
        })
    }

    /// Takes in what the target has said since the last time.
    pub fn catch_up(&mut self) {
        while let Ok(heard) = self.heard.try_recv() {
            self.hear(heard);
        }
    }

    pub fn latencies(&self) -> Latencies {
        self.latencies.latencies()
    }

    /// Returns when the oldest row was due that is not visible yet.
    pub fn oldest_due(&self) -> Option<Instant> {
        self.unseen.front().map(|oldest| oldest.due)
    }

    pub fn sent(&mut self, batch: &SequencedBatch, now: Instant) {
        let SequencedBatch { rows: batch, clock, .. } = batch;
        self.catch_up();
        for arrival in (0..batch.len()).map(|row| batch.arrival(row).unwrap_or(*clock)) {
            let due = self.schedule.as_ref().map_or(now, |schedule| schedule.due(arrival));
            // A batch becomes visible whole, so rows wait for its clock at least.
            let arrival = arrival.max(*clock);
            match self.unseen.back_mut() {
                Some(last) if (last.arrival, last.due) == (arrival, due) => last.rows += 1,
                _ => self.unseen.push_back(Unseen { arrival, due, rows: 1 }),
            }
        }
    }

    /// Waits until all is visible through `until`. The timeout is for each step towards that.
    pub async fn wait(
        &mut self,
        target: &dyn Target,
        until: FleetTime,
        timeout: Duration,
        mut report: impl FnMut(&Self),
    ) -> Result<()> {
        let mut retry = Retry::new(timeout);
        while self.through < until {
            if let Some(refusal) = self.refusal.take() {
                retry.after(refusal)?;
            }
            let (before, heard) =
                (self.through, retry.waiting_for(target, self.heard.recv()).await?);
            self.hear(heard.ok_or(Error::inconclusive("the target did not say what is visible"))?);
            if self.through > before {
                retry.restart();
            }
            report(self);
        }
        Ok(())
    }

    /// Returns all latencies, and how they went over time and by stage.
    pub fn finish(self, now: Instant) -> (Histogram, Slots, ByStage) {
        let oldest_due = self.oldest_due();
        let (all, slots) = self.latencies.finish(now, oldest_due);
        (all, slots, self.stages)
    }

    fn hear(&mut self, heard: Result<(FleetTime, Instant), TargetError>) {
        let (clock, at) = match heard {
            Ok(heard) => heard,
            Err(refusal) => return self.refusal = Some(refusal),
        };
        self.through = self.through.max(clock);
        while let Some(Unseen { due, rows, .. }) = self.unseen.pop_front_if(|u| u.arrival <= clock)
        {
            let latency = nanos(at.saturating_duration_since(due));
            histogram::record(self.latencies.slot(at, due), latency, rows);
            if let Some(stage) = self.schedule.as_ref().and_then(|it| it.stage_at(due)) {
                self.stages.record_visible(stage, latency, rows);
            }
        }
    }
}
