//! How much a timing has changed, and how sure that is.
//!
//! Timings are compared as logarithms, so a change is a ratio. Means are trimmed (Yuen's method),
//! since on a shared machine a few runs are far slower than the rest.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

/// One sample in so many is trimmed at each end.
const TRIMMED: usize = 5;
/// The most that `--repeat` takes.
pub const MOST_REPEATS: usize = 1000;

/// The logarithm of candidate over baseline.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub mean: f64,
    /// Of that mean. It is not a number if there is only one sample.
    variance: f64,
    freedom: f64,
    samples: usize,
}

impl Estimate {
    /// Of runs that took turns, so that the machine's drift cancels within each pair.
    pub fn paired(baseline: &[f64], candidate: &[f64]) -> Self {
        Self::of(baseline.iter().zip(candidate).map(|(before, after)| after / before))
    }

    pub fn unpaired(baseline: &[f64], candidate: &[f64]) -> Self {
        let [before, after] = [baseline, candidate].map(|side| Self::of(side.iter().copied()));
        let variance = before.variance + after.variance;
        let shares = [before, after].map(|side| (side.variance / variance).powi(2) / side.freedom);
        Self {
            mean: after.mean - before.mean,
            variance,
            // Welch's degrees of freedom. Without any variance they do not matter.
            freedom: if variance > 0.0 { 1.0 / (shares[0] + shares[1]) } else { 1.0 },
            samples: before.samples.min(after.samples),
        }
    }

    /// Of at least one value.
    pub fn of(values: impl Iterator<Item = f64>) -> Self {
        let mut logs: Vec<_> = values.map(f64::ln).collect();
        logs.sort_by(f64::total_cmp);
        let (samples, cut) = (logs.len(), logs.len() / TRIMMED);
        let kept = &logs[cut..samples - cut];
        let winsorized = logs.iter().map(|log| log.max(kept[0]).min(kept[kept.len() - 1]));
        let (all, left) = (samples as f64, kept.len() as f64);
        let variance = winsorized.variance() * (all - 1.0) / (left * (left - 1.0));
        Self { mean: kept.mean(), variance, freedom: left - 1.0, samples }
    }

    /// Of the interval around the mean; none from a single run.
    pub fn half_width(&self, confidence: f64) -> Option<f64> {
        self.half_width_with(self.samples, confidence)
    }

    /// How many runs a side would bring the half-width down to `wanted`, if the noise stays as it is.
    pub fn repeats_for(&self, wanted: f64, confidence: f64) -> Option<usize> {
        let suffice = |n: &usize| self.half_width_with(*n, confidence).is_some_and(|h| h <= wanted);
        (self.samples + 1..=MOST_REPEATS).find(suffice)
    }

    fn half_width_with(&self, samples: usize, confidence: f64) -> Option<f64> {
        if self.samples < 2 {
            return None;
        }
        let [had, has] = [self.samples, samples].map(|count| count as f64);
        let t = StudentsT::new(0.0, 1.0, self.freedom * (has - 1.0) / (had - 1.0)).ok()?;
        Some(t.inverse_cdf(0.5 + confidence / 2.0) * (self.variance * had / has).sqrt())
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn three_runs_a_side_give_welchs_interval() {
        let exp = |logs: [f64; 3]| logs.map(f64::exp);
        let estimate = Estimate::unpaired(&exp([1.0, 2.0, 3.0]), &exp([2.0, 3.0, 4.0]));
        // t(0.975, 4) = 2.776, and each mean has a variance of a third.
        let expected = 2.776_445 * (2.0_f64 / 3.0).sqrt();
        assert!((estimate.mean - 1.0).abs() < 1e-9);
        assert!((estimate.half_width(0.95).unwrap() - expected).abs() < 1e-4);
        assert_eq!(Estimate::unpaired(&[1.0], &[1.0, 2.0]).half_width(0.95), None);
    }

    #[test]
    fn the_interval_holds_the_true_change_as_often_as_it_says_despite_drift_and_stalls() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut covers = || {
            let mut run = |nth: i32, factor: f64| {
                let stall = if random.random_bool(0.05) { 3.0 } else { 1.0 };
                1.03_f64.powi(nth) * factor * stall * random.random_range(0.9..1.1)
            };
            let (before, after): (Vec<_>, Vec<_>) =
                (0..20).map(|nth| (run(nth, 1.0), run(nth, 1.2))).unzip();
            let estimate = Estimate::paired(&before, &after);
            (estimate.mean - 1.2_f64.ln()).abs() <= estimate.half_width(0.95).unwrap()
        };
        let covered = (0..1000).filter(|_| covers()).count();
        assert!((925..=975).contains(&covered), "{covered}");
    }
}
