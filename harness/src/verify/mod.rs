//! Collects a target's answers, and has the checker judge them page by page on every core.

mod equipment;
mod feed;
mod notices;
mod queries;
mod tables;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use dwellbench_checker::{Answers, Checker, Findings, Layer, Tally, Totals};
use dwellbench_proto::{Counts, Span, pb};
use futures::{StreamExt, TryStreamExt, stream};

pub use equipment::{EquipmentCheck, count_outliers};
pub use feed::{Heard, Subscription};
pub use notices::Listener;
pub use queries::time_changes;
pub use tables::judge_tables;

use crate::error::{Error, Result};
use crate::machine;
use crate::output::Progress;
use crate::scenario::Scenario;
use crate::target::{Target, retrying};

/// The answers to so many rows take some megabytes, even if each row has a bin of its own.
const PAGE_ROWS: u64 = 100_000;
/// Their ids must fit in a request, however long the groups' names are.
const MAX_PAGE_DEVICES: u32 = 2000;

/// A check of everything that some devices sent, up to the scenario's end.
pub struct Check<'a> {
    pub scenario: &'a Scenario,
    pub devices: Range<u32>,
    pub target: &'a dyn Target,
    /// Taken after the last ack.
    pub stats: &'a pb::NamespaceStats,
    pub patience: Duration,
}

/// Some devices, and their part of the answers that come for the whole fleet at once.
struct Page {
    devices: Range<u32>,
    changes: Option<Vec<pb::Change>>,
    feed: Option<Vec<pb::FeedMessage>>,
}

impl Check<'_> {
    /// Judges `changes`, `feed` and whatever else the target answers for, and hands `changes` back.
    pub async fn judge(
        &self,
        changes: Option<Vec<pb::Change>>,
        feed: Option<Heard>,
    ) -> Result<(Findings, Vec<pb::Change>)> {
        let Scenario { fleet, settings, .. } = self.scenario;
        let checker = Checker::new(fleet, &settings.pipeline, settings.score.margin);
        let checker = Arc::new(checker.allowing(self.target.liberties()));
        let progress = Progress::new("checking", self.devices.len() as u64);
        let (started_over, feed) = match feed {
            Some(heard) if heard.started_over > 0 => (Some(heard), None),
            whole => (None, whole),
        };
        let mut judged = stream::iter(self.pages(changes, feed))
            .map(|page| self.judge_page(&checker, page, &progress))
            .buffer_unordered(machine::cores() + 1);
        let (mut findings, mut changes) = (Findings::default(), Vec::new());
        while let Some((found, page_changes)) = judged.try_next().await? {
            findings.merge(found);
            changes.extend(page_changes);
        }
        if let Some(heard) = started_over {
            let (messages, devices) =
                (heard.into_messages().collect::<Vec<_>>(), self.devices.len() as u64);
            let may_expire = settings.pipeline.retention.changes != Span::UNLIMITED;
            let folded = Tally::of_folded_feed(&messages, &changes, devices, may_expire);
            findings.conformance.layers.insert(Layer::Feed, folded);
        }
        if self.target.layers().contains(&Layer::Clean) {
            findings.conformance.compare_totals(&self.totals().await?);
        }
        Ok((findings, changes))
    }

    fn pages(&self, changes: Option<Vec<pb::Change>>, feed: Option<Heard>) -> Vec<Page> {
        let Range { start, end } = self.devices;
        let rows_per_device = (self.counts().rows() / u64::from(end - start)).max(1);
        let size = u32::try_from(PAGE_ROWS / rows_per_device).unwrap_or(u32::MAX);
        let size = size.clamp(1, MAX_PAGE_DEVICES);
        let blank = |first: u32| Page {
            devices: first..end.min(first + size),
            changes: changes.as_ref().map(|_| Vec::new()),
            feed: feed.as_ref().map(|_| Vec::new()),
        };
        let mut pages: Vec<_> = (start..end).step_by(size as usize).map(blank).collect();
        // A row of a device that was never sent goes to the first page, where it is found extra.
        let page_of = |change: Option<&pb::Change>| {
            let index = change.and_then(|change| self.scenario.fleet.index_of(&change.device_id));
            let index = index.filter(|index| self.devices.contains(index)).unwrap_or(start);
            ((index - start) / size) as usize
        };
        for change in changes.into_iter().flatten() {
            pages[page_of(Some(&change))].changes.get_or_insert_default().push(change);
        }
        for message in feed.into_iter().flat_map(Heard::into_messages) {
            pages[page_of(message.change.as_ref())].feed.get_or_insert_default().push(message);
        }
        pages
    }

    async fn judge_page(
        &self,
        checker: &Arc<Checker>,
        Page { devices, changes, feed }: Page,
        progress: &Progress,
    ) -> Result<(Findings, Vec<pb::Change>)> {
        let ids: Vec<_> = devices.clone().map(|at| self.scenario.fleet.device_id(at)).collect();
        let answers = Answers { changes, feed, ..self.answers(&ids).await? };
        let checker = Arc::clone(checker);
        let judge = move || (checker.check(devices, &answers), answers.changes.unwrap_or_default());
        let judged = tokio::task::spawn_blocking(judge).await.map_err(Error::inconclusive)?;
        progress.advance(ids.len() as u64);
        Ok(judged)
    }

    async fn answers(&self, ids: &[String]) -> Result<Answers> {
        retrying(self.patience, || self.target.answers(ids, self.scenario.fleet.end())).await
    }

    fn counts(&self) -> Counts {
        self.stats.counts.unwrap_or_default().into()
    }

    async fn totals(&self) -> Result<Totals> {
        let without_id = self.answers(&[String::new()]).await?.fates.unwrap_or_default();
        Ok(Totals {
            counts: self.counts(),
            devices: self.stats.shards.iter().map(|shard| shard.devices).sum(),
            without_device: without_id.iter().filter_map(|row| row.counts).map(Counts::from).sum(),
        })
    }
}
