//! A namespace: one pipeline, on shard threads of its own.

mod admission;
mod alert_log;
mod equipment;
mod notices;
mod operations;
mod process;
mod queries;
mod quota;
mod replay;
mod tables;
mod views;
mod windows;

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::AtomicI64;

use dwellbench_proto::{Batch, FleetTime, MAX_BATCH_BYTES, Pipeline, Span, View, pb};
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Semaphore, oneshot};

pub(crate) use self::admission::Arrival;
pub use self::{notices::take_digests, process::process_stats};
use crate::raw::{Log, Memory, Origin, Writer};
use crate::shard::ShardReport;
use crate::shard::pool::{Queued, Shards};
use crate::shard::subscription::{Subscription, Subscriptions};
use crate::{Error, Pages};

/// The most shards of one namespace.
pub const MAX_SHARDS: usize = 256;
/// Once so many bytes of batches wait for the shards, senders wait too.
const MAX_QUEUED_BYTES: usize = MAX_BATCH_BYTES;
/// A batch counts as at least this much, so that empty ones are bounded too.
const LEAST_BATCH_BYTES: usize = 4096;

/// A running pipeline. Its methods ignore the namespace that a request names.
#[derive(Debug)]
pub struct Namespace {
    /// A replay or an added view replaces it.
    pipeline: RwLock<Arc<Pipeline>>,
    shards: Arc<Shards>,
    /// If raw rows are held, batches reach the shards through this.
    pub(crate) writer: Option<Arc<Writer>>,
    queue_room: Arc<Semaphore>,
    raw_readers: Arc<Semaphore>,
    subscriptions: Mutex<Subscriptions>,
    bounds: quota::Bounds,
    /// The latest clock or arrival that was let in, in microseconds.
    latest_time: AtomicI64,
    pub(crate) origin: Origin,
    /// It differs with each start.
    instance: u64,
}

/// A batch that is queued. It is applied whether or not anybody waits for its ack.
#[derive(Debug)]
pub struct Receipt(Stage);

#[derive(Debug)]
enum Stage {
    ForTheLog(oneshot::Receiver<Result<Queued, Error>>),
    ForTheShards(Queued),
}

impl Receipt {
    /// Waits until the rows are in the raw log, if there is one, and queries can see them.
    /// With batching they are only in the open batch.
    pub async fn ack(self) -> Result<pb::Ack, Error> {
        let Queued { ack, applied, .. } = match self.0 {
            Stage::ForTheLog(stored) => stored.await.map_err(|_| Error::Stopped)??,
            Stage::ForTheShards(queued) => queued,
        };
        applied.await.map(|()| ack).map_err(|_| Error::Stopped)
    }
}

/// Runs work that waits for files or shards, away from the threads that serve.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|_| Error::Stopped)?
}

impl Namespace {
    /// Starts so many shard threads, at least one. Nothing is written to disk.
    pub fn start(pipeline: Pipeline, shards: usize) -> Result<Self, Error> {
        Self::in_memory(Origin::default(), pipeline, shards)
    }

    pub(crate) fn in_memory(
        origin: Origin,
        pipeline: Pipeline,
        shards: usize,
    ) -> Result<Self, Error> {
        pipeline.validate()?;
        if !Log::is_wanted_by(&pipeline) {
            return Self::without_log(origin, pipeline, shards);
        }
        let memory = Arc::new(Memory::default());
        Log::prepare(&*memory, &origin, &pipeline)?;
        Self::recover(Log::open(memory)?, shards)
    }

    /// Starts from all that a log holds, and goes on writing that if the pipeline needs one.
    pub(crate) fn recover(mut log: Log, shards: usize) -> Result<Self, Error> {
        let (origin, pipeline) = (log.snapshot.origin(), log.snapshot.pipeline()?);
        let is_needed = log.snapshot.is_durable() || Log::is_wanted_by(&pipeline);
        let mut namespace = Self::without_log(origin, pipeline, shards)?;
        log.recover(&namespace.shards)?;
        if is_needed {
            namespace.writer = Some(Arc::new(Writer::spawn(log, Arc::clone(&namespace.shards))?));
        }
        Ok(namespace)
    }

