//! Judges what a target answered about the equipment of a simulated fleet.

use std::collections::HashMap;
use std::ops::Range;

use dwellbench_proto::{Equipment, Pipeline, Span, pb};
use dwellbench_simulator::{Fleet, History};
use serde::{Deserialize, Serialize};

use crate::{AlertScores, Conformance, DeviceModel, EquipmentAnswers, Life, Watched, WiderBins};

/// What was found about the equipment of any set of devices.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EquipmentFindings {
    /// Of the layers about equipment.
    pub conformance: Conformance,
    /// The alerts against what really happened.
    pub scores: AlertScores,
}

impl Default for EquipmentFindings {
    fn default() -> Self {
        Self { conformance: Conformance::of_equipment(), scores: AlertScores::default() }
    }
}

impl EquipmentFindings {
    /// Adds what was found for other devices.
    pub fn merge(&mut self, other: Self) {
        self.conformance.merge(other.conformance);
        self.scores.merge(&other.scores);
    }
}

/// A target's answers for a whole fleet, asked at its end with the pipeline's settings. Any number
/// of threads can share one.
#[derive(Debug)]
pub struct EquipmentChecker {
    /// All of it was sent.
    pub fleet: Fleet,
    /// What shaped it.
    pub pipeline: Pipeline,
    /// The device table by id, as it was from before the first row.
    pub table: HashMap<String, pb::DeviceInfo>,
    /// What was asked for wider bins.
    pub wider: WiderBins,
    /// So much of the end is too recent to judge.
    pub score_margin: Span,
    /// By device.
    pub answers: HashMap<String, EquipmentAnswers>,
}

impl EquipmentChecker {
    /// Judges the devices with these indexes.
    pub fn check(&self, devices: Range<u32>) -> EquipmentFindings {
        let (mut findings, mut history) = (EquipmentFindings::default(), History::default());
        let (settings, blank, now) =
            (self.settings(), EquipmentAnswers::default(), self.fleet.end());
        for index in devices {
            self.fleet.history(index, &mut history);
            let (id, model) =
                (history.device_id(), &DeviceModel::new(history.rows(), &self.pipeline, now));
            let device =
                Watched { id, model, listed: self.table.get(id), settings: &settings, now };
            let found = self.answers.get(id).unwrap_or(&blank);
            findings.conformance.compare_equipment(&device, self.wider, found);
            let (life, incidents) = (Life::from(&history), self.fleet.incidents(index));
            findings.scores.add(&device, &life, &incidents, &found.alerts, now - self.score_margin);
        }
        findings
    }

    /// Counts as extra whatever was answered for devices other than those that were `sent`.
    pub fn reject_rest(&self, sent: &Range<u32>) -> EquipmentFindings {
        let (mut findings, settings, now) =
            (EquipmentFindings::default(), self.settings(), self.fleet.end());
        let model = &DeviceModel::new([], &self.pipeline, now);
        for (id, found) in &self.answers {
            if !self.fleet.index_of(id).is_some_and(|index| sent.contains(&index)) {
                let device = Watched { id, model, listed: None, settings: &settings, now };
                findings.conformance.compare_equipment(&device, self.wider, found);
            }
        }
        findings.conformance.layers.values_mut().for_each(|tally| tally.devices = 0);
        findings
    }

    fn settings(&self) -> Equipment {
        self.pipeline.equipment.clone().unwrap_or_default()
    }
}
