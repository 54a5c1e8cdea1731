//! Has the checker judge a target's hopping and session windows.

use std::collections::HashMap;
use std::ops::Range;

use dwellbench_checker::{Conformance, DeviceModel, Layer, Watched};
use dwellbench_proto::{Equipment, pb};
use dwellbench_simulator::History;
use dwellbench_target::{retrying, rows};
use futures::TryStreamExt;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::driver::Driver;
use crate::error::Result;
use crate::output::Progress;
use crate::runtime;
use crate::scenario::Scenario;
use crate::source::LoadSource;
use crate::workers::wire::packed;
use crate::workers::{Job, JobMonitor, WorkerState};

impl Driver {
    /// Adds the two layers, if the scenario has `[pipeline.windows]`.
    pub(super) async fn judge_windows(
        &mut self,
        source: &LoadSource,
        found: &mut Conformance,
    ) -> Result<()> {
        let has_windows = |it: &&Scenario| it.settings.pipeline.windows.is_some();
        let Some(scenario) = source.scenario().filter(has_windows) else { return Ok(()) };
        found.merge(Conformance::of_windows());
        let is_asked = self.asks(Layer::Hopping) || self.asks(Layer::Sessions);
        let Some(target) = self.target.engine().filter(|_| is_asked) else { return Ok(()) };
        let (all, now_us) = (Some(target.selection(&[])), Some(scenario.fleet.end().0));
        let hopping = pb::HoppingRequest { selection: all.clone(), now_us, ..Default::default() };
        let sessions = pb::SessionsRequest { selection: all, now_us, ..Default::default() };
        let (timeout, shares) = (self.settings.timeout, self.workers.divide(source));
        let job = |devices| {
            let (hopping, sessions) = Default::default();
            WindowsJob { scenario: scenario.clone(), devices, hopping, sessions }
        };
        let mut jobs: Vec<_> = shares.ranges().map(job).collect();
        for row in retrying(timeout, || rows!(target.windows(), hopping, hopping.clone())).await? {
            jobs[shares.locate(&row.device_id).0].hopping.push(row);
        }
        for row in retrying(timeout, || rows!(target.windows(), sessions, sessions.clone())).await?
        {
            jobs[shares.locate(&row.device_id).0].sessions.push(row);
        }
        let progress = Progress::new("checking windows", source.devices().len() as u64);
        self.workers.work(&jobs, &progress).await?.into_iter().for_each(|part| found.merge(part));
        Ok(())
    }
}

/// Judges what was answered for one share, on every core.
#[derive(Clone, Serialize, Deserialize)]
pub struct WindowsJob {
    scenario: Scenario,
    devices: Range<u32>,
    #[serde(with = "packed")]
    hopping: Vec<pb::WindowStats>,
    #[serde(with = "packed")]
    sessions: Vec<pb::WindowStats>,
}

impl Job for WindowsJob {
    const KIND: &str = "check windows";
    type Done = Conformance;

    async fn work(&self, _: &mut WorkerState, monitor: &JobMonitor) -> Result<Conformance> {
        let (job, progress) = (self.clone(), monitor.progress.clone());
        runtime::blocking(move |_| job.check(|| progress.advance(1))).await
    }
}

impl WindowsJob {
    fn check(self, advance: impl Fn() + Sync) -> Conformance {
        let (fleet, pipeline) = (&self.scenario.fleet, &self.scenario.settings.pipeline);
        let mut answers = HashMap::<_, [Vec<_>; 2]>::new();
        for (place, rows) in [self.hopping, self.sessions].into_iter().enumerate() {
            for row in rows {
                answers.entry(row.device_id.clone()).or_default()[place].push(row);
            }
        }
        let (settings, blank, now) = (&Equipment::default(), Default::default(), fleet.end());
        let compare = |id: &str, history: &History| {
            let (model, mut found) =
                (&DeviceModel::new(history.rows(), pipeline, now), Conformance::of_windows());
            let answered = answers.get(id).unwrap_or(&blank).each_ref().map(Vec::as_slice);
            let device = Watched { id, model, listed: None, settings, now };
            found.compare_windows(&device, pipeline.windows.unwrap_or_default(), answered);
            found
        };
        let sent =
            self.devices.clone().into_par_iter().map_init(History::default, |history, index| {
                fleet.history(index, history);
                advance();
                compare(history.device_id(), history)
            });
        let is_stray =
            |id: &&String| !fleet.index_of(id).is_some_and(|it| self.devices.contains(&it));
        let strays = answers.par_iter().map(|(id, _)| id).filter(is_stray);
        let all = sent.chain(strays.map(|id| compare(id, &History::default())));
        all.reduce(Conformance::of_windows, |mut sum, part| {
            sum.merge(part);
            sum
        })
    }
}
