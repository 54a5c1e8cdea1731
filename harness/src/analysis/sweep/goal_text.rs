//! Reads a goal as people say it. The order of the words is free, and each must be known.

use std::collections::BTreeSet;

use dwellbench_proto::Span;

use super::goal::{Flaw, Goal, Limit, complement};
use crate::scenario::{Scenario, closest};

const FIGURES: [(&[&str], Flaw); 9] = [
    (&["false"], Flaw::False),
    (&["missed", "miss", "misses"], Flaw::Missed),
    (&["leaked", "leak", "leaks"], Flaw::Leaked),
    (&["lost"], Flaw::Lost),
    (&["phantom", "phantoms"], Flaw::Phantom),
    (&["retractions", "retraction", "retracted"], Flaw::Retracted),
    (&["wrong"], Flaw::TimeWrong),
    (&["detected", "detection", "delay"], Flaw::Late(Span::ZERO)),
    (&["timed", "timing"], Flaw::Mistimed(Span::ZERO)),
];
const FILLERS: [&str; 21] = [
    "at",
    "most",
    "of",
    "the",
    "in",
    "for",
    "within",
    "under",
    "change",
    "changes",
    "duplicate",
    "duplicates",
    "resend",
    "resends",
    "reading",
    "readings",
    "time",
    "error",
    "rate",
    "are",
    "is",
];
const EXAMPLES: &str = "write it like \"at most 1 false FAULT per 1000 device-days\", \"at most \
                        1% missed\", \"p95 detection within 5m\" or \"no leaked duplicate\"";

/// The names that a goal may use.
#[derive(Debug)]
pub struct Names {
    statuses: BTreeSet<String>,
    groups: BTreeSet<String>,
}

/// What the words have said so far.
#[derive(Debug, Default)]
struct Said {
    flaw: Option<Flaw>,
    status: Option<String>,
    group: Option<String>,
    count: Option<f64>,
    percent: Option<f64>,
    percentile: Option<f64>,
    device_days: Option<f64>,
    span: Option<Span>,
}

impl Names {
    pub fn of(scenario: &Scenario) -> Self {
        Self {
            statuses: scenario.statuses(),
            groups: scenario.fleet.group_names().map(str::to_owned).collect(),
        }
    }

    /// The goal that `text` states, or what is wrong with it.
    pub fn read(&self, text: &str) -> Result<Goal, String> {
        let text = text.replace(['<', '=', '≤'], " ").replace(" %", "%");
        let (words, mut said) = (words(&text), Said::default());
        let mut rest = &words[..];
        while !rest.is_empty() {
            rest = &rest[self.take(rest, &mut said)?..];
        }
        said.goal()
    }

    /// Notes what the first words say, and tells how many those are.
    fn take(&self, words: &[&str], said: &mut Said) -> Result<usize, String> {
        let word = words[0].to_lowercase();
        // A name that reads as a number or as one of our words needs its kind before it.
        let named = usize::from(word == "status" || word == "group");
        if named == 0
            && let Some(taken) = said.take_keyword(&word, &words[1..])?
        {
            return Ok(taken);
        }
        let find = |names, unless| find_name(names, &words[named..]).filter(|_| word != unless);
        if let Some((status, taken)) = find(&self.statuses, "group") {
            return once(&mut said.status, status, "status").map(|()| named + taken);
        }
        if let Some((group, taken)) = find(&self.groups, "status") {
            return once(&mut said.group, group, "group").map(|()| named + taken);
        }
        match words.get(1).filter(|_| named == 1) {
            Some(name) => {
                let known = if word == "status" { &self.statuses } else { &self.groups };
                Err(format!("the scenario has no {word} `{name}`; it has {}", list(known)))
            }
            None => Err(self.unknown(words[0])),
        }
    }

    fn unknown(&self, word: &str) -> String {
        let names: Vec<_> = self.statuses.iter().chain(&self.groups).collect();
        let lowered: Vec<_> = names.iter().map(|name| name.to_lowercase()).collect();
        let figures = FIGURES.iter().flat_map(|(words, _)| words.iter().copied());
        let known: Vec<_> = lowered.iter().map(String::as_str).chain(figures).collect();
        if let Some(meant) = closest(word.strip_suffix('s').unwrap_or(word), &known) {
            let name = lowered.iter().position(|name| name == meant);
            return format!(
                "unknown word `{word}`; did you mean `{}`?",
                name.map_or(meant, |at| names[at])
            );
        }
        format!(
            "unknown word `{word}`\n  figures: {}\n  statuses: {}\n  groups: {}\n{EXAMPLES}",
            FIGURES.map(|(words, _)| words[0]).join(", "),
            list(&self.statuses),
            list(&self.groups),
        )
    }
}

