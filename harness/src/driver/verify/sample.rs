//! Checks some of the devices in the middle of a load.

use std::ops::Range;

use dwellbench_checker::{Conformance, Layer, Tally};
use dwellbench_proto::pb;
use dwellbench_target::retrying;
use futures::TryStreamExt;

use super::FeedLog;
use crate::driver::{Driver, Snapshot};
use crate::error::{Error, Result};
use crate::source::LoadSource;

/// The feed is checked from its first message on, so it is kept for only the first few devices.
pub(super) const FEED_DEVICES: u32 = 32;

impl Driver {
    /// Holds the target's count of rows against the acks, and the answers for some devices against
    /// the model. It takes as many devices as have sent about `rows` in all, and each time others.
    pub async fn verify_sample(&mut self, rows: f64) -> Result<Conformance> {
        self.finish_feed().await;
        self.seen.after_load = Snapshot::take(&*self.target, self.settings.timeout).await?;
        if let Some(problem) = self.seen.problems.pop() {
            return Err(Error::Inconclusive(problem));
        }
        let Some(scenario) = self.source.scenario().filter(|_| !self.seen.scope.asks_nothing())
        else {
            return Ok(Conformance::default());
        };
        let (scenario, devices) = (scenario.until(self.clock), scenario.fleet.devices());
        #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it saturates")]
        let affordable = (rows * f64::from(devices) / self.rows_acked as f64) as u32;
        let with_feed = 0..(affordable / 4).clamp(1, FEED_DEVICES).min(devices);
        let first = with_feed.end.max(if self.unchecked < devices { self.unchecked } else { 0 });
        self.unchecked = devices.min(first.saturating_add(affordable.max(1)));

        let mut changes = None;
        let is_needed = self.asks(Layer::Changes) || self.asks(Layer::Feed);
        if let Some(queries) = self.target.queries().filter(|_| is_needed) {
            let dwell = scenario.settings.pipeline.dwell();
            let ask = || queries.changes(self.clock, &dwell).try_concat();
            changes = Some(retrying(self.settings.timeout, ask).await?);
        }
        let whole = LoadSource::from(scenario.clone());
        let omissions = self.find_omissions(&whole, changes.as_deref()).await?;
        let judge = async |devices: Range<u32>, mut feed: Option<FeedLog>| {
            let source = LoadSource::Simulated(Box::new(scenario.clone()), devices);
            let is_own = |change: &&pb::Change| source.index_of(&change.device_id).is_some();
            let changes = changes.as_ref().map(|all| all.iter().filter(is_own).cloned().collect());
            if let Some(log) = &mut feed {
                log.retain(|id| source.index_of(id).is_some());
            }
            Ok::<_, Error>(
                self.judge_changes(&source, changes, feed, omissions).await?.0.conformance,
            )
        };
        let mut found = judge(first..self.unchecked, None).await?;
        found.layers.remove(&Layer::Feed);
        found.merge(judge(with_feed, self.feed.clone()).await?);
        self.conclude_omissions(&mut found, omissions);
        if self.asks(Layer::Clean) {
            found.compare_rows(self.rows_acked, self.counts().rows());
        }
        if scenario.settings.dashboard.is_some() {
            let board = std::mem::take(&mut self.viewed).judge(&scenario).await?;
            let tiles = board.into_iter().flat_map(|board| board.tiles).map(|tile| tile.check);
            found.layers.insert(Layer::Dashboard, Tally::of_all(tiles));
        }
        self.seen.scope.narrow(&mut found);
        Ok(found)
    }
}
