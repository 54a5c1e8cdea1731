//! Sends the rows of a file to a target as load, and checks its answers. No truth is known, so
//! there is no fidelity.

use std::sync::Arc;

use dwellbench_checker::Verdict;
use serde_json::json;

use super::Outcome;
use crate::analysis::timeline;
use crate::driver::{self, Coverage, TargetSettings};
use crate::interrupt::Interrupt;
use crate::scenario::{LoadShape, Settings};
use crate::source::{LoadSource, RecordedLoad};

pub async fn play(
    load: Arc<RecordedLoad>,
    shape: &LoadShape,
    target: &TargetSettings,
    interrupt: &Interrupt,
) -> Outcome {
    let (recording, source) = (Arc::clone(&load.recording), LoadSource::Recorded(load));
    let seen =
        Box::pin(driver::drive(&source, target, shape, Coverage::Everything, interrupt)).await;
    let mut outcome = Outcome::new(&source, target, seen);
    let Settings { pipeline, load, .. } = source.settings();
    outcome.run.scenario = json!({ "pipeline": pipeline, "load": load });
    outcome.run.samples = vec![(&outcome.run).into()];
    // Timelines show the model's answers, which are the target's only if it passed.
    if outcome.run.verdict == Verdict::Pass {
        outcome.run.timelines = timeline::of_recording(&recording, pipeline);
    }
    outcome
}
