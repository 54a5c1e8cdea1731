//! How a setting stands against the goals in a file, and in each part of it.

use dwellbench_record::{Bounded, Finding, Standing};

use super::copies::Copies;
use super::counts::events_per_unit;
use super::figures::OF_GOAL;
use super::split::PARTS;
use crate::analysis::sweep::goal::{Flaw, Goal, Limit};

/// With none seen, 3 events are still plausible. So a file shows no limit that allows fewer.
const LEAST_EVENTS: f64 = 3.0;

/// One goal under one setting.
#[derive(Clone, Copy, Debug)]
pub struct Verdict<'a> {
    pub goal: &'a Goal,
    pub status: Option<usize>,
    pub whole: Option<Bounded>,
    /// Without evidence the file is not divided.
    pub parts: Option<[Option<Bounded>; PARTS]>,
    pub is_assumed: bool,
    /// The file is too short to show so small a limit, or to test so long a lookback.
    pub is_too_fine: bool,
}

impl<'a> Verdict<'a> {
    pub fn new(
        (goal, status): (&'a Goal, Option<usize>),
        [whole, first, second, per_unit]: [Option<Bounded>; OF_GOAL],
        is_assumed: bool,
        is_divided: bool,
    ) -> Self {
        let allowed = per_unit.map_or(0.0, |events| events.high) * goal.allowed();
        let is_of_events = !matches!(goal.flaw, Flaw::TimeWrong | Flaw::TimeInStatus);
        let is_scaled = !matches!(goal.limit, Limit::Count(_)) && goal.allowed() > 0.0;
        let is_too_fine = is_of_events && is_scaled && allowed < LEAST_EVENTS;
        let parts = is_divided.then_some([first, second]);
        Self { goal, status, whole, parts, is_assumed, is_too_fine }
    }

    /// Judges a goal on leaked or lost rows. Each part has so many seconds of device-time.
    pub fn of_copies(
        goal: &'a Goal,
        parts: [Copies; PARTS],
        seconds: [f64; PARTS],
        is_divided: bool,
    ) -> Self {
        let (mut whole, whole_s) = (parts[0], seconds[0] + seconds[1]);
        whole.merge(parts[1]);
        let scopes = [(whole, whole_s), (parts[0], seconds[0]), (parts[1], seconds[1])];
        let [all, first, second] =
            scopes.map(|(Copies { resends, leaked, lost, kept }, seconds)| {
                let (events, base) =
                    if goal.flaw == Flaw::Leaked { (leaked, resends) } else { (lost, lost + kept) };
                (events as f64, events_per_unit(goal, base as f64, seconds, whole_s))
            });
        let values = [all.0 / all.1, first.0 / first.1, second.0 / second.1, all.1];
        let figures = values.map(|value| value.is_finite().then(|| Bounded::exact(value)));
        Self::new((goal, None), figures, false, is_divided)
    }

    /// Only the whole file can break a goal, and only where nothing is assumed.
    pub fn standing(&self) -> Standing {
        let parts = self.parts.iter().flatten().map(|part| self.within(*part));
        let doubt = parts.max().unwrap_or(Standing::Met).min(Standing::Inconclusive);
        match self.within(self.whole) {
            Standing::Broken if self.is_assumed => Standing::Inconclusive,
            Standing::Met if self.is_too_fine => Standing::Inconclusive,
            whole => whole.max(doubt),
        }
    }

    pub fn within(&self, figure: Option<Bounded>) -> Standing {
        // A limit that is met exactly must not be lost to rounding.
        let limit = self.goal.allowed() * (1.0 + 1e-9);
        match figure {
            Some(figure) if figure.high <= limit => Standing::Met,
            Some(figure) if figure.low > limit => Standing::Broken,
            _ => Standing::Inconclusive,
        }
    }

    /// Returns the figure in the whole file and in each part.
    pub fn scopes(&self) -> impl Iterator<Item = Bounded> {
        self.parts.into_iter().flatten().chain([self.whole]).flatten()
    }

    /// Returns how many times the limit the figure probably is. Lower is more promising.
    pub fn excess(&self) -> f64 {
        let likely = |figure: Bounded| match figure.estimate.filter(|_| !self.is_assumed) {
            Some(estimate) => f64::midpoint(estimate, figure.high),
            None => f64::midpoint(figure.low, figure.high),
        };
        self.whole.map_or(f64::MAX, |figure| likely(figure) / self.goal.allowed().max(1e-9))
    }

    pub fn finding(&self) -> Finding {
        self.finding_of(self.whole, self.standing())
    }

    /// Returns how the goal stands in one part alone.
    pub fn finding_in(&self, part: usize) -> Option<Finding> {
        self.parts.map(|parts| self.finding_of(parts[part], self.within(parts[part])))
    }

    fn finding_of(&self, figure: Option<Bounded>, standing: Standing) -> Finding {
        let is_count = matches!(self.goal.limit, Limit::Count(_));
        Finding {
            goal: self.goal.to_string(),
            group: None,
            value: None,
            standing,
            is_share: self.goal.is_share(),
            unit: if is_count { "in the file" } else { self.goal.unit() }.to_owned(),
            limit: self.goal.allowed(),
            estimate: figure.and_then(|figure| figure.estimate).filter(|_| !self.is_assumed),
            lower: figure.map(|figure| figure.low),
            upper: figure.map(|figure| figure.high),
        }
    }
}

pub fn standing(verdicts: &[Verdict<'_>]) -> Standing {
    verdicts.iter().map(Verdict::standing).max().unwrap_or(Standing::Met)
}

/// Returns the index of the first setting that meets its goals, or else of the most promising.
pub fn best(settings: &[Vec<Verdict<'_>>]) -> usize {
    let rank = |verdicts: &[Verdict<'_>]| {
        let doubtful = verdicts.iter().filter(|one| one.standing() != Standing::Met);
        let misses_whole = verdicts.iter().any(|one| one.within(one.whole) != Standing::Met);
        // The bits of positive numbers sort like the numbers.
        (standing(verdicts), misses_whole, doubtful.map(|one| one.excess().to_bits()).max())
    };
    (0..settings.len()).min_by_key(|at| rank(&settings[*at])).unwrap_or(0)
}
