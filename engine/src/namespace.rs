//! A namespace: one pipeline, on shard threads of its own.

mod equipment;

use std::sync::Arc;
use std::time::Instant;

use dwellbench_proto::{Batch, Dwell, FleetTime, MAX_BATCH_BYTES, Pipeline, Span, pb};
use futures::future::try_join_all;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use crate::producers::{Admission, Producers};
use crate::shard::{Part, Routed, Shard, ShardReport, route};
use crate::subscription::{Subscription, Subscriptions};
use crate::threads::ShardThread;
use crate::{Error, Pages, paging, process_stats};

/// The most shards of one namespace.
pub const MAX_SHARDS: usize = 256;
/// Once so many bytes of batches wait for the shards, senders wait too.
const MAX_QUEUED_BYTES: usize = MAX_BATCH_BYTES;
/// What a batch counts as at least, so that empty ones are bounded too.
const LEAST_BATCH_BYTES: usize = 4096;

/// A running pipeline. Its methods ignore the namespace that a request names.
#[derive(Debug)]
pub struct Namespace {
    pipeline: Pipeline,
    threads: Vec<ShardThread>,
    /// Held while a batch is queued, so that all shards see batches in one order.
    producers: Mutex<Producers>,
    queue_room: Arc<Semaphore>,
    subscriptions: Mutex<Subscriptions>,
}

/// A batch that is queued on every shard, and will be applied whether or not this is awaited.
#[derive(Debug)]
pub struct Receipt {
    ack: pb::Ack,
    applied: oneshot::Receiver<()>,
}

impl Receipt {
    /// Waits until queries can see the rows.
    pub async fn ack(self) -> Result<pb::Ack, Error> {
        self.applied.await.map(|()| self.ack).map_err(|_| Error::Stopped)
    }
}

/// A batch while shards work on it.
struct Delivery {
    batch: Batch,
    /// How many shards have yet to apply it, and whom the last one tells.
    waiting: Mutex<(usize, Option<oneshot::Sender<()>>)>,
    _room: Option<OwnedSemaphorePermit>,
}

impl Delivery {
    fn shard_is_done(&self) {
        let (shards, applied) = &mut *self.waiting.lock();
        *shards -= 1;
        if let Some(applied) = applied.take_if(|_| *shards == 0) {
            let _ = applied.send(());
        }
    }
}

impl Namespace {
    /// Starts so many shard threads, at least one.
    pub fn start(pipeline: Pipeline, shards: usize) -> Result<Self, Error> {
        pipeline.validate()?;
        Error::check_limit(shards, MAX_SHARDS, "shards in a namespace")?;
        let threads = (0..shards.max(1)).map(|number| ShardThread::spawn(number, pipeline.clone()));
        Ok(Self {
            threads: threads.collect::<Result<_, _>>()?,
            pipeline,
            producers: Mutex::default(),
            queue_room: Arc::new(Semaphore::new(MAX_QUEUED_BYTES)),
            subscriptions: Mutex::default(),
        })
    }

    /// The settings that it was started with.
    pub fn pipeline(&self) -> &Pipeline {
        &self.pipeline
    }

    /// How many shards it has.
    pub fn shards(&self) -> usize {
        self.threads.len()
    }

    /// Queues a batch, once there is room. If this is cancelled, no shard gets any of it.
    pub async fn ingest(
        &self,
        envelope: &pb::Envelope,
        mut batch: Batch,
    ) -> Result<Receipt, Error> {
        let bytes = batch.bytes().clamp(LEAST_BATCH_BYTES, MAX_QUEUED_BYTES);
        let room =
            Arc::clone(&self.queue_room).acquire_many_owned(bytes.try_into().unwrap_or(u32::MAX));
        let room = room.await.map_err(|_| Error::Stopped)?;
        let mut parts = route(&batch, self.shards());

        let mut producers = self.producers.lock();
        let admission = producers.admit(envelope, &mut batch)?;
        let rows = batch.len().try_into().unwrap_or(u32::MAX);
        if admission.repeat {
            // It still passes through the queues, so that it is not acked before the original.
            parts.iter_mut().for_each(Vec::clear);
        }
        Ok(Receipt {
            ack: pb::Ack { sequence: envelope.sequence, rows, repeat: admission.repeat },
            applied: self.deliver(batch, parts, admission, Some(room)),
        })
    }

