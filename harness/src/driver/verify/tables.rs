//! Reads every table that a target holds, and has the checker judge them on every core.

use std::ops::Range;
use std::time::Duration;

use dwellbench_checker::{Conformance, Layer, Listing, TableChecker, TableFindings};
use dwellbench_target::{EngineNamespace, Retry, retrying};
use futures::TryStreamExt;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tokio::time::sleep_until;

use crate::driver::Driver;
use crate::error::{Error, Result};
use crate::output::Progress;
use crate::runtime;
use crate::scenario::Scenario;
use crate::source::LoadSource;
use crate::workers::{Job, JobMonitor, WorkerState};

/// Few enough to keep the cores evenly busy, and enough to make merging cheap.
const DEVICES_AT_ONCE: u32 = 64;
/// Of the ids in one request, which leaves room for their framing.
const SELECTION_BYTES: usize = 2 << 20;

impl Driver {
    /// Checks the tables, unless the scenario has nothing to do with any.
    pub(super) async fn judge_tables(
        &self,
        source: &LoadSource,
        found: &mut Conformance,
    ) -> Result<()> {
        let is_asked = self.asks(Layer::Tables) || self.asks(Layer::Raw);
        let Some(scenario) = source.scenario().filter(|_| is_asked) else { return Ok(()) };
        let (fleet, pipeline) = (&scenario.fleet, &scenario.settings.pipeline);
        let mut timed = self.seen.after_load.target.iter().flat_map(|stats| &stats.layers);
        let has_raw = timed.any(|layer| layer.name == Layer::Raw.name());
        if pipeline.tables.is_empty() && pipeline.failures.is_empty() && !has_raw {
            return Ok(());
        }
        let devices = source.devices();
        let job = |share: Range<u32>| TablesJob {
            scenario: scenario.clone(),
            all: (share.start == devices.start).then(|| devices.clone()),
            devices: share,
            timeout: self.settings.timeout,
        };
        let jobs: Vec<_> = self.workers.divide(source).ranges().map(job).collect();
        let (parts, rest): (_, Vec<_>) =
            self.workers.work(&jobs, &Progress::default()).await?.into_iter().unzip();
        let checker = TableChecker { fleet, pipeline, listings: &rest.concat() };
        found.merge(checker.conclude(&devices, parts));
        Ok(())
    }
}

/// Reads and judges the tables' rows of one share.
#[derive(Clone, Serialize, Deserialize)]
pub struct TablesJob {
    scenario: Scenario,
    devices: Range<u32>,
    /// The devices of all shares, for the first. It reads the tables whole, since nothing else
    /// shows a device that was never sent, and hands back what they list beyond these.
    all: Option<Range<u32>>,
    timeout: Duration,
}

impl Job for TablesJob {
    const KIND: &str = "check tables";
    type Done = (TableFindings, Vec<Listing>);

    async fn work(&self, state: &mut WorkerState, _: &JobMonitor) -> Result<Self::Done> {
        let target = state.target()?;
        let listings =
            self.read(target.engine().ok_or(Error::inconclusive("there are no tables"))?).await?;
        let Self { scenario: Scenario { fleet, settings, .. }, devices, all, .. } = self.clone();
        let judged = runtime::blocking(move |wanted| {
            let pipeline = &settings.pipeline;
            let checker = TableChecker { fleet: &fleet, pipeline, listings: &listings };
            let firsts = devices.clone().into_par_iter().step_by(DEVICES_AT_ONCE as usize);
            let parts = firsts
                .filter(|_| wanted.still())
                .map(|first| checker.check(first..devices.end.min(first + DEVICES_AT_ONCE)));
            let findings = parts.reduce_with(TableFindings::merge)?;
            Some((findings, all.map(|all| checker.beyond(&all)).unwrap_or_default()))
        });
        judged.await?.ok_or(Error::Interrupted)
    }
}

impl TablesJob {
    async fn read(&self, tables: &EngineNamespace) -> Result<Vec<Listing>> {
        let Scenario { fleet, settings, .. } = &self.scenario;
        let namespaces = retrying(self.timeout, || tables.namespaces()).await?;
        let durable = namespaces.iter().any(|namespace| namespace.durable);
        let (mut selections, mut bytes) = (vec![Vec::new()], 0);
        for id in self.devices.clone().filter(|_| self.all.is_none()).map(|at| fleet.device_id(at))
        {
            bytes += id.len();
            selections.resize(bytes / SELECTION_BYTES + 1, Vec::new());
            selections[bytes / SELECTION_BYTES].push(id);
        }
        let mut listings = Listing::of_each_table(&settings.pipeline, durable, fleet.end());
        for listing in &mut listings {
            for ids in &selections {
                *listing = list(tables, listing, ids, self.timeout).await?;
            }
        }
        Ok(listings)
    }
}

/// Adds these devices' rows, or with no ids everybody's. A table can be far too long to read
/// within the timeout, which is for each of its pages.
async fn list(
    tables: &EngineNamespace,
    before: &Listing,
    ids: &[String],
    timeout: Duration,
) -> Result<Listing> {
    let mut attempts = None;
    loop {
        let (mut listing, mut pages) =
            (before.clone(), tables.read(before.table(), ids, (None, None)));
        let failure = loop {
            match Retry::new(timeout).within(pages.try_next()).await? {
                Ok(Some(page)) => listing.add(&page),
                Ok(None) => return Ok(listing),
                Err(failure) => break failure,
            }
        };
        sleep_until(attempts.get_or_insert_with(|| Retry::new(timeout)).after(failure)?).await;
    }
}
