//! Scores a file against its whole truth, with the checker's own scorer.

use std::collections::HashMap;

use dwellbench_checker::{DeviceModel, Episode, Life, Score, Truth};
use dwellbench_proto::{ByPrefix, DeviceDwell, FleetTime, Pipeline, Row};
use rayon::iter::{ParallelBridge, ParallelIterator};

use super::counts::{Aim, Counts, Judged, Parts};
use super::split::Split;
use super::true_times::row_truths;
use crate::analysis::evidence::{KnownTruth, Runs, TrueLife};
use crate::analysis::sweep::replay::Replayer;
use crate::analysis::sweep::tally::GridTally;
use crate::analysis::sweep::{Axes, by_status};
use crate::output::Progress;
use crate::recording::Recording;

pub struct Scoring<'a> {
    pub recording: &'a Recording,
    /// Its lookback is the one in focus. With a truth, it may make other runs than the evidence has.
    pub pipeline: &'a Pipeline,
    pub runs: &'a Runs,
    pub axes: &'a Axes,
    pub aims: &'a [Aim<'a>],
    /// This is the index of the lookback in focus.
    pub focus: usize,
}

/// The fidelity of every cell, and the counts of each dwell at the lookback in focus.
pub struct Scored {
    pub tally: GridTally,
    pub by_dwell: Vec<Parts>,
}

