//! Collects a target's answers, and has a crew judge them.

mod equipment;
mod feed;
mod notices;
mod pages;
mod queries;
mod tables;

use std::ops::Range;
use std::time::Duration;

use dwellbench_checker::{Findings, Layer, Tally, Totals};
use dwellbench_proto::{Counts, FleetTime, Span, pb};

pub use equipment::{EquipmentCheck, EquipmentJob, count_outliers};
pub use feed::{Heard, Subscription};
pub use notices::Listener;
pub use pages::PagesJob;
pub use queries::time_changes;
pub use tables::{TablesJob, judge_tables};

use self::pages::Page;
use crate::error::Result;
use crate::output::Progress;
use crate::scenario::Scenario;
use crate::target::{Target, retrying};
use crate::workers::Crew;

/// The answers to so many rows take some megabytes, even if each row has a bin of its own.
const PAGE_ROWS: u64 = 100_000;
/// Their ids must fit in a request, however long the groups' names are.
const MAX_PAGE_DEVICES: u32 = 2000;

/// A check of everything that some devices sent, up to the scenario's end.
pub struct Check<'a> {
    pub scenario: &'a Scenario,
    pub devices: Range<u32>,
    pub target: &'a dyn Target,
    /// It has joined the target.
    pub crew: &'a Crew,
    /// Taken after the last ack.
    pub stats: &'a pb::NamespaceStats,
    pub patience: Duration,
}

impl Check<'_> {
    /// Judges `changes`, `feed` and whatever else the target answers for, and hands `changes` back.
    pub async fn judge(
        &self,
        changes: Option<Vec<pb::Change>>,
        feed: Option<Heard>,
    ) -> Result<(Findings, Vec<pb::Change>)> {
        let progress = Progress::new("checking", self.devices.len() as u64);
        let (started_over, feed) = match feed {
            Some(heard) if heard.started_over > 0 => (Some(heard), None),
            whole => (None, whole),
        };
        let (jobs, mut findings) = (self.jobs(changes, feed), Findings::default());
        for found in self.crew.work(&jobs, &progress).await? {
            findings.merge(found);
        }
        let pages = jobs.into_iter().flat_map(|job| job.pages);
        let changes: Vec<_> = pages.flat_map(|page| page.changes).collect();
        if let Some(heard) = started_over {
            let (messages, devices) =
                (heard.into_messages().collect::<Vec<_>>(), self.devices.len() as u64);
            let may_expire = self.scenario.settings.pipeline.retention.changes != Span::UNLIMITED;
            let folded = Tally::of_folded_feed(&messages, &changes, devices, may_expire);
            findings.conformance.layers.insert(Layer::Feed, folded);
        }
        if self.target.layers().contains(&Layer::Clean) {
            findings.conformance.compare_totals(
                &totals(self.target, self.stats, self.scenario.fleet.end(), self.patience).await?,
            );
        }
        Ok((findings, changes))
    }

    /// One for each share.
    fn jobs(&self, changes: Option<Vec<pb::Change>>, feed: Option<Heard>) -> Vec<PagesJob> {
        let size = page_devices(self.counts().rows(), self.devices.len() as u64);
        let job = |share: Range<u32>| {
            let blank =
                |first| Page { devices: first..share.end.min(first + size), ..Page::default() };
            PagesJob {
                scenario: self.scenario.clone(),
                pages: share.clone().step_by(size as usize).map(blank).collect(),
                has_changes: changes.is_some(),
                has_feed: feed.is_some(),
                patience: self.patience,
            }
        };
        let shares = self.crew.divide(self.scenario, &self.devices);
        let mut jobs: Vec<_> = shares.ranges().map(job).collect();
        let page_of = |change: Option<&pb::Change>| {
            let (share, place) = shares.locate(change.map_or("", |change| &change.device_id));
            (share, (place / size) as usize)
        };
        for change in changes.into_iter().flatten() {
            let (share, page) = page_of(Some(&change));
            jobs[share].pages[page].changes.push(change);
        }
        for message in feed.into_iter().flat_map(Heard::into_messages) {
            let (share, page) = page_of(message.change.as_ref());
            jobs[share].pages[page].feed.push(message);
        }
        jobs
    }

    fn counts(&self) -> Counts {
        self.stats.counts.unwrap_or_default().into()
    }
}

/// For how many devices to ask at once, of a fleet with so many rows and devices.
pub fn page_devices(rows: u64, devices: u64) -> u32 {
    let size = PAGE_ROWS / (rows / devices.max(1)).max(1);
    u32::try_from(size).unwrap_or(u32::MAX).clamp(1, MAX_PAGE_DEVICES)
}

/// What a target says of all its devices together.
pub async fn totals(
    target: &dyn Target,
    stats: &pb::NamespaceStats,
    now: FleetTime,
    patience: Duration,
) -> Result<Totals> {
    let no_id = [String::new()];
    let answers = retrying(patience, || target.answers(&no_id, now)).await?;
    let without_id = answers.fates.unwrap_or_default();
    Ok(Totals {
        counts: stats.counts.unwrap_or_default().into(),
        devices: stats.shards.iter().map(|shard| shard.devices).sum(),
        without_device: without_id.iter().filter_map(|row| row.counts).map(Counts::from).sum(),
    })
}
