//! The `[limits]` table: bounds on any figure of a run's result.

mod known;

use std::cmp::Ordering::{self, Equal, Greater, Less};

use dwellbench_checker::Verdict;
use dwellbench_record::{LimitResult, Run};
use dwellbench_report::figure::{self, Figures, Unit};
use dwellbench_simulator::{Segment, SettingError};
use toml::{Table, Value};

use crate::scenario::Scenario;

/// How a limit may begin, and how the figure must then stand to the amount.
const RELATIONS: [(&str, &[Ordering]); 10] = [
    ("<=", &[Less, Equal]),
    ("≤", &[Less, Equal]),
    ("at most", &[Less, Equal]),
    (">=", &[Greater, Equal]),
    ("≥", &[Greater, Equal]),
    ("at least", &[Greater, Equal]),
    ("<", &[Less]),
    (">", &[Greater]),
    ("==", &[Equal]),
    ("=", &[Equal]),
];

#[derive(Debug)]
pub struct Limit {
    pub figure: String,
    pub text: String,
    allowed: &'static [Ordering],
    pub amount: f64,
}

/// Refuses a limit that cannot be read, or whose figure no run has.
pub fn validate(scenario: &Scenario) -> Result<(), SettingError> {
    read(scenario, false).map(drop)
}

/// With `until_visible`, `p50` and `p99` bind the latency until visible, and not that of the ack.
pub fn of(scenario: &Scenario, until_visible: bool) -> Vec<Limit> {
    read(scenario, until_visible).expect("the scenario was validated")
}

/// Holds the run against the limits, and lets them count in its verdict. Figures of a run that
/// was cut short say nothing either way, but for that of the `broken` limit, which cut it short.
pub fn judge(scenario: &Scenario, run: &mut Run, is_whole: bool, broken: Option<usize>) {
    let limits = of(scenario, run.visible_us().is_some());
    let figures = if limits.is_empty() { Figures::new() } else { figure::flatten(run) };
    for (place, Limit { figure, text, allowed, amount }) in limits.into_iter().enumerate() {
        let is_broken = broken == Some(place);
        let value = sampled(&figures, &figure).filter(|_| is_whole || is_broken);
        let verdict = match value {
            _ if is_broken => Verdict::Fail,
            None => Verdict::Inconclusive,
            Some(value) if allowed.contains(&value.total_cmp(&amount)) => Verdict::Pass,
            Some(_) => Verdict::Fail,
        };
        run.verdict = run.verdict.max(verdict);
        let found = value.map(|value| Unit::of(&figure).show(value)).unwrap_or_default();
        run.limits.push(LimitResult { figure, limit: text, value, found, verdict });
    }
}

/// The figure, unless nothing stands behind it: a count of 0 false changes means nothing where no
/// time was judged.
fn sampled(figures: &Figures, figure: &str) -> Option<f64> {
    let number = |name: &str| figures.get(name)?.as_f64();
    let basis = match figure.split('.').next() {
        Some("fidelity") => "fidelity.judged_us",
        Some("counts") => "counts.rows",
        _ => "delivery.rows_acked",
    };
    number(figure).filter(|_| number(basis).is_some_and(|samples| samples > 0.0))
}

fn read(scenario: &Scenario, until_visible: bool) -> Result<Vec<Limit>, SettingError> {
    let mut limits = Vec::new();
    for (keys, value) in entries(&scenario.settings.limits, &[]) {
        let refuse = |message| {
            let keys = ["limits"].iter().chain(&keys);
            SettingError {
                path: keys.map(|key| Segment::Key((*key).to_owned())).collect(),
                message,
            }
        };
        let name = keys.join(".");
        let visible = figure::until_visible(&name).filter(|_| until_visible);
        let figure = visible.unwrap_or(figure::full_name(&name));
        known::check(figure, scenario).map_err(refuse)?;
        let several = value.as_array().filter(|bounds| !bounds.is_empty());
        for bound in several.map_or(std::slice::from_ref(value), Vec::as_slice) {
            limits.push(Limit::read(figure, bound).ok_or_else(|| {
                let example = Unit::of(figure).example();
                refuse(format!("{bound} is not a limit on this figure; write it like {example}"))
            })?);
        }
    }
    Ok(limits)
}

/// TOML makes nested tables of a dotted key that is not in quotes.
fn entries<'t>(table: &'t Table, above: &[&'t str]) -> Vec<(Vec<&'t str>, &'t Value)> {
    let entry = |(key, value): (&'t String, &'t Value)| {
        let keys = [above, &[key.as_str()]].concat();
        match value {
            Value::Table(inner) if !inner.is_empty() => entries(inner, &keys),
            _ => vec![(keys, value)],
        }
    };
    table.iter().flat_map(entry).collect()
}

impl Limit {
    /// Says whether any figure above the amount breaks it.
    pub fn is_ceiling(&self) -> bool {
        !self.allowed.contains(&Greater)
    }

    /// Says whether any figure below the amount breaks it.
    pub fn is_floor(&self) -> bool {
        !self.allowed.contains(&Less)
    }

    fn read(figure: &str, bound: &Value) -> Option<Self> {
        let text = bound.as_str()?.trim();
        let begun = |&(sign, allowed): &(&str, _)| Some((text.strip_prefix(sign)?, allowed));
        let (amount, allowed) = RELATIONS.iter().find_map(begun)?;
        let amount = Unit::of(figure).read(amount)?;
        Some(Self { figure: figure.to_owned(), text: text.to_owned(), allowed, amount })
    }
}
