//! Gathers the checks of one scenario.

use dwellbench_record::{Machine, Run};
use dwellbench_report::gate::{Case, Check, CheckStatus, Kind};
use dwellbench_report::{figure, format};
use serde_json::Value;

use super::exact;
use super::timing::{Design, Rules};

/// A run, and where it was made.
#[derive(Debug)]
pub struct Side {
    pub run: Run,
    pub machine: Machine,
}

/// A run by itself.
pub fn alone(name: &str, run: &Run) -> Case {
    let rows = format::counted(run.load.delivery.rows_acked, "row");
    let basis = format!("{rows} at {}", format::rate(run.load.throughput.events_per_s));
    Case::new(name, basis, exact::own_checks(run))
}

/// A scenario that only one side has.
pub fn unmatched(name: &str, candidate: Option<&Run>) -> Case {
    let mut checks = candidate.map(exact::own_checks).unwrap_or_default();
    let (figure, remark) = match candidate {
        Some(_) => ("baseline", "there is none; --accept makes it"),
        None => ("candidate", "there is none; if the scenario is gone, remove its baseline"),
    };
    checks.push(Check::new(Kind::Run, figure, CheckStatus::Inconclusive, remark));
    Case::new(name, "nothing to compare".to_owned(), checks)
}

/// Two results that were made apart.
pub fn stored(name: &str, sides: [&Side; 2], rules: &Rules) -> Case {
    let runs = sides.map(|side| &side.run);
    let (mut checks, comparable) = exact_checks(runs, rules);
    let [before, after] = runs.map(|run| run.samples.len() as u64);
    let mut basis = format!("{} against {before}", format::counted(after, "run"));
    if comparable && !rules.exact {
        let machines =
            sides.map(|side| figure::flatten(&serde_json::json!({ "machine": side.machine })));
        let other = exact::differences(Kind::Machine, &machines);
        let design = if other.is_empty() { Design::Apart } else { Design::OtherMachines };
        let remark = "another machine, so timings are advisory";
        checks.extend(other.into_iter().map(|it| Check { remark: remark.into(), ..it.advisory() }));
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
