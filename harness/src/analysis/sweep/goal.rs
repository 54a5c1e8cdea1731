//! A limit that the user sets on a fidelity figure, and what counts against it.

use std::fmt;

use dwellbench_checker::{Breakdown, Score, ScoredEpisode};
use dwellbench_proto::{FleetTime, Span};
use serde::{Deserialize, Serialize};

use super::bounds::{Ratio, Sample};
use super::by_status::outcomes;

const MICROS_PER_DAY: f64 = 86_400e6;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Goal {
    pub flaw: Flaw,
    pub limit: Limit,
    /// Without one, every status counts.
    pub status: Option<String>,
    /// Without one, every device counts.
    pub group: Option<String>,
    /// A goal on missed changes may concern only the episodes that last so long.
    #[serde(default)]
    pub at_least: Option<Span>,
    /// A rate is per this, such as "device-day".
    #[serde(default)]
    pub per: String,
}

/// What a goal limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Flaw {
    Leaked,
    Lost,
    False,
    /// Unseen changes too, as in the miss rate.
    Missed,
    Phantom,
    Retracted,
    /// Any change in the output, true or false.
    Reported,
    TimeWrong,
    /// The time for which a status was shown less its true time, in either direction.
    TimeInStatus,
    /// A true change whose detection delay exceeds this. A percentile is a limit on their share.
    Late(Span),
    /// The same for the timing error.
    Mistimed(Span),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Limit {
    /// In one run of the fleet.
    Count(f64),
    /// In percent.
    Percent(f64),
    Rate {
        count: f64,
        device_days: f64,
    },
}

/// One device under one lookback and one dwell.
pub struct Observed<'a> {
    /// What it added to the goal's [`totals`](Goal::totals).
    pub added: Ratio,
    pub score: &'a Score<'a>,
    pub resends: u64,
    pub kept: u64,
    pub judged_until: FleetTime,
    pub now: FleetTime,
}

impl Goal {
    /// The part of the goal's ratio that can be read from summed figures.
    pub fn totals(&self, breakdown: &Breakdown) -> Ratio {
        let figures = match &self.status {
            Some(status) => breakdown.by_status.get(status),
            None => Some(&breakdown.figures),
        };
        let (events, of) = figures.map_or((0, 0), |figures| {
            let missed = figures.missed_changes + figures.unseen_changes;
            match self.flaw {
                Flaw::Leaked => (figures.leaked_duplicates, 0),
                Flaw::Lost => (figures.lost_readings, 0),
                Flaw::False => {
                    (figures.false_changes, figures.false_changes + figures.true_changes)
                }
                Flaw::Missed => (missed, missed + figures.true_changes),
                Flaw::Phantom => (figures.phantom_changes.unwrap_or(0), 0),
                Flaw::Retracted => (figures.retractions.unwrap_or(0), 0),
                Flaw::TimeWrong => (figures.wrong_us, figures.judged_us),
                Flaw::Late(_) | Flaw::Mistimed(_) | Flaw::Reported | Flaw::TimeInStatus => (0, 0),
            }
        });
        Ratio { events, base: if self.is_share() { of } else { breakdown.figures.judged_us } }
    }

    /// One device's part of the goal's ratio.
    pub fn observe(&self, observed: &Observed<'_>) -> Ratio {
        let &Observed { added, score, resends, kept, judged_until, now } = observed;
        let concerns = |status: &str| self.status.as_ref().is_none_or(|own| own == status);
        let episodes = || score.episodes.iter().filter(|scored| concerns(scored.episode.status));
        let rows = score.rows.iter().filter(|row| concerns(row.change.status));
        let beyond = |limit: Span, of: fn(&ScoredEpisode<'_>) -> Option<Span>| {
            episodes().filter_map(of).fold(Ratio::default(), |sum, span| Ratio {
                events: sum.events + u64::from(span > limit),
                base: sum.base + 1,
            })
        };
        match self.flaw {
            Flaw::Leaked if self.is_share() => Ratio { base: resends, ..added },
            Flaw::Lost if self.is_share() => Ratio { base: kept + added.events, ..added },
            Flaw::Late(limit) => beyond(limit, |scored| scored.detection_delay),
            Flaw::Mistimed(limit) => beyond(limit, |scored| scored.timing_error),
            Flaw::Missed if self.at_least.is_some() => {
                let long = outcomes(score, now).filter(|(scored, _, length)| {
                    concerns(scored.episode.status) && Some(*length) >= self.at_least
                });
                let each =
                    long.map(|(_, is_missed, _)| Ratio { events: is_missed.into(), base: 1 });
                let share = each.fold(Ratio::default(), |sum, one| sum + one);
                if self.is_share() { share } else { Ratio { base: added.base, ..share } }
            }
            Flaw::Reported => {
                let changes = rows.filter(|row| !row.change.previous_status.is_empty());
                let events = changes.filter(|row| row.read_at <= judged_until).count() as u64;
                Ratio { events, ..added }
            }
            // A ratio cannot be negative, so this one is 1 plus the signed error.
            Flaw::TimeInStatus => {
                let micros = |span: Span| span.micros().unsigned_abs();
                let base: u64 = score.episodes.iter().map(|scored| micros(scored.judged)).sum();
                let real: u64 = episodes().map(|scored| micros(scored.judged)).sum();
                let shown: u64 = rows.map(|row| micros(row.shown_for)).sum();
                Ratio { events: base - real + shown, base }
            }
            _ => added,
        }
    }

