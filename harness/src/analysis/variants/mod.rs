//! Pipelines that make the usual mistakes, put together from the engine's layers.
//!
//! The engine has no switch for any of them. `mistakes` measures them, and `check` looks for them
//! in a user's results.

mod device;
mod fleet_ids;

use dwellbench_checker::{Layer, Results};
use dwellbench_proto::{FleetTime, Pipeline, Span};

pub use device::Variant;
pub use fleet_ids::FleetIds;

/// In the order of the pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

impl Mistake {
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

    /// As `result.json` has it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::DedupPerBatch => "dedup_per_batch",
            Self::ChangesPerBatch => "changes_per_batch",
            Self::DedupOnIdAlone => "dedup_on_id_alone",
            Self::NoThirdPass => "no_third_pass",
            Self::RollupBeforeDedup => "rollup_before_dedup",
            Self::BinByArrival => "bin_by_arrival",
            Self::MeanOfMeans => "mean_of_means",
            Self::AlertEveryEvaluation => "alert_every_evaluation",
            Self::FleetSort => "fleet_sort",
        }
    }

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

    /// The tables whose rows it can alter in a [`Variant`].
    pub const fn layers(self) -> &'static [Layer] {
        match self {
            Self::DedupPerBatch | Self::DedupOnIdAlone => &Results::LAYERS,
            Self::ChangesPerBatch | Self::NoThirdPass => &[Layer::Changes],
            Self::RollupBeforeDedup | Self::BinByArrival | Self::MeanOfMeans => &[Layer::Rollup],
            Self::AlertEveryEvaluation | Self::FleetSort => &[],
        }
    }
}

/// How a variant is put together. With no mistake it is the sound pipeline.
#[derive(Clone, Debug)]
pub struct Recipe {
    pub pipeline: Pipeline,
    pub mistakes: Vec<Mistake>,
    pub now: FleetTime,
    pub window: Span,
    /// The rows that arrive within one such stretch of fleet time are one ingestion batch.
    pub batch: Span,
    /// The bins whose means [`Mistake::MeanOfMeans`] takes the mean of.
    pub narrow_bin: Span,
}

impl Recipe {
    /// Kusto's queued ingestion closes a batch after this.
    pub const USUAL_BATCH: Span = Span::from_mins(5);

    pub fn sound(pipeline: &Pipeline, now: FleetTime) -> Self {
        Self {
            pipeline: pipeline.clone(),
            mistakes: Vec::new(),
            now,
            window: Span::UNLIMITED,
            batch: Self::USUAL_BATCH,
            narrow_bin: pipeline.bin,
        }
    }

    pub fn with(&self, mistake: Mistake) -> Self {
        Self { mistakes: [&self.mistakes[..], &[mistake]].concat(), ..self.clone() }
    }

    fn makes(&self, mistake: Mistake) -> bool {
        self.mistakes.contains(&mistake)
    }
}

/// Where the stretch of this width begins that a time falls in.
pub fn floor(time: FleetTime, width: Span) -> FleetTime {
    time - Span::from_micros(time.0.rem_euclid(width.micros()))
}
