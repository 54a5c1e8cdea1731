//! Takes every device of a file through every cell, and counts what needs no truth.

use dwellbench_proto::{FleetTime, Pipeline};
use rayon::iter::{ParallelBridge, ParallelIterator};

use super::copies::{Copies, Readings};
use super::split::{PARTS, Split};
use crate::analysis::sweep::Axes;
use crate::analysis::sweep::replay::Replayer;
use crate::analysis::sweep::tally::GridTally;
use crate::output::Progress;
use crate::recording::Recording;

pub struct Replayed {
    pub tally: GridTally,
    /// These are by lookback. There are none unless the file has ids and arrivals.
    pub copies: Vec<[Copies; PARTS]>,
    /// Each part has so many seconds of device-time.
    pub seconds: [f64; PARTS],
}

impl Replayed {
    pub fn of(recording: &Recording, pipeline: &Pipeline, axes: &Axes, split: &Split) -> Self {
        let delivered = &recording.delivered;
        let shows_copies = delivered.has_arrivals && delivered.notes.has_ids;
        let progress = Progress::new("sweeping", recording.devices.len() as u64);
        let empty = || Self {
            tally: GridTally::new(axes.cells()),
            copies: vec![Default::default(); if shows_copies { axes.lookbacks.len() } else { 0 }],
            seconds: [0.0; PARTS],
        };
        let columns = axes.columns(pipeline);
        let worker = || (Replayer::new(pipeline, delivered.now), empty());
        let devices = recording.devices.iter().enumerate().par_bridge();
        let workers = devices.fold(worker, |(mut replayer, mut sums), (index, device)| {
            let stored = recording.load(device);
            let rows: Vec<_> = stored.rows().collect();
            replayer.load(rows.iter().copied());
            let telemetry = replayer.telemetry();
            let since = telemetry.first().map_or(FleetTime::MAX, |first| first.arrival);
            sums.add_seconds(split.divide(index, since, FleetTime::MAX));
            let readings = shows_copies.then(|| Readings::new(&rows, telemetry, index, split));
            replayer.replay(&axes.lookbacks, |alike, shaped| {
                if let Some(copies) = readings.as_ref().map(|readings| readings.copies(&alike[0])) {
                    for one in alike {
                        sums.add_copies(one.lookback, copies);
                    }
                }
                for (column, dwell) in columns.iter().enumerate() {
                    let answer = shaped.answer(dwell.get(&device.id));
                    for deduplicated in alike {
                        let cell = axes.cell(deduplicated.lookback, column);
                        sums.tally.cells[cell].count(deduplicated, &answer);
                    }
                }
            });
            progress.advance(1);
            (replayer, sums)
        });
        workers.map(|(_, sums)| sums).reduce_with(Self::merge).unwrap_or_else(empty)
    }

    fn merge(mut self, other: Self) -> Self {
        self.add_seconds(other.seconds);
        other.copies.iter().enumerate().for_each(|(at, copies)| self.add_copies(at, *copies));
        Self { tally: self.tally.merge(other.tally), ..self }
    }

    fn add_seconds(&mut self, seconds: [f64; PARTS]) {
        self.seconds.iter_mut().zip(seconds).for_each(|(own, more)| *own += more);
    }

    fn add_copies(&mut self, lookback: usize, copies: [Copies; PARTS]) {
        self.copies[lookback].iter_mut().zip(copies).for_each(|(own, more)| own.merge(more));
    }
}
