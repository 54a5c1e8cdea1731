//! Judges the tables that a user's own pipeline made of a scenario's or a file's rows.

mod causes;
mod input;
mod tables;

use dwellbench_checker::{
    Answers, Conformance, DeviceModel, Findings, Layer, Liberties, Question, Tally, Truth, Verdict,
};
use dwellbench_proto::{Fate, FleetTime, Pipeline, Span};
use dwellbench_record::{Cause, Check};
use dwellbench_simulator::History;
use rayon::prelude::*;

use self::input::Device;
pub use self::input::Given;
use self::tables::Handed;
pub use self::tables::TableArgs;
use crate::output::Progress;

/// What the pipeline was given, and what it was to do.
#[derive(Debug)]
pub struct Request {
    pub name: String,
    pub given: Given,
    pub pipeline: Pipeline,
    pub now: FleetTime,
    pub window: Span,
    pub liberties: Liberties,
    pub score_margin: Span,
}

/// What was found for some devices.
#[derive(Default)]
struct Judged {
    findings: Findings,
    /// Each device that has a difference in a table.
    wrong: Vec<(Layer, u32)>,
}

impl Request {
    pub fn judge(&self, handed: &Handed<'_>) -> Check {
        let (lead, progress) =
            (self.lead(), Progress::new("checking", self.given.devices().into()));
        let one = |history: &mut History, index| {
            progress.advance(1);
            self.judge_device(index, self.given.device(index, self.now, history), lead, handed)
        };
        let each = (0..self.given.devices()).into_par_iter().map_init(History::default, one);
        let Judged { mut findings, wrong } = each.reduce(Judged::default, |mut all, more| {
            all.findings.merge(more.findings);
            all.wrong.extend(more.wrong);
            all
        });
        for id in handed.devices().into_iter().filter(|id| self.given.index_of(id).is_none()) {
            let stranger = Device { id, rows: Vec::new(), truth: None };
            findings.merge(self.judge_device(0, stranger, lead, handed).findings);
        }
        let Findings { conformance: Conformance { mut layers, mut counts, .. }, fidelity } =
            findings;
        counts[Fate::Malformed] += self.given.strays();
        layers.retain(|layer, _| handed.layers().contains(layer));
        Check {
            verdict: layers.values().map(Tally::verdict).max().unwrap_or(Verdict::Inconclusive),
            name: self.name.clone(),
            now: self.now,
            lookback: self.pipeline.lookback,
            min_dwell: self.pipeline.min_dwell,
            window: self.window,
            counts,
            layers,
            causes: causes::find(self, handed, &wrong),
            fidelity: (fidelity.fleet.devices > 0).then_some(fidelity),
        }
    }

    /// Looks for the cause of a target's wrong answers among these devices.
    pub fn likely_causes(&self, ids: &[String], answers: &Answers) -> Vec<Cause> {
        let (handed, lead) = (Handed::from(answers), self.lead());
        let judge = |history: &mut History, index| {
            let device = self.given.device(index, self.now, history);
            self.judge_device(index, device, lead, &handed).wrong
        };
        let indexes = ids.par_iter().filter_map(|id| self.given.index_of(id));
        let wrong: Vec<_> = indexes.map_init(History::default, judge).flatten().collect();
        causes::find(self, &handed, &wrong)
    }

    /// Returns how far the fleet's fastest clock runs ahead, which a watermark follows.
    fn lead(&self) -> Span {
        let devices = if self.liberties.watermark.is_some() { self.given.devices() } else { 0 };
        let lead = |history: &mut History, index| {
            let rows = self.given.device(index, self.now, history).rows;
            DeviceModel::new(rows, &self.pipeline, self.now).lead()
        };
        (0..devices).into_par_iter().map_init(History::default, lead).max().unwrap_or(Span::ZERO)
    }

    fn judge_device(
        &self,
        index: u32,
        device: Device<'_>,
        lead: Span,
        handed: &Handed<'_>,
    ) -> Judged {
        let (Device { id, rows, truth }, now) = (device, self.now);
        let model = DeviceModel::new(rows, &self.pipeline, now).allowing(self.liberties, lead);
        let (dwell, window) =
            (self.pipeline.dwell().of(id), Some(self.window).filter(|it| *it != Span::UNLIMITED));
        let found = handed.of(id, &model.changes(now, dwell, window));
        let mut findings = Findings::default();
        if let (Some((group, life)), Some(changes), None) = (truth, &found.changes, window) {
            let truth = Truth::new(&model, life, now - self.score_margin);
            let scorer = truth.scorer_as_modelled();
            findings.fidelity.add(id, group, &scorer.score(dwell, changes, None));
        }
        let asked = Question { device: id, now, dwell, window };
        findings.conformance.compare_results(&model, asked, found);
        let wrong = findings.conformance.layers.iter().filter(|(_, tally)| tally.differences > 0);
        Judged { wrong: wrong.map(|(layer, _)| (*layer, index)).collect(), findings }
    }
}
