//! Fidelity: a pipeline's outputs against what really happened.
//!
//! The work is split by how often a sweep needs it: a [`Truth`] per device, a [`Scorer`] per
//! lookback and a [`Score`] per dwell, which a [`Fidelity`] adds up over the fleet.

mod alerts;
mod figures;
mod resolve;
mod score;
mod spread;
mod summary;
mod truth;

pub use alerts::{AlertScore, AlertScores};
pub use figures::Figures;
pub use score::{Outcome, Score, ScoredEpisode, ScoredRow, Scorer};
pub use spread::Spread;
pub use summary::{Breakdown, Example, Fidelity};
pub use truth::{Episode, Life, RowTruth, Truth};
