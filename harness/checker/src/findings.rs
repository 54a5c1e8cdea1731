//! Both answers about a run: its conformance and its fidelity.

use dwellbench_proto::{FleetTime, Span};
use serde::{Deserialize, Serialize};

use crate::{AnswersByDevice, Conformance, DeviceModel, Fidelity, Layer, Life, Question, Truth};

/// What was found for any set of devices.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Findings {
    /// Is the pipeline right?
    pub conformance: Conformance,
    /// Are the settings good? It has no devices unless changes were answered.
    pub fidelity: Fidelity,
}

/// One simulated device, as it is judged.
#[derive(Debug)]
pub struct Subject<'a> {
    /// The device's id.
    pub id: &'a str,
    /// The name of its group.
    pub group: &'a str,
    /// The dwell that the target was asked with.
    pub dwell: Span,
    /// What the target must answer.
    pub model: &'a DeviceModel<'a>,
    /// What really happened.
    pub life: Life<'a>,
}

impl Findings {
    /// Adds what was found for other devices. The order of merging does not matter.
    pub fn merge(&mut self, other: Self) {
        self.conformance.merge(other.conformance);
        self.fidelity.merge(other.fidelity);
    }

    /// Takes one device's rows out of `answers`, compares them with its model and scores them.
    pub fn judge(
        &mut self,
        Subject { id, group, dwell, model, life }: Subject<'_>,
        now: FleetTime,
        score_margin: Span,
        answers: &mut AnswersByDevice<'_>,
    ) {
        let found = answers.take(id);
        let asked = Question { device: id, now, dwell, window: None };
        self.conformance.compare_device(model, asked, &found);

        let Some(changes) = &found.changes else { return };
        let truth = Truth::new(model, life, now - score_margin);
        let scorer = truth.scorer_as_modelled();
        let score = scorer.score(dwell, changes, found.feed.as_deref());
        self.fidelity.add(id, group, &score);
        truth.resend_gaps().for_each(|gap| self.fidelity.resend_gap.record(gap));

        // For any other device the comparison has counted these already.
        if model.outruns_retention() {
            for change in &score.unresolved_changes {
                self.conformance.tally(Layer::Changes).differ(Some(id), None, Some(change));
            }
            for message in &score.unresolved_messages {
                self.conformance.tally(Layer::Feed).differ(Some(id), None, Some(message));
            }
        }
    }
}
