//! Reads a goal as people say it. The order of the words is free, and each must be known.

mod rate;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use dwellbench_proto::{Pipeline, Span};

use self::rate::Per;
use super::goal::{Flaw, Goal, Limit, complement};
use crate::recording::Recording;
use crate::scenario::{Scenario, closest};

const FIGURES: [(&[&str], Flaw); 11] = [
    (&["false"], Flaw::False),
    (&["missed", "miss", "misses"], Flaw::Missed),
    (&["leaked", "leak", "leaks"], Flaw::Leaked),
    (&["lost"], Flaw::Lost),
    (&["phantom", "phantoms"], Flaw::Phantom),
    (&["retractions", "retraction", "retracted"], Flaw::Retracted),
    (&["reported", "pages", "page"], Flaw::Reported),
    (&["wrong"], Flaw::TimeWrong),
    (&["availability"], Flaw::TimeInStatus),
    (&["detected", "detection", "delay"], Flaw::Late(Span::ZERO)),
    (&["timed", "timing"], Flaw::Mistimed(Span::ZERO)),
];
/// These words make a duration the least length of the episodes that count.
const LENGTH_WORDS: [&str; 3] = ["longer", "over", "lasting"];
/// The error in availability is that of this status, unless the goal names another.
const AVAILABLE: &str = "RUNNING";
const FILLERS: [&str; 25] = [
    "a",
    "than",
    "episode",
    "episodes",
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
    /// Each group has this share of the devices.
    shares: BTreeMap<String, f64>,
    /// A total is of so many devices, unless the goal says otherwise.
    devices: u64,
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
    per: Per,
    fleet: Option<f64>,
    span: Option<Span>,
    names_length: bool,
}

impl Names {
    pub fn of(scenario: &Scenario, plan_devices: Option<u64>) -> Self {
        let (fleet, mut shares) = (&scenario.fleet, BTreeMap::new());
        let mut counts = vec![0_u32; fleet.group_names().len()];
        (0..fleet.devices()).for_each(|device| counts[fleet.group_of(device)] += 1);
        for (group, count) in fleet.group_names().zip(counts) {
            shares.insert(group.to_owned(), f64::from(count) / f64::from(fleet.devices()));
        }
        let (groups, statuses) = (shares.keys().cloned().collect(), scenario.statuses());
        Self { statuses, groups, shares, devices: plan_devices.unwrap_or(fleet.devices().into()) }
    }

    pub fn of_file(recording: &Recording, pipeline: &Pipeline, devices: u64) -> Self {
        let statuses = recording.statuses(pipeline);
        Self { statuses, groups: BTreeSet::new(), shares: BTreeMap::new(), devices }
    }

