//! What one dwell gets right and wrong under one account of what really happened.

use dwellbench_proto::Span;

use super::split::PARTS;
use crate::analysis::sweep::goal::{Flaw, Goal, Limit};

pub const SECONDS_PER_DAY: f64 = 86_400.0;
/// The tables give the miss rate among episodes of this length or more.
const LONG: Span = Span::from_mins(5);

/// A goal, with the index of its status if it names one.
pub type Aim<'a> = (&'a Goal, Option<usize>);

/// The sums of one status. Times are in seconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sums {
    pub reported: f64,
    pub false_changes: f64,
    pub found: f64,
    pub missed: f64,
    pub long: f64,
    pub long_missed: f64,
    pub phantoms: f64,
    pub retractions: f64,
    pub shown_less_true: f64,
    pub wrong: f64,
}

/// An episode that was found or missed.
#[derive(Clone, Copy, Debug)]
pub struct Judged {
    pub status: usize,
    pub length: Span,
    pub is_missed: bool,
    pub delay: Option<Span>,
    pub timing_error: Option<Span>,
}

/// The counts of one part of the file, or of the whole.
#[derive(Clone, Debug)]
pub struct Counts {
    pub judged_s: f64,
    pub by_status: Vec<Sums>,
    /// For each goal that picks out some episodes: how many count against it, and out of how many.
    /// It is empty if no goal does.
    picked: Vec<(f64, f64)>,
}

pub type Parts = [Counts; PARTS];

impl Sums {
    fn merge(&mut self, other: &Self) {
        self.reported += other.reported;
        self.false_changes += other.false_changes;
        self.found += other.found;
        self.missed += other.missed;
        self.long += other.long;
        self.long_missed += other.long_missed;
        self.phantoms += other.phantoms;
        self.retractions += other.retractions;
        self.shown_less_true += other.shown_less_true;
        self.wrong += other.wrong;
    }
}

impl Judged {
    pub fn missed(status: usize, length: Span) -> Self {
        Self { status, length, is_missed: true, delay: None, timing_error: None }
    }
}

impl Counts {
    pub fn parts(statuses: usize, aims: &[Aim<'_>]) -> Parts {
        let picks = |(goal, _): &Aim<'_>| {
            goal.at_least.is_some() || matches!(goal.flaw, Flaw::Late(_) | Flaw::Mistimed(_))
        };
        let picked = vec![(0.0, 0.0); if aims.iter().any(picks) { aims.len() } else { 0 }];
        let by_status = vec![Sums::default(); statuses];
        let empty = Self { judged_s: 0.0, by_status, picked };
        [empty.clone(), empty]
    }

    pub fn whole([first, second]: &Parts) -> Self {
        let mut whole = first.clone();
        whole.merge(second);
        whole
    }

    pub fn merge(&mut self, other: &Self) {
        self.judged_s += other.judged_s;
        self.by_status.iter_mut().zip(&other.by_status).for_each(|(own, other)| own.merge(other));
        for (own, other) in self.picked.iter_mut().zip(&other.picked) {
            *own = (own.0 + other.0, own.1 + other.1);
        }
    }

    pub fn add_episode(&mut self, aims: &[Aim<'_>], episode: &Judged) {
        let (sums, missed) = (&mut self.by_status[episode.status], f64::from(episode.is_missed));
        sums.missed += missed;
        sums.found += 1.0 - missed;
        if episode.length.micros() >= LONG.micros() {
            sums.long += 1.0;
            sums.long_missed += missed;
        }
        if self.picked.is_empty() {
            return;
        }
        for (at, (goal, status)) in aims.iter().enumerate() {
            let counts_against = match (goal.flaw, goal.at_least) {
                (_, Some(least)) if episode.length >= least => Some(episode.is_missed),
                (Flaw::Late(limit), _) => episode.delay.map(|delay| delay > limit),
                (Flaw::Mistimed(limit), _) => episode.timing_error.map(|error| error > limit),
                _ => None,
            };
            if let Some(against) = counts_against
                && status.is_none_or(|status| status == episode.status)
            {
                self.picked[at].0 += f64::from(against);
                self.picked[at].1 += 1.0;
            }
        }
    }

    /// Returns what counts against the goal with this index, and what a share of it would be of.
    pub fn fraction(&self, at: usize, (goal, status): Aim<'_>) -> (f64, f64) {
        let mut sums = Sums::default();
        let concerned =
            status.map_or(&self.by_status[..], |status| &self.by_status[status..=status]);
        for own in concerned {
            sums.merge(own);
        }
        match goal.flaw {
            Flaw::Missed if goal.at_least.is_none() => (sums.missed, sums.missed + sums.found),
            Flaw::Missed | Flaw::Late(_) | Flaw::Mistimed(_) => self.picked[at],
            Flaw::False => (sums.false_changes, sums.false_changes + sums.found),
            Flaw::Reported => (sums.reported, 0.0),
            Flaw::Phantom => (sums.phantoms, 0.0),
            Flaw::Retracted => (sums.retractions, 0.0),
            Flaw::TimeWrong => (sums.wrong, self.judged_s),
            Flaw::TimeInStatus => (sums.shown_less_true.abs(), self.judged_s),
            // The lookback alone decides these.
            Flaw::Leaked | Flaw::Lost => (0.0, 0.0),
        }
    }
}

/// Returns how many events one unit of the goal stands for, in a part of the file that has
/// `judged_s` of the whole's device-time and in which a share would be of `base`.
pub fn events_per_unit(goal: &Goal, base: f64, judged_s: f64, whole_s: f64) -> f64 {
    match goal.limit {
        Limit::Percent(_) => base,
        Limit::Rate { device_days, .. } => judged_s / SECONDS_PER_DAY / device_days,
        Limit::Count(_) => judged_s / whole_s,
    }
}
