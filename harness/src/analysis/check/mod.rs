//! Judges the tables that a user's own pipeline made of a scenario's or a file's rows.

mod causes;
mod columns;
mod handed;
mod input;
mod suspects;
mod tables;

use dwellbench_checker::{
    Conformance, DeviceModel, Findings, Layer, Liberties, Omissions, Question, Tally, Truth,
    Verdict,
};
use dwellbench_proto::{Fate, FleetTime, Pipeline, Span};
use dwellbench_record::{Cause, Check};
use rayon::prelude::*;

pub use self::handed::Handed;
pub use self::input::Given;
use self::input::{Device, Room};
pub use self::tables::TableArgs;
use crate::output::Progress;

const NOT_SCORED: &str = "Most of the changes have a time that no row has, so they were not scored against what really happened.";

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
    /// Of the changes that were scored, those that a kept row can have begun, less the others.
    resolved_balance: isize,
}

impl Request {
    /// Has the tables judged with whatever they leave out throughout.
    pub fn permit_omissions(&self, handed: &mut Handed<'_>) {
        let (mut sample, mut room) = (Conformance::default(), Room::default());
        for index in 0..self.given.devices().min(Omissions::SAMPLE_DEVICES) {
            let device = self.given.device(index, self.now, &mut room);
            sample.merge(self.judge_device(index, device, Span::ZERO, handed).findings.conformance);
        }
        handed.find_omissions(&sample);
    }

    /// Returns the result, and the notes that go with it.
    pub fn judge(&self, handed: &Handed<'_>) -> (Check, Vec<String>) {
        let (lead, progress) =
            (self.lead(), Progress::new("checking", self.given.devices().into()));
        let one = |room: &mut Room, index| {
            progress.advance(1);
            self.judge_device(index, self.given.device(index, self.now, room), lead, handed)
        };
        let each = (0..self.given.devices()).into_par_iter().map_init(Room::default, one);
        let Judged { mut findings, mut wrong, resolved_balance } =
            each.reduce(Judged::default, |mut all, more| {
                all.findings.merge(more.findings);
                all.wrong.extend(more.wrong);
                all.resolved_balance += more.resolved_balance;
                all
            });
        for id in handed.devices().into_iter().filter(|id| self.given.index_of(id).is_none()) {
            let stranger = Device { id, rows: Vec::new(), truth: None };
            findings.merge(self.judge_device(0, stranger, lead, handed).findings);
        }
        let mut notes = findings.conformance.conclude_omissions(handed.omissions);
        if resolved_balance < 0 {
            notes.push(NOT_SCORED.to_owned());
        }
        let Findings { conformance: Conformance { mut layers, mut counts, .. }, fidelity } =
            findings;
        counts[Fate::Malformed] += self.given.strays();
        layers.retain(|layer, _| handed.layers().contains(layer));
        wrong.retain(|(layer, _)| layers.get(layer).is_some_and(|tally| tally.differences > 0));
        let check = Check {
            verdict: layers.values().map(Tally::verdict).max().unwrap_or(Verdict::Inconclusive),
            name: self.name.clone(),
            now: self.now,
            lookback: self.pipeline.lookback,
            min_dwell: self.pipeline.min_dwell,
            window: self.window,
            counts,
            layers,
            causes: causes::find(
                self,
                handed,
                &(0..self.given.devices()).collect::<Vec<_>>(),
                &wrong,
            ),
            fidelity: (fidelity.fleet.devices > 0 && resolved_balance >= 0).then_some(fidelity),
        };
        (check, notes)
    }

    /// Looks for the cause of a target's wrong answers among these devices.
    pub fn likely_causes(&self, ids: &[String], handed: &Handed<'_>) -> Vec<Cause> {
        let lead = self.lead();
        let judge = |room: &mut Room, index| {
            let device = self.given.device(index, self.now, room);
            self.judge_device(index, device, lead, handed).wrong
        };
        let indexes: Vec<_> = ids.iter().filter_map(|id| self.given.index_of(id)).collect();
        let wrong: Vec<_> =
            indexes.par_iter().copied().map_init(Room::default, judge).flatten().collect();
        causes::find(self, handed, &indexes, &wrong)
    }

    /// Returns how far the fleet's fastest clock runs ahead, which a watermark follows.
    fn lead(&self) -> Span {
        let devices = if self.liberties.watermark.is_some() { self.given.devices() } else { 0 };
        let lead = |room: &mut Room, index| {
            let rows = self.given.device(index, self.now, room).rows;
            DeviceModel::new(rows, &self.pipeline, self.now).lead()
        };
        (0..devices).into_par_iter().map_init(Room::default, lead).max().unwrap_or(Span::ZERO)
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
        let (mut findings, mut resolved_balance) = (Findings::default(), 0);
        let Findings { conformance, fidelity } = &mut findings;
        let asked = Question { device: id, now, dwell, window };
        conformance.compare_results_with(
            &model,
            asked,
            found,
            handed.omissions,
            |model, changes| {
                if let (Some((group, life)), None) = (truth, window) {
                    let truth = Truth::new(model, life, now - self.score_margin);
                    let scorer = truth.scorer_as_modelled();
                    let score = scorer.score(dwell, changes, None);
                    fidelity.add(id, group, &score);
                    resolved_balance = score.rows.len().cast_signed()
                        - score.unresolved_changes.len().cast_signed();
                }
            },
        );
        let wrong = findings.conformance.layers.iter().filter(|(_, tally)| tally.differences > 0);
        Judged {
            wrong: wrong.map(|(layer, _)| (*layer, index)).collect(),
            findings,
            resolved_balance,
        }
    }
}
