//! What a sample of answers says about the share of real runs in each band of length.
//!
//! The log-odds of that share take a random walk from band to band. The walk tends upwards, since
//! longer runs are more often real, but it can jump either way where the answers say so. A band
//! with few answers thus borrows from its neighbours. The log-odds lie on a grid, so the posterior
//! is computed exactly (forward filtering) and drawn from directly (backward sampling).

use std::array;

use super::random::Random;
use super::runs::{BAND_EDGES_S, BANDS};

/// The grid of log-odds goes from -9 to 9.
const LEVELS: usize = 55;
const LEVEL_STEP: f64 = 1.0 / 3.0;
/// A step of the walk is one of these normal distributions. Each has a weight, and a mean and a
/// standard deviation for a length that grows by a factor of e.
const STEPS: [(f64, f64, f64); 2] = [(0.85, 1.2, 1.3), (0.15, 1.0, 3.5)];
/// These are the mean and the standard deviation of the log-odds in the first band.
const START: (f64, f64) = (-4.5, 3.5);
const START_OF_PIECES: (f64, f64) = (0.0, 4.5);

/// The answers in one band. An answer that is not independent of the others counts less than 1.
#[derive(Clone, Copy, Debug, Default)]
pub struct Answers {
    pub real: f64,
    pub flaps: f64,
}

#[derive(Clone, Debug)]
pub struct Curve {
    answers: [Answers; BANDS],
    /// For each band after the first and each of its levels: the odds of each level before it.
    origins: Vec<Vec<[f64; LEVELS]>>,
    last: [f64; LEVELS],
}

impl Curve {
    pub fn new(answers: [Answers; BANDS], of_pieces: bool) -> Self {
        let (mean, deviation) = if of_pieces { START_OF_PIECES } else { START };
        let prior = array::from_fn(|level| normal(log_odds(level), mean, deviation));
        let (mut belief, mut origins) = (updated(&prior, answers[0]), Vec::new());
        for (band, answers) in answers.iter().enumerate().skip(1) {
            let steps = step_odds(log_middle(band) - log_middle(band - 1));
            let staying = |from: usize| steps[LEVELS - 1 - from..][..LEVELS].iter().sum::<f64>();
            let leaving: [f64; LEVELS] = array::from_fn(|from| belief[from] / staying(from));
            let into = |to| array::from_fn(|from| leaving[from] * steps[LEVELS - 1 + to - from]);
            let by_level: Vec<[f64; LEVELS]> = (0..LEVELS).map(into).collect();
            belief = updated(&array::from_fn(|to| by_level[to].iter().sum()), *answers);
            origins.push(by_level);
        }
        Self { answers, origins, last: belief }
    }

    /// Draws the share of real runs in each band from the posterior. In a sharp draw, no run is a
    /// flap above the bands in which one was found, and none is real below those with a real one.
    pub fn draw(&self, random: &mut Random, is_sharp: bool) -> [f64; BANDS] {
        let (mut shares, mut level) = ([0.0; BANDS], random.weighted(&self.last));
        for band in (0..BANDS).rev() {
            shares[band] = logistic(log_odds(level) + (random.uniform() - 0.5) * LEVEL_STEP);
            if band > 0 {
                level = random.weighted(&self.origins[band - 1][level]);
            }
        }
        if is_sharp {
            let first_real = self.answers.iter().position(|band| band.real > 0.0);
            let last_flap = self.answers.iter().rposition(|band| band.flaps > 0.0);
            for (band, share) in shares.iter_mut().enumerate() {
                let no_real = first_real.is_none_or(|first| band < first);
                let no_flap = last_flap.is_none_or(|last| band > last);
                *share = if no_real == no_flap { *share } else { f64::from(no_flap) };
            }
        }
        shares
    }
}

fn log_odds(level: usize) -> f64 {
    (level as f64 - (LEVELS / 2) as f64) * LEVEL_STEP
}

fn logistic(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

fn normal(at: f64, mean: f64, deviation: f64) -> f64 {
    (-0.5 * ((at - mean) / deviation).powi(2)).exp() / deviation
}

/// Returns the logarithm of a typical length of the band.
fn log_middle(band: usize) -> f64 {
    let from = (BAND_EDGES_S[band] as f64).max(0.4);
    let to = BAND_EDGES_S.get(band + 1).map_or(3.0 * from, |to| *to as f64);
    (from * to).ln() / 2.0
}

/// Returns the odds of each step of the walk, from the greatest fall to the greatest rise.
fn step_odds(distance: f64) -> Vec<f64> {
    let odds = |step: usize| {
        let rise = (step as f64 - (LEVELS - 1) as f64) * LEVEL_STEP;
        let each = STEPS.map(|(weight, mean, deviation)| {
            weight * normal(rise, mean * distance, deviation * distance.sqrt())
        });
        each.iter().sum()
    };
    (0..2 * LEVELS - 1).map(odds).collect()
}

/// Applies Bayes' rule. The greatest of the odds becomes 1, so that many answers cannot underflow.
fn updated(prior: &[f64; LEVELS], Answers { real, flaps }: Answers) -> [f64; LEVELS] {
    let logs: [f64; LEVELS] = array::from_fn(|level| {
        let share = logistic(log_odds(level));
        prior[level].ln() + real * share.ln() + flaps * (1.0 - share).ln()
    });
    let greatest = logs.into_iter().fold(f64::MIN, f64::max);
    logs.map(|log| (log - greatest).exp())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the 95% interval of the share in one band.
    fn interval(answers: [Answers; BANDS], band: usize) -> [f64; 2] {
        let (curve, mut random) = (Curve::new(answers, false), Random::new(1));
        let mut shares: Vec<_> = (0..400).map(|_| curve.draw(&mut random, false)[band]).collect();
        shares.sort_by(f64::total_cmp);
        [shares[10], shares[389]]
    }

    #[test]
    fn many_answers_in_a_band_give_the_binomial_interval() {
        let mut answers = [Answers::default(); BANDS];
        answers[6] = Answers { real: 30.0, flaps: 70.0 };
        // Wilson's interval is 0.22 to 0.40.
        let [low, high] = interval(answers, 6);
        assert!((low - 0.22).abs() < 0.04 && (high - 0.40).abs() < 0.04, "{low} {high}");
    }

    #[test]
    fn long_runs_are_flaps_if_the_answers_say_so() {
        let mut answers = [Answers { real: 10.0, flaps: 0.0 }; BANDS];
        answers[13] = Answers { real: 2.0, flaps: 10.0 };
        assert!(interval(answers, 13)[1] < 0.65);
    }
}
