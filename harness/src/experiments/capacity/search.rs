//! Chooses each trial's rate from the trials so far. It reads no clock and sends nothing.
//!
//! Short trials double until one fails, and then bisect. Long trials start from that answer and
//! bracket it again, in steps that begin small. So they can overrule a short trial either way.

use dwellbench_record::{GaveWay, Trial};

/// A bracket is narrow enough when its ends are within this factor.
const PRECISION: f64 = 1.03;
/// A little less, so that the first step from a rate still closes a bracket after rounding.
const FIRST_LONG_STEP: f64 = 1.024;
const LONGEST_STEP: f64 = 2.0;
/// A rate is confirmed by so many long trials, of which none may fail.
const CONFIRMATIONS: usize = 2;

/// The trial to run next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    pub rate: f64,
    pub long: bool,
}

/// Where a search starts, and how far down it goes.
#[derive(Clone, Copy, Debug)]
pub struct Rates {
    pub first: f64,
    pub lowest: f64,
}

/// What the trials so far say.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub last_pass: Option<f64>,
    pub first_fail: Option<f64>,
    pub confirmed: bool,
}

/// The rates that the trials of one length have decided.
#[derive(Default)]
struct Stage {
    passed: Vec<f64>,
    failed: Vec<f64>,
    /// The last rate, if it needs another trial.
    undecided: Option<f64>,
}

impl Stage {
    fn of(trials: &[Trial], long: bool) -> Self {
        let mut stage = Self::default();
        let trials: Vec<_> = trials.iter().filter(|trial| trial.long == long).collect();
        for repeats in trials.chunk_by(|a, b| a.events_per_s.total_cmp(&b.events_per_s).is_eq()) {
            let last = repeats[repeats.len() - 1];
            // One pause of the machine can spoil a short trial's p99, but it grows no backlog.
            let may_be_chance =
                matches!(last.gave_way, Some(GaveWay::Latency | GaveWay::Generator));
            match last.gave_way {
                None if !long || repeats.len() >= CONFIRMATIONS => {
                    stage.passed.push(last.events_per_s);
                }
                Some(_) if long || !may_be_chance || repeats.len() > 1 => {
                    stage.failed.push(last.events_per_s);
                }
                _ => stage.undecided = Some(last.events_per_s),
            }
        }
        stage
    }

    fn highest_pass(&self, below: Option<f64>) -> Option<f64> {
        let passed = self.passed.iter().copied();
        passed.filter(|rate| below.is_none_or(|below| *rate < below)).reduce(f64::max)
    }

    fn lowest_fail(&self, above: Option<f64>) -> Option<f64> {
        self.failed.iter().copied().filter(|rate| Some(*rate) > above).reduce(f64::min)
    }

    /// Each step away from `rates.first` is the square of the one before.
    fn next(&self, rates: Rates, first_step: f64) -> Option<f64> {
        if self.undecided.is_some() {
            return self.undecided;
        }
        let steps = 1..self.passed.len() + self.failed.len();
        let step = steps.fold(first_step, |step, _| LONGEST_STEP.min(step * step));
        let lowest = rounded(rates.lowest);
        match (self.highest_pass(None), self.lowest_fail(None)) {
            (None, None) => Some(rates.first.max(lowest)),
            (Some(pass), None) => Some(pass * step),
            (None, Some(fail)) => (fail > lowest).then(|| lowest.max(fail / step)),
            (Some(pass), Some(fail)) => (fail > pass * PRECISION).then(|| (pass * fail).sqrt()),
        }
        .map(rounded)
    }
}

/// None when the search is over.
pub fn next(trials: &[Trial], rates: Rates) -> Option<Step> {
    let short = Stage::of(trials, false);
    if let Some(rate) = short.next(rates, LONGEST_STEP) {
        return Some(Step { rate, long: false });
    }
    let rates = Rates { first: short.highest_pass(None)?, ..rates };
    let rate = Stage::of(trials, true).next(rates, FIRST_LONG_STEP)?;
    Some(Step { rate, long: true })
}