    fn deliver(
        &self,
        batch: Batch,
        parts: Vec<Vec<Routed>>,
        Admission { producer, clock, .. }: Admission,
        room: Option<OwnedSemaphorePermit>,
    ) -> oneshot::Receiver<()> {
        let (tell, applied) = oneshot::channel();
        let delivery = Arc::new(Delivery {
            batch,
            waiting: Mutex::new((self.shards(), Some(tell))),
            _room: room,
        });
        let queued = Instant::now();
        for (thread, rows) in self.threads.iter().zip(parts) {
            let delivery = Arc::clone(&delivery);
            thread.tell(move |shard| {
                shard.ingest(&Part {
                    batch: &delivery.batch,
                    rows: &rows,
                    producer,
                    clock,
                    queued,
                });
                delivery.shard_is_done();
            });
        }
        applied
    }

    /// Lets wall time pass: for producers that leave arrivals to the engine, and for subscriptions
    /// that nobody reads.
    pub(crate) fn tick(&self) {
        for admission in self.producers.lock().tick() {
            self.deliver(Batch::default(), vec![Vec::new(); self.shards()], admission, None);
        }
        self.subscriptions.lock().close_abandoned();
    }

    /// What became of each device's rows.
    pub fn fates(&self, selection: pb::Selection) -> Pages<pb::FatesPage> {
        paging::query(&self.threads, selection.devices, Shard::fates, |rows| pb::FatesPage { rows })
    }

    /// Each device's last row in reading order.
    pub fn current(&self, selection: pb::Selection) -> Pages<pb::CurrentPage> {
        paging::query(&self.threads, selection.devices, Shard::current, |rows| pb::CurrentPage {
            rows,
        })
    }

    /// The bins of each device and sensor.
    pub fn rollup(&self, selection: pb::Selection) -> Pages<pb::RollupPage> {
        paging::query(&self.threads, selection.devices, Shard::rollup, |rows| pb::RollupPage {
            rows,
        })
    }

    /// The states that outlasted the dwell.
    pub fn changes(&self, request: pb::ChangesRequest) -> Result<Pages<pb::ChangesPage>, Error> {
        let (now, window) = self.period(request.now_us, request.window_us)?;
        let dwell = self.dwell(request.dwell)?;
        Ok(paging::query(
            &self.threads,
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
        let (now, window) = self.period(request.now_us, request.window_us)?;
        Ok(paging::query(
            &self.threads,
            request.selection.unwrap_or_default().devices,
            move |shard, slot, rows| shard.transitions(slot, now, window, request.above, rows),
            |rows| pb::TransitionsPage { rows },
        ))
    }

    /// The change feed. It covers every batch that is ingested after this returns.
    pub fn subscribe(&self, request: pb::SubscribeRequest) -> Result<Pages<pb::FeedPage>, Error> {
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
        for (number, thread) in self.threads.iter().enumerate() {
            let (subscription, dwell) = (Arc::clone(&subscription), dwell.clone());
            thread.tell(move |shard| shard.subscribe(subscription, number, dwell));
        }
        Ok(subscription.read(0))
    }

    /// Counts, timings and memory. It visits every device, so do not poll it while measuring.
    pub async fn stats(&self) -> Result<pb::NamespaceStats, Error> {
        let reports =
            try_join_all(self.threads.iter().map(|thread| thread.ask(|shard| shard.report())))
                .await?;
        let process = Some(process_stats());
        let producers = self.producers.lock();
        Ok(pb::NamespaceStats {
            repeated_batches: producers.repeated_batches,
            now_us: producers.now().map(|now| now.0),
            process,
            ..ShardReport::merge(&reports)
        })
    }

    fn period(
        &self,
        now_us: Option<i64>,
        window_us: Option<i64>,
    ) -> Result<(FleetTime, Span), Error> {
        let now =
            now_us.map(FleetTime).or_else(|| self.producers.lock().now()).unwrap_or(FleetTime::MIN);
        Ok((now, Span::from_wire("window", window_us.unwrap_or(i64::MAX))?))
    }

    fn dwell(&self, asked: Option<pb::Dwell>) -> Result<Dwell, Error> {
        Ok(asked.map_or_else(|| Ok(self.pipeline.dwell()), Dwell::try_from)?)
    }
}
