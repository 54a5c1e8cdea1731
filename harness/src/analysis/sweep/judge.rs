//! How a cell stands against the goals.

use dwellbench_record::{Finding, Standing};

use super::axes::longest_tested;
use super::bounds::{Clusters, Sample};
use super::goal::{Flaw, Goal};
use super::study::Study;
use super::tally::CellTally;
use super::{Axes, assumed};

/// A sweep that would have to grow by more than a million times is out of reach.
const MOST_DOUBLINGS: u32 = 20;
/// A figure sits on its limit if it is within this share of it, and deciding would take so many
/// times the evidence. The next sweep would find another figure, and so need another size.
const NEAR_LIMIT: f64 = 0.25;
const GROWTH_ON_LIMIT: u64 = 16;

#[derive(Clone, Copy, Debug)]
pub struct Judge<'a> {
    pub studies: &'a [Study<'a>],
    pub axes: &'a Axes,
    pub goals: &'a [Goal],
}

/// The devices that are held to the goals together: the group with this name, or all.
pub type Scope<'a> = Option<&'a str>;

/// One cell for one scope.
#[derive(Clone, Debug)]
pub struct Assessment {
    pub cell: usize,
    pub findings: Vec<Finding>,
    pub untested: bool,
    /// How many times the evidence would decide every goal; none if that is out of reach.
    pub growth: Option<u64>,
    on_limit: Option<usize>,
}

impl Assessment {
    pub fn standing(&self) -> Standing {
        let at_best = if self.untested { Standing::Inconclusive } else { Standing::Met };
        self.findings.iter().map(|finding| finding.standing).fold(at_best, Ord::max)
    }

    /// Returns a goal whose figure is too close to its limit for a larger sweep to decide it.
    pub fn on_its_limit(&self) -> Option<&Finding> {
        self.on_limit.map(|at| &self.findings[at])
    }

    /// Whether what was seen is within every limit, whatever the bounds say.
    pub fn is_promising(&self) -> bool {
        self.findings.iter().all(|finding| finding.estimate.is_none_or(|x| x <= finding.limit))
    }
}

impl Judge<'_> {
    /// A goal must hold with every value of the varied setting.
    pub fn assess(&self, scope: Scope<'_>, cell: usize) -> Assessment {
        let (lookback, _) = self.axes.settings(cell);
        let durations = self.studies.iter().map(|s| s.variant.scenario.settings.fleet.duration);
        let untested = durations.map(longest_tested).any(|longest| lookback > longest);
        let mut assessment =
            Assessment { cell, findings: Vec::new(), untested, growth: Some(1), on_limit: None };
        for (index, goal) in self.goals.iter().enumerate() {
            let first = assessment.findings.len();
            for study in self.studies.iter().filter(|study| applies(goal, scope, study)) {
                let group = goal.group.as_deref().or(scope);
                let clusters = pooled(study, &study.tally.cells[cell], group, index);
                let sample = clusters.sample(goal.grain());
                let measured = sample.map(|sample| Measured::new(goal, sample, study));
                let growth = measured.and_then(Measured::growth);
                assessment.growth = assessment.growth.zip(growth).map(|(a, b)| a.max(b));
                let is_near = measured
                    .is_some_and(|it| (it.estimate() - it.limit).abs() <= NEAR_LIMIT * it.limit);
                if is_near && growth.is_none_or(|growth| growth >= GROWTH_ON_LIMIT) {
                    assessment.on_limit = Some(assessment.findings.len());
                }
                assessment.findings.push(finding(goal, scope, study, measured));
            }
            let scenario = &self.studies[0].variant.scenario;
            if assumed::weaken(scenario, goal, &mut assessment.findings[first..]) {
                assessment.growth = None;
            }
        }
        assessment
    }
}

