//! What each dwell makes of each device, where a sweep keeps only the sums.

use std::collections::BTreeMap;

use dwellbench_checker::{DeviceModel, Life, Outcome, Truth};
use dwellbench_proto::{ByPrefix, DeviceDwell, FleetTime, Pipeline, Span};
use dwellbench_simulator::History;
use rayon::prelude::*;

use super::{Axes, Replayer, assumed};
use crate::recording::Recording;
use crate::scenario::Scenario;

#[derive(Debug, Default)]
pub struct DeviceTally {
    pub id: String,
    pub kept: u64,
    pub transitions: u64,
    pub by_dwell: Vec<UnderDwell>,
    /// These are by status. The first and the last run are left out, since their lengths are unknown.
    pub runs: BTreeMap<String, Vec<SeenRun>>,
}

#[derive(Clone, Copy, Debug)]
pub struct UnderDwell {
    pub changes: u32,
    /// They are known if the truth is. The missed ones include the unseen.
    pub false_and_missed: Option<[u32; 2]>,
}

#[derive(Clone, Copy, Debug)]
pub struct SeenRun {
    /// This is its true time if that is known, and else its timestamp.
    pub start: FleetTime,
    /// It is measured on the device's clock, as a dwell is.
    pub length: Span,
    pub is_real: Option<bool>,
}

/// `axes` has one lookback.
pub fn of_scenario(scenario: &Scenario, pipeline: &Pipeline, axes: &Axes) -> Vec<DeviceTally> {
    let (fleet, columns) = (&scenario.fleet, axes.columns(pipeline));
    let judged_until = fleet.end() - scenario.settings.score.margin;
    let knows_truth = !assumed::has_readings(scenario);
    let worker = || (History::default(), Replayer::new(pipeline, fleet.end()));
    let of_device = |(history, replayer): &mut (History, Replayer), index| {
        fleet.history(index, history);
        replayer.load(history.rows());
        let model = DeviceModel::new(history.rows(), pipeline, fleet.end());
        let truth = Truth::new(&model, Life::from(&*history), judged_until);
        let truth = knows_truth.then_some((&truth, judged_until));
        tally(history.device_id(), replayer, truth, axes, &columns)
    };
    (0..fleet.devices()).into_par_iter().map_init(worker, of_device).collect()
}

/// `axes` has one lookback.
pub fn of_recording(recording: &Recording, pipeline: &Pipeline, axes: &Axes) -> Vec<DeviceTally> {
    let columns = axes.columns(pipeline);
    let worker = || Replayer::new(pipeline, recording.delivered.now);
    let tallies = recording.devices.par_iter().map_init(worker, |replayer, device| {
        replayer.load(recording.load(device).rows());
        tally(&device.id, replayer, None, axes, &columns)
    });
    tallies.collect()
}

/// A truth comes with the time up to which it judges.
fn tally(
    id: &str,
    replayer: &Replayer,
    truth: Option<(&Truth<'_>, FleetTime)>,
    axes: &Axes,
    columns: &[ByPrefix<DeviceDwell>],
) -> DeviceTally {
    let mut tally = DeviceTally { id: id.to_owned(), ..DeviceTally::default() };
    let small = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
    replayer.replay(&axes.lookbacks, |alike, shaped| {
        tally.kept = alike[0].kept;
        let scorer = truth.map(|(truth, _)| truth.scorer(|row| alike[0].keeps(row)));
        for dwell in columns.iter().map(|column| column.get(id)) {
            let changes = shaped.changes(dwell);
            let score = scorer.as_ref().map(|it| it.score(dwell.shortest(), &changes, None));
            let false_and_missed = score.map(|score| {
                let outcomes = score.episodes.iter().filter_map(|episode| episode.outcome);
                let missed = outcomes.filter(|it| matches!(it, Outcome::Missed | Outcome::Unseen));
                [score.rows.iter().filter(|row| row.is_false).count(), missed.count()].map(small)
            });
            let changes = small(changes.len().saturating_sub(1));
            tally.by_dwell.push(UnderDwell { changes, false_and_missed });
        }

        let all = shaped.changes(&Span::ZERO.into());
        tally.transitions = all.len().saturating_sub(1) as u64;
        let score = scorer.as_ref().map(|scorer| scorer.score(Span::ZERO, &all, None));
        for (at, [begun, next]) in all.array_windows().enumerate().skip(1) {
            let placed = score.as_ref().and_then(|score| score.rows.get(at));
            let judged = placed.filter(|row| truth.is_some_and(|(_, until)| row.read_at <= until));
            tally.runs.entry(begun.status.to_owned()).or_default().push(SeenRun {
                start: placed.map_or(begun.changed_at, |row| row.read_at),
                length: next.changed_at.since(begun.changed_at),
                is_real: judged.map(|row| !row.is_false),
            });
        }
    });
    tally
}
