//! Asks a target about the devices page by page, and judges the pages on every worker and core.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use dwellbench_checker::{Answers, Findings, KeptEvent, Layer, Omissions};
use dwellbench_proto::{FleetTime, pb};
use dwellbench_target::{Target, retrying};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::driver::Driver;
use crate::error::Result;
use crate::output::Progress;
use crate::source::{Judge, LoadSource};
use crate::workers::wire::packed;
use crate::workers::{Job, JobMonitor, WorkerState};
use crate::{machine, runtime};

/// The answers to so many rows take some megabytes, even if each row has a bin of its own.
const PAGE_ROWS: u64 = 100_000;
/// Their ids must fit in a request, however long the groups' names are.
const MAX_PAGE_DEVICES: u32 = 2000;

/// Judges one share of the devices.
#[derive(Serialize, Deserialize)]
pub struct PagesJob {
    source: LoadSource,
    pages: Vec<Page>,
    /// Whether the changes were answered, and whether the feed was received whole.
    has_changes: bool,
    has_feed: bool,
    asks_kept: bool,
    omissions: Omissions,
    timeout: Duration,
}

/// Some devices, and their part of the answers that come for the whole fleet at once.
#[derive(Default, Serialize, Deserialize)]
struct Page {
    devices: Range<u32>,
    #[serde(with = "packed")]
    changes: Vec<pb::Change>,
    #[serde(with = "packed")]
    feed: Vec<pb::FeedMessage>,
}

impl Driver {
    /// Judges `changes`, `feed` and whatever else the target answers, and hands `changes` back.
    pub(super) async fn judge_pages(
        &self,
        source: &LoadSource,
        changes: Option<Vec<pb::Change>>,
        feed: Option<Vec<pb::FeedMessage>>,
        omissions: Omissions,
    ) -> Result<(Findings, Vec<pb::Change>)> {
        let rows_per_device = self.rows_acked / self.source.devices().len() as u64;
        let size = u32::try_from(PAGE_ROWS / rows_per_device.max(1)).unwrap_or(u32::MAX);
        let size = size.clamp(1, MAX_PAGE_DEVICES);
        let job = |share: Range<u32>| {
            let blank =
                |first| Page { devices: first..share.end.min(first + size), ..Page::default() };
            PagesJob {
                source: source.clone(),
                pages: share.clone().step_by(size as usize).map(blank).collect(),
                has_changes: changes.is_some(),
                has_feed: feed.is_some(),
                asks_kept: self.asks_kept(),
                omissions,
                timeout: self.settings.timeout,
            }
        };
        let workers = self.checkers.as_ref().unwrap_or(&self.workers);
        let shares = workers.divide(source);
        let mut jobs: Vec<_> = shares.ranges().map(job).collect();
        let page_of = |change: Option<&pb::Change>| {
            let (share, place) = shares.locate(change.map_or("", |change| &change.device_id));
            (share, (place / size) as usize)
        };
        for change in changes.into_iter().flatten() {
            let (share, page) = page_of(Some(&change));
            jobs[share].pages[page].changes.push(change);
        }
        for message in feed.into_iter().flatten() {
            let (share, page) = page_of(message.change.as_ref());
            jobs[share].pages[page].feed.push(message);
        }
        let progress = Progress::new("checking", source.devices().len() as u64);
        let mut findings = Findings::default();
        workers.work(&jobs, &progress).await?.into_iter().for_each(|it| findings.merge(it));
        let pages = jobs.into_iter().flat_map(|job| job.pages);
        Ok((findings, pages.flat_map(|page| page.changes).collect()))
    }

    pub(super) fn asks_kept(&self) -> bool {
        self.asks(Layer::Dedup)
    }
}

/// Returns what a target answers for these devices, beside the changes and the feed.
pub(super) async fn ask(
    target: &dyn Target,
    ids: &[String],
    now: FleetTime,
    asks_kept: bool,
    timeout: Duration,
) -> Result<(Answers, Option<Vec<KeptEvent>>)> {
    let Some(queries) = target.queries() else { return Ok(Default::default()) };
    let answers = retrying(timeout, || queries.answers(ids, now)).await?;
    let kept = if asks_kept { retrying(timeout, || queries.kept(ids)).await? } else { None };
    Ok((answers, kept))
}

impl Job for PagesJob {
    const KIND: &str = "check";
    type Done = Findings;

    async fn work(&self, state: &mut WorkerState, monitor: &JobMonitor) -> Result<Findings> {
        let target = state.target()?;
        let judge = self.source.judge(target.describe().liberties);
        let mut judged = stream::iter(0..self.pages.len())
            .map(|page| self.judge(&self.pages[page], &*target, Arc::clone(&judge), monitor))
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
        judge: Judge,
        monitor: &JobMonitor,
    ) -> Result<Findings> {
        let (devices, now) = (page.devices.clone(), self.source.period().end);
        let (ids, omissions) = (self.source.device_ids(devices.clone()), self.omissions);
        let (mut answers, kept) = ask(target, &ids, now, self.asks_kept, self.timeout).await?;
        answers.changes = self.has_changes.then(|| page.changes.clone());
        answers.feed = self.has_feed.then(|| page.feed.clone());
        let found = runtime::blocking(move |_| {
            judge(devices, answers.by_device().with_kept(kept.as_deref()).with_omissions(omissions))
        });
        let found = found.await;
        monitor.progress.advance(ids.len() as u64);
        found
    }
}
