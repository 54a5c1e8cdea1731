//! A sweep of the user's own rows: what can be told without knowing what really happened.

use std::time::Instant;

use dwellbench_proto::{Pipeline, Span};
use dwellbench_record::{Cell, Examples, Grid, Sweep, SweptFile, Throughput};
use rayon::iter::{ParallelBridge, ParallelIterator};

use super::replay::Replayer;
use super::tally::Tally;
use super::{Axes, Spans, grid};
use crate::error::Result;
use crate::output::Progress;
use crate::recording::Recording;

/// The files were first read when the sweep `started`.
pub fn of_file(
    recording: &Recording,
    lookbacks: &[Spans],
    dwells: &[Spans],
    started: Instant,
) -> Result<Sweep> {
    let (period, pipeline) = (recording.period()?, Pipeline::default());
    let (duration, has_arrivals) =
        (period.end.since(period.start), recording.delivered.has_arrivals);
    let mut axes = Axes::new(lookbacks, dwells, &pipeline, duration);
    if !has_arrivals && lookbacks.is_empty() {
        axes.lookbacks = vec![pipeline.lookback];
    }
    super::limit_cells(axes.cells())?;
    let tally = tally(recording, &axes, &pipeline);
    // Rows that all arrive at once test no lookback.
    let tested = if has_arrivals { duration } else { Span::ZERO };
    let cell = |at| -> Cell { grid::counted(&tally.cells[at], axes.settings(at), tested, 1) };
    let grid = Grid {
        value: None,
        devices: recording.devices.len() as u64,
        duration,
        now: recording.delivered.now,
        rows: recording.row_count(),
        resends: None,
        front: Vec::new(),
        examples: Examples::default(),
        cells: (0..axes.cells()).map(cell).collect(),
        scenario: serde_json::Value::Null,
    };
    let (focus_lookback, focus_dwell) =
        axes.settings(axes.nearest(pipeline.lookback, pipeline.min_dwell));
    Ok(Sweep {
        name: recording.name.clone(),
        seeds: Vec::new(),
        file: Some(SweptFile { has_arrivals }),
        varied: None,
        timelines: Vec::new(),
        recommendation: None,
        focus_lookback,
        focus_dwell,
        lookbacks: axes.lookbacks,
        dwells: axes.dwells,
        throughput: Throughput::new(grid.rows, started.elapsed()),
        grids: vec![grid],
    })
}

fn tally(recording: &Recording, axes: &Axes, pipeline: &Pipeline) -> Tally {
    let progress = Progress::new("sweeping", recording.devices.len() as u64);
    let empty = || Tally::new(axes.cells());
    let worker = || (Replayer::new(pipeline, recording.delivered.now), empty());
    let devices = recording.devices.iter().par_bridge();
    let workers = devices.fold(worker, |(mut replayer, mut tally), device| {
        replayer.load(recording.rows(device));
        replayer.replay(&axes.lookbacks, |alike, shaped| {
            for (column, dwell) in axes.dwells.iter().enumerate() {
                let answer = shaped.answer(*dwell);
                for deduplicated in alike {
                    let cell = axes.cell(deduplicated.lookback, column);
                    tally.cells[cell].count(deduplicated, &answer);
                }
            }
        });
        progress.advance(1);
        (replayer, tally)
    });
    workers.map(|(_, tally)| tally).reduce_with(Tally::merge).unwrap_or_else(empty)
}
