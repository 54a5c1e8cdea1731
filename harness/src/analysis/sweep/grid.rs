//! Turns a study into its part of the result.

use std::collections::BTreeMap;

use dwellbench_checker::{Breakdown, Spread};
use dwellbench_proto::Span;
use dwellbench_record::{Cell, Figure, Grid, Resends, Scores, ScoresByStatus, Standing};

use super::Axes;
use super::axes::longest_tested;
use super::bounds::interval;
use super::judge::Judge;
use super::recommend::pareto_front;
use super::study::Study;
use super::tally::CellTally;

/// `judge` has this one study. The front and the examples are those of the cell in `focus`.
pub fn grid(judge: Judge<'_>, focus: usize) -> Grid {
    let (study, axes) = (&judge.studies[0], judge.axes);
    let scenario = &study.variant.scenario;
    let standing = |at| (!judge.goals.is_empty()).then(|| judge.assess(None, at).standing());
    let cells: Vec<_> = (0..axes.cells()).map(|at| cell(study, axes, at, standing(at))).collect();
    let mut settings = scenario.settings.clone();
    (settings.pipeline.lookback, settings.pipeline.min_dwell) = axes.settings(focus);

    let row = cells.iter().filter(|cell| cell.lookback == settings.pipeline.lookback);
    let costs = |cell: &Cell| {
        let cost = |figure| cell.fidelity.all.get(figure).unwrap_or(0.0);
        vec![cost(Figure::FalseChanges), cost(Figure::MissRate)]
    };
    let front = pareto_front(&row.map(costs).collect::<Vec<_>>());
    Grid {
        value: study.variant.value.clone(),
        devices: scenario.fleet.devices().into(),
        duration: settings.fleet.duration,
        now: scenario.fleet.end(),
        rows: study.tally.rows,
        resends: Some(resends(&study.tally.resend_gaps)),
        front: front.into_iter().map(|at| axes.dwells[at]).collect(),
        examples: study.examples[focus].clone(),
        cells,
        scenario: settings.to_json(),
    }
}

fn resends(gaps: &Spread) -> Resends {
    let (p99, p999) = (gaps.quantile(0.99), gaps.quantile(0.999));
    Resends { count: gaps.count(), p99, p999, all: gaps.max() }
}

fn cell(study: &Study<'_>, axes: &Axes, at: usize, standing: Option<Standing>) -> Cell {
    let tally = &study.tally.cells[at];
    let groups = tally.fidelity.by_group.iter();
    let across_seeds = |figure: Figure| {
        let values: Option<Vec<_>> = study.by_seed[at].iter().map(|one| one.get(figure)).collect();
        Some((figure.name().to_owned(), interval(&values?)?))
    };
    let duration = study.variant.scenario.settings.fleet.duration;
    Cell {
        standing,
        fidelity: fidelity(tally),
        by_group: groups.map(|(group, breakdown)| (group.clone(), scores(breakdown))).collect(),
        across_seeds: Figure::ALL.into_iter().filter_map(across_seeds).collect(),
        ..counted(tally, axes.settings(at), duration, study.seeds as u64)
    }
}

/// The part of a cell that needs no truth.
pub fn counted(tally: &CellTally, settings: (Span, Span), duration: Span, seeds: u64) -> Cell {
    let (lookback, min_dwell) = settings;
    Cell {
        lookback,
        min_dwell,
        untested: lookback > longest_tested(duration),
        standing: None,
        kept: tally.kept,
        duplicates: tally.duplicates,
        changes: tally.changes,
        retractions: tally.retractions,
        vanished: tally.vanished,
        ids_held: tally.ids_held / seeds,
        dedup_bytes: tally.dedup_bytes / seeds,
        fidelity: ScoresByStatus::default(),
        by_group: BTreeMap::new(),
        across_seeds: BTreeMap::new(),
    }
}

/// Returns the figures of all devices together.
pub fn fidelity(tally: &CellTally) -> ScoresByStatus {
    let mut scores = scores(&tally.fidelity.fleet);
    tally.by_status.extend(&mut scores, &tally.fidelity.fleet);
    scores
}

fn scores(breakdown: &Breakdown) -> ScoresByStatus {
    let scores = |figures| Scores::new(figures, breakdown.figures.device_days());
    let statuses = breakdown.by_status.iter();
    ScoresByStatus {
        all: scores(&breakdown.figures),
        by_status: statuses.map(|(status, figures)| (status.clone(), scores(figures))).collect(),
    }
}
