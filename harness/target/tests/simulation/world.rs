//! The engine's machine, and the network that leads to it.

use std::collections::BTreeMap;
use std::sync::Arc;

use dwellbench_engine::Error;
use dwellbench_engine::simulated::{Disk, Engine};
use dwellbench_proto::{Counts, FleetTime, Pipeline, pb};
use dwellbench_target::{Batches, Description, Replies, SequencedBatch, Target, TargetError};
use futures::{StreamExt, stream};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use tokio::sync::{Mutex, MutexGuard};

/// How often each kind of event has come about.
pub type Happened = BTreeMap<&'static str, u64>;
/// A few hundred schedules must bring about each that is counted.
pub const KINDS_OF_EVENT: usize = 16;

pub struct World {
    random: Xoshiro256PlusPlus,
    pub disk: Disk,
    engine: Option<Engine>,
    shards: Option<usize>,
    pub wall: FleetTime,
    /// The chance of each kind of fault, for each batch.
    pub hazard: f64,
    /// The rows whose ack the engine has sent, whether or not that arrived.
    acked_rows: u64,
    /// A batch of a connection that was cut may still be on its way.
    straggler: Option<(String, SequencedBatch)>,
    pub happened: Happened,
}

impl World {
    /// Without a number of `shards`, each start has another.
    pub fn new(seed: u64, pipeline: &Pipeline, shards: Option<usize>, wall: FleetTime) -> Self {
        let disk = Disk::new(pipeline).unwrap();
        Self {
            random: Xoshiro256PlusPlus::seed_from_u64(!seed),
            engine: Some(Engine::start(&disk, shards.unwrap_or(2)).unwrap()),
            disk,
            shards,
            wall,
            hazard: 0.0,
            acked_rows: 0,
            straggler: None,
            happened: Happened::new(),
        }
    }

    pub fn engine(&self) -> &Engine {
        self.engine.as_ref().unwrap()
    }

    pub fn count(&mut self, what: &'static str, times: u64) {
        if times > 0 {
            *self.happened.entry(what).or_default() += times;
        }
    }

    fn befalls(&mut self, what: &'static str) -> bool {
        let befalls = self.random.random_bool(self.hazard);
        self.count(what, befalls.into());
        befalls
    }

    /// Mends the disk, and brings the engine back if the power has failed.
    pub async fn repair(&mut self) {
        if self.disk.is_dead() {
            self.restart(true).await;
        }
        self.disk.mend();
    }

    /// One that came later would wake its producer.
    pub fn forget_stragglers(&mut self) {
        self.straggler = None;
    }

    /// A kill leaves what was written. A power cut leaves any part of what was not synced.
    async fn restart(&mut self, has_lost_power: bool) {
        self.engine = None;
        if has_lost_power {
            let (random, mut torn) = (&mut self.random, 0);
            let tear = |tail: &mut Vec<u8>| {
                let (whole, kept) = (tail.len(), random.random_range(0..=tail.len()));
                tail.truncate(kept);
                // A file's length may have reached the disk without its bytes.
                tail.resize(if random.random_bool(0.3) { whole } else { kept }, 0);
                torn += u64::from(0 < kept && kept < whole);
            };
            self.disk.restore_power(tear).unwrap();
            self.count("torn writes", torn);
        }
        let shards = self.shards.unwrap_or_else(|| self.random.random_range(1..4));
        self.engine = Some(Engine::start(&self.disk, shards).unwrap());
        let stats = self.engine().namespace.stats().await.unwrap();
        let rows = Counts::from(stats.counts.unwrap()).rows();
        assert!(rows >= self.acked_rows, "{rows} rows are left of {} acked", self.acked_rows);
    }

    async fn apply(&mut self, producer: &str, batch: &SequencedBatch) -> Result<u64, TargetError> {
        let envelope = pb::Envelope {
            producer: producer.to_owned(),
            sequence: batch.sequence,
            clock_us: Some(batch.clock.0),
            ..pb::Envelope::default()
        };
        match self.engine().send(&envelope, batch.rows.clone(), self.wall).await {
            Ok(ack) => {
                self.acked_rows += if ack.repeat { 0 } else { ack.rows.into() };
                self.count("repeated batches", ack.repeat.into());
                Ok(ack.sequence)
            }
            // The operator makes room, and the sender tries again.
            Err(error @ Error::Storage { .. }) => {
                self.repair().await;
                Err(TargetError::Lost(error.to_string()))
            }
            Err(error) => Err(TargetError::Refused(error.to_string())),
        }
    }

    /// Returns the replies that reach the sender. An error is the end of the connection.
    async fn carry(
        &mut self,
        producer: &str,
        batches: Vec<SequencedBatch>,
    ) -> Vec<Result<u64, TargetError>> {
        if self.random.random_bool(0.2)
            && let Some((producer, batch)) = self.straggler.take()
        {
            self.count("stragglers", 1);
            self.apply(&producer, &batch).await.ok();
        }
        let (mut replies, cut) = (Vec::new(), || Err(TargetError::Lost("cut".to_owned())));
        for batch in batches {
            // So much room ends within this batch, or within a checkpoint some batches later.
            let most = [100, 2000, 30_000][self.random.random_range(0..3)];
            let room = self.random.random_range(0..most);
            if self.befalls("power cuts") {
                self.disk.cut_power_after(room);
            } else if self.befalls("full disks") && !self.disk.is_dead() {
                self.disk.set_room(Some(room));
            }
            if self.befalls("lost batches") {
                self.straggler = Some((producer.to_owned(), batch));
                replies.push(cut());
                break;
            }
            let reply = self.apply(producer, &batch).await;
            let is_killed = self.befalls("kills");
            if is_killed {
                self.restart(self.disk.is_dead()).await;
            }
            if is_killed || reply.is_err() {
                replies.push(reply.and_then(|_| cut()));
                break;
            }
            // The batches behind one whose ack is lost are applied all the same.
            replies.push(if self.befalls("lost acks") { cut() } else { reply });
        }
        replies
    }
}

/// What a sender takes for its target.
pub struct Network(Arc<Mutex<World>>);

impl Network {
    pub fn to(world: World) -> Arc<Self> {
        Arc::new(Self(Arc::new(Mutex::new(world))))
    }

    pub async fn world(&self) -> MutexGuard<'_, World> {
        self.0.lock().await
    }
}

impl Target for Network {
    fn describe(&self) -> Description {
        Description::default()
    }

    /// Nothing happens until the sender waits for an ack, so the schedule decides the order.
    fn ingest(&self, producer: &str, batches: Batches) -> Replies<u64> {
        let state = (Arc::clone(&self.0), producer.to_owned(), batches.into_inner());
        let carried = stream::unfold(state, |(world, producer, mut batches)| async move {
            let mut waiting = Vec::new();
            batches.recv_many(&mut waiting, usize::MAX).await;
            let replies = world.lock().await.carry(&producer, waiting).await;
            Some((stream::iter(replies), (world, producer, batches)))
        });
        carried.flatten().boxed()
    }
}
