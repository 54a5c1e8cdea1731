//! Times a target's queries about equipment, and has the checker judge their answers.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use dwellbench_checker::{Conformance, EquipmentAnswers, EquipmentChecker, EquipmentFindings};
use dwellbench_checker::{Layer, WiderBins};
use dwellbench_proto::{Span, pb};
use dwellbench_record::{Equipment, Outliers, TimedQuery};
use dwellbench_target::{EngineNamespace, Replies, pages};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::queries::time_query;
use crate::driver::Driver;
use crate::error::{Error, Result};
use crate::machine;
use crate::output::Progress;
use crate::scenario::Scenario;
use crate::source::LoadSource;
use crate::workers::wire::packed;
use crate::workers::{Job, JobMonitor, WorkerState};

/// The run asks for what a chart might: a few bins, each so many of the pipeline's wide.
const BINS_IN_WIDER_BIN: i64 = 15;
const WIDER_BINS: i64 = 4;
/// The devices are checked in so many parts, which is how the progress moves.
const PARTS: u32 = 200;

impl Driver {
    /// Adds the layers about equipment. After a replay it judges what was derived again, and the
    /// alerts' latency stays as it was during the load.
    pub(super) async fn judge_equipment(
        &mut self,
        source: &LoadSource,
        found: &mut Conformance,
    ) -> Result<()> {
        let is_watched = |it: &&Scenario| it.settings.pipeline.equipment.is_some();
        let Some(scenario) = source.scenario().filter(is_watched) else { return Ok(()) };
        found.merge(Conformance::of_equipment());
        let is_asked = Layer::EQUIPMENT.into_iter().any(|layer| self.asks(layer));
        let Some(target) = self.target.engine().filter(|_| is_asked) else { return Ok(()) };
        let (timeout, devices) = (self.settings.timeout, source.devices().len());
        let mut check = EquipmentCheck { target, timeout, devices, record: Equipment::default() };
        let answers = check.ask(scenario).await?;
        let mut record = check.record;
        record.alert_latency_us = self.seen.equipment.take().unwrap_or_default().alert_latency_us;
        if let Some((alerts, due)) = self.alerts.take().zip(self.due.as_ref()) {
            match alerts.finish(&answers.alerts, due).await {
                Ok(latency) => record.alert_latency_us = latency,
                Err(error) => self.seen.problems.push(format!("the alerts broke off: {error}")),
            }
        }

        let shares = self.workers.divide(source);
        let job = |devices| EquipmentJob {
            scenario: scenario.clone(),
            devices,
            answers: EquipmentAnswers::default(),
        };
        let mut jobs: Vec<_> = shares.ranges().map(job).collect();
        macro_rules! deal {
            ($($rows:ident),*) => {$(
                for row in answers.$rows {
                    jobs[shares.locate(&row.device_id).0].answers.$rows.push(row);
                }
            )*};
        }
        deal!(levels, bins, flapping, silent, outliers, alerts, digest_lines);
        let progress = Progress::new("checking alerts", devices as u64);
        for findings in self.workers.work(&jobs, &progress).await? {
            found.merge(findings.conformance);
            record.scores.merge(&findings.scores);
        }
        self.seen.equipment = Some(record);
        Ok(())
    }
}

/// Asks about the equipment at the scenario's end.
struct EquipmentCheck<'a> {
    target: &'a EngineNamespace,
    timeout: Duration,
    devices: usize,
    record: Equipment,
}

/// Asks for the whole fleet several times, and gives the pages of the last answer.
macro_rules! timed {
    ($check:ident, $layer:ident, $method:ident, $request:expr) => {{
        let (target, request) = ($check.target, $request);
        let ask = || pages!(target.equipment(), $method, request.clone());
        $check.time(Layer::$layer, ask, |page| page.rows.len()).await?
    }};
}