/// A group is not held to another's goal, nor to detecting a status that it is never in.
fn applies(goal: &Goal, scope: Scope<'_>, study: &Study<'_>) -> bool {
    let Some(group) = scope else { return true };
    let is_of_real_states =
        !matches!(goal.flaw, Flaw::False | Flaw::Phantom | Flaw::Retracted | Flaw::Reported);
    let groups = &study.variant.scenario.settings.group;
    let lacks = |status: &String| {
        let own = groups.iter().find(|own| own.name == group);
        own.is_some_and(|own| own.states.keys().all(|state| state.trim().to_uppercase() != *status))
    };
    goal.group.as_ref().is_none_or(|named| named == group)
        && !(is_of_real_states && goal.status.as_ref().is_some_and(lacks))
}

/// The evidence on the goal with this index, from one group or from all.
fn pooled(study: &Study<'_>, cell: &CellTally, group: Scope<'_>, goal: usize) -> Clusters {
    let mut pooled = Clusters::default();
    for (index, name) in study.variant.scenario.fleet.group_names().enumerate() {
        if let Some(by_goal) = cell.evidence.get(&index)
            && group.is_none_or(|group| group == name)
        {
            pooled.merge(&by_goal[goal]);
        }
    }
    pooled
}

fn finding(goal: &Goal, scope: Scope<'_>, study: &Study<'_>, seen: Option<Measured>) -> Finding {
    let most = if goal.is_share() { 1.0 } else { f64::MAX };
    let bounds = seen.and_then(Measured::bounds);
    Finding {
        goal: goal.to_string(),
        group: scope.map(str::to_owned),
        value: study.variant.value.clone(),
        standing: seen.map_or(Standing::Inconclusive, Measured::standing),
        is_share: goal.is_share(),
        unit: goal.unit().to_owned(),
        limit: goal.allowed(),
        estimate: seen.map(Measured::estimate),
        lower: bounds.map(|[lower, _]| lower),
        upper: bounds.map(|[_, upper]| upper.min(most)),
    }
}

/// A sample beside its limit.
#[derive(Clone, Copy, Debug)]
struct Measured {
    sample: Sample,
    /// Turns the sample's ratio into the unit of the limit.
    scale: f64,
    limit: f64,
    /// The ratio is 1 plus a signed error, and the limit is on the size of that error.
    is_signed: bool,
    /// The bounds widen by this factor for the error of a fitted scenario.
    widening: f64,
}

impl Measured {
    fn new(goal: &Goal, sample: Sample, study: &Study<'_>) -> Self {
        let widening = assumed::widening(&study.variant.scenario, goal);
        let is_signed = goal.flaw == Flaw::TimeInStatus;
        Self {
            sample,
            scale: goal.scale(sample, study.seeds),
            limit: goal.allowed(),
            is_signed,
            widening,
        }
    }

    fn estimate(self) -> f64 {
        (self.sample.events * self.scale / self.sample.base - f64::from(self.is_signed)).abs()
    }

    fn bounds(self) -> Option<[f64; 2]> {
        let [lower, upper] = self.sample.bounds()?.map(|bound| bound * self.scale);
        let sizes = [(lower - 1.0).max(1.0 - upper).max(0.0), (upper - 1.0).max(1.0 - lower)];
        let [lower, upper] = if self.is_signed { sizes } else { [lower, upper] };
        Some([lower / self.widening, upper * self.widening])
    }

    /// No upper bound is zero, so a limit of zero asks only that none was seen.
    fn standing(self) -> Standing {
        match self.bounds() {
            _ if self.limit == 0.0 && self.estimate() > 0.0 => Standing::Broken,
            Some([_, upper]) if upper <= self.limit || self.limit == 0.0 => Standing::Met,
            Some([lower, _]) if lower > self.limit => Standing::Broken,
            _ => Standing::Inconclusive,
        }
    }

    /// The least power of two by which the sample must grow to be decided.
    fn growth(self) -> Option<u64> {
        (0..=MOST_DOUBLINGS).map(|doublings| 1 << doublings).find(|factor| {
            let grown = Self { sample: self.sample.grown(*factor as f64), ..self };
            grown.standing() != Standing::Inconclusive
        })
    }
}
