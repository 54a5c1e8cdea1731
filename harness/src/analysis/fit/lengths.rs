//! Log-normal lengths, as a scenario has them, fitted to lengths that were seen.

use std::fmt;

use dwellbench_checker::Spread;
use dwellbench_proto::Span;
use statrs::distribution::{Continuous, ContinuousCDF, Normal};

use crate::analysis::profile::Moments;

/// So many standard deviations above its median lies a normal distribution's 99th percentile.
const P99_DEVIATIONS: f64 = 2.326_348;
/// What a scenario takes.
const SHORTEST_S: f64 = 0.001;
const LONGEST_S: f64 = 3650.0 * 86_400.0;
/// A few lengths that happen to be alike must not rule out all others.
const LEAST_SIGMA: f64 = 0.25;
/// A wider spread would put much of the mean into lengths that no file is long enough to show.
const MOST_SIGMA: f64 = 1.2;
const CENSORING_ROUNDS: usize = 12;

/// Of the logarithm of seconds.
#[derive(Clone, Copy, Debug)]
pub struct LogNormal {
    pub mu: f64,
    pub sigma: f64,
}

/// Lengths in seconds.
#[derive(Clone, Debug, Default)]
pub struct Sample {
    whole: Moments,
    /// The logarithms of those that the file's end cut short.
    cut: Vec<f64>,
}

fn log(seconds: f64) -> f64 {
    seconds.max(SHORTEST_S).ln()
}

impl Sample {
    pub fn add(&mut self, seconds: f64) {
        self.whole.add(log(seconds));
    }

    pub fn add_at_least(&mut self, seconds: f64) {
        self.cut.push(log(seconds));
    }

    /// Of the whole ones.
    pub fn count(&self) -> f64 {
        self.whole.count
    }

    /// The likeliest; none without a whole length. Leaving out those that were cut short would
    /// favour short ones, so each stands for the lengths that it may yet have reached.
    pub fn fit(&self) -> Option<LogNormal> {
        let mut fitted = (self.count() > 0.0).then(|| LogNormal::of(self.whole))?;
        let normal = Normal::standard();
        for _ in 0..CENSORING_ROUNDS {
            let (mut all, sigma) = (self.whole, fitted.sigma.max(LEAST_SIGMA));
            for least in &self.cut {
                let z = (least - fitted.mu) / sigma;
                let hazard = if z > 6.0 { z + 1.0 / z } else { normal.pdf(z) / normal.sf(z) };
                let squares = sigma * sigma * (1.0 - hazard * (hazard - z)).max(0.0);
                all.merge(Moments { count: 1.0, mean: fitted.mu + sigma * hazard, squares });
            }
            fitted = LogNormal::of(all);
        }
        Some(fitted)
    }
}

impl LogNormal {
    fn of(logs: Moments) -> Self {
        Self { mu: logs.mean, sigma: logs.deviation() }
    }

    pub fn fixed(seconds: f64) -> Self {
        Self { mu: log(seconds), sigma: 0.0 }
    }

    /// Through the median, and the highest percentile that there are samples for.
    pub fn through(spread: &Spread) -> Option<Self> {
        let mu = log(spread.quantile(0.5).or(spread.max())?.as_secs_f64());
        let sigma = [0.99, 0.9, 0.75].into_iter().find_map(|share| {
            let above = log(spread.quantile(share)?.as_secs_f64()) - mu;
            Some(above / Normal::standard().inverse_cdf(share))
        });
        Some(Self { mu, sigma: sigma.unwrap_or(0.0) })
    }

    pub fn share_above(self, seconds: f64) -> f64 {
        Normal::standard().sf((log(seconds) - self.mu) / self.sigma.max(LEAST_SIGMA))
    }

    /// Moves the median so that lengths exceed `least_s` by `excess_s` in the mean. A scenario's
    /// median cannot be below its `min`, so the spread narrows if it must.
    pub fn exceeding(self, least_s: f64, excess_s: f64) -> Self {
        let normal = Normal::standard();
        let excess = |Self { mu, sigma }| {
            let z = (mu - least_s.ln()) / sigma;
            (mu + sigma * sigma / 2.0).exp() * normal.cdf(z + sigma) - least_s * normal.cdf(z)
        };
        let mut fitted = Self { mu: least_s.ln(), sigma: self.sigma.clamp(0.01, MOST_SIGMA) };
        while excess(fitted) > excess_s && fitted.sigma > 0.01 {
            fitted.sigma *= 0.9;
        }
        for halvings in 0..20 {
            let longer = Self { mu: fitted.mu + 16.0 * 0.5_f64.powi(halvings), ..fitted };
            if excess(longer) <= excess_s {
                fitted = longer;
            }
        }
        fitted
    }

    /// The keys of a scenario's lengths, without the braces.
    pub fn keys(self) -> String {
        let [median, p99] = [0.0, P99_DEVIATIONS].map(|z| quoted((self.mu + z * self.sigma).exp()));
        format!("median = {median}, p99 = {p99}")
    }
}

/// A measured duration, rounded and within what a scenario takes.
pub fn rounded(seconds: f64) -> Span {
    let seconds = if seconds.is_nan() { LONGEST_S } else { seconds.clamp(SHORTEST_S, LONGEST_S) };
    let step_ms = match seconds {
        ..10.0 => 1.0,
        ..3600.0 => 1e3,
        _ => 60e3,
    };
    Span::from_secs_f64((seconds * 1e3 / step_ms).round() * step_ms / 1e3)
}

/// The same as TOML.
pub fn quoted(seconds: f64) -> String {
    format!("\"{}\"", rounded(seconds))
}

/// As TOML.
impl fmt::Display for LogNormal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{ {} }}", self.keys())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_that_were_cut_short_do_not_shorten_the_fit() {
        let mut sample = Sample::default();
        for step in 1..1000 {
            let seconds = 100.0 * Normal::standard().inverse_cdf(f64::from(step) / 1e3).exp();
            if seconds < 150.0 { sample.add(seconds) } else { sample.add_at_least(150.0) }
        }
        let fitted = sample.fit().unwrap();
        assert!((fitted.mu.exp() - 100.0).abs() < 2.0 && (fitted.sigma - 1.0).abs() < 0.03);
    }
}
