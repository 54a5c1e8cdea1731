//! One partition's state: an engine of its own, which is fed the partition's records in order.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use dwellbench_engine::plausible::{LATEST, MAX_STEP};
use dwellbench_engine::{Embedded, Error, Receipt};
use dwellbench_proto::{Batch, BatchBuilder, FleetTime, Row, pb};
use futures::TryFutureExt;
use rdkafka::Message;
use tokio::sync::watch;
use tonic::service::Routes;

use super::checkpoint::{Checkpoint, Fingerprint, Tail};
use super::events::EventReader;
use super::gateway::partition_routes;
use super::records::{Command, Record};

#[cfg(test)]
mod tests;

/// JSON events are shaped in batches of at most so many.
const EVENTS_PER_BATCH: usize = 4096;

/// How far a partition has come, and what its answers lack.
#[derive(Debug)]
pub struct Progress {
    pub engine: Embedded,
    /// The gRPC methods that the partition answers.
    pub routes: Routes,
    /// Why the consumer last failed to read, unless this partition has advanced since.
    pub read_error: Option<String>,
    /// Queries see every record before this offset.
    pub through: i64,
    pub unreadable: u64,
    /// Why a namespace lacks rows, or `None` for one that began after the last gap.
    incomplete: HashMap<String, Option<String>>,
    /// What every other namespace lacks.
    gap: Option<String>,
}

impl Progress {
    /// Waits until queries see every record before `end`, or the partition is given up. It fails
    /// with the consumer's error if that stands after `timeout`, or after any multiple of it.
    pub async fn reach(
        progress: &mut watch::Receiver<Self>,
        end: i64,
        timeout: Duration,
    ) -> Result<(), String> {
        loop {
            let reached = progress.wait_for(|progress| progress.through >= end).map_ok(drop);
            if let Ok(reached) = tokio::time::timeout(timeout, reached).await {
                return reached.map_err(|_| "is between two nodes".to_owned());
            }
            if let Some(cause) = &progress.borrow().read_error {
                return Err(format!("cannot be read: {cause}"));
            }
        }
    }

    /// Why the answers of a namespace are incomplete, if they are.
    pub fn why_incomplete(&self, namespace: &str) -> Option<&str> {
        self.incomplete.get(Embedded::resolve(namespace)).unwrap_or(&self.gap).as_deref()
    }
}

/// Dropping it ends the streams that read from it.
pub struct Partition {
    number: i32,
    engine: Embedded,
    progress: watch::Sender<Progress>,
    /// The offset of the record that comes next.
    next: i64,
    reader: EventReader,
    events: Events,
    receipts: Vec<Receipt>,
    /// Of the last record.
    last: Fingerprint,
    tail: Tail,
    pub checkpointed: Instant,
    /// These namespaces have refused rows that a node with a higher limit would take.
    at_a_limit: HashSet<String>,
}

/// JSON events of one producer that are not yet in the engine.
#[derive(Default)]
struct Events {
    envelope: pb::Envelope,
    rows: BatchBuilder,
    /// The latest time of their records.
    sent: FleetTime,
    /// The latest arrival of those and of the producer's events just before them.
    latest_arrival: Option<FleetTime>,
}

impl Events {
    /// Says whether the engine may refuse this arrival, and with it any batch that has it.
    fn doubts(&self, arrival: Option<FleetTime>, sent: FleetTime) -> bool {
        let known = self.latest_arrival.map_or(sent, |latest| latest.max(sent));
        arrival.is_some_and(|arrival| arrival >= LATEST || arrival.since(known) > MAX_STEP)
    }
}

impl Partition {
    pub fn new(number: i32, engine: Embedded) -> Self {
        let (incomplete, gap) = Default::default();
        let progress = Progress {
            engine: engine.clone(),
            routes: partition_routes(&engine, number),
            read_error: None,
            through: 0,
            unreadable: 0,
            incomplete,
            gap,
        };
        let (reader, events, receipts, last, tail, at_a_limit) = Default::default();
        Self {
            number,
            engine,
            progress: watch::Sender::new(progress),
            next: 0,
            reader,
            events,
            receipts,
            last,
            tail,
            checkpointed: Instant::now(),
            at_a_limit,
        }
    }

    /// Takes the state of a checkpoint, before any record is read.
    pub fn restore(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        let Checkpoint { next, last, unreadable, incomplete, gap, namespaces } = checkpoint;
        self.tail.checkpoint_bytes = namespaces.iter().map(|saved| saved.len() as u64).sum();
        namespaces.into_iter().try_for_each(|saved| self.engine.restore(saved))?;
        (self.next, self.last) = (next, last);
        let reason = |(name, why): (_, String)| (name, Some(why).filter(|why| !why.is_empty()));
        self.progress.send_modify(|progress| {
            progress.incomplete = incomplete.into_iter().map(reason).collect();
            (progress.unreadable, progress.gap) = (unreadable, gap);
        });
        Ok(())
    }