    /// The goal that `text` states, or what is wrong with it.
    pub fn read(&self, text: &str) -> Result<Goal, String> {
        let signed =
            words(&text.to_lowercase()).join(" ").replace("under ", "<").replace(" <", "<");
        if ["lasting<", "lasting ≤", "lasting at most"].iter().any(|it| signed.contains(it)) {
            return Err("a length is the least, like \"no missed FAULT longer than 5m\"".into());
        }
        let is_strict = signed.contains('<') && !signed.contains('=');
        let text = text.replace(['<', '=', '≤', '±'], " ").replace(" %", "%");
        let (words, mut said) = (words(&text), Said::default());
        let mut rest = &words[..];
        while !rest.is_empty() {
            rest = &rest[self.take(rest, &mut said)?..];
        }
        if said.flaw == Some(Flaw::TimeInStatus) && said.status.is_none() {
            let usual = self.statuses.get(AVAILABLE).cloned();
            let refusal =
                || format!("name the status that means available: {}", list(&self.statuses));
            said.status = Some(usual.ok_or_else(refusal)?);
        }
        let share = said.group.as_ref().and_then(|group| self.shares.get(group));
        let share = share.copied().unwrap_or(1.0);
        let mut goal = said.goal(self.devices as f64, share)?;
        if let (true, Limit::Count(count)) = (is_strict, &mut goal.limit) {
            *count = (*count - 1.0).max(0.0);
        }
        Ok(goal)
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
                Err(format!("the fleet has no {word} `{name}`; it has {}", list(known)))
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

impl Goal {
    /// Whether its limit is on all devices together, and so depends on their number.
    pub fn is_total(&self) -> bool {
        self.per.contains(rate::IN_A_FLEET)
    }
}

fn list(names: &BTreeSet<String>) -> String {
    let text = names.iter().take(30).cloned().collect::<Vec<_>>().join(", ");
    if text.is_empty() { "none".to_owned() } else { text }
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

/// Reads "fleet of 500", "fleet of 500 machines" or "500 machines", and tells how many words that is.
fn fleet_size(word: &str, following: &[&str]) -> Option<(f64, usize)> {
    let is_device = |at: usize| following.get(at).is_some_and(|word| rate::is_device(word));
    let (size, taken) = match (word, following) {
        ("fleet", [of, size, ..]) if of.eq_ignore_ascii_case("of") => {
            (*size, 3 + usize::from(is_device(2)))
        }
        _ => (word, is_device(0).then_some(2)?),
    };
    Some((number(size).filter(|devices| *devices >= 1.0)?, taken))
}

impl Said {
    /// How many words were taken, if `word` is a number or one of ours.
    fn take_keyword(&mut self, word: &str, following: &[&str]) -> Result<Option<usize>, String> {
        let next = following.first().copied().unwrap_or_default();
        if word == "per" || (matches!(word, "a" | "an") && rate::is_time(next)) {
            let taken = self.per.take(following, number(next)).ok_or(rate::ADVICE)?;
            return Ok(Some(taken + 1));
        }
        if let Some((devices, taken)) = fleet_size(word, following) {
            return once(&mut self.fleet, devices, "size of fleet").map(|()| Some(taken));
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
        } else if LENGTH_WORDS.contains(&word) {
            self.names_length = true;
        } else if !FILLERS.contains(&word) {
            return Ok(None);
        }
        Ok(Some(1))
    }

    /// The goal concerns this `share` of a fleet of so many `devices`.
    fn goal(mut self, devices: f64, share: f64) -> Result<Goal, String> {
        let at_least = self.span.take_if(|_| self.names_length);
        if self.names_length && (at_least.is_none() || self.flaw != Some(Flaw::Missed)) {
            return Err(
                "only missed changes take a length, like \"no missed FAULT longer than 5m\"".into(),
            );
        }
        if self.fleet.is_some() && !self.per.is_total() {
            return Err("the size of a fleet goes with a total, like \"2 false per hour\"".into());
        }
        let rate =
            (!self.per.is_empty()).then(|| self.per.resolve(self.fleet.unwrap_or(devices), share));
        let (device_days, per) = rate.transpose()?.unzip();
        let (flaw, limit) = match self.flaw {
            None => return Err(format!("it names no figure; {EXAMPLES}")),
            Some(Flaw::Late(_)) => self.percentile(Flaw::Late, device_days)?,
            Some(Flaw::Mistimed(_)) => self.percentile(Flaw::Mistimed, device_days)?,
            Some(flaw) => (flaw, self.limit(flaw, device_days)?),
        };
        if matches!(flaw, Flaw::Leaked | Flaw::Lost) && self.status.is_some() {
            return Err("deduplication does not look at the status; leave it out".to_owned());
        }
        let per = per.unwrap_or_default();
        Ok(Goal { flaw, limit, status: self.status, group: self.group, at_least, per })
    }

    fn percentile(
        &self,
        beyond: fn(Span) -> Flaw,
        device_days: Option<f64>,
    ) -> Result<(Flaw, Limit), String> {
        match (self.span, self.percentile.xor(self.percent), self.count.or(device_days)) {
            (Some(span), Some(within @ 50.0..=100.0), None) => {
                Ok((beyond(span), Limit::Percent(complement(within))))
            }
            _ => Err("it needs a percentile from p50 to p100 and a duration with its unit, like \
                      \"p95 detection within 5m\""
                .to_owned()),
        }
    }

    fn limit(&self, flaw: Flaw, device_days: Option<f64>) -> Result<Limit, String> {
        if self.span.is_some() || self.percentile.is_some() {
            return Err("only detection and timing take a percentile or a duration".to_owned());
        }
        let limit = match (self.count, self.percent, device_days) {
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
            (Flaw::TimeInStatus, Limit::Count(_) | Limit::Rate { .. }) => {
                Err("availability is a share; write it like \"availability within 0.5%\"".into())
            }
            (Flaw::TimeInStatus, Limit::Percent(50.0..)) => {
                Err("no setting changes the real availability, so a goal limits the error in the \
                 reported one; write it like \"availability within 0.5%\""
                    .into())
            }
            (Flaw::Phantom | Flaw::Retracted | Flaw::Reported, Limit::Percent(_)) => {
                Err("this figure has no share; give a count, or a rate per device-day".to_owned())
            }
            _ => Ok(limit),
        }
    }
}
