//! A run: a fleet is sent to a target, and then the target's answers are checked.
//!
//! [`observe`] does it once, [`assemble`] turns what was seen into a result, and this module
//! repeats the two.

mod assemble;
mod equipment;
mod freshness;
mod observe;
mod policies;
mod reproduce;

use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use dwellbench_checker::Verdict;
use dwellbench_proto::{Retention, pb};
use dwellbench_record::{Run, Sample};

pub use self::assemble::assemble;
pub use self::observe::{Observed, Snapshot, part};
use crate::connect::Peer;
use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::output::{self, format};
use crate::scenario::Scenario;
use crate::scenario::limits;
use crate::target::Address;

/// What to run.
#[derive(Debug)]
pub struct Experiment {
    pub scenario: Scenario,
    /// The SCENARIO argument, for commands that are shown to the user.
    pub source: PathBuf,
    /// Send this device alone.
    pub device: Option<u32>,
    pub target: Address,
    /// They send and check. Without any, this process does.
    pub agents: Vec<Peer>,
    /// How long the target may leave a request unanswered.
    pub patience: Duration,
    /// Leave the namespace where it is.
    pub keep: bool,
}

/// How far a run goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// It is only timed.
    Load,
    Check,
}

/// What came of an experiment.
#[derive(Debug)]
pub struct Outcome {
    pub run: Run,
    /// What the target answered, if it got that far.
    pub changes: Option<Vec<pb::Change>>,
    /// What ended the run early.
    pub stopped_by: Option<Error>,
}

impl Experiment {
    /// Runs up to `repeats` times, each on a target of its own, and stops at one that is cut short
    /// or fails.
    pub async fn repeat(&self, repeats: usize, interrupt: &Interrupt) -> Outcome {
        let mut runs = Vec::new();
        loop {
            let Outcome { mut run, changes, stopped_by } = self.once(interrupt).await;
            limits::judge(&self.scenario, &mut run, stopped_by.is_none());
            let is_last = stopped_by.is_some() || run.verdict == Verdict::Fail;
            if repeats > 1 && !is_last {
                let rate = format::rate(run.load.throughput.events_per_s);
                output::note(format_args!("run {} of {repeats}: {rate}", runs.len() + 1));
            }
            runs.push(run);
            if is_last || runs.len() == repeats {
                let run = self.representative(runs, is_last);
                return Outcome { run, changes, stopped_by };
            }
        }
    }

    /// Whatever goes wrong, there is a result that says how far the run came.
    pub async fn once(&self, interrupt: &Interrupt) -> Outcome {
        self.as_far_as(Extent::Check, interrupt).await
    }

    pub async fn as_far_as(&self, extent: Extent, interrupt: &Interrupt) -> Outcome {
        assemble::outcome(self, Box::pin(observe::observe(self, extent, interrupt)).await)
    }

    fn devices(&self) -> Range<u32> {
        self.device.map_or(0..self.scenario.fleet.devices(), |index| index..index + 1)
    }

    /// The run that stands for all, with a sample of each.
    fn representative(&self, mut runs: Vec<Run>, take_last: bool) -> Run {
        let samples = runs.iter().map(Sample::from).collect();
        // What has outlived its retention may go at any time, so then answers may rightly differ.
        let must_agree = self.scenario.settings.pipeline.retention == Retention::default();
        let passed: Vec<_> = runs.iter().filter(|run| run.verdict == Verdict::Pass).collect();
        let disagree = must_agree && passed.iter().any(|run| run.digests != passed[0].digests);
        let worst = runs.iter().map(|run| run.verdict).max();
        if take_last {
            runs.drain(..runs.len() - 1);
        }
        runs.retain(|run| Some(run.verdict) == worst);
        let rate = |run: &Run| run.load.throughput.events_per_s;
        runs.sort_by(|a, b| rate(a).total_cmp(&rate(b)));
        let mut run = Run { samples, ..runs.swap_remove((runs.len() - 1) / 2) };
        if disagree {
            run.verdict = Verdict::Fail;
            run.problems.push("the repeats gave different digests".to_owned());
        }
        run
    }
}

/// The index of the device that `--device` names.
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
