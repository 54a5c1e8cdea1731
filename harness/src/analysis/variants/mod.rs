//! Pipelines that make the usual mistakes, put together from the engine's layers.
//!
//! The engine has no switch for any of them. `mistakes` measures them, and `check` looks for them
//! in a user's results.

mod device;
mod fleet_ids;
mod slips;

use dwellbench_proto::{FleetTime, Pipeline, Span};

pub use device::Variant;
pub use dwellbench_record::Mistake;
pub use fleet_ids::FleetIds;
pub use slips::{Retiming, Slip};

/// How a variant is put together. With no mistake it is the sound pipeline.
#[derive(Clone, Debug)]
pub struct Recipe {
    pub pipeline: Pipeline,
    pub mistake: Option<Mistake>,
    pub slip: Option<Slip>,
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
            mistake: None,
            slip: None,
            now,
            window: Span::UNLIMITED,
            batch: Self::USUAL_BATCH,
            narrow_bin: pipeline.bin,
        }
    }

    pub fn with(&self, mistake: Mistake) -> Self {
        Self { mistake: Some(mistake), ..self.clone() }
    }

    fn makes(&self, mistake: Mistake) -> bool {
        self.mistake == Some(mistake)
    }
}

/// Where the stretch of this width begins that a time falls in.
pub fn floor(time: FleetTime, width: Span) -> FleetTime {
    time - Span::from_micros(time.0.rem_euclid(width.micros()))
}
