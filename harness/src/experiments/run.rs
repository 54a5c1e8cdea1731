//! A run: a simulated fleet is sent to a target, once or several times, and its answers are checked.

use std::path::PathBuf;

use dwellbench_checker::Verdict;
use dwellbench_proto::Retention;
use dwellbench_record::{Run, Sample};

use super::compare::exact::digests_differ;
use super::{Outcome, reproduce};
use crate::driver::{self, Coverage, TargetSettings};
use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::output::{self, format};
use crate::scenario::{Scenario, limits};
use crate::source::LoadSource;

/// What to run.
#[derive(Debug)]
pub struct Experiment {
    pub scenario: Scenario,
    /// The SCENARIO argument, for commands that are shown to the user.
    pub source: PathBuf,
    /// Send this device alone.
    pub device: Option<u32>,
    pub target: TargetSettings,
}

impl Experiment {
    /// Runs up to `repeats` times, each on a target of its own, and stops at one that is cut short
    /// or fails.
    pub async fn repeat(&self, repeats: usize, interrupt: &Interrupt) -> Outcome {
        let mut runs = Vec::new();
        loop {
            let Outcome { mut run, changes, stopped_by, broken_limit } =
                self.once(Coverage::Everything, interrupt).await;
            limits::judge(&self.scenario, &mut run, stopped_by.is_none(), broken_limit);
            let is_last = stopped_by.is_some() || run.verdict == Verdict::Fail;
            if repeats > 1 && !is_last {
                let rate = format::rate(run.load.throughput.events_per_s);
                output::note(format_args!("run {} of {repeats}: {rate}", runs.len() + 1));
            }
            runs.push(run);
            if is_last || runs.len() == repeats {
                let run = self.representative(runs, is_last);
                return Outcome { run, changes, stopped_by, broken_limit };
            }
        }
    }

    /// Whatever goes wrong, there is a result that says how far the run came.
    pub async fn once(&self, coverage: Coverage, interrupt: &Interrupt) -> Outcome {
        let (source, shape) = (self.load_source(), self.scenario.settings.load.shape());
        let seen =
            Box::pin(driver::drive(&source, &self.target, &shape, coverage, interrupt)).await;
        let mut outcome = Outcome::new(&source, &self.target, seen);
        outcome.run.setup.device = self.device.map(|index| self.scenario.fleet.device_id(index));
        outcome.run.reproduce = reproduce::first_difference(self, &outcome.run);
        outcome
    }

    pub fn load_source(&self) -> LoadSource {
        let devices =
            self.device.map_or(0..self.scenario.fleet.devices(), |index| index..index + 1);
        LoadSource::Simulated(Box::new(self.scenario.clone()), devices)
    }

    /// Returns the run that stands for all, with a sample of each.
    fn representative(&self, mut runs: Vec<Run>, take_last: bool) -> Run {
        let samples = runs.iter().map(Sample::from).collect();
        let visible = runs.iter().filter_map(Run::visible_us).filter(|_| runs.len() > 1).collect();
        // Answers may rightly differ where they can expire, or where the target took a liberty.
        let must_agree = self.scenario.settings.pipeline.retention == Retention::default()
            && !runs.iter().any(Run::took_liberties);
        let passed: Vec<_> = runs.iter().filter(|run| run.verdict == Verdict::Pass).collect();
        let disagree = must_agree && passed.iter().any(|run| digests_differ([run, passed[0]]));
        let worst = runs.iter().map(|run| run.verdict).max();
        if take_last {
            runs.drain(..runs.len() - 1);
        }
        runs.retain(|run| Some(run.verdict) == worst);
        let rate = |run: &Run| run.load.throughput.events_per_s;
        runs.sort_by(|a, b| rate(a).total_cmp(&rate(b)));
        let mut run = Run { samples, ..runs.swap_remove((runs.len() - 1) / 2) };
        run.until_visible.samples = visible;
        if disagree {
            run.verdict = Verdict::Fail;
            run.problems.push("the repeats gave different digests".to_owned());
        }
        run
    }
}

/// Returns the index of the device that `--device` names.
pub fn find_device(scenario: &Scenario, id: &str) -> Result<u32> {
    let fleet = &scenario.fleet;
    fleet.index_of(id).ok_or_else(|| {
        let index = id.rsplit('-').next().and_then(|digits| digits.parse().ok());
        let advice = if let Some(index) = index.filter(|index| *index < fleet.devices()) {
            format!("did you mean {}?", fleet.device_id(index))
        } else {
            let [first, last] = [0, fleet.devices() - 1].map(|index| fleet.device_id(index));
            format!("its ids run from {first} to {last}")
        };
        Error::Input(format!("--device: the fleet has no device {id:?}; {advice}"))
    })
}
