//! Makes batches on a thread of its own, a bounded way ahead of the sender.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use dwellbench_proto::{BatchBuilder, FleetTime};
use dwellbench_simulator::NoiseCounts;
use dwellbench_target::{SequencedBatch, Target};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::Plan;
use super::sender::Sender;
use crate::error::{Error, Result};
use crate::source::RowStream;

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
}

impl Producer {
    /// Each producer of a target needs a name of its own.
    pub fn new(name: &str, stream: Box<dyn RowStream>) -> Self {
        Self { name: name.to_owned(), stream, sequence: 0 }
    }

    /// Every arrival up to this time is in a batch.
    pub fn clock(&self) -> FleetTime {
        self.stream.clock()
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
        sender.next_ack().await.map(drop)
    }

    /// The last batch's clock is `plan.until`, whether or not it has rows.
    fn next_batch(&mut self, plan: &Plan, tick: Duration) -> Option<SequencedBatch> {
        let clock = self.clock();
        if clock >= plan.until {
            return None;
        }
        let until = plan.speed.map_or(plan.until, |speed| {
            let next_row = self.stream.next_arrival().unwrap_or(FleetTime::MAX);
            next_row
                .clamp(clock + speed.fleet(tick), clock + speed.fleet(LONGEST_SILENCE.max(tick)))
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
        let rows_ahead = plan.speed.map_or(ROWS_AHEAD_AT_MAX, |_| ROWS_AHEAD_PACED);
        let (ahead, batches) =
            mpsc::channel((rows_ahead / plan.batch_rows).clamp(2, MOST_BATCHES_AHEAD));
        let (hand_back, done) = oneshot::channel();
        let generate = move || {
            while let Some(batch) = producer.next_batch(&plan, tick) {
                if ahead.blocking_send(batch).is_err() {
                    return;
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

    /// Hands the producer back, once [`next`](Self::next) has given the last batch.
    pub async fn finish(self) -> Result<Producer> {
        self.done.await.map_err(|_| Error::inconclusive("the generator stopped early"))
    }
}
