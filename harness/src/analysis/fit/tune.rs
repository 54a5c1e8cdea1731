//! Real lengths are not log-normal, and real devices differ. Where the simulation's changes miss
//! the file's for that, a few factors are turned until they come close (Levenberg-Marquardt).

use dwellbench_checker::DeviceModel;
use dwellbench_proto::Pipeline;
use dwellbench_simulator::{Fleet, History};
use rayon::iter::{IntoParallelIterator, ParallelIterator};

use super::lengths::LogNormal;
use crate::analysis::profile::{DWELLS, Moments, changes_by_dwell};
use crate::error::Result;
use crate::output::Progress;

/// Places in [`DWELLS`]: 0s, 5s, 30s, 2m and 10m. The others stay as a check.
const TUNED: [usize; 5] = [0, 1, 3, 5, 7];
/// Fewer changes than this in the file are mostly chance.
const LEAST_CHANGES: u64 = 10;
/// As logarithms of ratios: a miss that starts the tuning, and one that ends it.
const TOO_FAR: f64 = 0.15;
const CLOSE: f64 = 0.06;
const ROUNDS: u64 = 8;
/// Large enough to stand out from the chance of a simulation.
const PROBE: f64 = 0.25;
const LONGEST_STEP: f64 = 0.6;
const FURTHEST: f64 = 2.0;
/// Keeps a knob where it is unless turning it helps.
const DAMPING: f64 = 0.05;

/// The logarithms of factors: for the length and the spread of each group's longest state, the
/// same for its others, and for the rate and the length of flaps.
#[derive(Clone, Copy, Debug, Default)]
pub struct Knobs([f64; 6]);

impl Knobs {
    pub fn episodes(&self, lasts: LogNormal, is_longest: bool) -> LogNormal {
        let at = if is_longest { 0 } else { 2 };
        lasts.stretched(self.0[at], self.0[at + 1] / 2.0)
    }

    pub fn flap_rate(&self, rate: f64) -> f64 {
        rate * self.0[4].exp()
    }

    pub fn flaps(&self, lasts: LogNormal) -> LogNormal {
        lasts.stretched(self.0[5], 0.0)
    }

    fn turned(mut self, by: impl Fn(usize) -> f64) -> Self {
        for (at, knob) in self.0.iter_mut().enumerate() {
            *knob = (*knob + by(at)).clamp(-FURTHEST, FURTHEST);
        }
        self
    }
}

/// How a simulation's changes at one dwell stand to the file's, as logarithms.
#[derive(Clone, Copy, Debug)]
struct Miss {
    by: f64,
    standard_error: f64,
}

/// What to come close to.
pub struct Aim {
    /// Places in [`DWELLS`], with the file's changes per device and second.
    rates: Vec<(usize, f64)>,
}

impl Aim {
    pub fn new(changes: impl Fn(usize) -> u64, device_seconds: f64) -> Self {
        let telling = TUNED.into_iter().filter(|at| changes(*at) >= LEAST_CHANGES);
        Self { rates: telling.map(|at| (at, changes(at) as f64 / device_seconds)).collect() }
    }

    pub fn places(&self) -> impl Iterator<Item = usize> {
        self.rates.iter().map(|(at, _)| *at)
    }

    /// None if the fleet is close enough as it is, or nothing helps.
    pub fn tune(
        &self,
        has_flaps: bool,
        fleet: impl Fn(&Knobs) -> Result<Fleet>,
    ) -> Result<Option<Knobs>> {
        let measure = |knobs: &Knobs| fleet(knobs).map(|fleet| self.misses(&fleet));
        if self.rates.is_empty() {
            return Ok(None);
        }
        let (mut best, mut misses) = (None, measure(&Knobs::default())?);
        if misses.iter().all(|miss| miss.by.abs() < TOO_FAR.max(3.0 * miss.standard_error)) {
            return Ok(None);
        }
        let (progress, used) = (Progress::new("tuning", ROUNDS), if has_flaps { 6 } else { 4 });
        for _ in 0..ROUNDS {
            let knobs: Knobs = best.unwrap_or_default();
            let mut slopes = Vec::new();
            for probed in 0..used {
                let moved = measure(&knobs.turned(|at| if at == probed { PROBE } else { 0.0 }))?;
                slopes.push(
                    moved.iter().zip(&misses).map(|(to, from)| (to.by - from.by) / PROBE).collect(),
                );
            }
            let before = cost(&misses);
            for damping in [DAMPING, 10.0 * DAMPING, 100.0 * DAMPING] {
                let step = step(&slopes, &misses, damping);
                let tried = knobs.turned(|at| step.get(at).copied().unwrap_or(0.0));
                let left = measure(&tried)?;
                if cost(&left) < before {
                    (best, misses) = (Some(tried), left);
                    break;
                }
            }
            if cost(&misses) > 0.95 * before || misses.iter().all(|miss| miss.by.abs() < CLOSE) {
                break;
            }
            progress.advance(1);
        }
        Ok(best)
    }

    fn misses(&self, fleet: &Fleet) -> Vec<Miss> {
        let pipeline = Pipeline::default();
        let by_device =
            (0..fleet.devices()).into_par_iter().map_init(History::default, |history, index| {
                fleet.history(index, history);
                changes_by_dwell(
                    &DeviceModel::new(history.rows(), &pipeline, fleet.end()),
                    fleet.end(),
                )
            });
        let by_device: Vec<[u64; DWELLS.len()]> = by_device.collect();
        let seconds = fleet.end().since(fleet.start()).as_secs_f64();
        let miss = |&(at, rate): &(usize, f64)| {
            let mut changes = Moments::default();
            for own in &by_device {
                changes.add(own[at] as f64);
            }
            let mean = changes.mean.max(0.5 / changes.count);
            let standard_error = changes.deviation() / changes.count.sqrt() / mean;
            Miss { by: (mean / seconds / rate).ln(), standard_error }
        };
        self.rates.iter().map(miss).collect()
    }
}

fn cost(misses: &[Miss]) -> f64 {
    misses.iter().map(|miss| miss.by * miss.by).sum()
}

/// The damped least-squares step, found one knob at a time.
fn step(slopes: &[Vec<f64>], misses: &[Miss], damping: f64) -> Vec<f64> {
    let mut step = vec![0.0; slopes.len()];
    let mut left: Vec<_> = misses.iter().map(|miss| miss.by).collect();
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    for _ in 0..200 {
        for (turn, slope) in step.iter_mut().zip(slopes) {
            let more = -(dot(slope, &left) + damping * *turn) / (dot(slope, slope) + damping);
            let more = (*turn + more).clamp(-LONGEST_STEP, LONGEST_STEP) - *turn;
            *turn += more;
            left.iter_mut().zip(slope).for_each(|(left, slope)| *left += slope * more);
        }
    }
    step
}
