//! A namespace: one pipeline, on shard threads of its own.

mod equipment;
mod notices;
mod process;
mod quota;
mod replay;
mod tables;
mod views;

use std::sync::Arc;

use dwellbench_proto::{Batch, Dwell, FleetTime, MAX_BATCH_BYTES, Pipeline, Span, View, pb};
use futures::future::try_join_all;
use futures::stream::{self, StreamExt};
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Semaphore, oneshot};

pub use self::{notices::take_digests, process::process_stats};
use crate::raw::{Log, Memory, Writer};
use crate::shard::pool::{Queued, Shards};
use crate::shard::subscription::{Subscription, Subscriptions};
use crate::shard::{Shard, ShardReport, paging};
use crate::{Error, Pages};

/// The most shards of one namespace.
pub const MAX_SHARDS: usize = 256;
/// Once so many bytes of batches wait for the shards, senders wait too.
const MAX_QUEUED_BYTES: usize = MAX_BATCH_BYTES;
/// What a batch counts as at least, so that empty ones are bounded too.
const LEAST_BATCH_BYTES: usize = 4096;

/// A running pipeline. Its methods ignore the namespace that a request names.
#[derive(Debug)]
pub struct Namespace {
    /// A replay or an added view replaces it.
    pipeline: RwLock<Arc<Pipeline>>,
    shards: Arc<Shards>,
    /// If raw rows are held, batches reach the shards through this.
    writer: Option<Arc<Writer>>,
    queue_room: Arc<Semaphore>,
    raw_readers: Arc<Semaphore>,
    subscriptions: Mutex<Subscriptions>,
    bounds: quota::Bounds,
}

