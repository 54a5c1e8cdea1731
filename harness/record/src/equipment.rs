//! What a run found out about watching equipment.

use std::collections::BTreeMap;

use dwellbench_checker::AlertScores;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Distribution;

/// Of a run whose pipeline watches equipment. Conformance is among the run's layers.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Equipment {
    /// By layer: its query over the whole fleet, timed after the load.
    pub queries: BTreeMap<String, TimedQuery>,
    /// Per alert, from when its instant of fleet time was due until it was heard.
    pub alert_latency_us: Distribution,
    /// How many alerts fired, by kind.
    pub alerts: BTreeMap<String, u64>,
    /// How many digests were sent.
    pub digests: u64,
    /// At the end of the run.
    pub outliers: Outliers,
    /// The alerts against what really happened.
    pub scores: AlertScores,
}

/// A query that was asked several times, one after another.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TimedQuery {
    /// The rows of its answer.
    pub rows: u64,
    /// Devices over the mean latency.
    pub devices_per_s: f64,
    /// From the request to the last row.
    pub latency_us: Distribution,
}

/// How many outliers there are, and how many that would be with nothing wrong.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Outliers {
    /// Series, one to a device and sensor, that have a deviation.
    pub tested: u64,
    /// Those with an outlier.
    pub found: u64,
    /// If all of them were pure normal noise.
    pub expected_by_chance: f64,
}
