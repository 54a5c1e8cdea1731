//! The shard threads of one pipeline, and the one order in which batches reach them.

use std::sync::{Arc, mpsc};
use std::time::Instant;

use dwellbench_proto::{Batch, Counts, FleetTime, MaxAge, Pipeline, pb};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, oneshot, watch};

use super::producers::{Admission, Producers};
use super::scheduler::{BatchScheduler, ReadPath, Steps};
use super::thread::ShardThread;
use super::{Address, Part, Routed, Shard, route};
use crate::Error;

/// A batch that is queued on every shard, and will be applied whether or not this is awaited.
#[derive(Debug)]
pub(crate) struct Queued {
    pub ack: pb::Ack,
    /// The producer's clock after the batch.
    pub clock: FleetTime,
    pub applied: oneshot::Receiver<()>,
}

/// A batch on its way to the shards.
#[derive(Debug)]
pub(crate) struct Incoming {
    pub batch: Batch,
    parts: Vec<Vec<Routed>>,
    /// Its share of the namespace's queue, which is freed with it.
    _room: Option<OwnedSemaphorePermit>,
}

/// A batch while shards work on it.
struct Delivery {
    incoming: Incoming,
    /// How many shards have yet to apply it, and whom the last one tells.
    waiting: Mutex<(usize, Option<oneshot::Sender<()>>)>,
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

#[derive(Debug)]
pub(crate) struct Shards {
    pub threads: Vec<ShardThread>,
    /// It is locked while a batch is queued, so that all shards see batches in one order.
    pub producers: Mutex<Producers>,
    /// It exists if rows are held back. It is locked after `producers`, until its steps are queued.
    scheduler: Option<Mutex<BatchScheduler>>,
    /// It changes whenever the closing of a batch has been queued. Without a scheduler, every
    /// message closes one.
    pub closes: watch::Sender<()>,
}

impl Shards {
    pub fn start(pipeline: &Pipeline, count: usize) -> Result<Self, Error> {
        let threads = (0..count).map(|number| ShardThread::spawn(number, pipeline.clone()));
        Ok(Self {
            threads: threads.collect::<Result<_, _>>()?,
            producers: Mutex::default(),
            scheduler: BatchScheduler::new(pipeline, Instant::now()).map(Mutex::new),
            closes: watch::Sender::new(()),
        })
    }

    pub fn route(&self, batch: Batch, room: Option<OwnedSemaphorePermit>) -> Incoming {
        Incoming { parts: route(&batch, self.threads.len()), batch, _room: room }
    }

    /// Queues a batch that came at the time `wall`.
    pub fn apply(
        &self,
        envelope: &pb::Envelope,
        mut incoming: Incoming,
        wall: FleetTime,
    ) -> Result<Queued, Error> {
        let mut producers = self.producers.lock();
        let admission = producers.admit(envelope, &mut incoming.batch, wall)?;
        let rows = incoming.batch.len().try_into().unwrap_or(u32::MAX);
        if admission.repeat {
            // It still passes through the queues, so that it is not acked before the original.
            incoming.parts.iter_mut().for_each(Vec::clear);
            incoming.batch = Batch::default();
        }
        Ok(Queued {
            ack: pb::Ack { sequence: envelope.sequence, rows, repeat: admission.repeat },
            clock: admission.clock.time,
            applied: self.deliver(incoming, admission),
        })
    }

    /// Moves the clocks of the producers that leave arrivals to the engine.
    pub fn tick(&self, wall: FleetTime) {
        for admission in self.producers.lock().tick(wall) {
            self.deliver(self.route(Batch::default(), None), admission);
        }
        self.ask_scheduler(BatchScheduler::tick);
    }

    /// Puts these producers to rest, so that their clocks hold nothing back.
    pub fn rest(&self, names: &[String]) {
        let mut producers = self.producers.lock();
        for admission in producers.rest(names) {
            self.deliver(self.route(Batch::default(), None), admission);
        }
    }

    /// Queues the closing of the open batch, and a materialization.
    pub fn flush(&self) {
        self.ask_scheduler(BatchScheduler::flush);
    }

    /// Returns the least clock of the producers, and the path for a read that begins now.
    pub fn path(&self, max_age: MaxAge) -> (Option<FleetTime>, ReadPath) {
        let producers = self.producers.lock();
        let path =
            self.scheduler.as_ref().map(|scheduler| scheduler.lock().path(max_age, Instant::now()));
        (producers.now(), path.unwrap_or_default())
    }

