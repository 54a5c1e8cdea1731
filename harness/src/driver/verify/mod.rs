//! Collects a target's answers, and has the workers judge them.

mod alerts;
mod equipment;
mod feed;
mod omissions;
mod pages;
mod queries;
mod replays;
mod sample;
mod spot;
mod tables;
mod windows;

use dwellbench_checker::{Answers, Conformance, Findings, Layer, Omissions, Tally, Totals};
use dwellbench_proto::{Counts, Dwell, Span, pb};
use dwellbench_record::Query;
use dwellbench_target::retrying;
use futures::TryStreamExt;

pub use alerts::AlertSubscription;
pub use equipment::{EquipmentJob, count_outliers};
pub use feed::{FeedLog, Subscription};
pub use pages::PagesJob;
pub use spot::{SpotChecker, SpotChecks};
pub use tables::TablesJob;
pub use windows::WindowsJob;

use self::replays::Replays;
use super::{Coverage, Driver, Evidence, Snapshot};
use crate::error::{Error, Result};
use crate::scenario::Scenario;
use crate::source::LoadSource;

/// The cause of wrong answers is sought among so many of the first devices, and the known wrong ones.
const EVIDENCE_DEVICES: u32 = 100;

impl Driver {
    /// Checks every device, once the whole load has been sent.
    pub(super) async fn verify_everything(&mut self) -> Result<()> {
        self.seen.after_load = Snapshot::take(&*self.target, self.settings.timeout).await?;
        self.seen.problems.extend(self.seen.scope.problem());
        if self.seen.scope.asks_nothing() {
            return Ok(());
        }
        self.finish_feed().await;
        let feed = self.feed.take();
        let findings = match self.source.clone() {
            LoadSource::Simulated(scenario, _) => self.judge_scenario(&scenario, feed).await?,
            recorded @ LoadSource::Recorded(_) => self.judge(&recorded, feed).await?,
        };
        self.seen.evidence = self.evidence(&findings.conformance).await;
        self.seen.findings = Some(findings);
        Ok(())
    }

    /// A gap that a failed policy has left is judged as it is, and again once it is mended.
    async fn judge_scenario(
        &mut self,
        scenario: &Scenario,
        feed: Option<FeedLog>,
    ) -> Result<Findings> {
        let devices = self.source.devices();
        let source = |scenario| LoadSource::Simulated(Box::new(scenario), devices.clone());
        let mut replays =
            Replays::new(scenario, self.target.engine().cloned(), self.settings.timeout);
        replays.backfill().await?;
        let mut findings = self.judge(&source(scenario.failing()), feed).await?;
        if let Some(counts) = replays.mend(self.counts(), &findings).await? {
            self.seen.after_load.target.get_or_insert_default().counts = Some(counts);
            findings = self.judge(&source(scenario.mended()), None).await?;
        }
        let stats = self.seen.after_load.target.get_or_insert_default();
        self.seen.policies = replays.finish(&mut findings, stats);
        self.seen.dashboard = std::mem::take(&mut self.viewed).judge(scenario).await?;
        Ok(findings)
    }

    /// Waits for the feed's last page. If it broke off, the other layers can still be checked.
    pub(super) async fn finish_feed(&mut self) {
        let Some(subscription) = self.subscription.take() else { return };
        match subscription.finish().await {
            Ok(mut log) => {
                self.seen.feed = Some(log.measure(|id, time| self.due.as_ref()?.of(id, time)));
                if self.coverage == Coverage::Sample {
                    log.retain(|id| self.source.index_of(id) < Some(sample::FEED_DEVICES));
                }
                self.feed = Some(log);
            }
            Err(error) => self.seen.problems.push(format!("the feed broke off: {error}")),
        }
    }

    /// Checks all that the target answers now.
    async fn judge(&mut self, source: &LoadSource, feed: Option<FeedLog>) -> Result<Findings> {
        let changes = self.time_changes().await?;
        let has_changes = changes.is_some();
        let omissions = self.find_omissions(source, changes.as_deref()).await?;
        let (mut findings, changes) = self.judge_changes(source, changes, feed, omissions).await?;
        let found = &mut findings.conformance;
        self.conclude_omissions(found, omissions);
        self.seen.changes = has_changes.then_some(changes);
        if self.asks(Layer::Clean) {
            if let LoadSource::Recorded(load) = source {
                found.expect_without_device(load.rows_without_device());
            }
            found.compare_totals(&self.totals().await?);
        }
        self.judge_tables(source, found).await?;
        self.judge_equipment(source, found).await?;
        self.judge_windows(source, found).await?;
        self.seen.scope.narrow(found);
        Ok(findings)
    }

