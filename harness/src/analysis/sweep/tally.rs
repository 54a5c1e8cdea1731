//! What any set of devices adds up to in every cell. The order of merging does not matter.

use std::collections::BTreeMap;

use dwellbench_checker::{Fidelity, Spread};
use serde::{Deserialize, Serialize};

use super::bounds::Clusters;
use super::by_status::ByStatus;
use super::replay::{Answer, Deduplicated};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GridTally {
    pub rows: u64,
    pub resend_gaps: Spread,
    /// In the order of [`Axes`](super::Axes).
    pub cells: Vec<CellTally>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CellTally {
    pub kept: u64,
    pub duplicates: u64,
    pub ids_held: u64,
    pub dedup_bytes: u64,
    pub changes: u64,
    pub retractions: u64,
    pub vanished: u64,
    pub fidelity: Fidelity,
    #[serde(default)]
    pub by_status: ByStatus,
    /// By the index of the group, then for each goal.
    pub evidence: BTreeMap<usize, Vec<Clusters>>,
}

impl GridTally {
    pub fn new(cells: usize) -> Self {
        Self { rows: 0, resend_gaps: Spread::default(), cells: vec![CellTally::default(); cells] }
    }

    /// With other devices of the same grid.
    pub fn merge(mut self, other: Self) -> Self {
        self.rows += other.rows;
        self.resend_gaps.merge(&other.resend_gaps);
        self.cells.iter_mut().zip(other.cells).for_each(|(cell, other)| cell.merge(other));
        self
    }
}

impl CellTally {
    /// Adds what can be told of a device without its truth.
    pub fn count(&mut self, deduplicated: &Deduplicated, answer: &Answer<'_>) {
        self.kept += deduplicated.kept;
        self.duplicates += deduplicated.duplicates;
        self.ids_held += deduplicated.ids_held;
        self.dedup_bytes += deduplicated.bytes;
        self.changes += answer.changes.len().saturating_sub(1) as u64;
        self.vanished += u64::from(answer.has_status && answer.changes.is_empty());
        self.retractions += answer.feed.iter().filter(|message| message.retracted).count() as u64;
    }

    /// A group's evidence, for each of so many goals.
    pub fn evidence_mut(&mut self, group: usize, goals: usize) -> &mut [Clusters] {
        self.evidence.entry(group).or_insert_with(|| vec![Clusters::default(); goals])
    }

    fn merge(&mut self, other: Self) {
        self.kept += other.kept;
        self.duplicates += other.duplicates;
        self.ids_held += other.ids_held;
        self.dedup_bytes += other.dedup_bytes;
        self.changes += other.changes;
        self.retractions += other.retractions;
        self.vanished += other.vanished;
        self.fidelity.merge(other.fidelity);
        self.by_status.merge(&other.by_status);
        for (group, by_goal) in other.evidence {
            let own = self.evidence_mut(group, by_goal.len());
            own.iter_mut().zip(&by_goal).for_each(|(own, other)| own.merge(other));
        }
    }
}
