//! What a gate found, in the form that every output is made from.

use dwellbench_checker::Verdict;
use dwellbench_record::{Machine, Run};
use dwellbench_report::terminal::harmless;
use serde::Serialize;
use serde_json::Value;

use super::timing::{Design, Rules};
use super::{exact, junit, markdown, terminal};
use crate::output::format;
use crate::scenario::limits::figure::{self, Unit};

/// Rises only when a key of the JSON changes its meaning or goes away.
const FORMAT: u64 = 1;
/// One changed answer moves hundreds of figures. People are shown so many of a kind.
const SHOWN: usize = 12;
pub(super) const COLUMNS: [&str; 7] =
    ["", "figure", "baseline or limit", "candidate", "change", "interval", ""];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Markdown,
    Junit,
    Json,
}

#[derive(Debug, Serialize)]
pub struct Report {
    format: u64,
    version: &'static str,
    pub verdict: Verdict,
    pub scenarios: Vec<Case>,
}

/// The checks of one scenario.
#[derive(Debug, Serialize)]
pub struct Case {
    pub name: String,
    /// What the checks rest on, in our own words.
    pub basis: String,
    pub verdict: Verdict,
    pub(super) checks: Vec<Check>,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Check {
    pub kind: Kind,
    pub figure: String,
    pub verdict: CheckStatus,
    /// Of a limit, its text.
    pub baseline: Value,
    pub candidate: Value,
    /// Candidate over baseline, less 1.
    pub change: Option<f64>,
    pub interval: Option<[f64; 2]>,
    pub repeats_needed: Option<usize>,
    /// Always our own words. Users' text stands in the figure and the values.
    pub remark: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    Run,
    Limit,
    Input,
    Setting,
    Exact,
    Machine,
    Timing,
    Instructions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum CheckStatus {
    Pass,
    /// It is shown, and does not count.
    Advisory,
    Inconclusive,
    Fail,
}

/// A run, and where it was made.
#[derive(Debug)]
pub struct Side {
    pub run: Run,
    pub machine: Machine,
}

impl Report {
    pub fn new(scenarios: Vec<Case>) -> Self {
        let verdict = scenarios.iter().map(|it| it.verdict).max().unwrap_or(Verdict::Inconclusive);
        Self { format: FORMAT, version: env!("CARGO_PKG_VERSION"), verdict, scenarios }
    }

    pub fn has_other_inputs(&self) -> bool {
        self.checks().any(|check| check.kind == Kind::Input)
    }

    /// Whether something failed that a new baseline would settle.
    pub fn differs_from_baseline(&self) -> bool {
        let is_own = |check: &Check| matches!(check.kind, Kind::Run | Kind::Limit);
        let mut failed =
            self.checks().filter(|check| check.verdict == CheckStatus::Fail).peekable();
        failed.peek().is_some() && !failed.any(is_own)
    }

    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Table => terminal::render(self),
            Format::Markdown => markdown::render(self),
            Format::Junit => junit::render(self),
            Format::Json => serde_json::to_string_pretty(self).expect("every key is text"),
        }
    }

    /// `12 scenarios: 11 pass, 1 fail`
    pub(super) fn tally(&self) -> String {
        let count = |verdict: Verdict| {
            let count = self.scenarios.iter().filter(|case| case.verdict == verdict).count();
            (count > 0).then(|| format!("{count} {}", verdict.name()))
        };
        let counts = [Verdict::Pass, Verdict::Inconclusive, Verdict::Fail].into_iter();
        let counts: Vec<_> = counts.filter_map(count).collect();
        let all = format::counted(self.scenarios.len() as u64, "scenario");
        format!("{all}: {}", counts.join(", "))
    }

    fn checks(&self) -> impl Iterator<Item = &Check> {
        self.scenarios.iter().flat_map(|case| &case.checks)
    }
}

impl Case {
    pub(super) fn new(name: &str, basis: String, checks: Vec<Check>) -> Self {
        let verdict = checks.iter().map(|check| check.verdict.counts_as()).max();
        Self { name: name.to_owned(), basis, verdict: verdict.unwrap_or(Verdict::Pass), checks }
    }

    /// A run by itself.
    pub fn alone(name: &str, run: &Run) -> Self {
        let rows = format::counted(run.load.delivery.rows_acked, "row");
        let basis = format!("{rows} at {}", format::rate(run.load.throughput.events_per_s));
        Self::new(name, basis, exact::own_checks(run))
    }