impl Scoring<'_> {
    pub fn against(&self, truth: &KnownTruth) -> Scored {
        let Self { recording, pipeline, runs, axes, aims, .. } = *self;
        let columns = axes.columns(pipeline);
        let numbers: HashMap<_, _> = runs.statuses.iter().map(String::as_str).zip(0..).collect();
        let recorded = recording.devices.iter().zip(&truth.lives);
        let recorded =
            recorded.map(|(device, life)| (device.id.as_str(), Some(device), life.as_ref()));
        let silent = truth.silent.iter().map(|(id, life)| (id.as_str(), None, Some(life)));
        let progress = Progress::new("scoring", (truth.lives.len() + truth.silent.len()) as u64);
        let empty = || Scored {
            tally: GridTally::new(axes.cells()),
            by_dwell: vec![Counts::parts(runs.statuses.len(), aims); axes.dwells.len()],
        };
        let devices = recorded.chain(silent).enumerate().par_bridge();
        let workers = devices.fold(empty, |mut scored, (index, (id, device, life))| {
            if let Some(life) = life {
                let stored = device.map(|device| recording.load(device)).unwrap_or_default();
                let known = known_life(recording, runs, stored.rows().collect(), (life, &numbers));
                self.add_device(&mut scored, (index, id), known, &columns, &numbers);
            }
            progress.advance(1);
            scored
        });
        let merge = |mut own: Scored, other: Scored| {
            let pairs = own.by_dwell.iter_mut().flatten().zip(other.by_dwell.iter().flatten());
            pairs.for_each(|(own, other)| own.merge(other));
            Scored { tally: own.tally.merge(other.tally), ..own }
        };
        workers.reduce_with(merge).unwrap_or_else(empty)
    }

    fn add_device(
        &self,
        scored: &mut Scored,
        (index, id): (usize, &str),
        (rows, life): (Vec<Row<'_>>, Life<'_>),
        columns: &[ByPrefix<DeviceDwell>],
        numbers: &HashMap<&str, usize>,
    ) {
        let delivered = &self.recording.delivered;
        let (now, judged) = (delivered.now, &self.runs.judged);
        let mut replayer = Replayer::new(self.pipeline, now);
        replayer.load(rows.iter().copied());
        let model = DeviceModel::new(rows.iter().copied(), self.pipeline, now);
        let truth = Truth::new(&model, life, judged.end);
        replayer.replay(&self.axes.lookbacks, |alike, shaped| {
            let of_lookback = truth.scorer(|row| alike[0].keeps(row));
            for (column, dwell) in columns.iter().map(|dwells| dwells.get(id)).enumerate() {
                let answer = shaped.answer(dwell);
                let feed = delivered.has_arrivals.then_some(&answer.feed[..]);
                let score = of_lookback.score(dwell.shortest(), &answer.changes, feed);
                for lookback in alike.iter().map(|deduplicated| deduplicated.lookback) {
                    let cell = &mut scored.tally.cells[self.axes.cell(lookback, column)];
                    cell.fidelity.add(id, "", &score);
                    cell.by_status.add(&score, judged.end, now);
                    if lookback == self.focus {
                        self.count(&mut scored.by_dwell[column], index, &score, numbers);
                    }
                }
            }
        });
    }

    fn count(
        &self,
        parts: &mut Parts,
        device: usize,
        score: &Score<'_>,
        numbers: &HashMap<&str, usize>,
    ) {
        let split = Split::of(self.runs);
        let part = |time| split.part(device, time);
        // A status that only a shorter lookback keeps has no number.
        let number = |status: &str| numbers.get(status).copied();
        for scored in &score.episodes {
            let (Episode { start, status }, length) = (scored.episode, scored.judged);
            let status = numbers[status];
            parts[part(start)].by_status[status].wrong += scored.wrong.as_secs_f64();
            for (counts, seconds) in
                parts.iter_mut().zip(split.divide(device, start, start + length))
            {
                counts.judged_s += seconds;
                counts.by_status[status].shown_less_true -= seconds;
            }
        }
        for (scored, is_missed, length) in by_status::outcomes(score, self.recording.delivered.now)
        {
            let (status, delay) = (numbers[scored.episode.status], scored.detection_delay);
            let judged =
                Judged { status, length, is_missed, delay, timing_error: scored.timing_error };
            parts[part(scored.episode.start)].add_episode(self.aims, &judged);
        }
        for row in &score.rows {
            let Some(status) = number(row.change.status) else { continue };
            let is_change = !row.change.previous_status.is_empty();
            let sums = &mut parts[part(row.read_at)].by_status[status];
            sums.reported += f64::from(is_change && row.read_at <= self.runs.judged.end);
            sums.false_changes += f64::from(row.is_false);
            let shown = split.divide(device, row.read_at, row.read_at + row.shown_for);
            for (counts, seconds) in parts.iter_mut().zip(shown) {
                counts.by_status[status].shown_less_true += seconds;
            }
        }
        for phantom in &score.phantoms {
            if let Some(status) = number(phantom.change.status) {
                parts[part(phantom.at)].by_status[status].phantoms += 1.0;
            }
        }
    }
}

/// Returns the rows of a device that its truth covers, and what really happened when each was read.
pub fn known_life<'a>(
    recording: &Recording,
    runs: &'a Runs,
    rows: Vec<Row<'a>>,
    (life, numbers): (&TrueLife, &HashMap<&str, usize>),
) -> (Vec<Row<'a>>, Life<'a>) {
    let mut replayer = Replayer::new(&runs.pipeline, recording.delivered.now);
    replayer.load(rows.iter().copied());
    let arrivals_from = recording.delivered.has_arrivals.then_some(runs.judged.start);
    let truths = row_truths(&rows, &replayer, (life, numbers), arrivals_from);
    // The truth says nothing about what was read before its first episode.
    let begins = life.episodes[0].0;
    let (rows, truths): (Vec<_>, Vec<_>) =
        rows.into_iter().zip(truths).filter(|(_, truth)| truth.true_time >= begins).unzip();
    let episode = |&(start, status): &(FleetTime, usize)| Episode {
        start,
        status: runs.statuses[status].as_str(),
    };
    let mut episodes: Vec<_> = life.episodes.iter().map(episode).collect();
    let first_read = truths.iter().map(|truth| truth.true_time).fold(runs.judged.start, Ord::min);
    episodes[0].start = begins.max(first_read);
    (rows, Life { episodes, rows: truths })
}