impl EquipmentCheck<'_> {
    async fn ask(&mut self, scenario: &Scenario) -> Result<EquipmentAnswers> {
        let (all, now_us) = (self.target.selection(&[]), Some(scenario.fleet.end().0));
        let selection = || Some(all.clone());
        let WiderBins { width, window } = wider_bins(scenario);
        let (bin_us, window_us) = (Some(width.micros()), Some(window.micros()));
        let levels = pb::WindowRequest { selection: selection(), now_us, window_us: None };
        let bins = pb::BinsRequest { selection: selection(), now_us, window_us, bin_us };
        let flapping = pb::FlappingRequest { selection: selection(), now_us, ..Default::default() };
        let silent = pb::SilentRequest { selection: selection(), now_us, ..Default::default() };
        let outliers = pb::OutliersRequest { selection: selection(), now_us, ..Default::default() };
        let fired = pb::AlertsRequest { selection: selection(), after_us: None };

        let outliers: Vec<pb::OutliersPage> = timed!(self, Outliers, outliers, outliers);
        let digests: Vec<pb::Digest> = timed!(self, Digests, digests, &fired);
        self.record.outliers = count_outliers(&outliers);
        self.record.digests = digests.iter().filter(|digest| !digest.continues).count() as u64;
        let answers = EquipmentAnswers {
            levels: rows(timed!(self, Levels, levels, levels), |page| page.rows),
            bins: rows(timed!(self, Bins, bins, bins), |page| page.rows),
            flapping: rows(timed!(self, Flapping, flapping, flapping), |page| page.rows),
            silent: rows(timed!(self, Silent, silent, silent), |page| page.rows),
            outliers: rows(outliers, |page| page.rows),
            alerts: rows(timed!(self, Alerts, alerts, &fired), |page| page.rows),
            digest_lines: rows(digests, |digest| digest.rows),
        };
        for alert in &answers.alerts {
            *self.record.alerts.entry(alert.kind().name().to_owned()).or_default() += 1;
        }
        Ok(answers)
    }

    async fn time<Page>(
        &mut self,
        layer: Layer,
        ask: impl Fn() -> Replies<Page>,
        rows: fn(&Page) -> usize,
    ) -> Result<Vec<Page>> {
        let (latencies, pages) = time_query(self.timeout, || ask().try_collect::<Vec<_>>()).await?;
        let timed = TimedQuery {
            rows: pages.iter().map(rows).sum::<usize>() as u64,
            devices_per_s: self.devices as f64 * 1e9 / latencies.mean(),
            latency_us: latencies.into(),
        };
        self.record.queries.insert(layer.name().to_owned(), timed);
        Ok(pages)
    }
}

/// Judges what was answered for one share, on every core.
#[derive(Serialize, Deserialize)]
pub struct EquipmentJob {
    scenario: Scenario,
    devices: Range<u32>,
    #[serde(with = "PackedAnswers")]
    answers: EquipmentAnswers,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "EquipmentAnswers")]
struct PackedAnswers {
    #[serde(with = "packed")]
    levels: Vec<pb::SensorLevel>,
    #[serde(with = "packed")]
    bins: Vec<pb::Bin>,
    #[serde(with = "packed")]
    flapping: Vec<pb::DeviceTransitions>,
    #[serde(with = "packed")]
    silent: Vec<pb::SilentDevice>,
    #[serde(with = "packed")]
    outliers: Vec<pb::Outlier>,
    #[serde(with = "packed")]
    alerts: Vec<pb::Alert>,
    #[serde(with = "packed")]
    digest_lines: Vec<pb::Alert>,
}

impl Job for EquipmentJob {
    const KIND: &str = "check equipment";
    type Done = EquipmentFindings;

    async fn work(&self, _: &mut WorkerState, monitor: &JobMonitor) -> Result<EquipmentFindings> {
        let Scenario { fleet, settings, device_table, .. } = &self.scenario;
        let checker = Arc::new(EquipmentChecker {
            fleet: fleet.clone(),
            pipeline: settings.pipeline.clone(),
            table: device_table.iter().map(|row| (row.device_id.clone(), row.clone())).collect(),
            wider: wider_bins(&self.scenario),
            score_margin: settings.score.margin,
            answers: self.answers.clone().by_device(),
        });
        let Range { start, end } = self.devices;
        let size = (end - start).div_ceil(PARTS);
        let parts = stream::iter((start..end).step_by(size as usize)).map(|first| {
            let (checker, progress) = (Arc::clone(&checker), monitor.progress.clone());
            tokio::task::spawn_blocking(move || {
                let found = checker.check(first..end.min(first + size));
                progress.advance(size.min(end - first).into());
                found
            })
        });
        let mut parts = parts.buffer_unordered(machine::cores());
        let mut findings = checker.reject_rest(&self.devices);
        while let Some(found) = parts.try_next().await.map_err(Error::inconclusive)? {
            findings.merge(found);
        }
        Ok(findings)
    }
}

/// Within half the retention, so that all of the answer is guaranteed.
fn wider_bins(scenario: &Scenario) -> WiderBins {
    let pipeline = &scenario.settings.pipeline;
    let width = pipeline.bin.micros().checked_mul(BINS_IN_WIDER_BIN);
    let width = width.map_or(pipeline.bin, Span::from_micros);
    let window =
        width.micros().saturating_mul(WIDER_BINS).min(pipeline.retention.rollup.micros() / 2);
    WiderBins { width, window: Span::from_micros(window) }
}

fn rows<Page, Row>(pages: Vec<Page>, rows: fn(Page) -> Vec<Row>) -> Vec<Row> {
    pages.into_iter().flat_map(rows).collect()
}

pub fn count_outliers(pages: &[pb::OutliersPage]) -> Outliers {
    Outliers {
        tested: pages.iter().map(|page| page.tested).sum(),
        found: pages.iter().map(|page| page.rows.len() as u64).sum(),
        expected_by_chance: pages.iter().fold(0.0, |sum, page| sum + page.expected_by_chance),
    }
}
