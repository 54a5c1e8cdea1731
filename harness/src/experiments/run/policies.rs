//! What follows the load in a run with tables, failures or backfills: replays, and their checks.

use dwellbench_checker::{Conformance, Findings, Layer, Tally};
use dwellbench_proto::histogram::{self, Histogram};
use dwellbench_proto::{Counts, FleetTime, Pipeline, View, pb};
use dwellbench_record::{Gap, Policies};
use tokio::time::Instant;

use super::Experiment;
use crate::driver::verify;
use crate::error::{Error, Result};
use crate::scenario::Scenario;
use crate::target::{Retry, Tables, Target, TargetError};
use crate::workers::Crew;
use crate::workers::load::nanos;

/// The pipeline that a run's namespace is created with.
pub fn first_pipeline(scenario: &Scenario) -> Pipeline {
    let absent = scenario.settings.replay.backfill.iter().map(|view| (*view, FleetTime::MAX));
    Pipeline { views_from: absent.collect(), ..scenario.failing().settings.pipeline }
}

pub struct Mender<'a> {
    experiment: &'a Experiment,
    tables: Option<Tables>,
    record: Policies,
    /// The raw rows that were read, and how long each replay took.
    rows: u64,
    took_ns: Histogram,
    busy_ns: u64,
    /// What the checks before the replay found.
    with_gap: Option<Conformance>,
}

impl<'a> Mender<'a> {
    pub fn new(experiment: &'a Experiment, target: &dyn Target) -> Self {
        let failures = experiment.scenario.failing().settings.pipeline.failures;
        Self {
            experiment,
            tables: target.tables(),
            record: Policies { failures, ..Policies::default() },
            rows: 0,
            took_ns: histogram::new(),
            busy_ns: 0,
            with_gap: None,
        }
    }

    pub async fn backfill(&mut self) -> Result<()> {
        for &view in &self.experiment.scenario.settings.replay.backfill {
            let tables = self.tables()?;
            self.timed(tables.add_view(view, true, None)).await?;
            self.record.backfilled.push(view);
        }
        Ok(())
    }

    /// Checks the tables too, unless the run has nothing to do with any. `stats` tell if it has raw.
    pub async fn judge_tables(
        &self,
        scenario: &Scenario,
        crew: &Crew,
        stats: &pb::NamespaceStats,
        findings: &mut Findings,
    ) -> Result<()> {
        let pipeline = &scenario.settings.pipeline;
        let in_use = !pipeline.tables.is_empty()
            || !pipeline.failures.is_empty()
            || stats.layers.iter().any(|layer| layer.name == Layer::Raw.name());
        if in_use && self.tables.is_some() {
            let (devices, patience) = (self.experiment.devices(), self.experiment.patience);
            findings
                .conformance
                .merge(verify::judge_tables(scenario, devices, crew, patience).await?);
        }
        Ok(())
    }

    /// Notes the gap that `findings` show. If it is to be mended, replays and returns the counts.
    pub async fn mend(
        &mut self,
        counts: Counts,
        findings: &Findings,
    ) -> Result<Option<pb::FateCounts>> {
        if self.record.failures.iter().all(|failure| failure.transactional) {
            return Ok(None);
        }
        let mended = self.experiment.scenario.settings.replay.mend;
        self.record.gap =
            Some(Gap { counts, fidelity: findings.fidelity.fleet.figures.clone(), mended });
        if !mended {
            return Ok(None);
        }
        let tables = self.tables()?;
        self.with_gap = Some(findings.conformance.clone());
        Ok(self.timed(tables.replay((None, None), None)).await?.after)
    }

    /// Adds the rows `policy` and `replay` to the last findings, and to the target's own figures.
    pub fn finish(
        self,
        findings: &mut Findings,
        stats: &mut pb::NamespaceStats,
    ) -> Option<Policies> {
        let layers = &mut findings.conformance.layers;
        let derived_again = |layer: &Layer| match layer {
            Layer::Raw | Layer::Batching | Layer::Materialize | Layer::Feed | Layer::Dashboard => {
                false
            }
            _ if self.with_gap.is_some() => true,
            Layer::Current => self.record.backfilled.contains(&View::Current),
            Layer::Rollup => self.record.backfilled.contains(&View::Rollup),
            _ => false,
        };
        if !self.took_ns.is_empty() {
            let checked = layers.iter().filter(|(layer, _)| derived_again(layer));
            layers.insert(Layer::Replay, Tally::of_all(checked.map(|(_, tally)| tally.clone())));
            stats.layers.push(pb::LayerStats {
                name: Layer::Replay.name().to_owned(),
                rows_in: self.rows,
                rows_out: self.rows,
                busy_ns: self.busy_ns,
                service_ns: histogram::encode(&self.took_ns),
                state_bytes: 0,
            });
        }
        if let Some(Conformance { layers: mut before, .. }) = self.with_gap {
            // A replay ends the subscription, so the feed is judged as it was heard before.
            layers.extend(before.remove_entry(&Layer::Feed));
            layers.insert(Layer::Policy, Tally::of_all(before.into_values()));
        }
        (!self.record.failures.is_empty() || !self.record.backfilled.is_empty())
            .then_some(self.record)
    }

    fn tables(&self) -> Result<Tables> {
        self.tables.clone().ok_or(Error::inconclusive("this target cannot replay"))
    }

    /// It is asked once, since a second try could not tell how long the work takes.
    async fn timed(
        &mut self,
        replay: impl Future<Output = Result<pb::Replayed, TargetError>>,
    ) -> Result<pb::Replayed> {
        let started = Instant::now();
        let replayed = Retry::new(self.experiment.patience).within(replay).await?;
        let replayed =
            replayed.map_err(|error| Error::Inconclusive(format!("the replay failed: {error}")))?;
        let took = nanos(started.elapsed());
        histogram::record(&mut self.took_ns, took, 1);
        self.busy_ns += took;
        self.rows += replayed.rows;
        Ok(replayed)
    }
}
