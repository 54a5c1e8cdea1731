//! One partition's state: an engine of its own, which is fed the partition's records in order.

use std::collections::HashMap;
use std::time::Duration;

use dwellbench_engine::{Embedded, Error, Receipt};
use dwellbench_proto::{Batch, BatchBuilder, FleetTime, pb};
use futures::TryFutureExt;
use rdkafka::Message;
use tokio::sync::watch;
use tonic::service::Routes;

use super::events::EventReader;
use super::gateway::partition_routes;
use super::records::{Command, Record};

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
    /// JSON events that are not yet in the engine, and whose they are.
    events: (pb::Envelope, BatchBuilder),
    receipts: Vec<Receipt>,
}

impl Partition {
    pub fn new(number: i32, engine: Embedded) -> Self {
        let (incomplete, gap) = Default::default();
        let progress = Progress {
            engine: engine.clone(),
            routes: partition_routes(&engine),
            read_error: None,
            through: 0,
            unreadable: 0,
            incomplete,
            gap,
        };
        let (reader, events, receipts) = Default::default();
        Self {
            number,
            engine,
            progress: watch::Sender::new(progress),
            next: 0,
            reader,
            events,
            receipts,
        }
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
        self.next += 1;
    }

    /// Hands the events that wait to the engine.
    pub async fn flush(&mut self) {
        if !self.events.1.is_empty() {
            let (envelope, batch) = (self.events.0.clone(), self.events.1.finish());
            let records = batch.len() as u64;
            if let Err(error) = self.ingest(envelope, batch).await {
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
        let (envelope, rows) = &self.events;
        let is_anothers = envelope.namespace != namespace || envelope.producer != producer;
        if is_anothers || rows.len() >= EVENTS_PER_BATCH || rows.is_full() {
            self.flush().await;
            namespace.clone_into(&mut self.events.0.namespace);
            producer.clone_into(&mut self.events.0.producer);
        }
        self.reader.read(json, stamp, &mut self.events.1)
    }

    async fn apply(&mut self, command: Command, stamp: FleetTime) -> Result<(), Error> {
        match command {
            Command::Batch(batch) => {
                let mut rows = Batch::try_from(batch.columns.unwrap_or_default())?;
                if (0..rows.len()).any(|row| rows.arrival(row).is_none()) {
                    rows.stamp(stamp);
                }
                self.ingest(batch.envelope.unwrap_or_default(), rows).await
            }
            Command::Create(request) => {
                let namespace = request.namespace.clone();
                if self.engine.create(*request)? {
                    self.set_incomplete(&namespace, None);
                }
                Ok(())
            }
            Command::Drop(request) => {
                // Its last batches must not be taken for lost.
                self.settle().await?;
                self.set_incomplete(&request.namespace, None);
                self.engine.remove(&request.namespace)
            }
            Command::SetDevices(request) => {
                // The table changes between the same two batches in every rebuild.
                self.settle().await?;
                self.engine.set_devices(request).await
            }
        }
    }

    async fn ingest(&mut self, mut envelope: pb::Envelope, batch: Batch) -> Result<(), Error> {
        // Otherwise the last arrival in this partition would pass for the producer's clock.
        envelope.clock_us.get_or_insert(FleetTime::MIN.0);
        let receipt = self.engine.ingest(&envelope, batch).await.inspect_err(|error| {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_query_that_waits_in_vain_names_the_consumers_error() {
        let mut partition = Partition::new(0, Embedded::new(1, 1));
        let (mut progress, timeout) = (partition.progress(), Duration::from_millis(1));
        partition.report("no right to read");
        let refusal = Progress::reach(&mut progress, 1, timeout).await;
        assert_eq!(refusal.unwrap_err(), "cannot be read: no right to read");

        partition.jump(1, 0);
        partition.settle().await.unwrap();
        assert_eq!(Progress::reach(&mut progress, 1, timeout).await, Ok(()));
        assert_eq!(progress.borrow().read_error, None);
    }
}
