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
        let Self { conformance, fidelity } = self;
        let mut unresolved = Vec::new();
        conformance.compare_filled(model, asked, &found, answers.omissions(), |model, whole| {
            let Some(changes) = &whole.changes else { return };
            let truth = Truth::new(model, life, now - score_margin);
            let scorer = truth.scorer_as_modelled();
            let score = scorer.score(dwell, changes, whole.feed.as_deref());
            fidelity.add(id, group, &score);
            truth.resend_gaps().for_each(|gap| fidelity.resend_gap.record(gap));

            // For any other device the comparison has counted these already.
            if model.outruns_retention() {
                let (changes, messages) = (&score.unresolved_changes, &score.unresolved_messages);
                unresolved.extend(changes.iter().map(|row| (Layer::Changes, row.to_string())));
                unresolved.extend(messages.iter().map(|row| (Layer::Feed, row.to_string())));
            }
        });
        for (layer, row) in unresolved {
            conformance.tally(layer).differ(Some(id), None, Some(&row));
        }
    }
}
