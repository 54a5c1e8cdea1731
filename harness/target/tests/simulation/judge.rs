//! Holds the engine's answers against the checker's model, and its state against a bound.

use std::collections::BTreeSet;

use dwellbench_checker::{Answers, Conformance, DeviceModel, Question, Verdict, Watched};
use dwellbench_engine::Pages;
use dwellbench_proto::{FleetTime, Pipeline, Row, Span, pb};
use futures::TryStreamExt;

use crate::fleet::Sent;
use crate::world::World;

/// Expiry visits a device now and then, and a producer's rest is noticed late.
const SLACK: Span = Span::from_hours(6 * 24);
pub const LONGEST_ABSENCE: Span = Span::from_hours(10 * 24);
/// The engine waits so long for a producer that rests.
const GONE_AFTER: Span = Span::from_hours(30 * 24);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size {
    pub devices: u64,
    pub bytes: u64,
    pub ids: u64,
}

pub struct Judge {
    seed: u64,
    pipeline: Pipeline,
    cursor: Option<pb::AlertCursor>,
    heard: BTreeSet<(String, i64, i32)>,
}

fn key(alert: &pb::Alert) -> (String, i64, i32) {
    (alert.device_id.clone(), alert.at_us, alert.kind)
}

async fn rows<Page, Row>(pages: Pages<Page>, rows: fn(Page) -> Vec<Row>) -> Vec<Row> {
    pages.map_ok(rows).try_concat().await.unwrap()
}

impl Judge {
    pub fn new(seed: u64, pipeline: Pipeline) -> Self {
        Self { seed, pipeline, cursor: None, heard: BTreeSet::new() }
    }

    pub async fn follow_alerts(&mut self, world: &mut World) {
        if self.pipeline.equipment.is_some() {
            let pages = world.engine().alert_log(self.cursor.take()).await.unwrap();
            for page in pages.try_collect::<Vec<_>>().await.unwrap() {
                world.count("alerts", page.rows.len() as u64);
                self.heard.extend(page.rows.iter().map(key));
                self.cursor = page.cursor;
            }
        }
    }

    /// No query names its time. The producers that are `sending` have all announced `now`.
    pub async fn check(
        &mut self,
        world: &mut World,
        sent: &Sent,
        sending: &[&str],
        now: FleetTime,
    ) -> Size {
        self.follow_alerts(world).await;
        let (engine, all) = (&world.engine().namespace, pb::Selection::default);
        let changes = engine.changes(pb::ChangesRequest::default()).unwrap();
        let answers = Answers {
            fates: Some(rows(engine.fates(all()), |page| page.rows).await),
            current: Some(rows(engine.current(all()), |page| page.rows).await),
            rollup: Some(rows(engine.rollup(all()), |page| page.rows).await),
            changes: Some(rows(changes, |page| page.rows).await),
            ..Answers::default()
        };
        self.check_answers(sent, &answers, now);
        self.check_expiry(sent, sending, answers.rollup.as_deref().unwrap(), now);
        let stats = engine.stats().await.unwrap();
        let held = stats.layers.iter().filter(|layer| layer.name != "raw");
        let bytes = held.map(|layer| layer.state_bytes).sum();
        let has_checkpoints = world.disk.usage().0 > 2;
        world.count("checks with checkpoints on disk", has_checkpoints.into());
        Size { devices: sent.len() as u64, bytes, ids: stats.ids_held }
    }

    fn check_answers(&self, sent: &Sent, answers: &Answers, now: FleetTime) {
        let (mut found, mut conformance) = (answers.by_device(), Conformance::default());
        for (id, rows) in sent {
            let model = &DeviceModel::new(rows.iter().map(Row::from), &self.pipeline, now);
            let asked = Question { device: id, now, dwell: self.pipeline.min_dwell, window: None };
            conformance.compare(model, asked, &mut found);
            // Whatever has become of its producer, a device's alerts are decided up to its last row.
            let (Some(settings), Some(last)) = (&self.pipeline.equipment, rows.last()) else {
                continue;
            };
            let now = FleetTime(last.arrival_us());
            let due = Watched { id, model, listed: None, settings, now }.alerts();
            let missed = due.iter().find(|alert| !self.heard.contains(&key(alert)));
            assert_eq!(missed, None, "seed {}: the follower has missed an alert", self.seed);
        }
        conformance.reject_rest(found);
        let layers = conformance.layers.iter();
        let first = layers.filter_map(|(layer, it)| Some((layer, it.first_differences.first()?)));
        let first: Vec<_> =
            first.map(|(layer, difference)| format!("{layer}: {difference}")).collect();
        assert!(conformance.verdict() != Verdict::Fail, "seed {}: {first:#?}", self.seed);
    }

    /// A device that has long stopped sending must hold no bin.
    fn check_expiry(&self, sent: &Sent, sending: &[&str], bins: &[pb::Bin], now: FleetTime) {
        let horizon = now - self.pipeline.retention.rollup - SLACK;
        for pb::Bin { device_id, .. } in bins {
            let allowed = match device_id.split_once('/').unwrap().0 {
                producer if producer == sending[0] => Span::ZERO,
                // It may have come back only now.
                producer if sending.contains(&producer) => LONGEST_ABSENCE,
                _ => Span::from_micros(GONE_AFTER.micros() + SLACK.micros()),
            };
            let last = FleetTime(sent[device_id].last().unwrap().arrival_us());
            assert!(
                last >= horizon - allowed,
                "seed {}: {device_id} holds bins of {last} at {now}",
                self.seed
            );
        }
    }
}