    /// A feed that started over has lost its history, so it only has to add up to the changes.
    async fn judge_changes(
        &self,
        source: &LoadSource,
        changes: Option<Vec<pb::Change>>,
        feed: Option<FeedLog>,
        omissions: Omissions,
    ) -> Result<(Findings, Vec<pb::Change>)> {
        let is_whole = feed.as_ref().is_some_and(|log| log.started_over == 0);
        let feed: Option<Vec<_>> = feed.map(|log| log.into_messages().collect());
        let (whole, restarted) = if is_whole { (feed, None) } else { (None, feed) };
        let (mut findings, changes) = self.judge_pages(source, changes, whole, omissions).await?;
        if let Some(messages) = restarted {
            let may_expire = source.settings().pipeline.retention.changes != Span::UNLIMITED;
            let devices = source.devices().len() as u64;
            let folded = Tally::of_folded_feed(&messages, &changes, devices, may_expire);
            findings.conformance.layers.insert(Layer::Feed, folded);
        }
        Ok((findings, changes))
    }

    /// If any answer is wrong, returns some devices' answers from which to find the cause.
    async fn evidence(&self, found: &Conformance) -> Option<Evidence> {
        let layers = [Layer::Current, Layer::Rollup, Layer::Changes, Layer::Dedup];
        let tallies = layers.map(|layer| found.layers.get(&layer).filter(|it| it.differences > 0));
        let differences = tallies.iter().flatten().flat_map(|tally| &tally.first_differences);
        let mut ids: Vec<_> = differences.filter_map(|it| it.device.clone()).collect();
        ids.first()?;
        let all = self.source.devices();
        ids.extend(self.source.device_ids(all.start..all.end.min(all.start + EVIDENCE_DEVICES)));
        ids.sort();
        ids.dedup();
        let asking = pages::ask(
            &*self.target,
            &ids,
            self.clock,
            tallies[3].is_some(),
            self.settings.timeout,
        );
        let (Answers { current, rollup, .. }, kept) = asking.await.ok()?;
        let is_wanted = |change: &&pb::Change| ids.binary_search(&change.device_id).is_ok();
        let changes = self.seen.changes.iter().flatten().filter(is_wanted).cloned().collect();
        let answers = Answers {
            current: tallies[0].and(current),
            rollup: tallies[1].and(rollup),
            changes: tallies[2].map(|_| changes),
            ..Answers::default()
        };
        Some(Evidence { ids, answers, kept })
    }

    /// Returns the answer for the pipeline's own dwell. Another dwell is timed too, since a target
    /// may hold that one answer ready and have to work for any other.
    async fn time_changes(&mut self) -> Result<Option<Vec<pb::Change>>> {
        let is_needed = self.asks(Layer::Changes) || self.asks(Layer::Feed);
        let Some(target) = self.target.queries().filter(|_| is_needed) else { return Ok(None) };
        let own = self.source.settings().pipeline.dwell();
        let other = if own.min_dwell == Span::from_mins(5) { 10 } else { 5 };
        let other = Dwell::from(Span::from_mins(other));
        let time = async |dwell: &Dwell| {
            let ask = || target.changes(self.clock, dwell).try_concat();
            let (latencies, answer) = queries::time_query(self.settings.timeout, ask).await?;
            let (name, rows) = ("changes".to_owned(), answer.len() as u64);
            let query =
                Query { name, min_dwell: dwell.min_dwell, rows, latency_us: latencies.into() };
            Ok::<_, Error>((query, answer))
        };
        if self.target.describe().pushes_results {
            return Ok(Some(time(&own).await?.1));
        }
        let (with_other, _) = time(&other).await?;
        let (with_own, changes) = time(&own).await?;
        self.seen.queries = vec![with_own, with_other];
        Ok(Some(changes))
    }

    async fn answers(&self, ids: &[String]) -> Result<Answers> {
        let Some(queries) = self.target.queries() else { return Ok(Answers::default()) };
        Ok(retrying(self.settings.timeout, || queries.answers(ids, self.clock)).await?)
    }

    /// Returns the rows by fate, as the target counted them after the last ack.
    fn counts(&self) -> Counts {
        self.seen.after_load.target.as_ref().and_then(|it| it.counts).unwrap_or_default().into()
    }

    /// Returns what the target says of all its devices together.
    async fn totals(&self) -> Result<Totals> {
        let without_id = self.answers(&[String::new()]).await?.fates.unwrap_or_default();
        let shards = self.seen.after_load.target.iter().flat_map(|stats| &stats.shards);
        Ok(Totals {
            counts: self.counts(),
            devices: shards.map(|shard| shard.devices).sum(),
            without_device: without_id.iter().filter_map(|row| row.counts).map(Counts::from).sum(),
        })
    }
}
