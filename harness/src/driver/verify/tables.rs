//! Reads every table that a target holds, and has the checker judge them on every core.

use std::ops::Range;
use std::time::Duration;

use dwellbench_checker::{Conformance, Listing, TableChecker, TableFindings};
use futures::TryStreamExt;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tokio::time::sleep_until;

use crate::error::{Error, Result};
use crate::output::Progress;
use crate::runtime;
use crate::scenario::Scenario;
use crate::target::{Retry, Tables, retrying};
use crate::workers::{Crew, Job, Station, Watch};

/// Few enough to keep the cores evenly busy, and enough to make merging cheap.
const DEVICES_AT_ONCE: u32 = 64;
/// Of the ids in one request, which leaves room for their framing.
const SELECTION_BYTES: usize = 2 << 20;

pub async fn judge_tables(
    scenario: &Scenario,
    devices: Range<u32>,
    crew: &Crew,
    patience: Duration,
) -> Result<Conformance> {
    let job = |share: Range<u32>| TablesJob {
        scenario: scenario.clone(),
        all: (share.start == devices.start).then(|| devices.clone()),
        devices: share,
        patience,
    };
    let jobs: Vec<_> = crew.divide(scenario, &devices).ranges().map(job).collect();
    let (parts, rest): (_, Vec<_>) =
        crew.work(&jobs, &Progress::default()).await?.into_iter().unzip();
    let (fleet, pipeline) = (&scenario.fleet, &scenario.settings.pipeline);
    Ok(TableChecker { fleet, pipeline, listings: &rest.concat() }.conclude(&devices, parts))
}

/// Reads and judges the tables' rows of one share.
#[derive(Clone, Serialize, Deserialize)]
pub struct TablesJob {
    scenario: Scenario,
    devices: Range<u32>,
    /// The devices of all shares, for the first. It reads the tables whole, since nothing else
    /// shows a device that was never sent, and hands back what they list beyond these.
    all: Option<Range<u32>>,
    patience: Duration,
}

impl Job for TablesJob {
    const KIND: &str = "check tables";
    type Done = (TableFindings, Vec<Listing>);

    async fn work(&self, station: &mut Station, _: &Watch) -> Result<Self::Done> {
        let tables =
            station.target()?.tables().ok_or(Error::inconclusive("there are no tables"))?;
        let listings = self.read(&tables).await?;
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
    async fn read(&self, tables: &Tables) -> Result<Vec<Listing>> {
        let Scenario { fleet, settings, .. } = &self.scenario;
        let namespaces = retrying(self.patience, || tables.namespaces()).await?;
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
                *listing = list(tables, listing, ids, self.patience).await?;
            }
        }
        Ok(listings)
    }
}

/// Adds these devices' rows, or with no ids everybody's. A table can be far too long to read
/// within the patience, which is for each of its pages.
async fn list(
    tables: &Tables,
    before: &Listing,
    ids: &[String],
    patience: Duration,
) -> Result<Listing> {
    let mut attempts = None;
    loop {
        let (mut listing, mut pages) =
            (before.clone(), tables.read(before.table(), ids, (None, None)));
        let failure = loop {
            match Retry::new(patience).within(pages.try_next()).await? {
                Ok(Some(page)) => listing.add(&page),
                Ok(None) => return Ok(listing),
                Err(failure) => break failure,
            }
        };
        sleep_until(attempts.get_or_insert_with(|| Retry::new(patience)).after(failure)?).await;
    }
}
