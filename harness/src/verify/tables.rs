//! Reads every table that a target holds, and has the checker judge them on every core.

use std::ops::Range;
use std::time::Duration;

use dwellbench_checker::{Conformance, Listing, TableChecker};
use futures::TryStreamExt;
use rayon::prelude::*;
use tokio::time::sleep_until;

use crate::error::{Error, Result};
use crate::scenario::Scenario;
use crate::target::{Retry, Tables, retrying};

/// Few enough to keep the cores evenly busy, and enough to make merging cheap.
const DEVICES_AT_ONCE: u32 = 64;

pub async fn judge_tables(
    scenario: &Scenario,
    devices: Range<u32>,
    tables: &Tables,
    patience: Duration,
) -> Result<Conformance> {
    let (fleet, pipeline) = (scenario.fleet.clone(), scenario.settings.pipeline.clone());
    let namespaces = retrying(patience, || tables.namespaces()).await?;
    let durable = namespaces.iter().any(|namespace| namespace.durable);
    let mut listings = Vec::new();
    for empty in Listing::of_each_table(&pipeline, durable, fleet.end()) {
        listings.push(list(tables, &empty, patience).await?);
    }
    let judge = move || {
        let checker = TableChecker { fleet: &fleet, pipeline: &pipeline, listings: &listings };
        let firsts = devices.clone().into_par_iter().step_by(DEVICES_AT_ONCE as usize);
        let parts =
            firsts.map(|first| checker.check(first..devices.end.min(first + DEVICES_AT_ONCE)));
        checker.conclude(&devices, parts.collect())
    };
    tokio::task::spawn_blocking(judge).await.map_err(Error::inconclusive)
}

/// A table can be far too long to read within the patience, which is for each of its pages.
async fn list(tables: &Tables, empty: &Listing, patience: Duration) -> Result<Listing> {
    let mut attempts = None;
    loop {
        let (mut listing, mut pages) =
            (empty.clone(), tables.read(empty.table(), &[], (None, None)));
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