fn list(names: &BTreeSet<String>) -> String {
    names.iter().cloned().collect::<Vec<_>>().join(", ")
}

/// Underscores part words too, so that `false_changes` reads as it does in the results.
fn words(text: &str) -> Vec<&str> {
    text.split(|c: char| c.is_whitespace() || c == '_').filter(|word| !word.is_empty()).collect()
}

/// The longest name that `typed` starts with, in any case or in the plural, and its words.
fn find_name(names: &BTreeSet<String>, typed: &[&str]) -> Option<(String, usize)> {
    let fitting = names.iter().filter_map(|name| {
        let own = words(name);
        let typed = typed.get(..own.len())?.join(" ").to_lowercase();
        let ending = typed.strip_prefix(&own.join(" ").to_lowercase())?;
        (matches!(ending, "" | "s") && !own.is_empty()).then(|| (name.clone(), own.len()))
    });
    fitting.max_by_key(|(name, _)| name.len())
}

fn once<T: PartialEq>(slot: &mut Option<T>, value: T, what: &str) -> Result<(), String> {
    if slot.as_ref().is_some_and(|earlier| *earlier != value) {
        return Err(format!("it has more than one {what}; state each goal by itself"));
    }
    *slot = Some(value);
    Ok(())
}

/// Commas may part thousands. Any other comma could be a decimal one, so it is no number.
fn number(word: &str) -> Option<f64> {
    let mut groups = word.split('.').next()?.split(',');
    let leading = groups.next()?;
    let grouped = groups.all(|group| group.len() == 3 && !leading.starts_with('0'));
    let digits = word.starts_with(|c: char| c.is_ascii_digit() || c == '.');
    word.replace(',', "").parse().ok().filter(|x: &f64| grouped && digits && *x < 1e15)
}

impl Said {
    /// How many words were taken, if `word` is a number or one of ours.
    fn take_keyword(&mut self, word: &str, following: &[&str]) -> Result<Option<usize>, String> {
        if word == "per" {
            return self.take_device_days(following).map(|taken| Some(taken + 1));
        }
        if let Some((_, flaw)) = FIGURES.iter().find(|(words, _)| words.contains(&word)) {
            once(&mut self.flaw, *flaw, "figure")?;
        } else if let Some(count) = if word == "no" { Some(0.0) } else { number(word) } {
            once(&mut self.count, count, "number")?;
        } else if let Some(percent) = word.strip_suffix('%').and_then(number) {
            once(&mut self.percent, percent, "share")?;
        } else if let Some(percentile) = word.strip_prefix('p').and_then(number) {
            once(&mut self.percentile, percentile, "percentile")?;
        } else if let Ok(span) = word.parse() {
            once(&mut self.span, span, "duration")?;
        } else if !FILLERS.contains(&word) {
            return Ok(None);
        }
        Ok(Some(1))
    }

    fn take_device_days(&mut self, words: &[&str]) -> Result<usize, String> {
        let given = words.first().and_then(|word| number(word)).filter(|days| *days > 0.0);
        let skipped = usize::from(given.is_some());
        let is_unit = |end: &usize| {
            let unit = words[skipped..*end].join(" ").to_lowercase().replace('-', " ");
            matches!(unit.trim_end_matches('s'), "device day" | "device per day")
        };
        let taken = (skipped..=words.len().min(skipped + 3))
            .find(is_unit)
            .ok_or("write a rate like \"per device-day\" or \"per 1000 device-days\"")?;
        once(&mut self.device_days, given.unwrap_or(1.0), "rate").map(|()| taken)
    }

    fn goal(self) -> Result<Goal, String> {
        let (flaw, limit) = match self.flaw {
            None => return Err(format!("it names no figure; {EXAMPLES}")),
            Some(Flaw::Late(_)) => self.percentile(Flaw::Late)?,
            Some(Flaw::Mistimed(_)) => self.percentile(Flaw::Mistimed)?,
            Some(flaw) => (flaw, self.limit(flaw)?),
        };
        if matches!(flaw, Flaw::Leaked | Flaw::Lost) && self.status.is_some() {
            return Err("deduplication does not look at the status; leave it out".to_owned());
        }
        Ok(Goal { flaw, limit, status: self.status, group: self.group })
    }

