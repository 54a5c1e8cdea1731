//! The fidelity figures of any part of a fleet.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Spread;

const MICROS_PER_DAY: f64 = 86_400e6;

/// What the settings cost, against what really happened.
///
/// Serialized, it also has `miss_rate`, `time_wrong`, `time_blank` and `device_days`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Self", default)]
#[schemars(extend("allOf" = [schemars::schema_for!(Derived)]))]
pub struct Figures {
    /// Kept rows beyond the first of one reading.
    pub leaked_duplicates: u64,
    /// Readings that were dropped as duplicates and never kept.
    pub lost_readings: u64,
    /// Episodes during which a result row with their status was read.
    pub true_changes: u64,
    /// Episodes whose status the output showed already.
    pub absorbed_changes: u64,
    /// Episodes that no kept row reported.
    pub unseen_changes: u64,
    /// Episodes that were reported, and are not in the output.
    pub missed_changes: u64,
    /// Changes to another status than the true one.
    pub false_changes: u64,
    /// Misreported rows that the feed settled and the final answer lacks; none without a feed.
    pub phantom_changes: Option<u64>,
    /// Messages of the feed that took a row back; none without a feed.
    pub retractions: Option<u64>,
    /// The device-time that was judged.
    pub judged_us: u64,
    /// The part of it in which the output showed another status than the true one.
    pub wrong_us: u64,
    /// The part of it before a device's first result row, in which the output showed nothing.
    pub blank_us: u64,
    /// Of true changes: how far `changed_at` is from the episode's start, either way.
    pub timing_error: Spread,
    /// Of true changes: how long after the episode's start the feed first settled it.
    pub detection_delay: Spread,
}

impl Figures {
    /// Missed plus unseen changes, over those plus true ones; none if there are none of these.
    pub fn miss_rate(&self) -> Option<f64> {
        let not_found = self.missed_changes + self.unseen_changes;
        share(not_found, not_found + self.true_changes)
    }

    /// The share of device-time in which the output showed another status than the true one;
    /// none if it never showed any.
    pub fn time_wrong(&self) -> Option<f64> {
        share(self.wrong_us, self.judged_us).filter(|_| self.blank_us < self.judged_us)
    }

    /// The share of device-time in which the output showed no status yet.
    pub fn time_blank(&self) -> Option<f64> {
        share(self.blank_us, self.judged_us)
    }

    /// The device-time that was judged, in days.
    pub fn device_days(&self) -> f64 {
        self.judged_us as f64 / MICROS_PER_DAY
    }

    /// Adds the figures of other devices.
    pub fn merge(&mut self, other: &Self) {
        let either = |a: Option<u64>, b: Option<u64>| a.into_iter().chain(b).reduce(|a, b| a + b);
        self.leaked_duplicates += other.leaked_duplicates;
        self.lost_readings += other.lost_readings;
        self.true_changes += other.true_changes;
        self.absorbed_changes += other.absorbed_changes;
        self.unseen_changes += other.unseen_changes;
        self.missed_changes += other.missed_changes;
        self.false_changes += other.false_changes;
        self.phantom_changes = either(self.phantom_changes, other.phantom_changes);
        self.retractions = either(self.retractions, other.retractions);
        self.add_time(other.judged_us, other.wrong_us, other.blank_us);
        self.timing_error.merge(&other.timing_error);
        self.detection_delay.merge(&other.detection_delay);
    }

    pub(super) fn add_time(&mut self, judged_us: u64, wrong_us: u64, blank_us: u64) {
        self.judged_us = self.judged_us.saturating_add(judged_us);
        self.wrong_us = self.wrong_us.saturating_add(wrong_us);
        self.blank_us = self.blank_us.saturating_add(blank_us);
    }
}

fn share(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// The figures that are written beside the counted ones.
#[derive(Serialize, JsonSchema)]
struct Derived {
    miss_rate: Option<f64>,
    time_wrong: Option<f64>,
    time_blank: Option<f64>,
    device_days: f64,
}

impl Serialize for Figures {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Written<'a> {
            #[serde(flatten)]
            derived: Derived,
            #[serde(flatten, serialize_with = "Figures::serialize")]
            counted: &'a Figures,
        }
        let derived = Derived {
            miss_rate: self.miss_rate(),
            time_wrong: self.time_wrong(),
            time_blank: self.time_blank(),
            device_days: self.device_days(),
        };
        let written = Written { derived, counted: self };
        written.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Figures {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::deserialize(deserializer)
    }
}
