//! Asks a target about the devices page by page, and judges the pages on every worker and core.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use dwellbench_checker::{Answers, Findings};
use dwellbench_proto::pb;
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
                timeout: self.settings.timeout,
            }
        };
        let shares = self.workers.divide(source);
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
        self.workers.work(&jobs, &progress).await?.into_iter().for_each(|it| findings.merge(it));
        let pages = jobs.into_iter().flat_map(|job| job.pages);
        Ok((findings, pages.flat_map(|page| page.changes).collect()))
    }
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
        let (ids, mut answers) = (self.source.device_ids(devices.clone()), Answers::default());
        if let Some(queries) = target.queries() {
            answers = retrying(self.timeout, || queries.answers(&ids, now)).await?;
        }
        answers.changes = self.has_changes.then(|| page.changes.clone());
        answers.feed = self.has_feed.then(|| page.feed.clone());
        let found = runtime::blocking(move |_| judge(devices, &answers)).await;
        monitor.progress.advance(ids.len() as u64);
        found
    }
}