    fn percentile(&self, beyond: fn(Span) -> Flaw) -> Result<(Flaw, Limit), String> {
        match (self.span, self.percentile.xor(self.percent), self.count.or(self.device_days)) {
            (Some(span), Some(within @ 50.0..=100.0), None) => {
                Ok((beyond(span), Limit::Percent(complement(within))))
            }
            _ => Err("it needs a percentile from p50 to p100 and a duration with its unit, like \
                      \"p95 detection within 5m\""
                .to_owned()),
        }
    }

    fn limit(&self, flaw: Flaw) -> Result<Limit, String> {
        if self.span.is_some() || self.percentile.is_some() {
            return Err("only detection and timing take a percentile or a duration".to_owned());
        }
        let limit = match (self.count, self.percent, self.device_days) {
            (None, Some(percent @ ..=100.0), None) => Limit::Percent(percent),
            (Some(count), None, Some(device_days)) => Limit::Rate { count, device_days },
            (Some(count), None, None) if count.fract() == 0.0 => Limit::Count(count),
            _ => {
                return Err("it needs one limit: a whole count, a share up to 100%, or a rate \
                            like \"0.5 per device-day\""
                    .to_owned());
            }
        };
        match (flaw, limit) {
            (Flaw::TimeWrong, Limit::Count(_) | Limit::Rate { .. }) => {
                Err("time wrong is a share; write it like \"at most 1% of time wrong\"".to_owned())
            }
            (Flaw::Phantom | Flaw::Retracted, Limit::Percent(_)) => {
                Err("this figure has no share; give a count, or a rate per device-day".to_owned())
            }
            _ => Ok(limit),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Goal, String> {
        let statuses = ["FAULT", "E_STOP", "LOST"].map(String::from).into();
        Names { statuses, groups: ["pump".to_owned()].into() }.read(text)
    }

    #[test]
    fn a_goal_is_read_as_people_say_it() {
        for (typed, meant) in [
            (
                "at most 1 false FAULT per 1,000 device-days",
                "at most 1 false FAULT change per 1000 device-days",
            ),
            ("at most 1% of FAULTs missed", "at most 1% of FAULT changes missed"),
            ("p95 detection within 5m", "95% of changes detected within 5m"),
            ("no leaked duplicate", "no leaked duplicate"),
            ("false_changes<=5", "at most 5 false changes"),
            ("miss_rate e_stop ≤ 0.5 % for pumps", "at most 0.5% of E_STOP changes missed in pump"),
            ("p99.9 timing error < 90s", "99.9% of changes timed within 1m30s"),
            ("0.2 phantoms per device per day", "at most 0.2 phantom changes per device-day"),
            ("time wrong <= 2%", "at most 2% of time wrong"),
        ] {
            let goal = read(typed).unwrap();
            assert_eq!(goal.to_string(), meant);
            assert_eq!(read(meant), Ok(goal));
        }
    }

    #[test]
    fn a_status_that_is_one_of_our_words_can_be_named() {
        assert_eq!(read("no false status LOST").unwrap().status.unwrap(), "LOST");
    }

    #[test]
    fn a_goal_that_could_mean_something_else_is_refused() {
        for (typed, complaint) in [
            ("at most 1% of FALTs missed", "did you mean `FAULT`?"),
            ("at most 1% mised", "did you mean `missed`?"),
            ("at least 1% missed", "`least`"),
            ("missed > 1%", "`>`"),
            ("missed <= 0.01", "a share up to 100%"),
            ("missed <= 0,500%", "unknown word"),
            ("missed <= -1", "unknown word"),
            ("1 false per day", "per device-day"),
            ("1 false per 0 device-days", "per device-day"),
            ("p95 detection within 300", "with its unit"),
            ("detection within 5m", "a percentile"),
            ("no false missed", "more than one figure"),
            ("no false status", "unknown word"),
            ("no false status MISSED", "has no status `MISSED`; it has"),
            ("", "names no figure"),
        ] {
            let refusal = read(typed).unwrap_err();
            assert!(refusal.contains(complaint), "{typed}: {refusal}");
        }
    }
}