    /// How far a fresh read that begins now sees a producer's rows.
    pub fn visible(&self, producer: &str) -> Option<FleetTime> {
        let producers = self.producers.lock();
        let (id, clock) = producers.find(producer)?;
        // A producer that the scheduler has not seen is from a checkpoint, and has no rows held.
        Some(
            self.scheduler
                .as_ref()
                .and_then(|scheduler| scheduler.lock().visible(id))
                .unwrap_or(clock),
        )
    }

    pub fn freshness(&self) -> Option<pb::FreshnessStats> {
        Some(self.scheduler.as_ref()?.lock().stats())
    }

    fn ask_scheduler(&self, decide: fn(&mut BatchScheduler, Instant) -> Steps) {
        if let Some(mut scheduler) = self.scheduler.as_ref().map(Mutex::lock) {
            self.take(decide(&mut scheduler, Instant::now()));
        }
    }

    fn take(&self, steps: Steps) {
        for thread in self.threads.iter().filter(|_| steps != Steps::default()) {
            thread.tell(move |shard| shard.take_steps(steps));
        }
        if steps.close {
            self.closes.send_replace(());
        }
    }

    /// Queues a change of the device table, between the same two batches on every shard.
    pub fn set_devices(&self, change: pb::SetDevicesRequest) {
        let blank = pb::SetDevicesRequest { replace: change.replace, ..Default::default() };
        let mut parts = vec![blank; self.threads.len()];
        let shard_of = |id: &str| Address::of(id.as_bytes(), self.threads.len()).shard;
        for id in change.remove {
            parts[shard_of(&id)].remove.push(id);
        }
        for device in change.devices {
            parts[shard_of(&device.device_id)].devices.push(device);
        }
        let _one_order = self.producers.lock();
        // Rows that came before the change must be judged by the table as it was.
        self.flush();
        for (thread, part) in self.threads.iter().zip(parts) {
            thread.tell(|shard| shard.set_devices(part));
        }
    }

    fn deliver(&self, incoming: Incoming, admission: Admission) -> oneshot::Receiver<()> {
        let Admission { producer, clock, position, .. } = admission;
        let (tell, applied) = oneshot::channel();
        let waiting = Mutex::new((self.threads.len(), Some(tell)));
        let delivery = Arc::new(Delivery { incoming, waiting });
        let queued = Instant::now();
        let scheduler = self.scheduler.as_ref().map(Mutex::lock);
        let receive = if scheduler.is_some() { Shard::stage } else { Shard::receive };
        for (number, thread) in self.threads.iter().enumerate() {
            let delivery = Arc::clone(&delivery);
            thread.tell(move |shard| {
                let Incoming { batch, parts, .. } = &delivery.incoming;
                let rows = &parts[number];
                receive(shard, &Part { batch, rows, producer, clock, position, queued });
                delivery.shard_is_done();
            });
        }
        match scheduler {
            Some(mut scheduler) => {
                self.take(scheduler.admit(producer, clock, &delivery.incoming.batch, queued));
            }
            None => self.closes.send_replace(()),
        }
        applied
    }

    /// Queues a job on every shard, and waits for their answers.
    pub async fn ask_each<T: Send + 'static>(
        &self,
        job: fn(&mut Shard) -> T,
    ) -> Result<Vec<T>, Error> {
        futures::future::try_join_all(self.threads.iter().map(|thread| thread.ask(job))).await
    }

    /// Does what [`ask_each`](Self::ask_each) does, and blocks the thread meanwhile.
    pub fn ask_all<T: Send + 'static>(&self, job: fn(&mut Shard) -> T) -> Result<Vec<T>, Error> {
        let ask = |thread: &ShardThread| {
            let (reply, answer) = mpsc::channel();
            thread.tell(move |shard| drop(reply.send(job(shard))));
            answer
        };
        let answers: Vec<_> = self.threads.iter().map(ask).collect();
        answers.iter().map(|answer| answer.recv().map_err(|_| Error::Stopped)).collect()
    }

    /// Blocks until the shards have counted their rows.
    pub fn counts(&self) -> Result<Counts, Error> {
        let counts =
            self.ask_all(|shard| shard.slots().map(|slot| shard.counts(slot)).sum::<Counts>());
        Ok(counts?.into_iter().sum())
    }
}
