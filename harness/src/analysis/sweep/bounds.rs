//! Confidence bounds for events that come in bunches.
//!
//! A few devices do most of the flapping, and an outage hits a whole gateway, so 100 events may
//! be worth only 10 independent ones. The variance between independent clusters of devices says
//! how many, and the exact Poisson bound is taken of that number.

use std::collections::BTreeMap;
use std::ops::{Add, Sub};

use dwellbench_record::Interval;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Gamma, StudentsT};
use statrs::statistics::Statistics;

const CONFIDENCE: f64 = 0.95;
/// The normal distribution's quantile at [`CONFIDENCE`].
const NORMAL_QUANTILE: f64 = 1.644_853_626_951_472;
/// Fewer say too little about their variance.
const LEAST_CLUSTERS: f64 = 5.0;

/// So many events, out of or during so much.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Ratio {
    pub events: u64,
    pub base: u64,
}

impl Add for Ratio {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        Self { events: self.events + more.events, base: self.base + more.base }
    }
}

impl Sub for Ratio {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self { events: self.events - earlier.events, base: self.base - earlier.base }
    }
}

/// Totals by cluster. Beyond 256 clusters several share an entry, which leaves entries independent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Clusters(BTreeMap<u8, Ratio>);

/// All that the bounds depend on.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub events: f64,
    pub base: f64,
    clusters: f64,
    /// The design effect: how many events are worth one independent event.
    bunch: f64,
}

impl Clusters {
    pub fn add(&mut self, cluster: u64, ratio: Ratio) {
        if ratio.events > 0 || ratio.base > 0 {
            let total = self.0.entry(cluster.to_le_bytes()[0]).or_default();
            total.events = total.events.saturating_add(ratio.events);
            total.base = total.base.saturating_add(ratio.base);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(cluster, ratio)| self.add((*cluster).into(), *ratio));
    }

