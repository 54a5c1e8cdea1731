//! A target with a fleet's state on it. All that trials send and check goes through here.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use dwellbench_checker::{Answers, Checker, Conformance, Layer};
use dwellbench_proto::{Counts, FleetTime, Span, pb};
use dwellbench_record::Fill;
use futures::TryStreamExt;

use super::judge::Seen;
use super::steady;
use crate::driver::verify::{Heard, Subscription};
use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::output::{self, Progress};
use crate::scenario::{Scenario, Shards};
use crate::target::{Address, Host, Target, retrying};
use crate::workers::load::{self, Plan, Producer, Reached, Speed};

/// The feed is checked from its first message on, so it is kept for only the first few devices.
const FEED_DEVICES: u32 = 32;
/// Their ids must fit in one request.
const MOST_DEVICES_CHECKED: u32 = 2000;

pub struct Rig {
    host: Host,
    target: Arc<dyn Target>,
    scenario: Scenario,
    patience: Duration,
    /// Gone once a stretch has broken off, since the target's state is then unknown.
    producer: Option<Producer>,
    clock: FleetTime,
    /// No row was sent beyond this, even if a stretch broke off.
    pub sent_until: FleetTime,
    rows: u64,
    heard: Heard,
    /// Where the next check goes on.
    unchecked: u32,
}

impl Rig {
    pub async fn open(
        address: &Address,
        scenario: Scenario,
        shards: Option<Shards>,
        patience: Duration,
    ) -> Result<Self> {
        let fleet = scenario.fleet.clone();
        let stream = tokio::task::spawn_blocking(move || fleet.stream(0..fleet.devices()));
        let producer = Some(Producer::new("harness", stream.await.map_err(Error::inconclusive)?));
        let host = Host::start(address).await?;
        let target = host.open(&scenario.settings.pipeline, shards, patience).await?;
        if let Some(equipment) = target.equipment().filter(|_| !scenario.device_table.is_empty()) {
            let table = scenario.whole_device_table();
            retrying(patience, || equipment.set_devices(&table)).await?;
        }
        let (clock, heard) = (scenario.fleet.start(), Heard::default());
        Ok(Self {
            host,
            target,
            scenario,
            patience,
            producer,
            clock,
            sent_until: clock,
            rows: 0,
            heard,
            unchecked: 0,
        })
    }

    /// Leaves nothing behind.
    pub async fn close(self) {
        let patience = self.patience.min(self.target.closing_time());
        if let Err(error) = retrying(patience, || self.target.close()).await {
            output::warn(format_args!("a trial's namespace could not be dropped: {error}"));
        }
        self.host.stop().await;
    }

    /// Whether so much more fleet time can be sent.
    pub fn has_left(&self, span: Span) -> bool {
        self.producer.is_some() && self.clock + span <= self.scenario.fleet.end()
    }

    /// In fleet time, over all that was sent.
    pub fn rows_per_second(&self) -> f64 {
        self.rows as f64 / self.clock.since(self.scenario.fleet.start()).as_secs_f64()
    }

    /// Sends the fleet's first `duration` as fast as it goes.
    pub async fn fill(&mut self, duration: Span, interrupt: &Interrupt) -> Result<Fill> {
        let (seen, outcome) = self.send(duration, None, interrupt).await;
        outcome?;
        let stats = interrupt.guard(self.stats()).await?;
        let held_by = |wanted: fn(&str) -> bool| {
            let layers = stats.layers.iter().filter(|layer| wanted(&layer.name));
            Some(layers.map(|layer| layer.state_bytes).sum()).filter(|bytes| *bytes > 0)
        };
        Ok(Fill {
            devices: self.scenario.fleet.devices(),
            duration,
            rows: self.rows,
            wall_s: seen.load.throughput.wall_s,
            resident_bytes: resident_bytes(&stats),
            state_bytes: held_by(|_| true),
            view_bytes: held_by(|name| {
                name == Layer::Rollup.name() || name == Layer::Changes.name()
            }),
        })
    }

    /// Sends the next `span` of fleet time. What was seen holds even if the stretch broke off.
    pub async fn send(
        &mut self,
        span: Span,
        speed: Option<Speed>,
        interrupt: &Interrupt,
    ) -> (Seen, Result<()>) {
        let batch_rows = self.scenario.settings.load.batch_rows.get();
        let plan = Plan { until: self.clock + span, speed, batch_rows, patience: self.patience };
        self.sent_until = plan.until;
        let mut seen = Seen::default();
        let outcome = Box::pin(self.drive(plan, interrupt, &mut seen)).await;
        (seen, outcome)
    }

