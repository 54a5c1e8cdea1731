//! Makes batches on a thread of its own, a bounded way ahead of the sender.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use dwellbench_proto::{BatchBuilder, FleetTime, Span};
use dwellbench_simulator::NoiseCounts;
use dwellbench_target::{SequencedBatch, Target};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::Plan;
use crate::error::{Error, Result};
use crate::source::RowStream;
use dwellbench_target::Sender;

/// In a silence the clock is sent this often, so that changes settle without a further row.
const LONGEST_SILENCE: Duration = Duration::from_millis(5);
/// At full speed, few enough rows wait that they are still in cache when they are sent.
const ROWS_AHEAD_AT_MAX: usize = 1 << 15;
/// On a schedule, enough rows wait to hide a pause of the generator's thread.
const ROWS_AHEAD_PACED: usize = 1 << 19;
const MOST_BATCHES_AHEAD: usize = 128;

/// Some devices' rows, and how many batches of them were made. It can be driven again and again.
pub struct Producer {
    pub name: String,
    stream: Box<dyn RowStream>,
    sequence: u64,
    /// A load that was stopped had made these, and not sent them.
    unsent: VecDeque<SequencedBatch>,
}

impl Producer {
    /// Each producer of a target needs a name of its own.
    pub fn new(name: &str, stream: Box<dyn RowStream>) -> Self {
        Self { name: name.to_owned(), stream, sequence: 0, unsent: VecDeque::new() }
    }

    /// Every arrival up to this time is in a batch.
    pub fn clock(&self) -> FleetTime {
        self.stream.clock()
    }

    pub(super) fn has_rows_through(&self, until: FleetTime) -> bool {
        self.clock() < until || !self.unsent.is_empty()
    }

    /// Exact once the fleet's end is reached.
    pub fn noise_counts(&self) -> NoiseCounts {
        self.stream.noise_counts()
    }

    /// Sends its clock without a row. A target goes by the least clock of the producers that it
    /// knows, so each of several must be known before any of them starts.
    pub async fn introduce(&mut self, target: Arc<dyn Target>, timeout: Duration) -> Result<()> {
        let (mut sender, batch) =
            (Sender::new(target, &self.name, timeout), BatchBuilder::default().finish());
        self.sequence += 1;
        sender.send(SequencedBatch::new(self.sequence, self.clock(), batch), Instant::now());
        Ok(sender.next_ack().await.map(drop)?)
    }

    /// The last batch's clock is `plan.until`, whether or not it has rows.
    fn next_batch(
        &mut self,
        plan: &Plan,
        from: FleetTime,
        tick: Duration,
    ) -> Option<SequencedBatch> {
        let clock = self.clock();
        if clock >= plan.until || !self.unsent.is_empty() {
            return self.unsent.pop_front();
        }
        let until = plan.pace.as_ref().map_or(plan.until, |pace| {
            let now = Duration::from_nanos(pace.wall_ns(clock.since(from)));
            let after = |wall| (from + pace.fleet(now + wall)).max(clock + Span::from_micros(1));
            let next_row = self.stream.next_arrival().unwrap_or(FleetTime::MAX);
            next_row.min(after(LONGEST_SILENCE)).max(after(tick))
        });
        let batch = self.stream.next_batch(until.min(plan.until), plan.batch_rows);
        self.sequence += 1;
        Some(SequencedBatch::new(self.sequence, self.clock(), batch))
    }
}

/// A producer at work. Its thread ends when this is dropped.
pub struct Generator {
    batches: mpsc::Receiver<SequencedBatch>,
    done: oneshot::Receiver<Producer>,
}

impl Generator {
    pub fn start(mut producer: Producer, plan: Plan, tick: Duration) -> Result<Self> {
        let rows_ahead = if plan.pace.is_some() { ROWS_AHEAD_PACED } else { ROWS_AHEAD_AT_MAX };
        let (ahead, batches) =
            mpsc::channel((rows_ahead / plan.batch_rows).clamp(2, MOST_BATCHES_AHEAD));
        let (hand_back, done) = oneshot::channel();
        let generate = move || {
            let from = producer.clock();
            while let Some(batch) = producer.next_batch(&plan, from, tick) {
                if let Err(refused) = ahead.blocking_send(batch) {
                    producer.unsent.push_front(refused.0);
                    break;
                }
            }
            hand_back.send(producer).ok();
        };
        let thread = thread::Builder::new().name("generator".to_owned());
        thread.spawn(generate).map_err(Error::inconclusive)?;
        Ok(Self { batches, done })
    }

    pub async fn next(&mut self) -> Option<SequencedBatch> {
        self.batches.recv().await
    }

    /// Hands the producer back. Its next load begins with `unsent`, and the batches behind that.
    pub async fn finish(mut self, unsent: Option<SequencedBatch>) -> Result<Producer> {
        self.batches.close();
        let mut unsent = VecDeque::from_iter(unsent);
        while let Some(batch) = self.batches.recv().await {
            unsent.push_back(batch);
        }
        let stopped = |_| Error::inconclusive("the generator stopped early");
        let mut producer = self.done.await.map_err(stopped)?;
        unsent.append(&mut producer.unsent);
        Ok(Producer { unsent, ..producer })
    }
}
