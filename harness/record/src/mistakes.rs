//! The result of `mistakes`.

use std::collections::BTreeMap;
use std::fmt;

use dwellbench_checker::{Difference, Figures, Layer, Results};
use dwellbench_proto::{FleetTime, Span};
use serde::{Deserialize, Serialize};

/// One fleet went through the sound pipeline, and through one pipeline for each usual mistake.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mistakes {
    /// The scenario's name.
    pub name: String,
    /// The scenario's end.
    pub now: FleetTime,
    /// The fleet's seed.
    pub seed: u64,
    /// How many devices there are.
    pub devices: u32,
    /// Of fleet time.
    pub duration: Span,
    /// The rows that were delivered.
    pub rows: u64,
    /// Of every pipeline.
    pub lookback: Span,
    /// Of every pipeline, for devices that have none of their own.
    pub min_dwell: Span,
    /// The arrivals that one ingestion batch spans.
    pub batch: Span,
    /// The width of the bins that are made of narrower ones.
    pub wide_bin: Span,
    /// The time between evaluations of the alert rule.
    pub evaluate_every: Span,
    /// The statuses that the rule alerts on.
    pub alert_statuses: Vec<String>,
    /// The rows in each of the sound pipeline's tables.
    pub sound_rows: BTreeMap<Layer, u64>,
    /// The sound pipeline against what really happened.
    pub sound_fidelity: Figures,
    /// In the order of the pipeline.
    pub mistakes: Vec<MistakeResult>,
    /// What the last of them takes.
    pub fleet_sort: FleetSort,
    /// The scenario with every default and flag filled in.
    pub scenario: serde_json::Value,
}

/// What one mistake did.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MistakeResult {
    /// Such as `no_third_pass`.
    pub name: String,
    /// The figure in which it shows most directly.
    pub cost: Cost,
    /// In each table, the rows that are missing, extra or different beside the sound pipeline's.
    pub wrong_rows: BTreeMap<Layer, u64>,
    /// One of them.
    pub example: Option<Difference>,
    /// Against what really happened, if it changes which rows are kept or are changes.
    pub fidelity: Option<Figures>,
}

/// One count, without and with a mistake.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cost {
    /// Such as `leaked_duplicates`.
    pub figure: String,
    /// In the sound pipeline.
    pub sound: u64,
    /// With the mistake.
    pub mistaken: u64,
}

/// One changes query over the whole fleet, on one thread.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct FleetSort {
    /// From each device's runs.
    pub per_device_s: f64,
    /// From one sort of all kept rows.
    pub sorted_s: f64,
    /// The rows that the sort moves.
    pub sorted_bytes: u64,
}

/// The usual mistakes, in the order of the pipeline and of [`Mistakes::mistakes`].
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mistake {
    DedupPerBatch,
    ChangesPerBatch,
    DedupOnIdAlone,
    NoThirdPass,
    RollupBeforeDedup,
    BinByArrival,
    MeanOfMeans,
    AlertEveryEvaluation,
    FleetSort,
}

/// It is written as `result.json` has it.
impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[doc(hidden)]
impl Mistake {
    /// A mean is wrong if it is off by more than the step to which values are rounded.
    pub const VISIBLE_ERROR: f64 = 0.1;

    pub const ALL: [Self; 9] = [
        Self::DedupPerBatch,
        Self::ChangesPerBatch,
        Self::DedupOnIdAlone,
        Self::NoThirdPass,
        Self::RollupBeforeDedup,
        Self::BinByArrival,
        Self::MeanOfMeans,
        Self::AlertEveryEvaluation,
        Self::FleetSort,
    ];

    /// What to do in its place.
    pub const fn fix(self) -> &'static str {
        match self {
            Self::DedupPerBatch => "Deduplicate in a view that remembers ids for the lookback.",
            Self::ChangesPerBatch => "Keep every reading, and find changes over all of a device's.",
            Self::DedupOnIdAlone => "Deduplicate on device_id and event_id together.",
            Self::NoThirdPass => "After dropping short runs, join equal neighbours again.",
            Self::RollupBeforeDedup => "Roll up the deduplicated rows.",
            Self::BinByArrival => "Bin by timestamp, and let a late row amend its bin.",
            Self::MeanOfMeans => "Weight each bin's mean by its count.",
            Self::AlertEveryEvaluation => "Send a message only on entering the condition.",
            Self::FleetSort => "Keep each device's runs as rows come in, and read those.",
        }
    }

    /// The tables whose rows it can alter in a variant of the pipeline.
    pub const fn layers(self) -> &'static [Layer] {
        match self {
            Self::DedupPerBatch | Self::DedupOnIdAlone => &Results::LAYERS,
            Self::ChangesPerBatch | Self::NoThirdPass => &[Layer::Changes],
            Self::RollupBeforeDedup | Self::BinByArrival | Self::MeanOfMeans => &[Layer::Rollup],
            Self::AlertEveryEvaluation | Self::FleetSort => &[],
        }
    }
}