    async fn drive(&mut self, plan: Plan, interrupt: &Interrupt, seen: &mut Seen) -> Result<()> {
        let producer = self.producer.take().expect("a rig that broke off is not used again");
        let mut feed = None;
        if self.answers_for(Layer::Feed) {
            let heard = std::mem::take(&mut self.heard);
            let going_on = Subscription::go_on(&self.target, heard, plan.until, self.patience);
            feed = Some(interrupt.guard(going_on).await?);
        }
        let fleet_us = |until: FleetTime| until.since(self.clock).micros().unsigned_abs();
        let activity = if plan.speed.is_some() { "trial" } else { "filling" };
        let progress = Progress::new(activity, fleet_us(plan.until));
        let report = |Reached { clock, .. }| progress.set(fleet_us(clock));
        let driven = load::drive(producer, &self.target, plan, interrupt, report).await?;
        seen.load = driven.load;
        let producer = driven.producer?;
        if let Some(feed) = feed {
            self.heard = interrupt.guard(feed.finish()).await?;
            let watched = self.ids(0..FEED_DEVICES);
            self.heard.retain(|device| watched.iter().any(|id| id == device));
        }
        self.rows += seen.load.delivery.rows_acked;
        (self.clock, self.producer) = (plan.until, Some(producer));
        Ok(())
    }

    pub async fn stats(&self) -> Result<pb::NamespaceStats> {
        retrying(self.patience, || self.target.stats()).await
    }

    /// Holds the target's count of rows against the acks, and the answers for some devices against
    /// the model: as many as have sent about `rows` in all, and each time others.
    pub async fn check(&mut self, rows: f64, stats: &pb::NamespaceStats) -> Result<Conformance> {
        let mut found = Conformance::default();
        if self.target.layers().is_empty() {
            return Ok(found);
        }
        let fleet = steady::up_to(&self.scenario, self.clock);
        #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it saturates")]
        let affordable = (rows * f64::from(fleet.devices()) / self.rows as f64) as u32;
        let watched = 0..(affordable / 4).clamp(1, FEED_DEVICES).min(fleet.devices());
        let wraps = self.unchecked >= fleet.devices();
        let first = if wraps { watched.end } else { watched.end.max(self.unchecked) };
        self.unchecked = fleet.devices().min(first + affordable.clamp(1, MOST_DEVICES_CHECKED));

        let settings = &self.scenario.settings;
        let checker = Checker::new(&fleet, &settings.pipeline, settings.score.margin);
        let checker = Arc::new(checker.allowing(self.target.liberties()));
        let changes = self.changes().await?;
        let feed = self.heard.whole().filter(|_| self.answers_for(Layer::Feed));
        let (with_feed, mut without) = tokio::try_join!(
            self.compare(&checker, watched, changes.as_deref(), feed),
            self.compare(&checker, first..self.unchecked, changes.as_deref(), None),
        )?;
        without.layers.remove(&Layer::Feed);
        found.merge(with_feed);
        found.merge(without);
        if let Some(counts) = stats.counts.filter(|_| self.answers_for(Layer::Clean)) {
            found.compare_rows(self.rows, Counts::from(counts).rows());
        }
        Ok(found)
    }

    async fn changes(&self) -> Result<Option<Vec<pb::Change>>> {
        if !self.answers_for(Layer::Changes) {
            return Ok(None);
        }
        let dwell = self.scenario.settings.pipeline.dwell();
        let ask = || self.target.changes(self.clock, &dwell).try_concat();
        retrying(self.patience, ask).await.map(Some)
    }

    async fn compare(
        &self,
        checker: &Arc<Checker>,
        devices: Range<u32>,
        changes: Option<&[pb::Change]>,
        feed: Option<Vec<&pb::FeedMessage>>,
    ) -> Result<Conformance> {
        // To a target, no devices means all.
        if devices.is_empty() {
            return Ok(Conformance::default());
        }
        let ids = self.ids(devices.clone());
        let wanted: std::collections::HashSet<_> = ids.iter().collect();
        let is_wanted = |change: &pb::Change| wanted.contains(&change.device_id);
        let is_heard = |message: &&pb::FeedMessage| message.change.as_ref().is_some_and(is_wanted);
        let answers = Answers {
            changes: changes.map(|all| all.iter().filter(|row| is_wanted(row)).cloned().collect()),
            feed: feed.map(|all| all.into_iter().filter(is_heard).cloned().collect()),
            ..retrying(self.patience, || self.target.answers(&ids, self.clock)).await?
        };
        let checker = Arc::clone(checker);
        let compare = move || checker.check(devices, &answers).conformance;
        tokio::task::spawn_blocking(compare).await.map_err(Error::inconclusive)
    }

    fn ids(&self, devices: Range<u32>) -> Vec<String> {
        let fleet = &self.scenario.fleet;
        devices.take_while(|index| *index < fleet.devices()).map(|at| fleet.device_id(at)).collect()
    }

    fn answers_for(&self, layer: Layer) -> bool {
        self.target.layers().contains(&layer)
    }
}

pub fn resident_bytes(stats: &pb::NamespaceStats) -> Option<u64> {
    stats.process.map(|process| process.resident_bytes).filter(|bytes| *bytes > 0)
}
