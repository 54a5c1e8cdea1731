//! Judges a simulated fleet, generating each device again as it goes.

use std::ops::Range;

use dwellbench_proto::{Pipeline, Span};
use dwellbench_simulator::{Fleet, History};

use crate::{
    Answers, AnswersByDevice, DeviceModel, Episode, Findings, Liberties, Life, RowTruth, Subject,
};

/// Judges what a target answered for a fleet. Any number of threads can share one.
///
/// The target is asked at the fleet's end, with the pipeline's dwell and no window. After the last
/// page, [`compare_totals`](crate::Conformance::compare_totals) completes the check.
#[derive(Clone, Debug)]
pub struct Checker {
    fleet: Fleet,
    pipeline: Pipeline,
    score_margin: Span,
    liberties: Liberties,
    fleet_lead: Span,
}

impl Checker {
    /// For a target that was sent all of `fleet` and shaped it by `pipeline`.
    pub fn new(fleet: &Fleet, pipeline: &Pipeline, score_margin: Span) -> Self {
        let (fleet, pipeline) = (fleet.clone(), pipeline.clone());
        Self {
            fleet,
            pipeline,
            score_margin,
            liberties: Liberties::default(),
            fleet_lead: Span::ZERO,
        }
    }

    /// For a target that takes these liberties. With a watermark, the fleet is generated once more
    /// to find its fastest clock.
    #[must_use]
    pub fn allowing(self, liberties: Liberties) -> Self {
        let (mut history, mut fleet_lead) = (History::default(), Span::ZERO);
        if liberties.watermark.is_some() {
            for index in 0..self.fleet.devices() {
                self.fleet.history(index, &mut history);
                let model = DeviceModel::new(history.rows(), &self.pipeline, self.fleet.end());
                fleet_lead = fleet_lead.max(model.lead());
            }
        }
        Self { liberties, fleet_lead, ..self }
    }

    /// Judges the devices with these indexes. An answer for any other device is a difference.
    pub fn check(&self, devices: Range<u32>, answers: &Answers) -> Findings {
        self.check_by_device(devices, answers.by_device())
    }

    /// Does the same for answers that may have kept rows and omissions.
    pub fn check_by_device(
        &self,
        devices: Range<u32>,
        mut answers: AnswersByDevice<'_>,
    ) -> Findings {
        let mut findings = Findings::default();
        let (groups, dwell) = (self.fleet.group_names().collect::<Vec<_>>(), self.pipeline.dwell());
        let (mut history, now) = (History::default(), self.fleet.end());
        for index in devices {
            self.fleet.history(index, &mut history);
            let subject = Subject {
                id: history.device_id(),
                group: groups[self.fleet.group_of(index)],
                dwell: dwell.of(history.device_id()),
                model: &DeviceModel::new(history.rows(), &self.pipeline, now)
                    .allowing(self.liberties, self.fleet_lead),
                life: Life::from(&history),
            };
            findings.judge(subject, now, self.score_margin, &mut answers);
        }
        findings.conformance.reject_rest(answers);
        findings
    }
}

impl<'a> From<&'a History> for Life<'a> {
    fn from(history: &'a History) -> Self {
        let episodes =
            history.episodes().map(|e| Episode { start: e.started_at, status: e.status });
        let rows = (0..history.len()).map(|row| history.truth(row));
        let rows =
            rows.map(|row| RowTruth { true_time: row.true_time, misreported: row.misreported });
        Self { episodes: episodes.collect(), rows: rows.collect() }
    }
}