    fn without_log(origin: Origin, pipeline: Pipeline, shards: usize) -> Result<Self, Error> {
        Error::check_limit(shards, MAX_SHARDS, "shards in a namespace")?;
        Ok(Self {
            shards: Arc::new(Shards::start(&pipeline, shards.max(1))?),
            pipeline: RwLock::new(Arc::new(pipeline)),
            writer: None,
            queue_room: Arc::new(Semaphore::new(MAX_QUEUED_BYTES)),
            raw_readers: Arc::new(Semaphore::new(tables::MAX_RAW_READERS)),
            subscriptions: Mutex::default(),
            bounds: quota::Bounds::default(),
            latest_time: AtomicI64::new(i64::MIN),
            origin,
            instance: RandomState::new().hash_one(()),
        })
    }

    /// Removes the raw log, and refuses whatever is still on its way there.
    pub(crate) fn destroy(&self) -> Result<(), Error> {
        self.writer.as_ref().map_or(Ok(()), |writer| writer.log().lock().destroy())
    }

    /// Its settings as they stand.
    pub fn pipeline(&self) -> Arc<Pipeline> {
        Arc::clone(&self.pipeline.read())
    }

    /// How many shards it has.
    pub fn shards(&self) -> usize {
        self.shards.threads.len()
    }

    /// Queues a batch, once there is room. If this is cancelled, no shard gets any of it.
    pub async fn ingest(&self, envelope: &pb::Envelope, batch: Batch) -> Result<Receipt, Error> {
        self.ingest_at(envelope, batch, FleetTime::wall_clock()).await
    }

    async fn ingest_at(
        &self,
        envelope: &pb::Envelope,
        batch: Batch,
        wall: FleetTime,
    ) -> Result<Receipt, Error> {
        let bytes = batch.bytes().clamp(LEAST_BATCH_BYTES, MAX_QUEUED_BYTES);
        let room =
            Arc::clone(&self.queue_room).acquire_many_owned(bytes.try_into().unwrap_or(u32::MAX));
        let room = room.await.map_err(|_| Error::Stopped)?;
        let incoming = self.shards.route(batch, Some(room));
        if let Some(writer) = &self.writer {
            return Ok(Receipt(Stage::ForTheLog(writer.submit(envelope, incoming, wall))));
        }
        let queued = self.shards.apply(envelope, incoming, wall)?;
        Ok(Receipt(Stage::ForTheShards(queued)))
    }

    /// Lets wall time pass: for producers that leave arrivals to the engine or have been silent for
    /// `producer_timeout`, and for subscriptions that nobody reads.
    pub(crate) fn tick(&self, wall: FleetTime, producer_timeout: Span) {
        if let Some(writer) = &self.writer {
            writer.tick(wall, producer_timeout);
        } else {
            self.shards.tick(wall);
            let silent = self.shards.producers.lock().silent_since(wall - producer_timeout);
            self.shards.rest(&silent);
        }
        self.subscriptions.lock().close_abandoned();
    }

    /// The change feed. It covers every batch that is ingested after this returns.
    pub fn subscribe(&self, request: pb::SubscribeRequest) -> Result<Pages<pb::FeedPage>, Error> {
        self.require(View::Changes)?;
        let mut subscriptions = self.subscriptions.lock();
        if let Some(cursor) = request.resume {
            let subscription = subscriptions.find(cursor.subscription).ok_or(Error::FellBehind)?;
            return Ok(subscription.read(cursor.position));
        }
        let dwell = self.dwell(request.dwell)?;
        let subscription = Arc::new(Subscription::new(self.shards(), request.buffer as usize));
        subscriptions.add(Arc::clone(&subscription))?;
        for (number, thread) in self.shards.threads.iter().enumerate() {
            let (subscription, dwell) = (Arc::clone(&subscription), dwell.clone());
            thread.tell(move |shard| shard.subscribe(subscription, number, &dwell));
        }
        Ok(subscription.read(0))
    }

    /// Counts, timings and memory. It visits every device, so do not poll it while measuring.
    pub async fn stats(&self) -> Result<pb::NamespaceStats, Error> {
        let reports = self.shards.ask_each(|shard| shard.report()).await?;
        let process = Some(process_stats());
        let mut stats = ShardReport::merge(&reports);
        stats.freshness =
            self.shards.freshness().map(|scheduler| ShardReport::add_waits(&reports, scheduler));
        stats.layers.splice(..0, self.writer.as_ref().map(|writer| writer.stats()));
        let producers = self.shards.producers.lock();
        Ok(pb::NamespaceStats {
            repeated_batches: producers.repeated_batches,
            now_us: producers.now().map(|now| now.0),
            process,
            ..stats
        })
    }
}
