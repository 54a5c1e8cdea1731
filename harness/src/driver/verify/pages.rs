//! Asks a target about one share of the devices, and judges it page by page on every core.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use dwellbench_checker::{Answers, Checker, Findings};
use dwellbench_proto::pb;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::machine;
use crate::scenario::Scenario;
use crate::target::{Target, retrying};
use crate::workers::wire::packed;
use crate::workers::{Job, Station, Watch};

#[derive(Serialize, Deserialize)]
pub struct PagesJob {
    pub(super) scenario: Scenario,
    pub(super) pages: Vec<Page>,
    /// Whether the changes were answered, and whether the feed was heard whole.
    pub(super) has_changes: bool,
    pub(super) has_feed: bool,
    pub(super) patience: Duration,
}

/// Some devices, and their part of the answers that come for the whole fleet at once.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Page {
    pub devices: Range<u32>,
    #[serde(with = "packed")]
    pub changes: Vec<pb::Change>,
    #[serde(with = "packed")]
    pub feed: Vec<pb::FeedMessage>,
}

impl Job for PagesJob {
    const KIND: &str = "check";
    type Done = Findings;

    async fn work(&self, station: &mut Station, watch: &Watch) -> Result<Findings> {
        let (Scenario { fleet, settings, .. }, target) = (&self.scenario, station.target()?);
        let checker = Checker::new(fleet, &settings.pipeline, settings.score.margin);
        let checker = Arc::new(checker.allowing(target.liberties()));
        let mut judged = stream::iter(0..self.pages.len())
            .map(|page| self.judge(&self.pages[page], &*target, &checker, watch))
            .buffer_unordered(machine::cores() + 1);
        let mut findings = Findings::default();
        while let Some(found) = judged.try_next().await? {
            findings.merge(found);
        }
        Ok(findings)
    }
}

impl PagesJob {
    async fn judge(
        &self,
        page: &Page,
        target: &dyn Target,
        checker: &Arc<Checker>,
        watch: &Watch,
    ) -> Result<Findings> {
        let (fleet, devices) = (&self.scenario.fleet, page.devices.clone());
        let ids: Vec<_> = devices.clone().map(|at| fleet.device_id(at)).collect();
        let answers = Answers {
            changes: self.has_changes.then(|| page.changes.clone()),
            feed: self.has_feed.then(|| page.feed.clone()),
            ..retrying(self.patience, || target.answers(&ids, fleet.end())).await?
        };
        let checker = Arc::clone(checker);
        let judged = tokio::task::spawn_blocking(move || checker.check(devices, &answers)).await;
        watch.progress.advance(ids.len() as u64);
        judged.map_err(Error::inconclusive)
    }
}
