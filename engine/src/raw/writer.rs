//! The thread that writes a log. It stores all the batches that are waiting with one sync, and
//! only then admits them, so nothing is applied or acked that a restart would not find.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Instant;

use dwellbench_proto::histogram::{self, Histogram};
use dwellbench_proto::{FleetTime, Span, pb, table};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::format::Record;
use super::{Log, frames};
use crate::Error;
use crate::shard::pool::{Incoming, Queued, Shards};

/// A group ends at this size, so that the shards work on one while the next is synced.
const GROUP_BYTES: usize = 2 << 20;

type Reply = oneshot::Sender<Result<Queued, Error>>;

#[derive(Debug)]
enum Job {
    Batch(Box<Entry>),
    /// It has the wall clock, and the timeout of producers.
    Tick(FleetTime, Span),
}

#[derive(Debug)]
struct Entry {
    envelope: pb::Envelope,
    incoming: Incoming,
    wall: FleetTime,
    reply: Reply,
}

#[derive(Debug)]
struct Meter {
    rows: u64,
    busy_ns: u64,
    /// One sample for each group.
    service_ns: Histogram,
    bytes: u64,
}

#[derive(Debug)]
struct Shared {
    log: Mutex<Log>,
    meter: Mutex<Meter>,
    shards: Arc<Shards>,
}

/// A handle on the thread. Dropping it waits for what was queued.
#[derive(Debug)]
pub(crate) struct Writer {
    shared: Arc<Shared>,
    thread: Option<(mpsc::Sender<Job>, JoinHandle<()>)>,
}

impl Writer {
    pub fn spawn(log: Log, shards: Arc<Shards>) -> Result<Self, Error> {
        let meter = Meter {
            rows: 0,
            busy_ns: 0,
            service_ns: histogram::new(),
            bytes: log.snapshot.bytes(),
        };
        let shared = Arc::new(Shared { log: Mutex::new(log), meter: Mutex::new(meter), shards });
        let (jobs, queue) = mpsc::channel();
        let work = Work { shared: Arc::clone(&shared), frames: Vec::new() };
        let thread = std::thread::Builder::new().name("raw-log".to_owned());
        let thread =
            thread.spawn(move || work.run(&queue)).map_err(|cause| Error::Thread(cause.into()))?;
        Ok(Self { shared, thread: Some((jobs, thread)) })
    }

    /// Whoever holds the lock has the log and the shards to itself: nothing is ingested.
    pub fn log(&self) -> &Mutex<Log> {
        &self.shared.log
    }

    pub fn submit(
        &self,
        envelope: &pb::Envelope,
        incoming: Incoming,
        wall: FleetTime,
    ) -> oneshot::Receiver<Result<Queued, Error>> {
        let (reply, stored) = oneshot::channel();
        let envelope = pb::Envelope { namespace: String::new(), ..envelope.clone() };
        self.send(Job::Batch(Box::new(Entry { envelope, incoming, wall, reply })));
        stored
    }

    /// Ticks pass through here too, since their order among the batches is part of the log.
    pub fn tick(&self, wall: FleetTime, producer_timeout: Span) {
        self.send(Job::Tick(wall, producer_timeout));
    }

    /// Does the same on this thread.
    pub fn tick_now(&self, wall: FleetTime, producer_timeout: Span) {
        self.shared.log.lock().tick(&self.shared.shards, wall, producer_timeout);
    }

    fn send(&self, job: Job) {
        // If the thread has died the job is dropped, and with it the means to answer.
        if let Some((jobs, _)) = &self.thread {
            let _ = jobs.send(job);
        }
    }

    pub fn stats(&self) -> pb::LayerStats {
        let meter = self.shared.meter.lock();
        pb::LayerStats {
            name: table::RAW.to_owned(),
            rows_in: meter.rows,
            rows_out: meter.rows,
            busy_ns: meter.busy_ns,
            service_ns: histogram::encode(&meter.service_ns),
            state_bytes: meter.bytes,
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let Some((jobs, thread)) = self.thread.take() {
            drop(jobs);
            let _ = thread.join();
        }
    }
}

struct Work {
    shared: Arc<Shared>,
    frames: Vec<u8>,
}

impl Work {
    fn run(mut self, queue: &mpsc::Receiver<Job>) {
        let shared = Arc::clone(&self.shared);
        while let Ok(first) = queue.recv() {
            let mut log = shared.log.lock();
            let (began, mut group, mut tick) = (Instant::now(), Vec::new(), None);
            self.frames.clear();
            for job in [first].into_iter().chain(queue.try_iter()) {
                match job {
                    Job::Tick(wall, producer_timeout) => tick = Some((wall, producer_timeout)),
                    Job::Batch(entry) => {
                        self.encode(&entry, log.ticked.filter(|_| group.is_empty()));
                        group.push(*entry);
                    }
                }
                if self.frames.len() >= GROUP_BYTES {
                    break;
                }
            }
            if !group.is_empty() {
                self.store(&mut log, group, began);
            }
            if let Some((wall, producer_timeout)) = tick {
                log.tick(&shared.shards, wall, producer_timeout);
            }
            // Under a steady load an unfair lock would keep readers and replays waiting.
            parking_lot::MutexGuard::unlock_fair(log);
        }
    }

    fn encode(&mut self, entry: &Entry, ticked: Option<FleetTime>) {
        let record = Record {
            envelope: entry.envelope.clone(),
            columns: entry.incoming.batch.clone().into(),
            wall_us: entry.wall.0,
            ticked_us: ticked.map(|time| time.0),
            devices: None,
            resting: Vec::new(),
        };
        frames::push(&mut self.frames, &record);
    }

    fn store(&self, log: &mut Log, group: Vec<Entry>, began: Instant) {
        if let Err(error) = log.append(&self.frames) {
            for entry in group {
                let _ = entry.reply.send(Err(error.clone()));
            }
            return;
        }
        let took = began.elapsed().as_nanos().try_into().unwrap_or(u64::MAX);
        let mut meter = self.shared.meter.lock();
        meter.busy_ns += took;
        histogram::record(&mut meter.service_ns, took, 1);
        meter.bytes = log.snapshot.bytes();
        for Entry { envelope, incoming, wall, reply } in group {
            let batch = incoming.batch.clone();
            let queued = self.shared.shards.apply(&envelope, incoming, wall);
            if let Some(queued) = queued.as_ref().ok().filter(|queued| !queued.ack.repeat) {
                log.cover(&batch, wall, queued.clock);
                meter.rows += batch.len() as u64;
            }
            let _ = reply.send(queued);
        }
        drop(meter);
        if let Err(error) = log.maintain(&self.shared.shards) {
            // No caller waits for this, and no row is lost by it.
            tracing::warn!(%error, "old raw rows cannot expire for now");
        }
    }
}
