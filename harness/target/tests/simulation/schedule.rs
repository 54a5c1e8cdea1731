//! Fleet months, in which producers and devices come and go.

use std::sync::Arc;

use dwellbench_engine::DEFAULT_PRODUCER_TIMEOUT;
use dwellbench_proto::{Batch, Equipment, FleetTime, Pipeline, Retention, Span, pb};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::fleet::{Producer, Sent};
use crate::judge::{Judge, LONGEST_ABSENCE, Size};
use crate::world::{Happened, Network, World};

/// The start of 2026, in fleet time and by the wall clock.
const START: FleetTime = FleetTime(1_767_225_600_000_000);
const DAY: Span = Span::from_hours(24);
const CHECK_EVERY: Span = Span::from_hours(14 * 24);

#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub happened: Happened,
    /// At each check.
    pub sizes: Vec<Size>,
}

pub struct Schedule {
    random: Xoshiro256PlusPlus,
    network: Arc<Network>,
    judge: Judge,
    now: FleetTime,
    hazard: f64,
    /// The chance that a batch has a new device.
    churn: f64,
    /// The first sends all the time.
    sending: Vec<Producer>,
    /// Each may come back until the time beside it.
    away: Vec<(Producer, FleetTime)>,
    producers_so_far: usize,
    sent: Sent,
}

impl Schedule {
    pub fn new(seed: u64) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut pick = |options: &[i64]| options[random.random_range(0..options.len())];
        let mut retention = Retention::of(Span::from_hours(pick(&[48, 96])));
        retention.raw = Some(Span::from_hours(pick(&[0, 24, 96, 2400])));
        let equipment = Equipment {
            alert_statuses: vec!["FAULT".to_owned()],
            digest_every: Span::UNLIMITED,
            ..Equipment::default()
        };
        let pipeline = Pipeline {
            lookback: Span::from_hours(pick(&[1, 6, 12])),
            min_dwell: Span::from_mins(pick(&[0, 30, 120])),
            bin: Span::from_hours(1),
            retention,
            equipment: (pick(&[0, 0, 1]) == 1).then_some(equipment),
            ..Pipeline::default()
        };
        let [hazard, churn] =
            [pick(&[0, 2, 10, 30]), pick(&[20, 200, 1000])].map(|it| it as f64 / 1e3);
        let shards = (pick(&[0, 1]) == 1).then_some(1);
        Self { hazard, churn, ..Self::calm(seed, pipeline, shards) }
    }

    pub fn with_a_new_device_in_each_batch(seed: u64) -> Self {
        let retention = Retention::of(Span::from_hours(96));
        let pipeline = Pipeline { retention, bin: Span::from_hours(1), ..Pipeline::default() };
        Self { churn: 1.0, ..Self::calm(seed, pipeline, Some(1)) }
    }

    fn calm(seed: u64, pipeline: Pipeline, shards: Option<usize>) -> Self {
        let network = Network::to(World::new(seed, &pipeline, shards, START));
        Self {
            random: Xoshiro256PlusPlus::seed_from_u64(seed.rotate_left(32) + 1),
            sending: vec![Producer::new(&network, "p0".to_owned(), START, 4)],
            network,
            judge: Judge::new(seed, pipeline),
            now: START,
            hazard: 0.0,
            churn: 0.0,
            away: Vec::new(),
            producers_so_far: 1,
            sent: Sent::new(),
        }
    }

    pub async fn run(mut self, days: i64) -> Outcome {
        let mut sizes = Vec::new();
        while self.now < START + Span::from_hours(24 * days) {
            self.network.world().await.hazard = self.hazard;
            let next_check = self.now + CHECK_EVERY;
            while self.now < next_check {
                self.step().await;
            }
            sizes.push(self.check().await);
        }
        let mut world = self.network.world().await;
        world.count("rows", self.sent.values().map(|rows| rows.len() as u64).sum());
        Outcome { happened: world.happened.clone(), sizes }
    }

    async fn step(&mut self) {
        self.now = self.now + Span::from_mins(self.random.random_range(60..600));
        for producer in &mut self.sending {
            if self.random.random_bool(self.churn) {
                producer.replace_a_device(&mut self.random);
            }
            let rows = self.random.random_range(1..3);
            producer.send(rows, self.now, &mut self.random, &mut self.sent);
            if !producer.has_room() || self.random.random_bool(0.7) {
                producer.wait_for_acks().await;
            }
        }
        let what = match self.random.random_range(0..100) {
            0..2 if self.sending.len() < 3 => self.join(),
            2..5 if self.sending.len() > 1 => self.leave().await,
            5..7 if !self.away.is_empty() => self.come_back(),
            7 => self.backfill().await,
            8 => self.send_a_clock_in_nanoseconds().await,
            _ => "",
        };
        let mut world = self.network.world().await;
        world.count(what, u64::from(!what.is_empty()));
        world.wall = world.wall + Span::from_secs(self.random.random_range(0..12));
        world.engine().tick(world.wall);
        self.judge.follow_alerts(&mut world).await;
    }

    fn new_producer(&mut self, clock: FleetTime, devices: usize) -> Producer {
        self.producers_so_far += 1;
        Producer::new(&self.network, format!("p{}", self.producers_so_far), clock, devices)
    }

    fn join(&mut self) -> &'static str {
        let producer = self.new_producer(self.now, 3);
        self.sending.push(producer);
        "producers that joined"
    }

    /// Some say that they are done, and some just stop.
    async fn leave(&mut self) -> &'static str {
        let mut producer = self.sending.pop().unwrap();
        producer.wait_for_acks().await;
        if self.random.random_bool(0.5) {
            self.network.world().await.engine().end_producer(&producer.name).await.ok();
        }
        self.away.push((producer, self.now + LONGEST_ABSENCE));
        "producers that left"
    }

    fn come_back(&mut self) -> &'static str {
        let back = self.away.pop().filter(|(_, until)| self.now <= *until);
        back.map_or("", |(producer, _)| {
            self.sending.push(producer);
            "producers that came back"
        })
    }

    async fn backfill(&mut self) -> &'static str {
        let yesterday = self.now - DAY;
        let mut producer = self.new_producer(yesterday - DAY, 1);
        producer.send(1, yesterday, &mut self.random, &mut self.sent);
        producer.wait_for_acks().await;
        "backfills"
    }

    /// The answers will show whether it was refused.
    async fn send_a_clock_in_nanoseconds(&mut self) -> &'static str {
        let (producer, clock_us) = (self.sending[0].name.clone(), Some(self.now.0 * 1000));
        let (envelope, world) =
            (pb::Envelope { producer, clock_us, ..Default::default() }, self.network.world().await);
        world.engine().send(&envelope, Batch::default(), world.wall).await.ok();
        "clocks in nanoseconds"
    }

    /// Lets the faults pass and the producers that have left time out, and then asks.
    async fn check(&mut self) -> Size {
        self.network.world().await.hazard = 0.0;
        for producer in &mut self.sending {
            producer.wait_for_acks().await;
        }
        let mut world = self.network.world().await;
        world.repair().await;
        world.forget_stragglers();
        world.wall = world.wall + DEFAULT_PRODUCER_TIMEOUT + Span::from_secs(1);
        world.engine().tick(world.wall);
        drop(world);
        for producer in &mut self.sending {
            producer.send(0, self.now, &mut self.random, &mut self.sent);
            producer.wait_for_acks().await;
        }
        let sending: Vec<_> = self.sending.iter().map(|producer| producer.name.as_str()).collect();
        self.judge.check(&mut *self.network.world().await, &self.sent, &sending, self.now).await
    }
}