    /// Rows that met a limit are not written off, so that a node with a higher one reads them again.
    pub fn wants_checkpoint(&self) -> bool {
        self.at_a_limit.is_empty() && self.tail.wants_checkpoint(self.checkpointed.elapsed())
    }

    /// Returns the state after every record so far. It blocks.
    pub async fn checkpoint(&mut self) -> Result<Checkpoint, Error> {
        self.flush().await;
        self.settle().await?;
        let (began, namespaces) = (Instant::now(), self.engine.save()?);
        let checkpoint_bytes = namespaces.iter().map(|saved| saved.len() as u64).sum();
        self.tail = Tail { checkpoint_bytes, pause: began.elapsed(), ..Tail::default() };
        self.checkpointed = Instant::now();
        let Progress { unreadable, incomplete, gap, .. } = &*self.progress.borrow();
        let reasons = incomplete.clone().into_iter();
        Ok(Checkpoint {
            next: self.next,
            last: self.last,
            unreadable: *unreadable,
            incomplete: reasons.map(|(name, why)| (name, why.unwrap_or_default())).collect(),
            gap: gap.clone(),
            namespaces,
        })
    }

    pub fn progress(&self) -> watch::Receiver<Progress> {
        self.progress.subscribe()
    }

    pub fn next(&self) -> i64 {
        self.next
    }

    /// Goes on at `offset`, in a partition that now begins at `start`. Offsets that are passed
    /// over and still held are the markers of transactions, which are no rows.
    pub fn jump(&mut self, offset: i64, start: i64) {
        let (number, next) = (self.number, std::mem::replace(&mut self.next, offset));
        let gap = if offset < next {
            format!("partition {number} went back from offset {next} to {offset}")
        } else if offset > next && start > next {
            format!(
                "partition {number} is truncated: offsets {next} to {} are gone",
                start.min(offset) - 1
            )
        } else {
            return;
        };
        tracing::warn!(gap, "answers are incomplete");
        self.progress.send_modify(|progress| {
            (progress.incomplete, progress.gap) = (HashMap::new(), Some(gap));
        });
    }

    /// Takes the record at [`next`](Self::next). Queries wait for [`settle`](Self::settle).
    pub async fn read(&mut self, message: &impl Message) {
        // For rows without an arrival: the record's own time, so that a rebuild gives the same.
        let stamp =
            FleetTime(message.timestamp().to_millis().unwrap_or(0).max(0).saturating_mul(1000));
        let outcome = match Record::read(message) {
            Ok(Record::Event { namespace, producer, json }) => {
                self.event(namespace, producer, json, stamp).await
            }
            Ok(Record::Command(command)) => {
                self.flush().await;
                Box::pin(self.apply(command, stamp)).await.map_err(|error| error.to_string())
            }
            Err(cause) => Err(cause),
        };
        if let Err(cause) = outcome {
            self.skip(1, &cause);
        }
        (self.next, self.last) = (self.next + 1, Fingerprint::of(message));
        self.tail.records += 1;
        self.tail.bytes += self.last.bytes;
    }

    /// Hands the events that wait to the engine.
    pub async fn flush(&mut self) {
        if !self.events.rows.is_empty() {
            let (envelope, batch) = (self.events.envelope.clone(), self.events.rows.finish());
            let (records, sent) = (batch.len() as u64, std::mem::take(&mut self.events.sent));
            if let Err(error) = self.ingest(envelope, batch, sent).await {
                self.skip(records, &error.to_string());
            }
        }
    }

    /// Waits until queries see all that was [flushed](Self::flush), and tells them.
    pub async fn settle(&mut self) -> Result<(), Error> {
        for receipt in self.receipts.drain(..) {
            receipt.ack().await?;
        }
        let next = self.next;
        self.progress.send_if_modified(|progress| {
            let has_advanced = std::mem::replace(&mut progress.through, next) != next;
            progress.read_error.take_if(|_| has_advanced);
            has_advanced
        });
        Ok(())
    }

    /// Tells the queries that wait for this partition why records may not come.
    pub fn report(&self, read_error: &str) {
        self.progress.send_modify(|progress| progress.read_error = Some(read_error.to_owned()));
    }

    pub fn tick(&self) {
        self.engine.tick();
    }

