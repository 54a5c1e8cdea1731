//! One partition's state: an engine of its own, which is fed the partition's records in order.

use std::collections::HashMap;

use dwellbench_engine::{Embedded, Error, Receipt};
use dwellbench_proto::{Batch, BatchBuilder, FleetTime, pb};
use rdkafka::Message;
use tokio::sync::watch;

use super::events::EventReader;
use super::records::{Command, Record};

/// JSON events are shaped in batches of at most so many.
const EVENTS_PER_BATCH: usize = 4096;

/// How far a partition has come, and what its answers lack.
#[derive(Debug)]
pub struct Standing {
    pub engine: Embedded,
    /// Queries see every record before this offset.
    pub through: i64,
    pub unreadable: u64,
    /// Why a namespace lacks rows, or `None` for one that began after the last gap.
    flaws: HashMap<String, Option<String>>,
    /// What every other namespace lacks.
    gap: Option<String>,
}

impl Standing {
    /// Why the answers of a namespace are incomplete, if they are.
    pub fn flaw(&self, namespace: &str) -> Option<&str> {
        self.flaws.get(Embedded::resolve(namespace)).unwrap_or(&self.gap).as_deref()
    }
}

/// Dropping it ends the streams that read from it.
pub struct Partition {
    number: i32,
    engine: Embedded,
    standing: watch::Sender<Standing>,
    /// The offset of the record that comes next.
    next: i64,
    reader: EventReader,
    /// JSON events that are not yet in the engine, and whose they are.
    events: (pb::Envelope, BatchBuilder),
    receipts: Vec<Receipt>,
}

impl Partition {
    pub fn new(number: i32, engine: Embedded) -> Self {
        let (flaws, gap) = Default::default();
        let standing = Standing { engine: engine.clone(), through: 0, unreadable: 0, flaws, gap };
        let (reader, events, receipts) = Default::default();
        Self {
            number,
            engine,
            standing: watch::Sender::new(standing),
            next: 0,
            reader,
            events,
            receipts,
        }
    }

    pub fn standing(&self) -> watch::Receiver<Standing> {
        self.standing.subscribe()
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
        self.standing
            .send_modify(|standing| (standing.flaws, standing.gap) = (HashMap::new(), Some(gap)));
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
                Box::pin(self.obey(command, stamp)).await.map_err(|error| error.to_string())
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
        self.standing
            .send_if_modified(|standing| std::mem::replace(&mut standing.through, next) != next);
        Ok(())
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

    async fn obey(&mut self, command: Command, stamp: FleetTime) -> Result<(), Error> {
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
                    self.note(&namespace, None);
                }
                Ok(())
            }
            Command::Drop(request) => {
                // Its last batches must not be taken for lost.
                self.settle().await?;
                self.note(&request.namespace, None);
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
                let flaw = format!("partition {} refused rows: {error}", self.number);
                self.note(&envelope.namespace, Some(flaw));
            }
        })?;
        self.receipts.push(receipt);
        Ok(())
    }

    fn note(&self, namespace: &str, flaw: Option<String>) {
        let namespace = Embedded::resolve(namespace).to_owned();
        self.standing.send_modify(|standing| drop(standing.flaws.insert(namespace, flaw)));
    }

    /// The log has a line each time that the count has doubled.
    fn skip(&self, records: u64, cause: &str) {
        self.standing.send_modify(|standing| {
            let (before, so_far) = (standing.unreadable, standing.unreadable + records);
            standing.unreadable = so_far;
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