    /// Returns whether the lookback alone decides the goal.
    pub fn is_of_copies(&self) -> bool {
        matches!(self.flaw, Flaw::Leaked | Flaw::Lost)
    }

    pub fn is_share(&self) -> bool {
        matches!(self.limit, Limit::Percent(_))
    }

    /// What is allowed, in the goal's unit.
    pub fn allowed(&self) -> f64 {
        match self.limit {
            Limit::Count(count) | Limit::Rate { count, .. } => count,
            Limit::Percent(percent) => percent / 100.0,
        }
    }

    /// What turns events over base into the goal's unit, for a sample from so many seeds.
    pub fn scale(&self, sample: Sample, seeds: usize) -> f64 {
        match self.limit {
            Limit::Count(_) => sample.base / seeds as f64,
            Limit::Percent(_) => 1.0,
            Limit::Rate { device_days, .. } => device_days * MICROS_PER_DAY,
        }
    }

    /// The least that counts as one independent event. Time has no such unit, so it gets a minute.
    pub fn grain(&self) -> f64 {
        if self.flaw == Flaw::TimeWrong { Span::from_mins(1).micros() as f64 } else { 1.0 }
    }

    /// What follows a number in the goal's unit.
    pub fn unit(&self) -> &'static str {
        match (self.flaw, self.limit) {
            (Flaw::Late(_), _) => "later",
            (Flaw::Mistimed(_), _) => "further off",
            (Flaw::TimeInStatus, _) => "off",
            (_, Limit::Count(_)) => "per run",
            _ => "",
        }
    }
}

/// As a user could have written it.
impl fmt::Display for Goal {
    #[expect(clippy::float_cmp, reason = "these numbers were typed, not computed")]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = self.status.as_ref().map(|status| format!("{status} ")).unwrap_or_default();
        let (thing, whole, fate) = match self.flaw {
            Flaw::Leaked => ("leaked duplicate".into(), "resends", "leaked".into()),
            Flaw::Lost => ("lost reading".into(), "readings", "lost".into()),
            Flaw::False => (format!("false {status}change"), "changes", "false".into()),
            Flaw::Missed => (format!("missed {status}change"), "changes", "missed".into()),
            Flaw::Phantom => (format!("phantom {status}change"), "", String::new()),
            Flaw::Retracted => (format!("{status}retraction"), "", String::new()),
            Flaw::Reported => (format!("reported {status}change"), "", String::new()),
            Flaw::TimeWrong | Flaw::TimeInStatus => (String::new(), "time", "wrong".into()),
            Flaw::Late(span) => (String::new(), "changes", format!("detected within {span}")),
            Flaw::Mistimed(span) => (String::new(), "changes", format!("timed within {span}")),
        };
        let long = self.at_least.map(|least| format!(" longer than {least}")).unwrap_or_default();
        let counted =
            |count: f64| format!("{count} {thing}{}{long}", if count == 1.0 { "" } else { "s" });
        match (self.flaw, self.limit) {
            (Flaw::Late(_) | Flaw::Mistimed(_), Limit::Percent(late)) => {
                write!(f, "{}% of {status}{whole} {fate}", complement(late))
            }
            (Flaw::TimeInStatus, Limit::Percent(percent)) => {
                write!(f, "{status}availability within {percent}%")
            }
            (_, Limit::Percent(percent)) => {
                write!(f, "at most {percent}% of {status}{whole}{long} {fate}")
            }
            (_, Limit::Count(0.0)) => write!(f, "no {thing}{long}"),
            (_, Limit::Count(count)) => write!(f, "at most {}", counted(count)),
            (_, Limit::Rate { count, .. }) => {
                write!(f, "at most {} per {}", counted(count), self.per)
            }
        }?;
        self.group.as_ref().map_or(Ok(()), |group| write!(f, " in {group}"))
    }
}

/// What is left of 100%, without the digits that binary subtraction adds.
pub fn complement(percent: f64) -> f64 {
    ((100.0 - percent) * 1e9).round() / 1e9
}
