//! Runs two contenders in turns, so that both meet the same drift of the machine.

use std::path::{Path, PathBuf};

use dwellbench_record::{Run, Sample};
use dwellbench_report::gate::{Case, Check, CheckStatus, Kind};
use dwellbench_targets::{Address, ChildServer, grpc};
use tokio::process::Command;

use super::cases::exact_checks;
use super::timing::{Design, Rules};
use crate::driver::Coverage;
use crate::error::{Error, Result};
use crate::experiments::Outcome;
use crate::experiments::run::Experiment;
use crate::interrupt::Interrupt;
use crate::output::{Progress, format};

/// The timings are first judged after so many pairs, and again whenever there are half as many more.
const FIRST_LOOK: usize = 8;

/// One side of a comparison that is yet to be run.
#[derive(Debug)]
pub enum Contender {
    /// A build of dwellbench, whose engine is started anew for each run.
    Binary(PathBuf),
    Target(Address),
}

impl Contender {
    pub fn find(given: &Path) -> Result<Self> {
        let is_target_file = given.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml"));
        if given.is_file() && !is_target_file {
            // A bare name would be looked for on the PATH.
            let path = given.canonicalize().map_err(|cause| Error::file("find", given, cause))?;
            return Ok(Self::Binary(path));
        }
        Address::from_argument(&given.to_string_lossy()).map(Self::Target).map_err(|why| {
            let given = given.display();
            let not_a_target = || format!("{given} is no binary; for a target, {why}");
            Error::Input(if is_target_file { why.clone() } else { not_a_target() })
        })
    }

    /// Fits a plan to two sides, or says why they cannot take turns.
    pub fn admit(both: &[Self; 2], plan: &mut Experiment) -> Result<()> {
        let targets = both.each_ref().map(|side| match side {
            Self::Target(address) => Some(address),
            Self::Binary(_) => None,
        });
        let [carried, other] = targets.map(|side| side.map(|it| it.carried()).unwrap_or_default());
        if carried != other {
            return Err(Error::input(
                "the two sides' messages carry different parts of a row, so their answers would differ",
            ));
        }
        plan.scenario.carry(carried);
        for address in targets.into_iter().flatten() {
            if address.has_watermark() {
                return Err(Error::input(
                    "a watermark would drop all rows of the second turn; compare the folders of two runs",
                ));
            }
            plan.target.address = address.clone();
            plan.target.admit(&plan.load_source())?;
        }
        Ok(())
    }

    async fn run(
        &self,
        plan: &mut Experiment,
        coverage: Coverage,
        stop: &Interrupt,
    ) -> Result<Outcome> {
        match self {
            Self::Binary(path) => on_engine(Command::new(path), plan, coverage, stop).await,
            Self::Target(address) => {
                plan.target.address = address.clone();
                Ok(plan.once(coverage, stop).await)
            }
        }
    }
}

/// One run against an engine that `command` starts, which has ended by the time this returns.
pub(super) async fn on_engine(
    command: Command,
    plan: &mut Experiment,
    coverage: Coverage,
    interrupt: &Interrupt,
) -> Result<Outcome> {
    let program = PathBuf::from(command.as_std().get_program());
    let starting = async {
        let started = ChildServer::start_as(command, &["engine"]).await;
        started.map_err(|cause| Error::file("start an engine with", &program, cause))
    };
    let child = interrupt.guard(starting).await?;
    plan.target.address = Address::new(grpc::Running(child.peer.clone()));
    let mut outcome = plan.once(coverage, interrupt).await;
    child.finish(plan.target.timeout).await;
    "engine".clone_into(&mut outcome.run.setup.target);
    Ok(outcome)
}

/// Checks each side once, which also warms the machine up. Then times pairs of runs until every
/// timing that gates is decided, or there are `most_pairs`. Gives the two results too.
pub async fn compare(
    contenders: &[Contender; 2],
    mut plan: Experiment,
    most_pairs: usize,
    rules: &Rules,
    interrupt: &Interrupt,
) -> Result<(Case, [Run; 2])> {
    let mut runs = [
        contenders[0].run(&mut plan, Coverage::Everything, interrupt).await?.run,
        contenders[1].run(&mut plan, Coverage::Everything, interrupt).await?.run,
    ];
    let (mut checks, comparable) = exact_checks(runs.each_ref(), rules);
    let has_failed = checks.iter().any(|check| check.verdict == CheckStatus::Fail);
    if !comparable || has_failed || rules.exact {
        for run in &mut runs {
            run.samples = vec![Sample::from(&*run)];
        }
        return Ok((Case::new(&plan.scenario.name, "one run each".to_owned(), checks), runs));
    }

    let progress = Progress::new("pairs   ", most_pairs as u64);
    let (mut pairs, mut next_look) = (0, FIRST_LOOK.min(most_pairs));
    let mut timings = loop {
        if let Err(spoilt) = time_pair(contenders, &mut plan, &mut runs, interrupt).await? {
            break vec![spoilt];
        }
        pairs += 1;
        progress.advance(1);
        if pairs == next_look {
            let timings = rules.checks(runs.each_ref(), Design::Paired);
            let has_failed = timings.iter().any(|check| check.verdict == CheckStatus::Fail);
            if has_failed || !timings.iter().any(Check::is_noisy) || pairs == most_pairs {
                break timings;
            }
            next_look = (pairs + pairs / 2).min(most_pairs);
        }
    };
    rules.settle(&mut timings);
    checks.extend(timings);
    let (pairs, confidence) = (format::counted(pairs as u64, "pair"), Design::Paired.confidence());
    let basis = format!("{pairs} of runs in turns, {:.0}% intervals", confidence * 100.0);
    Ok((Case::new(&plan.scenario.name, basis, checks), runs))
}

/// Adds a sample to each side, or gives the check that says why not.
async fn time_pair(
    contenders: &[Contender; 2],
    plan: &mut Experiment,
    runs: &mut [Run; 2],
    interrupt: &Interrupt,
) -> Result<Result<(), Check>> {
    // Each side goes first as often as the other.
    let first = runs[0].samples.len() % 2;
    for side in [first, 1 - first] {
        let run = contenders[side].run(plan, Coverage::Nothing, interrupt).await?.run;
        let name = ["baseline", "candidate"][side];
        if !run.problems.is_empty() {
            let check =
                Check::new(Kind::Run, name, CheckStatus::Inconclusive, "a run was cut short");
            return Ok(Err(check.between(None::<f64>, run.problems.join("; "))));
        }
        // A replay mends the counts of a checked run, and these have none.
        if run.counts != runs[side].counts && runs[side].policies.is_none() {
            return Ok(Err(Check::new(Kind::Run, name, CheckStatus::Fail, "its counts vary")));
        }
        runs[side].samples.push(Sample::from(&run));
        runs[side].until_visible.samples.extend(run.visible_us());
    }
    Ok(Ok(()))
}
