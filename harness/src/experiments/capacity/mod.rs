//! The highest rate that a target sustains, and what a fleet needs of it.
//!
//! [`sizing`] chooses the fleet, [`search`] each rate and [`judge`] each outcome; all three are
//! pure. [`trials`] does as they say with the driver, and [`planner`] works from what was measured.

mod judge;
mod nodes;
mod planner;
mod search;
mod sizing;
mod steady;
mod storm;
mod trials;

use std::time::Duration;

use dwellbench_checker::Verdict;
use dwellbench_record::{Capacity, Needed};

pub use judge::Limits;
pub use steady::Steady;

use crate::driver::TargetSettings;
use crate::interrupt::Interrupt;
use crate::scenario::{Scenario, Shards};
use trials::Trials;

/// A long trial lasts so many short ones.
const SHORTS_IN_LONG: u32 = 4;
/// A search takes about so many short trials' time, with its fill, checks and long trials.
const SHORTS_IN_SEARCH: u32 = 70;
/// Latency must have had time to level off before the backlog is compared.
const LIMITS_IN_SHORT: u32 = 4;
/// The backlog is sampled every 10 ms, and each quarter of a trial needs a few samples.
pub const SHORTEST_TRIAL: Duration = Duration::from_millis(100);

/// What to find out.
#[derive(Debug)]
pub struct Request {
    pub scenario: Scenario,
    pub steady: Steady,
    pub target: TargetSettings,
    /// A search for each, in rising order. None leaves the number to the target.
    pub shards: Vec<Option<Shards>>,
    pub limits: Limits,
    /// What the target may take after a fill.
    pub room_bytes: u64,
    /// For everything together.
    pub time: Duration,
    /// The length of a short trial, if the user chose it.
    pub trial: Option<Duration>,
}

impl Request {
    /// Whatever goes wrong, there is a result that says how far it came.
    pub async fn measure(&self, interrupt: &Interrupt) -> Capacity {
        let settings = &self.scenario.settings;
        let mut result = Capacity {
            name: self.scenario.name.clone(),
            target: self.target.address.to_string(),
            devices: settings.fleet.devices,
            lookback: settings.pipeline.lookback,
            p99_limit_us: self.limits.p99.as_secs_f64() * 1e6,
            scenario: settings.to_json(),
            ..Capacity::default()
        };
        let (scope, outcome) = Box::pin(Trials::run(self, interrupt, &mut result)).await;
        scope.narrow(&mut result.conformance);
        result.remarks.not_judged = scope.not_judged(&result.conformance);
        if self.length(false) < self.limits.p99 {
            let note = "trials were shorter than --p99, so a rate may be only a burst that the target absorbs";
            result.remarks.notes.push(note.to_owned());
        }
        let mut findings = shortcomings(&result);
        findings.extend(outcome.err().map(|error| (Verdict::Inconclusive, error.to_string())));
        result.verdict =
            findings.iter().map(|(verdict, _)| *verdict).max().unwrap_or(Verdict::Pass);
        result.problems = findings.into_iter().map(|(_, problem)| problem).collect();
        result.plan = plan(&self.scenario, self.limits.node_bytes, &result);
        result
    }

    /// The `--time` that trials of this length call for.
    pub fn time_needed(&self) -> Duration {
        self.length(false).mul_f64(self.shards.len() as f64) * SHORTS_IN_SEARCH
    }

    fn time_per_search(&self) -> Duration {
        self.time.div_f64(self.shards.len() as f64)
    }

    fn length(&self, long: bool) -> Duration {
        let least = SHORTEST_TRIAL.max(self.limits.p99 * LIMITS_IN_SHORT);
        let short = self.trial.unwrap_or(least.max(self.time_per_search() / SHORTS_IN_SEARCH));
        if long { short * SHORTS_IN_LONG } else { short }
    }
}

/// Answers the scenario's `[plan]` from what was measured, for nodes of so much memory.
pub fn plan(scenario: &Scenario, node_bytes: Option<u64>, measured: &Capacity) -> Option<Needed> {
    planner::plan(scenario.question(node_bytes), measured, &scenario.settings)
}

/// What keeps a result from passing.
fn shortcomings(result: &Capacity) -> Vec<(Verdict, String)> {
    let mut found = Vec::new();
    found.extend(trials::first_difference(&result.conformance).map(|wrong| (Verdict::Fail, wrong)));
    for search in &result.searches {
        let with = dwellbench_report::capacity_words::with_shards(search);
        match (search.last_pass, &search.reason) {
            (None, Some(reason)) => {
                // A harness that cannot meet the limit itself has shown nothing about the target.
                let verdict =
                    if search.is_lower_bound() { Verdict::Inconclusive } else { Verdict::Fail };
                found.push((verdict, format!("no rate passed{with}: {reason}")));
            }
            _ if search.confirmed => {}
            _ => found.push((
                Verdict::Inconclusive,
                format!("no rate was confirmed{with}; --time allows more trials"),
            )),
        }
    }
    let layers = result.conformance.layers.iter();
    let unchecked = layers
        .filter(|(layer, tally)| tally.devices == 0 && !result.remarks.not_judged.contains(layer));
    let unchecked: Vec<_> = unchecked.map(|(layer, _)| layer.name()).collect();
    if !unchecked.is_empty() && !result.searches.is_empty() {
        found.push((Verdict::Inconclusive, format!("not checked: {}", unchecked.join(", "))));
    }
    found
}
