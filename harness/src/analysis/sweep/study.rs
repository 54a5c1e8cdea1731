//! One fleet over a grid, with each of several seeds.

use dwellbench_record::{Examples, Scores};

use super::Axes;
use super::goal::Goal;
use super::job;
use super::tally::GridTally;
use crate::error::{Error, Result};
use crate::output::Progress;
use crate::scenario::Scenario;
use crate::workers::WorkerPool;

/// The scenario with one value of the varied setting, or as it is.
#[derive(Debug)]
pub struct Variant {
    pub value: Option<String>,
    pub scenario: Scenario,
}

#[derive(Debug)]
pub struct Study<'a> {
    pub variant: &'a Variant,
    pub seeds: usize,
    /// Of all seeds together.
    pub tally: GridTally,
    /// For each cell, the whole fleet's figures with each seed.
    pub by_seed: Vec<Vec<Scores>>,
    /// For each cell, from the first seed, so that the scenario as it is shows them.
    pub examples: Vec<Examples>,
}

impl<'a> Study<'a> {
    /// One for each variant.
    pub async fn of_each(
        variants: &'a [Variant],
        seeds: &[u64],
        axes: &Axes,
        goals: &[Goal],
        workers: &WorkerPool,
    ) -> Result<Vec<Self>> {
        let devices: u64 = variants.iter().map(|v| u64::from(v.scenario.fleet.devices())).sum();
        let progress = Progress::new("sweeping", devices * seeds.len() as u64);
        let mut studies = Vec::new();
        for variant in variants {
            let mut study = Self::new(variant, axes.cells());
            for &seed in seeds {
                let mut settings = variant.scenario.settings.clone();
                settings.fleet.seed = seed;
                let seeded =
                    Scenario::new(&variant.scenario.name, settings).map_err(Error::input)?;
                study = study.with(job::tally(workers, &seeded, (axes, goals), &progress).await?);
            }
            studies.push(study);
        }
        Ok(studies)
    }

    fn new(variant: &'a Variant, cells: usize) -> Self {
        let (tally, by_seed) = (GridTally::new(cells), vec![Vec::new(); cells]);
        Self { variant, seeds: 0, tally, by_seed, examples: Vec::new() }
    }

    fn with(mut self, seed: GridTally) -> Self {
        if self.seeds == 0 {
            self.examples = seed.cells.iter().map(|cell| Examples::from(&cell.fidelity)).collect();
        }
        for (scores, cell) in self.by_seed.iter_mut().zip(&seed.cells) {
            let figures = &cell.fidelity.fleet.figures;
            scores.push(Scores::new(figures, figures.device_days()));
        }
        Self { seeds: self.seeds + 1, tally: self.tally.merge(seed), ..self }
    }
}
