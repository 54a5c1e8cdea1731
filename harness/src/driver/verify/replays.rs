//! Derives views again from raw after the load, to backfill them or to mend a gap.

use std::time::Duration;

use dwellbench_checker::{Conformance, Findings, Layer, Tally};
use dwellbench_proto::histogram::{self, Histogram};
use dwellbench_proto::{Counts, View, pb};
use dwellbench_record::{Gap, Policies};
use dwellbench_target::{EngineNamespace, Retry, TargetError};
use tokio::time::Instant;

use crate::error::{Error, Result};
use crate::scenario::Scenario;
use crate::workers::load::nanos;

pub struct Replays<'a> {
    scenario: &'a Scenario,
    engine: Option<EngineNamespace>,
    timeout: Duration,
    record: Policies,
    /// How long each replay took.
    took_ns: Histogram,
    /// The raw rows that they read, and their time in all.
    work: pb::LayerStats,
    /// What the checks before the replay found.
    with_gap: Option<Conformance>,
}

impl<'a> Replays<'a> {
    pub fn new(scenario: &'a Scenario, engine: Option<EngineNamespace>, timeout: Duration) -> Self {
        let failures = scenario.failing().settings.pipeline.failures;
        Self {
            scenario,
            engine,
            timeout,
            record: Policies { failures, ..Policies::default() },
            took_ns: histogram::new(),
            work: pb::LayerStats { name: Layer::Replay.name().to_owned(), ..Default::default() },
            with_gap: None,
        }
    }

    pub async fn backfill(&mut self) -> Result<()> {
        for &view in &self.scenario.settings.replay.backfill {
            let engine = self.engine()?;
            self.timed(engine.add_view(view, true, None)).await?;
            self.record.backfilled.push(view);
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
        let mended = self.scenario.settings.replay.mend;
        self.record.gap =
            Some(Gap { counts, fidelity: findings.fidelity.fleet.figures.clone(), mended });
        if !mended {
            return Ok(None);
        }
        let engine = self.engine()?;
        self.with_gap = Some(findings.conformance.clone());
        Ok(self.timed(engine.replay((None, None), None)).await?.after)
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
            let (rows_out, service_ns) = (self.work.rows_in, histogram::encode(&self.took_ns));
            stats.layers.push(pb::LayerStats { rows_out, service_ns, ..self.work });
        }
        if let Some(Conformance { layers: mut before, .. }) = self.with_gap {
            // A replay ends the subscription, so the feed is judged as it was heard before.
            layers.extend(before.remove_entry(&Layer::Feed));
            layers.insert(Layer::Policy, Tally::of_all(before.into_values()));
        }
        (!self.record.failures.is_empty() || !self.record.backfilled.is_empty())
            .then_some(self.record)
    }

    fn engine(&self) -> Result<EngineNamespace> {
        self.engine.clone().ok_or(Error::inconclusive("this target cannot replay"))
    }

    /// It is asked once, since a second try could not tell how long the work takes.
    async fn timed(
        &mut self,
        replay: impl Future<Output = Result<pb::Replayed, TargetError>>,
    ) -> Result<pb::Replayed> {
        let started = Instant::now();
        let replayed = Retry::new(self.timeout).within(replay).await?;
        let replayed =
            replayed.map_err(|error| Error::Inconclusive(format!("the replay failed: {error}")))?;
        let took = nanos(started.elapsed());
        histogram::record(&mut self.took_ns, took, 1);
        self.work.busy_ns += took;
        self.work.rows_in += replayed.rows;
        Ok(replayed)
    }
}