/// A batch that is queued, and goes its way whether or not this is awaited.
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
        pipeline.validate()?;
        if !Log::is_wanted_by(&pipeline) {
            return Self::without_log(pipeline, shards);
        }
        let memory = Arc::new(Memory::default());
        Log::prepare(&*memory, "", &pipeline, 0)?;
        Self::recover(Log::open(memory)?, shards)
    }

    /// Starts from all that a log holds.
    pub(crate) fn recover(mut log: Log, shards: usize) -> Result<Self, Error> {
        let mut namespace = Self::without_log(log.stands.pipeline()?, shards)?;
        log.recover(&namespace.shards)?;
        namespace.writer = Some(Arc::new(Writer::spawn(log, Arc::clone(&namespace.shards))?));
        Ok(namespace)
    }

    fn without_log(pipeline: Pipeline, shards: usize) -> Result<Self, Error> {
        Error::check_limit(shards, MAX_SHARDS, "shards in a namespace")?;
        Ok(Self {
            shards: Arc::new(Shards::start(&pipeline, shards.max(1))?),
            pipeline: RwLock::new(Arc::new(pipeline)),
            writer: None,
            queue_room: Arc::new(Semaphore::new(MAX_QUEUED_BYTES)),
            raw_readers: Arc::new(Semaphore::new(tables::MAX_RAW_READERS)),
            subscriptions: Mutex::default(),
            bounds: quota::Bounds::default(),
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
        let bytes = batch.bytes().clamp(LEAST_BATCH_BYTES, MAX_QUEUED_BYTES);
        let room =
            Arc::clone(&self.queue_room).acquire_many_owned(bytes.try_into().unwrap_or(u32::MAX));
        let room = room.await.map_err(|_| Error::Stopped)?;
        let incoming = self.shards.route(batch, Some(room));
        Ok(Receipt(match &self.writer {
            Some(writer) => Stage::ForTheLog(writer.submit(envelope, incoming)),
            None => Stage::ForTheShards(self.shards.apply(
                envelope,
                incoming,
                FleetTime::wall_clock(),
            )?),
        }))
    }

    /// Lets wall time pass: for producers that leave arrivals to the engine, and for subscriptions
    /// that nobody reads.
    pub(crate) fn tick(&self) {
        match &self.writer {
            Some(writer) => writer.tick(),
            None => self.shards.tick(FleetTime::wall_clock()),
        }
        self.subscriptions.lock().close_abandoned();
    }

    /// What became of each device's rows.
    pub fn fates(&self, selection: pb::Selection) -> Pages<pb::FatesPage> {
        paging::query(&self.shards.threads, selection.devices, Shard::fates, |rows| pb::FatesPage {
            rows,
        })
    }

    /// Each device's last row in reading order.
    pub fn current(&self, selection: pb::Selection) -> Pages<pb::CurrentPage> {
        if let Err(error) = self.require(View::Current) {
            return stream::iter([Err(error)]).boxed();
        }
        paging::query(&self.shards.threads, selection.devices, Shard::current, |rows| {
            pb::CurrentPage { rows }
        })
    }

    /// The bins of each device and sensor.
    pub fn rollup(&self, selection: pb::Selection) -> Pages<pb::RollupPage> {
        if let Err(error) = self.require(View::Rollup) {
            return stream::iter([Err(error)]).boxed();
        }
        paging::query(&self.shards.threads, selection.devices, Shard::rollup, |rows| {
            pb::RollupPage { rows }
        })
    }

    /// The states that outlasted the dwell.
    pub fn changes(&self, request: pb::ChangesRequest) -> Result<Pages<pb::ChangesPage>, Error> {
        self.require(View::Changes)?;
        let (now, window) = self.period(request.now_us, request.window_us)?;
        let dwell = self.dwell(request.dwell)?;
        Ok(paging::query(
            &self.shards.threads,
            request.selection.unwrap_or_default().devices,
            move |shard, slot, rows| shard.changes(slot, now, &dwell, window, rows),
            |rows| pb::ChangesPage { rows },
        ))
    }

    /// How often each device changed its status, flaps included.
    pub fn transitions(
        &self,
        request: pb::TransitionsRequest,
    ) -> Result<Pages<pb::TransitionsPage>, Error> {
        self.require(View::Changes)?;
        let (now, window) = self.period(request.now_us, request.window_us)?;
        Ok(paging::query(
            &self.shards.threads,
            request.selection.unwrap_or_default().devices,
            move |shard, slot, rows| shard.transitions(slot, now, window, request.above, rows),
            |rows| pb::TransitionsPage { rows },
        ))
    }

    /// The change feed. It covers every batch that is ingested after this returns.
    pub fn subscribe(&self, request: pb::SubscribeRequest) -> Result<Pages<pb::FeedPage>, Error> {
        self.require(View::Changes)?;
        let mut subscriptions = self.subscriptions.lock();
        if let Some(cursor) = request.resume {
            return Ok(subscriptions
                .find(cursor.subscription)
                .ok_or(Error::FellBehind)?
                .read(cursor.position));
        }
        let dwell = self.dwell(request.dwell)?;
        let subscription = Arc::new(Subscription::new(self.shards(), request.buffer as usize));
        subscriptions.add(Arc::clone(&subscription))?;
        for (number, thread) in self.shards.threads.iter().enumerate() {
            let (subscription, dwell) = (Arc::clone(&subscription), dwell.clone());
            thread.tell(move |shard| shard.subscribe(subscription, number, dwell));
        }
        Ok(subscription.read(0))
    }

    /// Counts, timings and memory. It visits every device, so do not poll it while measuring.
    pub async fn stats(&self) -> Result<pb::NamespaceStats, Error> {
        let reports = try_join_all(
            self.shards.threads.iter().map(|thread| thread.ask(|shard| shard.report())),
        )
        .await?;
        let process = Some(process_stats());
        let mut stats = ShardReport::merge(&reports);
        stats.freshness =
            self.shards.freshness().map(|gate| ShardReport::add_waits(&reports, gate));
        stats.layers.splice(..0, self.writer.as_ref().map(|writer| writer.stats()));
        let producers = self.shards.producers.lock();
        Ok(pb::NamespaceStats {
            repeated_batches: producers.repeated_batches,
            now_us: producers.now().map(|now| now.0),
            process,
            ..stats
        })
    }

    fn require(&self, view: View) -> Result<(), Error> {
        let is_there = self.pipeline.read().view_from(view) != FleetTime::MAX;
        is_there.then_some(()).ok_or(Error::NoView(view))
    }

    fn period(
        &self,
        now_us: Option<i64>,
        window_us: Option<i64>,
    ) -> Result<(FleetTime, Span), Error> {
        let now = now_us
            .map(FleetTime)
            .or_else(|| self.shards.producers.lock().now())
            .unwrap_or(FleetTime::MIN);
        Ok((now, Span::from_wire("window", window_us.unwrap_or(i64::MAX))?))
    }

    fn dwell(&self, asked: Option<pb::Dwell>) -> Result<Dwell, Error> {
        Ok(asked.map_or_else(|| Ok(self.pipeline().dwell()), Dwell::try_from)?)
    }
}