/// It holds wherever the search is cut off. Short trials count only where long ones are silent.
pub fn interval(trials: &[Trial]) -> Interval {
    let [short, long] = [false, true].map(|long| Stage::of(trials, long));
    let (confirmed, refuted) = (long.highest_pass(None), long.lowest_fail(None));
    let last_pass = confirmed.or(short.highest_pass(refuted));
    let first_fail = refuted.or(short.lowest_fail(last_pass));
    Interval { last_pass, first_fail, confirmed: confirmed.is_some() }
}

/// To three digits, so that the rate shown is the rate tried.
fn rounded(rate: f64) -> f64 {
    format!("{rate:.2e}").parse().expect("a number was written")
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    const RATES: Rates = Rates { first: 1000.0, lowest: 10.0 };

    fn search(mut target: impl FnMut(Step) -> Option<GaveWay>) -> Vec<Trial> {
        let mut trials = Vec::new();
        while let Some(step) = next(&trials, RATES) {
            let (events_per_s, long, gave_way) = (step.rate, step.long, target(step));
            trials.push(Trial { events_per_s, long, gave_way, ..Trial::default() });
            assert!(trials.len() < 100, "the search does not end");
        }
        trials
    }

    fn above(limit: f64, step: Step) -> Option<GaveWay> {
        (step.rate > limit).then_some(GaveWay::Backlog)
    }

    #[track_caller]
    fn assert_brackets(trials: &[Trial], limit: f64) {
        let found = interval(trials);
        let (pass, fail) = (found.last_pass.unwrap(), found.first_fail.unwrap());
        let narrow = pass <= limit && limit < fail && fail <= pass * PRECISION;
        assert!(found.confirmed && narrow, "{found:?} for {limit}");
    }

    #[test]
    fn any_limit_is_bracketed_closely_with_few_long_trials() {
        for limit in (0..200).map(|nth| 11.0 * 1.07_f64.powi(nth)) {
            let trials = search(|step| above(limit, step));
            assert_brackets(&trials, limit);
            assert!(trials.iter().filter(|trial| trial.long).count() <= 5);
        }
    }

    #[test]
    fn long_trials_overrule_short_ones_either_way() {
        for sustained in [2500.0, 9000.0] {
            let trials = search(|step| above(if step.long { sustained } else { 5000.0 }, step));
            assert_brackets(&trials, sustained);
        }
    }

    #[test]
    fn pauses_that_spoil_short_trials_do_not_move_the_answer() {
        for seed in 0..200 {
            let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
            let trials = search(|step| {
                let paused = !step.long && random.random_bool(0.2);
                above(50_000.0, step).or(paused.then_some(GaveWay::Latency))
            });
            assert_brackets(&trials, 50_000.0);
        }
    }

    #[test]
    fn a_rate_that_fails_one_of_its_long_trials_is_not_confirmed() {
        let mut long_trials = 0;
        let trials = search(|step| {
            long_trials += usize::from(step.long);
            above(5000.0, step).or((long_trials == 2).then_some(GaveWay::Errors))
        });
        let spoilt = trials.iter().find(|trial| trial.gave_way == Some(GaveWay::Errors)).unwrap();
        assert_eq!(interval(&trials).first_fail, Some(spoilt.events_per_s));
    }

    #[test]
    fn a_target_that_always_fails_has_no_passing_rate() {
        let found = interval(&search(|_| Some(GaveWay::Latency)));
        assert_eq!(found, Interval { last_pass: None, first_fail: Some(10.0), confirmed: false });
    }

    #[test]
    fn a_search_that_is_cut_off_anywhere_gives_a_pass_below_its_fail() {
        for seed in 0..100 {
            let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
            let trials = search(|step| above(random.random_range(3000.0..6000.0), step));
            for ran in (0..=trials.len()).map(|count| &trials[..count]) {
                let Interval { last_pass, first_fail, confirmed } = interval(ran);
                assert!(first_fail.is_none() || last_pass < first_fail);
                let at_pass = |trial: &&Trial| trial.long && Some(trial.events_per_s) == last_pass;
                assert_eq!(confirmed, ran.iter().filter(at_pass).count() == CONFIRMATIONS);
            }
        }
    }
}
