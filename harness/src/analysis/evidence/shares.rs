//! Sums up the evidence as the share of real runs, by status and band of length.

use dwellbench_proto::Span;

use super::random::Random;
use super::runs::{BANDS, Run, band_of};
use super::{Belief, Evidence};

const DRAWS: usize = 200;

/// The share of some runs that are real. With labels, low and high bound it with 95% confidence.
/// Without evidence they are the ends of what is plausible, and the estimate lies halfway.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Share {
    pub runs: u64,
    /// The evidence speaks of so many of the runs themselves.
    pub known: u64,
    pub low: f64,
    pub estimate: f64,
    pub high: f64,
}

#[derive(Debug)]
pub struct Shares {
    statuses: Vec<String>,
    /// These are by status, and then by band.
    pub bands: Vec<[Share; BANDS]>,
}

impl Evidence {
    pub fn shares(&self) -> Shares {
        self.shares_of(|_| true)
    }

    /// Counts only the runs that are `wanted`.
    pub fn shares_of(&self, wanted: fn(&Run) -> bool) -> Shares {
        let mut random = Random::new(0);
        let draws: Vec<_> = (0..DRAWS).map(|_| self.draw(&mut random)).collect();
        let bounds = |class: usize, band: usize| {
            let mut shares: Vec<_> = draws.iter().map(|draw| draw[class][band]).collect();
            shares.sort_by(f64::total_cmp);
            [DRAWS / 40, DRAWS / 2, DRAWS - 1 - DRAWS / 40].map(|at| shares[at])
        };
        let mut known_bounds = std::collections::HashMap::new();
        let mut bands = vec![[Share::default(); BANDS]; self.runs.statuses.len()];
        for run in self.runs.all().filter(|run| wanted(run)) {
            let [low, estimate, high] = match self.belief(run) {
                Belief::Known(is_real) => [f64::from(is_real); 3],
                Belief::Sampled { curve, band } => {
                    *known_bounds.entry((curve, band)).or_insert_with(|| bounds(curve, band))
                }
                Belief::Assumed([low, high]) => [low, f64::midpoint(low, high), high],
            };
            let share = &mut bands[run.status][run.band()];
            share.runs += 1;
            share.known += u64::from(run.is_real.is_some());
            let weight = 1.0 / share.runs as f64;
            share.low += (low - share.low) * weight;
            share.estimate += (estimate - share.estimate) * weight;
            share.high += (high - share.high) * weight;
        }
        Shares { statuses: self.runs.statuses.clone(), bands }
    }
}

impl Shares {
    /// Returns the share of real runs among those of this status and about this length, or `None`
    /// if the file has no such run.
    pub fn real(&self, status: &str, length: Span) -> Option<Share> {
        let status = self.statuses.iter().position(|own| own == status)?;
        Some(self.bands[status][band_of(length)]).filter(|share| share.runs > 0)
    }
}
