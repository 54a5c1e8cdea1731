//! What a gate found, in the form that every output is made from.

#![allow(missing_docs, reason = "the keys are those of gate.json, which the manual describes")]

pub mod junit;
pub mod markdown;
pub mod terminal;

use dwellbench_checker::Verdict;
use serde::Serialize;
use serde_json::Value;

use crate::figure::{Unit, is_within};
use crate::format;
use crate::terminal::harmless;

/// Rises only when a key of the JSON changes its meaning or goes away.
const FORMAT: u64 = 1;
/// One changed answer moves hundreds of figures. People are shown so many of a kind.
const SHOWN: usize = 12;
const COLUMNS: [&str; 7] =
    ["", "figure", "baseline or limit", "candidate", "change", "interval", ""];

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
    checks: Vec<Check>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Check {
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
pub enum Kind {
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
pub enum CheckStatus {
    Pass,
    /// It is shown, and does not count.
    Advisory,
    Inconclusive,
    Fail,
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

    /// `12 scenarios: 11 pass, 1 fail`
    fn tally(&self) -> String {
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
    pub fn new(name: &str, basis: String, checks: Vec<Check>) -> Self {
        let verdict = checks.iter().map(|check| check.verdict.counts_as()).max();
        Self { name: name.to_owned(), basis, verdict: verdict.unwrap_or(Verdict::Pass), checks }
    }

    /// Says why the answers differ from the baseline's, if they do.
    fn likely_cause(&self) -> Option<&'static str> {
        let failed = |kind| {
            let checks = self.checks.iter();
            checks.filter(move |check| check.kind == kind && check.verdict == CheckStatus::Fail)
        };
        // A figure that one side lacks was not asked for there, and no answer depends on the load.
        failed(Kind::Exact).find(|it| !it.baseline.is_null() && !it.candidate.is_null())?;
        Some(if failed(Kind::Run).next().is_some() {
            "The candidate's run failed. Its own report shows what went wrong."
        } else if failed(Kind::Setting).any(|it| !is_within(&it.figure, "load")) {
            "The answers differ, and so do the settings, which is the likely cause."
        } else {
            "The answers differ under the same rules, so other code or another target is the likely cause."
        })
    }

    /// The checks for people, and how many more there are.
    fn shown(&self) -> (Vec<&Check>, Option<String>) {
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

    #[must_use]
    pub fn between(self, baseline: impl Into<Value>, candidate: impl Into<Value>) -> Self {
        Self { baseline: baseline.into(), candidate: candidate.into(), ..self }
    }

    /// Nobody needs more repeats of what does not count.
    #[must_use]
    pub fn advisory(self) -> Self {
        let remark = if self.is_noisy() { String::new() } else { self.remark };
        Self { verdict: CheckStatus::Advisory, repeats_needed: None, remark, ..self }
    }

    pub fn is_noisy(&self) -> bool {
        self.kind == Kind::Timing && self.verdict == CheckStatus::Inconclusive
    }

    /// One for each of [`COLUMNS`], fit for a terminal.
    fn cells(&self) -> [String; 7] {
        let is_measured = matches!(self.kind, Kind::Timing | Kind::Limit | Kind::Instructions);
        let rounded = |value: &Value| format!("{:.4}", value.as_f64().unwrap_or(f64::NAN));
        let differ_when_rounded =
            self.kind == Kind::Exact && rounded(&self.baseline) != rounded(&self.candidate);
        let value = |value: &Value| match (value, value.as_f64().filter(|_| is_measured)) {
            (_, Some(amount)) => Unit::of(&self.figure).show(amount),
            (Value::Null, _) => String::new(),
            (Value::String(text), _) => harmless(text),
            (Value::Number(number), _) if number.is_f64() && differ_when_rounded => rounded(value),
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
