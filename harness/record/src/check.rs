//! The result of `check`.

use std::collections::BTreeMap;

use dwellbench_checker::{Fidelity, Layer, Tally, Verdict};
use dwellbench_proto::{Counts, FleetTime, Span};
use serde::{Deserialize, Serialize};

/// The tables that a user's pipeline made of some rows, against the rules.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    /// Of the tables that were handed in.
    pub verdict: Verdict,
    /// Of the scenario or the file.
    pub name: String,
    /// When the questions were asked.
    pub now: FleetTime,
    /// The lookback of the rules.
    pub lookback: Span,
    /// Their dwell, for devices that have none of their own.
    pub min_dwell: Span,
    /// How far the changes look back from `now`.
    pub window: Span,
    /// The rows by fate, as the rules have them.
    pub counts: Counts,
    /// One for each table that was handed in.
    pub layers: BTreeMap<Layer, Tally>,
    /// The likeliest for each table that is wrong, if any fits.
    pub causes: Vec<Cause>,
    /// The changes against what really happened, for a whole scenario.
    pub fidelity: Option<Fidelity>,
}

/// A pipeline that gives exactly the wrong rows that were handed in, for some devices.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cause {
    /// The table.
    pub layer: Layer,
    /// Such as `without the third pass`.
    pub pipeline: String,
    /// What to do.
    pub fix: String,
    /// For how many wrong devices it gives their rows.
    pub devices_matched: u64,
    /// How many were tried.
    pub devices_tried: u64,
}
