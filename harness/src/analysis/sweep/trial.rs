//! Generates each device of one fleet once, replays it over a grid and scores it against its truth.

use dwellbench_checker::{DeviceModel, Score, Truth};
use dwellbench_proto::{ByPrefix, DeviceDwell};
use dwellbench_simulator::History;
use rayon::iter::{ParallelBridge, ParallelIterator};

use super::goal::{Goal, Observed};
use super::replay::{Deduplicated, Replayer};
use super::tally::{CellTally, GridTally};
use super::{Axes, assumed};
use crate::output::Progress;
use crate::scenario::Scenario;

/// One fleet with one seed, and what to try on it.
#[derive(Debug)]
pub struct Trial<'a> {
    scenario: &'a Scenario,
    axes: &'a Axes,
    goals: &'a [Goal],
    groups: Vec<&'a str>,
    /// There is one for each column of the grid.
    dwells: Vec<ByPrefix<DeviceDwell>>,
}

/// What one thread works with.
struct Worker {
    history: History,
    replayer: Replayer,
    tally: GridTally,
}

/// What holds for a device whatever the settings.
struct Device<'a> {
    id: &'a str,
    group: usize,
    cluster: u64,
    resends: u64,
}

impl<'a> Trial<'a> {
    pub fn new(scenario: &'a Scenario, axes: &'a Axes, goals: &'a [Goal]) -> Self {
        let dwells = axes.columns(&scenario.settings.pipeline);
        Self { scenario, axes, goals, groups: scenario.fleet.group_names().collect(), dwells }
    }

    /// Of the devices with these indexes, on all cores.
    pub fn tally(
        &self,
        devices: impl Iterator<Item = u32> + Send,
        progress: &Progress,
    ) -> GridTally {
        let Scenario { settings, fleet, .. } = self.scenario;
        let empty = || GridTally::new(self.axes.cells());
        let worker = || Worker {
            history: History::default(),
            replayer: Replayer::new(&settings.pipeline, fleet.end()),
            tally: empty(),
        };
        // A bridge makes one worker per thread, where a split range would make dozens.
        let workers = devices.par_bridge().fold(worker, |mut worker, index| {
            self.add_device(index, &mut worker);
            progress.advance(1);
            worker
        });
        workers.map(|worker| worker.tally).reduce_with(GridTally::merge).unwrap_or_else(empty)
    }

    fn add_device(&self, index: u32, Worker { history, replayer, tally }: &mut Worker) {
        let Scenario { settings, fleet, .. } = self.scenario;
        fleet.history(index, history);
        tally.rows += history.len() as u64;
        let model = DeviceModel::new(history.rows(), &settings.pipeline, fleet.end());
        let truth = Truth::new(
            &model,
            assumed::life(self.scenario, history, &model),
            fleet.end() - settings.score.margin,
        );
        let device = Device {
            id: history.device_id(),
            group: fleet.group_of(index),
            cluster: self.cluster_of(index),
            resends: truth.resend_gaps().count() as u64,
        };
        truth.resend_gaps().for_each(|gap| tally.resend_gaps.record(gap));

        replayer.load(history.rows());
        replayer.replay(&self.axes.lookbacks, |alike, shaped| {
            let scorer = truth.scorer(|row| alike[0].keeps(row));
            for (column, dwell) in self.dwells.iter().map(|dwell| dwell.get(device.id)).enumerate()
            {
                let answer = shaped.answer(dwell);
                let score = scorer.score(dwell.shortest(), &answer.changes, Some(&answer.feed));
                for deduplicated in alike {
                    let cell = &mut tally.cells[self.axes.cell(deduplicated.lookback, column)];
                    cell.count(deduplicated, &answer);
                    self.add_score(cell, &device, deduplicated, &score);
                }
            }
        });
    }

    fn add_score(
        &self,
        cell: &mut CellTally,
        device: &Device<'_>,
        deduplicated: &Deduplicated,
        score: &Score<'_>,
    ) {
        // What a device adds to the running totals is its own part of each figure.
        let totals = |cell: &CellTally| -> Vec<_> {
            self.goals.iter().map(|goal| goal.totals(&cell.fidelity.fleet)).collect()
        };
        let before = totals(cell);
        cell.fidelity.add(device.id, self.groups[device.group], score);
        let now = self.scenario.fleet.end();
        let judged_until = now - self.scenario.settings.score.margin;
        cell.by_status.add(score, judged_until, now);
        let added = totals(cell).into_iter().zip(before).map(|(after, before)| after - before);
        let evidence = cell.evidence_mut(device.group, self.goals.len());
        for ((goal, clusters), added) in self.goals.iter().zip(evidence).zip(added) {
            let (resends, kept) = (device.resends, deduplicated.kept);
            let observed = Observed { added, score, resends, kept, judged_until, now };
            clusters.add(device.cluster, goal.observe(&observed));
        }
    }

    /// Numbers the sets of devices that are independent of each other, across seeds too.
    fn cluster_of(&self, index: u32) -> u64 {
        let (fleet, noise) = (&self.scenario.settings.fleet, &self.scenario.settings.noise);
        let gateways_fail = noise.outages.as_ref().is_some_and(|outages| outages.enabled)
            || noise.storms.as_ref().is_some_and(|storms| storms.enabled);
        let size = if gateways_fail { fleet.gateway_size } else { 1 };
        let earlier = fleet.seed.wrapping_mul(fleet.devices.div_ceil(size).into());
        earlier.wrapping_add((index / size).into())
    }
}
