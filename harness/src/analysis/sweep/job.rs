//! A trial, divided among the workers.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Axes;
use super::goal::Goal;
use super::tally::GridTally;
use super::trial::Trial;
use crate::error::Result;
use crate::output::Progress;
use crate::runtime;
use crate::scenario::Scenario;
use crate::workers::{Job, JobMonitor, WorkerPool, WorkerState};

/// Tries every cell on one share of a fleet.
#[derive(Clone, Serialize, Deserialize)]
pub struct TallyJob {
    scenario: Scenario,
    devices: Range<u32>,
    axes: Axes,
    goals: Vec<Goal>,
}

impl Job for TallyJob {
    const KIND: &str = "sweep";
    type Done = GridTally;

    async fn work(&self, _: &mut WorkerState, monitor: &JobMonitor) -> Result<GridTally> {
        let (Self { scenario, devices, axes, goals }, progress) =
            (self.clone(), monitor.progress.clone());
        runtime::blocking(move |wanted| {
            let devices = devices.take_while(|_| wanted.still());
            Trial::new(&scenario, &axes, &goals).tally(devices, &progress)
        })
        .await
    }
}

/// Of the whole fleet.
pub async fn tally(
    workers: &WorkerPool,
    scenario: &Scenario,
    (axes, goals): (&Axes, &[Goal]),
    progress: &Progress,
) -> Result<GridTally> {
    let job = |devices| TallyJob {
        scenario: scenario.clone(),
        devices,
        axes: axes.clone(),
        goals: goals.to_vec(),
    };
    let jobs: Vec<_> = workers.divide(&scenario.clone().into()).ranges().map(job).collect();
    let tallies = workers.work(&jobs, progress).await?.into_iter();
    Ok(tallies.reduce(GridTally::merge).unwrap_or_else(|| GridTally::new(axes.cells())))
}