    async fn event(
        &mut self,
        namespace: &str,
        producer: &str,
        json: &[u8],
        stamp: FleetTime,
    ) -> Result<(), String> {
        let Events { envelope, rows, .. } = &self.events;
        let is_anothers = envelope.namespace != namespace || envelope.producer != producer;
        if is_anothers || rows.len() >= EVENTS_PER_BATCH || rows.is_full() {
            self.flush().await;
            namespace.clone_into(&mut self.events.envelope.namespace);
            producer.clone_into(&mut self.events.envelope.producer);
            self.events.latest_arrival.take_if(|_| is_anothers);
        }
        let (events, mut alone) = (&mut self.events, None);
        self.reader.read(json, stamp, |row: &Row<'_>| {
            if events.doubts(row.arrival, stamp) {
                alone.insert(BatchBuilder::default()).push(row);
            } else {
                events.rows.push(row);
                events.sent = events.sent.max(stamp.min(LATEST));
                events.latest_arrival = events.latest_arrival.max(row.arrival);
            }
        })?;
        if let Some(batch) = alone.map(|mut row| row.finish()) {
            self.flush().await;
            let (envelope, arrival) = (self.events.envelope.clone(), batch.arrival(0));
            Box::pin(self.ingest(envelope, batch, stamp))
                .await
                .map_err(|error| error.to_string())?;
            self.events.latest_arrival = arrival;
        }
        Ok(())
    }

    async fn apply(&mut self, command: Command, stamp: FleetTime) -> Result<(), Error> {
        match command {
            Command::Batch(batch) => {
                let mut rows = Batch::try_from(batch.columns.unwrap_or_default())?;
                if (0..rows.len()).any(|row| rows.arrival(row).is_none()) {
                    rows.stamp(stamp);
                }
                let envelope = batch.envelope.unwrap_or_default();
                let outcome = self.ingest(envelope.clone(), rows.clone(), stamp).await;
                if matches!(outcome, Err(Error::WrongUnit { .. } | Error::TimeLeaps { .. })) {
                    // Its sender has had an ack and goes on, so its number must count.
                    let envelope = pb::Envelope { clock_us: None, ..envelope };
                    if self.ingest(envelope.clone(), rows, stamp).await.is_err() {
                        self.ingest(envelope, Batch::default(), stamp).await?;
                    }
                }
                outcome
            }
            Command::Create(request) => {
                let namespace = request.namespace.clone();
                if self.engine.create_at(*request, stamp)? {
                    self.set_incomplete(&namespace, None);
                }
                Ok(())
            }
            Command::Drop(request) => {
                // Its last batches must not be taken for lost.
                self.settle().await?;
                self.set_incomplete(&request.namespace, None);
                self.at_a_limit.remove(Embedded::resolve(&request.namespace));
                self.engine.remove(&request.namespace)
            }
            Command::SetDevices(request) => {
                // The table changes between the same two batches in every rebuild.
                self.settle().await?;
                self.engine.set_devices(request).await
            }
            Command::EndProducer(request) => {
                self.settle().await?;
                match self.engine.end_producer(request).await {
                    // It has written to other partitions only.
                    Err(Error::NoProducer(_)) => Ok(()),
                    outcome => outcome,
                }
            }
        }
    }

    async fn ingest(
        &mut self,
        mut envelope: pb::Envelope,
        batch: Batch,
        sent: FleetTime,
    ) -> Result<(), Error> {
        // Otherwise the last arrival in this partition would pass for the producer's clock.
        envelope.clock_us.get_or_insert(FleetTime::MIN.0);
        let receipt = self.engine.ingest_at(&envelope, batch, sent).await.inspect_err(|error| {
            if matches!(error, Error::Limit { .. }) {
                self.at_a_limit.insert(Embedded::resolve(&envelope.namespace).to_owned());
            }
            if matches!(error, Error::Limit { .. } | Error::SequenceGap { .. }) {
                let reason = format!("partition {} refused rows: {error}", self.number);
                self.set_incomplete(&envelope.namespace, Some(reason));
            }
        })?;
        self.receipts.push(receipt);
        Ok(())
    }

    fn set_incomplete(&self, namespace: &str, reason: Option<String>) {
        let namespace = Embedded::resolve(namespace).to_owned();
        self.progress.send_modify(|progress| drop(progress.incomplete.insert(namespace, reason)));
    }

    /// The log has a line each time that the count has doubled.
    fn skip(&self, records: u64, cause: &str) {
        self.progress.send_modify(|progress| {
            let (before, so_far) = (progress.unreadable, progress.unreadable + records);
            progress.unreadable = so_far;
            if before.checked_ilog2() != so_far.checked_ilog2() {
                let (partition, offset) = (self.number, self.next);
                tracing::warn!(partition, offset, so_far, ?cause, "skipped an unreadable record");
            }
        });
    }
}

impl Drop for Partition {
    fn drop(&mut self) {
        self.engine.close();
    }
}
