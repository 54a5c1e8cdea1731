//! `sweep --rules`: a search among dwells by status, damping, deadbands and dedup keys.
//!
//! The [`keys`] are compared first. The [`search`] then tries thousands of rules on an [`outline`]
//! of some data, with and without a [`deadband`], and the [`ladder`] orders their parts. The best of
//! so many tries has been lucky, so an ordinary sweep of other data gives every figure that is shown.

pub(super) mod advice;
pub(super) mod aims;
pub(super) mod deadband;
pub(super) mod keys;
pub(super) mod ladder;
mod of_scenario;
pub(super) mod outline;
mod search;

use dwellbench_proto::{DedupKey, Pipeline, Span};
use dwellbench_record::{Estimates, RuleSearch, Sweep};

use self::deadband::Threshold;
pub use self::outline::damped;
use super::axes::given_or;
use super::goal::Goal;
use super::{Axes, Spans};
use crate::output;

const DWELL_SECONDS: [i64; 19] =
    [0, 2, 5, 10, 15, 20, 30, 45, 60, 75, 90, 105, 120, 150, 180, 240, 300, 420, 600];

/// What the user asks of a search, beside the goals.
#[derive(Clone, Copy)]
pub struct Wishes<'a> {
    pub minimize: &'a str,
    /// If there are any, the rules take their dwells from these.
    pub dwells: &'a [Spans],
    /// If the user named one, no other is tried.
    pub dedup_key: Option<DedupKey>,
}

/// The outcome of a search.
pub struct Found {
    /// This is a sweep of the pick alone, with the search's recommendation.
    pub sweep: Sweep,
    pub estimates: Option<Estimates>,
    pub search: RuleSearch,
}

impl Wishes<'_> {
    /// A dwell beyond the score margin would be charged with misses that are none.
    pub(super) fn dwells(&self, margin: Span) -> Vec<Span> {
        let usual = DWELL_SECONDS.map(Span::from_secs).into_iter().filter(|dwell| *dwell <= margin);
        Axes::of([], given_or(self.dwells, usual)).dwells
    }

    pub(super) fn keys(&self) -> Vec<DedupKey> {
        self.dedup_key.map_or_else(|| DedupKey::ALL.to_vec(), |key| vec![key])
    }
}

/// Returns the axes on which the keys are compared. Only a goal on copies can choose a lookback.
pub(super) fn key_axes(axes: &Axes, goals: &[Goal], pipeline: &Pipeline) -> Axes {
    let nearest = axes.settings(axes.nearest(pipeline.lookback, Span::ZERO)).0;
    let has_choice = goals.iter().any(Goal::is_of_copies);
    let lookbacks = axes.lookbacks.iter().copied().filter(|it| has_choice || *it == nearest);
    Axes::of(lookbacks, [pipeline.min_dwell])
}

/// Returns the pipeline without the rules that the search is to find.
pub(super) fn plain(given: &Pipeline) -> Pipeline {
    let mut plain = given.clone();
    if !given.rules.status_dwell.is_empty() || given.rules.damping.is_some() {
        output::warn("--rules finds its own dwells by status and damping, so yours are set aside");
    }
    plain.rules.status_dwell.clear();
    (plain.rules.damping, plain.rules.status_from) = (None, None);
    plain.rules_by_prefix.values_mut().for_each(|rules| rules.status_from = None);
    plain.rules_by_prefix.retain(|_, rules| !rules.is_empty());
    if plain.dwells().iter().count() > 1 {
        output::note("Groups with a dwell or damping of their own keep it under every rule.");
    }
    plain
}

/// Returns the pipelines with a status from a value that are worth a try, the user's own among them.
pub(super) fn deadbands(given: &Pipeline, plain: &Pipeline, found: &[Threshold]) -> Vec<Pipeline> {
    let mut own = plain.clone();
    own.rules.status_from.clone_from(&given.rules.status_from);
    own.rules_by_prefix.clone_from(&given.rules_by_prefix);
    let mut all = deadband::pipelines(plain, found);
    all.extend((own.row_rules() != plain.row_rules()).then_some(own));
    all
}
