//! Timelines of single devices, for reports and for `explain`.
//!
//! A device is generated again or taken from the user's file, and the checker's model says what the
//! layers make of it.

mod history;
mod recorded;
mod values;

use dwellbench_checker::Verdict;
use dwellbench_record::{Examples, Run, Timeline};

pub use history::DeviceHistory;
pub use recorded::of_recording;

use crate::scenario::Scenario;

/// A run that failed has none: they would show the model's answers, and not the target's.
pub fn of_run(scenario: &Scenario, run: &Run) -> Vec<Timeline> {
    let fidelity = run.fidelity.as_ref().filter(|_| run.verdict != Verdict::Fail);
    fidelity.map(|found| of_examples(&scenario.as_it_ends(), &found.into())).unwrap_or_default()
}

/// The worst false change, the worst miss and a device that flaps, as far as there are any.
pub fn of_examples(scenario: &Scenario, examples: &Examples) -> Vec<Timeline> {
    let Examples { worst_false_change, worst_miss, worst_flapper, most_flaps } = examples;
    let of = |device: &str| Some(DeviceHistory::new(scenario, scenario.fleet.index_of(device)?));
    let timelines = [
        worst_false_change.as_ref().and_then(|worst| of(&worst.device)?.worst_false_change()),
        worst_miss.as_ref().and_then(|worst| of(&worst.device)?.worst_miss()),
        worst_flapper.as_ref().or(most_flaps.as_ref()).and_then(|(_, id)| of(id)?.busiest_flaps()),
    ];
    timelines.into_iter().flatten().collect()
}