    /// A scenario that only one side has.
    pub(super) fn unmatched(name: &str, candidate: Option<&Run>) -> Self {
        let mut checks = candidate.map(exact::own_checks).unwrap_or_default();
        let (figure, remark) = match candidate {
            Some(_) => ("baseline", "there is none; --accept makes it"),
            None => ("candidate", "there is none; if the scenario is gone, remove its baseline"),
        };
        checks.push(Check::new(Kind::Run, figure, CheckStatus::Inconclusive, remark));
        Self::new(name, "nothing to compare".to_owned(), checks)
    }

    /// Two results that were made apart.
    pub(super) fn stored(name: &str, sides: [&Side; 2], rules: &Rules) -> Self {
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
            checks.extend(
                other.into_iter().map(|it| Check { remark: remark.into(), ..it.advisory() }),
            );
            checks.extend(rules.checks(runs, design));
            rules.settle(&mut checks);
            basis = format!("{basis}, {:.0}% intervals", design.confidence() * 100.0);
        }
        Self::new(name, basis, checks)
    }

    /// The checks for people, and how many more there are.
    pub(super) fn shown(&self) -> (Vec<&Check>, Option<String>) {
        let mut shown: Vec<&Check> = Vec::new();
        for check in &self.checks {
            let is_listed = matches!(check.kind, Kind::Exact | Kind::Setting);
            if !is_listed || shown.iter().filter(|it| it.kind == check.kind).count() < SHOWN {
                shown.push(check);
            }
        }
        let more = (self.checks.len() - shown.len()) as u64;
        let note =
            format!("and {}, which the JSON lists", format::counted(more, "more difference"));
        (shown, (more > 0).then_some(note))
    }
}

/// All but the timings, and whether those can be compared.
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

impl Check {
    pub fn new(kind: Kind, figure: &str, verdict: CheckStatus, remark: &str) -> Self {
        Self {
            kind,
            figure: figure.to_owned(),
            verdict,
            baseline: Value::Null,
            candidate: Value::Null,
            change: None,
            interval: None,
            repeats_needed: None,
            remark: remark.to_owned(),
        }
    }

    pub fn between(self, baseline: impl Into<Value>, candidate: impl Into<Value>) -> Self {
        Self { baseline: baseline.into(), candidate: candidate.into(), ..self }
    }

    /// Nobody needs more repeats of what does not count.
    pub fn advisory(self) -> Self {
        let remark = if self.is_noisy() { String::new() } else { self.remark };
        Self { verdict: CheckStatus::Advisory, repeats_needed: None, remark, ..self }
    }

    pub fn is_noisy(&self) -> bool {
        self.kind == Kind::Timing && self.verdict == CheckStatus::Inconclusive
    }

    /// One for each of [`COLUMNS`], fit for a terminal.
    pub fn cells(&self) -> [String; 7] {
        let is_measured = matches!(self.kind, Kind::Timing | Kind::Limit | Kind::Instructions);
        let value = |value: &Value| match (value, value.as_f64().filter(|_| is_measured)) {
            (_, Some(amount)) => Unit::of(&self.figure).show(amount),
            (Value::Null, _) => String::new(),
            (Value::String(text), _) => harmless(text),
            (other, _) => other.to_string(),
        };
        let signed = |share: f64| format!("{:+.1}%", share * 100.0);
        let interval = |[low, high]: [f64; 2]| format!("{} to {}", signed(low), signed(high));
        [
            self.verdict.name().to_owned(),
            harmless(&self.figure),
            value(&self.baseline),
            value(&self.candidate),
            self.change.map(signed).unwrap_or_default(),
            self.interval.map(interval).unwrap_or_default(),
            self.remark.clone(),
        ]
    }
}

impl CheckStatus {
    pub fn counts_as(self) -> Verdict {
        match self {
            Self::Pass | Self::Advisory => Verdict::Pass,
            Self::Inconclusive => Verdict::Inconclusive,
            Self::Fail => Verdict::Fail,
        }
    }

    fn name(self) -> &'static str {
        if self == Self::Advisory { "advisory" } else { self.counts_as().name() }
    }
}

impl From<Verdict> for CheckStatus {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Pass,
            Verdict::Inconclusive => Self::Inconclusive,
            Verdict::Fail => Self::Fail,
        }
    }
}