    /// None if there was nothing to judge. No bunch is taken to be smaller than `grain`.
    pub fn sample(&self, grain: f64) -> Option<Sample> {
        let totals = || self.0.values().map(|total| (total.events as f64, total.base as f64));
        let (events, base) = totals().fold((0.0, 0.0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
        let clusters = self.0.len() as f64;
        let squares: f64 = totals().map(|(own, of)| (own - events * of / base).powi(2)).sum();
        let variance = squares * clusters / (clusters - 1.0).max(1.0);
        let bunch = (variance / events.max(1.0)).max(grain);
        (base > 0.0).then_some(Sample { events, base, clusters, bunch })
    }
}

impl Sample {
    /// What so many times the devices would give, if they behaved alike.
    pub fn grown(self, factor: f64) -> Self {
        let [events, base, clusters] = [self.events, self.base, self.clusters].map(|x| x * factor);
        Self { events, base, clusters, ..self }
    }

    /// The one-sided 95% bounds of events over base, the lower first.
    pub fn bounds(self) -> Option<[f64; 2]> {
        if self.clusters < LEAST_CLUSTERS {
            return None;
        }
        if self.events == 0.0 {
            return Some([0.0, -(1.0 - CONFIDENCE).ln() * self.bunch / self.base]);
        }
        // The bunch is itself an estimate, and a rough one when there are few clusters.
        let doubt = student_quantile(self.clusters - 1.0, CONFIDENCE) / NORMAL_QUANTILE;
        let bunch = self.bunch * doubt * doubt;
        let independent = self.events / bunch;
        let bounds = [
            gamma_quantile(independent, 1.0 - CONFIDENCE),
            gamma_quantile(independent + 1.0, CONFIDENCE),
        ];
        Some(bounds.map(|events| events * bunch / self.base))
    }
}

/// The two-sided 95% interval of the mean of a figure that cannot be negative.
pub fn interval(values: &[f64]) -> Option<Interval> {
    let count = values.len() as f64;
    (values.len() > 1).then(|| {
        let quantile = student_quantile(count - 1.0, f64::midpoint(CONFIDENCE, 1.0));
        let (mean, reach) = (values.mean(), quantile * values.std_dev() / count.sqrt());
        Interval { mean, low: (mean - reach).max(0.0), high: mean + reach }
    })
}

fn student_quantile(freedom: f64, share: f64) -> f64 {
    // Beyond this the quantile no longer moves, and only gets harder to compute.
    let freedom = freedom.min(1000.0);
    StudentsT::new(0.0, 1.0, freedom).expect("there are two samples or more").inverse_cdf(share)
}

/// `level` is [`CONFIDENCE`] or its complement.
fn gamma_quantile(shape: f64, level: f64) -> f64 {
    match shape {
        // The quantile is below 1e-26 here.
        ..0.05 => 0.0,
        ..1000.0 => Gamma::new(shape, 1.0).expect("the shape is positive").inverse_cdf(level),
        // The cube root is normal to six digits here, and the exact series would be long.
        _ => {
            let (variance, normal) = (1.0 / (9.0 * shape), NORMAL_QUANTILE.copysign(level - 0.5));
            shape * (1.0 - variance + normal * variance.sqrt()).powi(3)
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn sample(events: impl IntoIterator<Item = u64>) -> Sample {
        let mut clusters = Clusters::default();
        (0..).zip(events).for_each(|(at, events)| clusters.add(at, Ratio { events, base: 1 }));
        clusters.sample(1.0).unwrap()
    }

    #[test]
    fn nothing_seen_gives_the_rule_of_three() {
        let [lower, upper] = sample([0; 100]).bounds().unwrap();
        assert!(lower == 0.0 && (upper - 0.029_957).abs() < 1e-6, "{lower} {upper}");
    }

    #[test]
    fn scattered_events_get_the_poisson_bounds_and_a_bunch_far_wider_ones() {
        // Tables give 5.43 and 16.96 for a count of 10.
        let scattered = sample((0..250).map(|at| u64::from(at < 10)));
        let [lower, upper] = scattered.bounds().unwrap().map(|bound| bound * 250.0);
        assert!((lower - 5.43).abs() < 0.05 && (upper - 16.96).abs() < 0.05, "{lower} {upper}");
        let bunched = sample((0..250).map(|at| if at == 0 { 10 } else { 0 }));
        assert!(bunched.bounds().unwrap()[1] * 250.0 > 47.0);
    }

    #[test]
    fn the_upper_bound_covers_bunched_events_where_a_plain_one_does_not() {
        // One cluster in four has events, from 1 to 39 of them: 5 in the mean.
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        let (mut covered, mut plainly_covered) = (0, 0);
        for _ in 0..2000 {
            let draw = |_| u64::from(random.random_bool(0.25)) * random.random_range(1..40);
            let sample = sample((0..40).map(draw));
            let covers = |sample: Sample| u32::from(sample.bounds().unwrap()[1] >= 5.0);
            covered += covers(sample);
            plainly_covered += covers(Sample { bunch: 1.0, ..sample });
        }
        assert!(covered >= 1900 && plainly_covered < 1400, "{covered} {plainly_covered}");
    }

    #[test]
    fn few_clusters_give_no_bounds() {
        assert!(sample([3, 4, 3, 4]).bounds().is_none());
    }

    #[test]
    fn the_two_ways_to_a_quantile_agree_where_they_meet() {
        for share in [0.05, 0.95] {
            let step = gamma_quantile(1000.0, share) - gamma_quantile(999.999_999, share);
            assert!(step.abs() < 0.005, "{step}");
        }
    }

    #[test]
    fn an_interval_across_seeds_is_students() {
        let Interval { mean, low, high } = interval(&[9.0, 10.0, 11.0]).unwrap();
        assert!((mean - 10.0).abs() + (low - 7.516).abs() + (high - 12.484).abs() < 0.002);
    }
}
