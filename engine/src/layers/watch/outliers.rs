//! How far a sensor's greatest value stands out, and how often pure noise does the same.

use statrs::function::beta::beta_reg;

use crate::layers::BinStats;
use crate::layers::level::exceeds;

/// A bin's values, with the sum of their squared distances from their mean. Unlike a plain sum of
/// squares, that loses no digits when the values are large and close together.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Moments {
    pub stats: BinStats,
    pub squares: f64,
}

impl Moments {
    #[inline]
    pub fn add(&mut self, value: f64) {
        if self.stats.count > 0 {
            let (count, distance) = (self.stats.count as f64, value - self.stats.mean());
            self.squares += distance * (distance * count / (count + 1.0));
        }
        self.stats.add(value);
    }
}

/// The values of one sensor in a window.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Spread {
    pub stats: BinStats,
    /// The sample standard deviation; finite and above 0.
    pub deviation: f64,
}

impl Spread {
    pub(super) fn of<'a>(bins: impl Iterator<Item = &'a Moments> + Clone) -> Option<Self> {
        let stats: BinStats = bins.clone().map(|bin| &bin.stats).sum();
        let between = |bin: &BinStats| bin.count as f64 * (bin.mean() - stats.mean()).powi(2);
        let squares: f64 = bins.map(|bin| bin.squares + between(&bin.stats)).sum();
        let deviation = (squares / (stats.count as f64 - 1.0)).sqrt();
        // Rounding leaves equal values a tiny deviation, so their range decides.
        (stats.min < stats.max && deviation.is_finite()).then_some(Self { stats, deviation })
    }

    /// How many deviations the greatest value is above the mean.
    pub fn score(&self) -> f64 {
        (self.stats.max - self.stats.mean()) / self.deviation
    }

    pub fn is_outlier(&self, above: f64) -> bool {
        exceeds(self.score(), above)
    }
}

/// How likely the greatest of `count` independent normal values is to score more than `above`.
///
/// No score exceeds `(n - 1) / √n`. As a share of that, the square of one value's score follows a
/// beta distribution. The values' scores are taken as independent, which they nearly are.
pub(crate) fn chance_of_outlier(count: u64, above: f64) -> f64 {
    let count = count as f64;
    let share = above * count.sqrt() / (count - 1.0);
    if share >= 1.0 {
        return 0.0;
    }
    if count < 3.0 {
        return 1.0;
    }
    let for_one = beta_reg(count / 2.0 - 1.0, 0.5, 1.0 - share * share) / 2.0;
    -(count * (-for_one).ln_1p()).exp_m1()
}
