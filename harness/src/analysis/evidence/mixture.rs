//! Finds the modes of some lengths, as a mixture of log-normal distributions.

use std::collections::BTreeMap;

use dwellbench_proto::Span;

/// All shorter runs count as this long, so that they make one mode at most.
pub const SHORTEST_S: f64 = 0.25;
const BINS_PER_E_FOLD: f64 = 6.0;
const MOST_MODES: usize = 5;
const ROUNDS: usize = 60;
/// A polled device has only a few distinct lengths, and each would else be a mode of its own.
const LEAST_WIDTH: f64 = 0.35;
/// No real lengths are exactly log-normal, so a larger sample would only split each mode further.
const MOST_EVIDENCE: f64 = 1500.0;

/// The centre and the width are those of the logarithm of the length in seconds.
#[derive(Clone, Copy, Debug)]
pub struct Mode {
    pub weight: f64,
    pub centre: f64,
    pub width: f64,
}

impl Mode {
    /// The density leaves out a constant factor, and is never zero.
    pub fn density(&self, log_length: f64) -> f64 {
        let distance = (log_length - self.centre) / self.width;
        (self.weight / self.width * (-0.5 * distance * distance).exp()).max(1e-300)
    }

    pub fn median_s(&self) -> f64 {
        self.centre.exp()
    }

    /// Five in six of the mode's runs are shorter than this.
    pub fn top_s(&self) -> f64 {
        (self.centre + self.width).exp()
    }
}

pub fn log_length(length: Span) -> f64 {
    length.as_secs_f64().max(SHORTEST_S).ln()
}

/// Returns the modes, shortest first. The Bayesian information criterion decides how many there are.
pub fn modes(lengths: &[Span]) -> Vec<Mode> {
    let mut counts = BTreeMap::<i32, f64>::new();
    for length in lengths {
        #[expect(clippy::cast_possible_truncation, reason = "a logarithm is small")]
        let bin = (log_length(*length) * BINS_PER_E_FOLD).round() as i32;
        *counts.entry(bin).or_default() += 1.0 / lengths.len() as f64;
    }
    let bins: Vec<_> =
        counts.into_iter().map(|(bin, share)| (f64::from(bin) / BINS_PER_E_FOLD, share)).collect();
    let evidence = (lengths.len() as f64).min(MOST_EVIDENCE);
    let fits = (1..=MOST_MODES).flat_map(|count| starts(&bins, count)).map(|start| {
        let (modes, likelihood) = refine(&bins, start);
        (2.0 * evidence * likelihood - 3.0 * modes.len() as f64 * evidence.ln(), modes)
    });
    let mut best = fits.max_by(|a, b| a.0.total_cmp(&b.0)).map(|fit| fit.1).unwrap_or_default();
    best.sort_by(|a, b| a.centre.total_cmp(&b.centre));
    best
}

/// One start spreads the modes evenly over the lengths, and the other evenly over the runs.
fn starts(bins: &[(f64, f64)], count: usize) -> [Vec<Mode>; 2] {
    let quantile = |share: f64| {
        let mut below = 0.0;
        let reached = bins.iter().find(|(_, own)| {
            below += own;
            below >= share
        });
        reached.map_or(0.0, |(at, _)| *at)
    };
    let (least, most) = (quantile(0.005), quantile(0.995));
    let spread = |centre: &dyn Fn(f64) -> f64| {
        let places = (0..count).map(|mode| (mode as f64 + 0.5) / count as f64);
        places
            .map(|at| Mode { weight: 1.0 / count as f64, centre: centre(at), width: 0.8 })
            .collect()
    };
    [spread(&|place| least + place * (most - least)), spread(&quantile)]
}

/// Runs expectation maximisation, and also returns the mean log-likelihood.
fn refine(bins: &[(f64, f64)], mut modes: Vec<Mode>) -> (Vec<Mode>, f64) {
    let mut likelihood = f64::MIN;
    for _ in 0..ROUNDS {
        let (mut sums, mut reached) = ([[0.0; 3]; MOST_MODES], 0.0);
        for &(at, share) in bins {
            let (mut densities, mut total) = ([0.0; MOST_MODES], 0.0);
            for (index, mode) in modes.iter().enumerate() {
                densities[index] = mode.density(at);
                total += densities[index];
            }
            reached += share * total.ln();
            for (index, [weight, first, second]) in sums[..modes.len()].iter_mut().enumerate() {
                let own = share * densities[index] / total;
                *weight += own;
                *first += own * at;
                *second += own * at * at;
            }
        }
        let mode = |[weight, first, second]: [f64; 3]| {
            let centre = first / weight;
            let variance = (second / weight - centre * centre).max(LEAST_WIDTH * LEAST_WIDTH);
            Mode { weight, centre, width: variance.sqrt() }
        };
        modes = sums.into_iter().filter(|[weight, ..]| *weight > 1e-6).map(mode).collect();
        if reached - std::mem::replace(&mut likelihood, reached) < 2e-5 {
            break;
        }
    }
    (modes, likelihood)
}
