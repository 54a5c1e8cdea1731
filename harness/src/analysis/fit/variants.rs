//! How the devices of a group differ: in how often they flap, and in how long they keep going.

use super::lives::{Exposure, Life};

/// Devices are sorted into so many classes by their flaps, and each class again by its lengths.
const FLAP_CLASSES: usize = 8;
const LENGTH_CLASSES: usize = 3;
const MOST_FACTOR: f64 = 1000.0;

#[derive(Debug)]
pub struct Variant {
    pub devices: usize,
    pub flaps: f64,
    /// For the long episodes of the state with the most time.
    pub lasts: f64,
}

/// Returns none if chance explains how the devices differ.
pub fn of(life: &Life, main_state: usize) -> Vec<Variant> {
    let rate = |state, events: fn(&Exposure) -> f64, seconds: fn(&Exposure) -> f64| {
        life.total(state, events) / life.total(state, seconds).max(1.0)
    };
    let bursts: Vec<_> = (0..life.states.len())
        .map(|state| rate(state, |own| own.bursts, |own| own.calm_s))
        .collect();
    let flaps = factors(life.devices.iter().map(|states| {
        let expected = states.iter().zip(&bursts).map(|(own, rate)| own.calm_s * rate);
        (states.iter().map(|own| own.bursts).sum(), expected.sum())
    }));
    let ends = rate(main_state, |own| own.long_ends, |own| own.excess_s);
    let main = life.devices.iter().map(|states| states[main_state]);
    let paces = factors(main.map(|own| (own.long_ends, own.excess_s * ends)));

    let classes = |factors: &Option<Vec<f64>>, most| if factors.is_some() { most } else { 1 };
    let (flap_classes, length_classes) =
        (classes(&flaps, FLAP_CLASSES), classes(&paces, LENGTH_CLASSES));
    let factor =
        |factors: &Option<Vec<f64>>, at: usize| factors.as_ref().map_or(1.0, |all| all[at]);
    let mut devices: Vec<_> =
        (0..life.devices.len()).map(|at| (factor(&flaps, at), factor(&paces, at))).collect();
    devices.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (size, mut variants) = (devices.len().div_ceil(flap_classes), Vec::new());
    for class in devices.chunks_mut(size) {
        class.sort_by(|a, b| a.1.total_cmp(&b.1));
        for alike in class.chunks(class.len().div_ceil(length_classes)) {
            let mean =
                |of: fn(&(f64, f64)) -> f64| alike.iter().map(of).sum::<f64>() / alike.len() as f64;
            let lasts = (1.0 / mean(|own| own.1)).clamp(1.0 / MOST_FACTOR, MOST_FACTOR);
            variants.push(Variant {
                devices: alike.len(),
                flaps: mean(|own| own.0).min(MOST_FACTOR),
                lasts,
            });
        }
    }
    if variants.len() > 1 { variants } else { Vec::new() }
}

/// Takes each device's events and those that the group's rate gives it, and returns its own rate
/// over the group's. A device with few events stays near 1 (empirical Bayes, gamma and Poisson).
fn factors(devices: impl Iterator<Item = (f64, f64)>) -> Option<Vec<f64>> {
    let devices: Vec<_> = devices.collect();
    let sum =
        |of: &dyn Fn(f64, f64) -> f64| devices.iter().map(|own| of(own.0, own.1)).sum::<f64>();
    let (all, weight) = (sum(&|_, expected| expected), sum(&|_, expected| expected * expected));
    let excess = sum(&|seen, expected| (seen - expected).powi(2)) - all;
    // By chance alone the excess has a mean of 0, and this standard deviation.
    if excess <= 3.0 * (2.0 * weight + all).sqrt() || weight <= 0.0 {
        return None;
    }
    let prior = weight / excess;
    let factor = |seen: f64, expected: f64| (seen + prior) / (expected + prior);
    let scale = all / sum(&|seen, expected| expected * factor(seen, expected));
    Some(devices.iter().map(|own| scale * factor(own.0, own.1)).collect())
}
