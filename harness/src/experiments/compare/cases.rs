//! Gathers the checks of one scenario.

use dwellbench_checker::Verdict;
use dwellbench_record::{Capacity, Command, Machine, Record, Run};
use dwellbench_report::gate::{Case, Check, CheckStatus, Kind};
use dwellbench_report::{figure, format};
use serde_json::Value;

use super::timing::{Design, Rules};
use super::{capacity, exact};
use crate::error::{Error, Result};

/// A result, and where it was made.
#[derive(Debug)]
pub struct Side {
    result: Measurement,
    machine: Machine,
}

#[derive(Debug)]
enum Measurement {
    Run(Box<Run>),
    Capacity(Box<Capacity>),
}

impl Side {
    /// Returns `None` for the result of any other command than `run`, `play` or `capacity`.
    pub fn of(record: Record) -> Option<Self> {
        let result = match record.command {
            Command::Run(run) => Measurement::Run(run),
            Command::Capacity(capacity) => Measurement::Capacity(capacity),
            _ => return None,
        };
        Some(Self { result, machine: record.machine })
    }

    pub fn scenario(&self) -> &str {
        match &self.result {
            Measurement::Run(run) => &run.setup.scenario,
            Measurement::Capacity(capacity) => &capacity.name,
        }
    }

    pub fn verdict(&self) -> Verdict {
        match &self.result {
            Measurement::Run(run) => run.verdict,
            Measurement::Capacity(capacity) => capacity.verdict,
        }
    }

    fn own_checks(&self) -> Vec<Check> {
        match &self.result {
            Measurement::Run(run) => exact::own_checks(run),
            Measurement::Capacity(capacity) => vec![capacity::own_check(capacity)],
        }
    }
}

/// A run by itself.
pub fn alone(name: &str, run: &Run) -> Case {
    let rows = format::counted(run.load.delivery.rows_acked, "row");
    let basis = format!("{rows} at {}", format::rate(run.load.throughput.events_per_s));
    Case::new(name, basis, exact::own_checks(run))
}

/// A scenario that only one side has.
pub fn unmatched(name: &str, candidate: Option<&Side>) -> Case {
    let mut checks = candidate.map(Side::own_checks).unwrap_or_default();
    let (figure, remark) = match candidate {
        Some(_) => ("baseline", "there is none; --accept makes it"),
        None => ("candidate", "there is none; if the scenario is gone, remove its baseline"),
    };
    checks.push(Check::new(Kind::Run, figure, CheckStatus::Inconclusive, remark));
    Case::new(name, "nothing to compare".to_owned(), checks)
}

/// Two results that were made apart.
pub fn stored(name: &str, sides: [&Side; 2], rules: &Rules) -> Result<Case> {
    let machines =
        sides.map(|side| figure::flatten(&serde_json::json!({ "machine": side.machine })));
    let remark = "another machine, so timings are advisory";
    let other = exact::differences(Kind::Machine, &machines).into_iter();
    let other = other.map(|it| Check { remark: remark.into(), ..it.advisory() }).collect();
    match sides.map(|side| &side.result) {
        [Measurement::Run(before), Measurement::Run(after)] => {
            Ok(stored_runs(name, [before, after], other, rules))
        }
        [Measurement::Capacity(before), Measurement::Capacity(after)] => {
            Ok(capacity::case(name, [before, after], other, rules))
        }
        _ => Err(Error::input(
            "one result is of `run` and the other of `capacity`; --side-by-side shows both",
        )),
    }
}

fn stored_runs(name: &str, runs: [&Run; 2], other_machine: Vec<Check>, rules: &Rules) -> Case {
    let (mut checks, comparable) = exact_checks(runs, rules);
    let [before, after] = runs.map(|run| run.samples.len() as u64);
    let mut basis = format!("{} against {before}", format::counted(after, "run"));
    if comparable && !rules.exact {
        let design = if other_machine.is_empty() { Design::Apart } else { Design::OtherMachines };
        checks.extend(other_machine);
        checks.extend(rules.checks(runs, design));
        rules.settle(&mut checks);
        basis = format!("{basis}, {:.0}% intervals", design.confidence() * 100.0);
    }
    Case::new(name, basis, checks)
}

/// Returns all checks but the timings, and whether those can be compared.
pub(super) fn exact_checks(sides: [&Run; 2], rules: &Rules) -> (Vec<Check>, bool) {
    let mut checks = exact::own_checks(sides[1]);
    checks.extend(exact::settings(sides, !rules.exact));
    if checks.iter().any(|check| check.kind == Kind::Input) {
        return (checks, false);
    }
    if let Some(side) = sides.iter().position(|run| !exact::is_whole(run)) {
        let (figure, why) = (["baseline", "candidate"][side], sides[side].problems.join("; "));
        let check =
            Check::new(Kind::Run, figure, CheckStatus::Inconclusive, "it was not checked whole");
        checks.push(if side == 0 { check.between(why, Value::Null) } else { check });
        return (checks, false);
    }
    checks.extend(exact::answers(sides));
    (checks, true)
}
