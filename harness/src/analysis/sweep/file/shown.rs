//! What each dwell reports of a file. All of this is certain.

use dwellbench_checker::DeviceModel;
use dwellbench_proto::{ByPrefix, DeviceDwell, FleetTime, Pipeline};
use rayon::prelude::*;

use super::counts::{Aim, Counts, Parts};
use super::split::Split;
use crate::analysis::evidence::{DeviceRuns, Evidence, Run, SCORE_MARGIN};
use crate::analysis::sweep::goal::Flaw;
use crate::analysis::sweep::rules::damped;
use crate::recording::Recording;

/// The output of one dwell.
pub struct Shown {
    /// Each device has the indexes of the runs that begin its result rows.
    pub results: Vec<Vec<usize>>,
    /// If a goal needs the feed, each device has the time at which each of those first settled.
    pub settled: Vec<Vec<Option<FleetTime>>>,
    /// Each status has so many changes in the whole file, its last minutes included.
    pub reported: Vec<u64>,
    pub counts: Parts,
}

impl Shown {
    pub fn new(
        recording: &Recording,
        evidence: &Evidence,
        (pipeline, dwells): (&Pipeline, &ByPrefix<DeviceDwell>),
        aims: &[Aim<'_>],
    ) -> Self {
        let runs = &evidence.runs;
        let (split, statuses) = (Split::of(runs), runs.statuses.len());
        let of_device =
            |device: &DeviceRuns| debounce(&device.runs, dwells.get(&device.id), &runs.statuses);
        let results = runs.devices.iter().map(of_device).collect();
        let (settled, reported) = (Vec::new(), vec![0; statuses]);
        let mut shown = Self { results, settled, reported, counts: Counts::parts(statuses, aims) };
        for (index, (device, results)) in runs.devices.iter().zip(&shown.results).enumerate() {
            let since = device.runs.first().map_or(FleetTime::MAX, |first| first.start);
            for (counts, seconds) in
                shown.counts.iter_mut().zip(split.divide(index, since, FleetTime::MAX))
            {
                counts.judged_s += seconds;
            }
            for (turn, run) in results.iter().map(|at| &device.runs[*at]).enumerate() {
                let until =
                    results.get(turn + 1).map_or(FleetTime::MAX, |next| device.runs[*next].start);
                for (counts, seconds) in
                    shown.counts.iter_mut().zip(split.divide(index, run.start, until))
                {
                    counts.by_status[run.status].shown_less_true += seconds;
                }
                shown.reported[run.status] += u64::from(turn > 0);
                let sums = &mut shown.counts[split.part(index, run.start)].by_status[run.status];
                sums.reported += f64::from(turn > 0 && run.start <= runs.judged.end);
            }
        }
        if aims.iter().any(|(goal, _)| matches!(goal.flaw, Flaw::Late(_) | Flaw::Retracted)) {
            shown.follow_feed(recording, evidence, pipeline, dwells);
        }
        shown
    }

    fn follow_feed(
        &mut self,
        recording: &Recording,
        Evidence { runs, truth, .. }: &Evidence,
        pipeline: &Pipeline,
        dwells: &ByPrefix<DeviceDwell>,
    ) {
        let now = recording.delivered.now;
        let of_device = |index: usize| {
            let (all, results) = (&runs.devices[index].runs, &self.results[index]);
            let (device, dwell) = (&recording.devices[index], dwells.get(&runs.devices[index].id));
            let stored = recording.load(device);
            let model =
                DeviceModel::new(stored.rows(), pipeline, now).with_further_rules(dwell.clone());
            let (mut settled, mut retracted) = (vec![None; results.len()], Vec::new());
            for message in model.feed(now, dwell.min_dwell) {
                let (at, status) = (message.change.changed_at, runs.status(message.change.status));
                if message.retracted {
                    retracted.extend(status.map(|status| (status, message.at)));
                    continue;
                }
                let first = results.partition_point(|run| all[*run].start < at);
                let mut tied =
                    (first..results.len()).take_while(|turn| all[results[*turn]].start == at);
                if let Some(turn) = tied.find(|turn| Some(all[results[*turn]].status) == status) {
                    settled[turn].get_or_insert(message.at);
                }
            }
            (settled, retracted)
        };
        let (settled, retracted): (_, Vec<_>) =
            (0..runs.devices.len()).into_par_iter().map(of_device).unzip();
        self.settled = settled;
        let split = Split::of(runs);
        // They are divided by the time that is scored, which a truth may cover only in part.
        let is_scored = |device: usize, at: FleetTime| {
            truth.as_ref().is_none_or(|truth| {
                truth.lives[device].as_ref().is_some_and(|life| life.episodes[0].0 <= at)
                    && at <= runs.judged.end + SCORE_MARGIN
            })
        };
        for (device, own) in retracted.into_iter().enumerate() {
            for (status, at) in own.into_iter().filter(|(_, at)| is_scored(device, *at)) {
                self.counts[split.part(device, at)].by_status[status].retractions += 1.0;
            }
        }
    }
}

/// Applies steps 2 and 3 of the rule for changes.
fn debounce(runs: &[Run], dwell: &DeviceDwell, statuses: &[String]) -> Vec<usize> {
    let lasts = |at: &usize| {
        let Run { start, end, status, .. } = runs[*at];
        let earlier = |back| at.checked_sub(back).map(|earlier| runs[earlier].start);
        end >= start + damped(dwell.of_status(&statuses[status]), dwell.damping, start, earlier)
    };
    let mut results: Vec<_> = (0..runs.len()).filter(lasts).collect();
    results.dedup_by_key(|at| runs[*at].status);
    results
}
