//! Gets batches acked: keeps each until it is, and after a cut connects and sends them again.

#![allow(missing_docs, reason = "it serves dwellbench alone")]

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep_until};
use tokio_stream::wrappers::UnboundedReceiverStream;

use crate::{Error, Replies, Result, Retry, SequencedBatch, Target, TargetError};

/// A paced run sends a batch every millisecond, so this covers a round trip across a continent.
const MAX_UNACKED_BATCHES: usize = 128;
/// Even of the largest batches, one can travel while another is shaped.
const MIN_UNACKED_BATCHES: usize = 4;

/// A batch that has been sent.
#[derive(Debug)]
pub struct Sent {
    pub batch: SequencedBatch,
    /// When it was first sent. A retry does not restart its clock.
    pub at: Instant,
}

enum Link {
    Up { batches: UnboundedSender<SequencedBatch>, acks: Replies<u64> },
    Down { until: Instant },
}

pub struct Sender {
    target: Arc<dyn Target>,
    producer: String,
    link: Link,
    unacked: VecDeque<Sent>,
    unacked_rows: usize,
    max_unacked_rows: usize,
    retry: Retry,
    /// Whether the target has replied since the last cut.
    healthy: bool,
    /// How often a working connection was lost.
    pub cuts: u64,
}

impl Sender {
    pub fn new(target: Arc<dyn Target>, producer: &str, timeout: Duration) -> Self {
        let mut sender = Self {
            max_unacked_rows: target.describe().limits.unacked_rows,
            target,
            producer: producer.to_owned(),
            link: Link::Down { until: Instant::now() },
            unacked: VecDeque::new(),
            unacked_rows: 0,
            retry: Retry::new(timeout),
            healthy: true,
            cuts: 0,
        };
        sender.connect();
        sender
    }

    /// Whether another batch may be sent before an ack comes.
    pub fn has_room(&self) -> bool {
        self.unacked.len() < MIN_UNACKED_BATCHES
            || (self.unacked.len() < MAX_UNACKED_BATCHES
                && self.unacked_rows < self.max_unacked_rows)
    }

    /// The batch that has waited longest for its ack.
    pub fn oldest(&self) -> Option<&Sent> {
        self.unacked.front()
    }

    pub fn send(&mut self, batch: SequencedBatch, now: Instant) {
        if self.unacked.is_empty() {
            self.retry.restart();
        }
        if let Link::Up { batches, .. } = &self.link {
            // If the connection has gone, its acks will say so.
            batches.send(batch.clone()).ok();
        }
        self.unacked_rows += batch.rows.len();
        self.unacked.push_back(Sent { batch, at: now });
    }

    /// Waits for the [`oldest`](Self::oldest) batch's ack. Dropping the future loses nothing.
    pub async fn next_ack(&mut self) -> Result<Sent> {
        loop {
            match &mut self.link {
                Link::Down { until } => {
                    sleep_until(*until).await;
                    self.connect();
                }
                Link::Up { acks, .. } => {
                    match self.retry.waiting_for(&*self.target, acks.next()).await? {
                        Some(Ok(sequence)) => return self.acked(sequence),
                        Some(Err(failure)) => self.cut(failure)?,
                        None => self.cut(TargetError::Lost("it closed the stream".to_owned()))?,
                    }
                }
            }
        }
    }

    fn connect(&mut self) {
        let (batches, outgoing) = unbounded_channel();
        for sent in &self.unacked {
            batches.send(sent.batch.clone()).expect("the receiver is at hand");
        }
        let acks = self.target.ingest(&self.producer, UnboundedReceiverStream::new(outgoing));
        self.link = Link::Up { batches, acks };
    }

    fn cut(&mut self, failure: TargetError) -> Result<()> {
        self.cuts += u64::from(self.healthy);
        self.healthy = false;
        self.link = Link::Down { until: self.retry.after(failure)? };
        Ok(())
    }

    fn acked(&mut self, sequence: u64) -> Result<Sent> {
        let sent = self.unacked.pop_front_if(|sent| sent.batch.sequence == sequence);
        let sent = sent.ok_or_else(|| {
            Error::Unavailable(format!("the target acked batch {sequence} out of turn"))
        })?;
        self.unacked_rows -= sent.batch.rows.len();
        self.healthy = true;
        self.retry.restart();
        Ok(sent)
    }
}
