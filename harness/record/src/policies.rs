//! What a run's injected failures cost, and what was derived again from raw.

use dwellbench_checker::Figures;
use dwellbench_proto::{Counts, Failure, View};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// There is one in a run with a failure or a backfill.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Policies {
    /// As they fell in this run.
    #[schemars(skip)]
    pub failures: Vec<Failure>,
    /// What the failures that are not transactional left, before any replay.
    pub gap: Option<Gap>,
    /// The views that were added after the load, and filled from raw.
    #[schemars(skip)]
    pub backfilled: Vec<View>,
}

/// The answers while rows were in raw alone.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Gap {
    /// With `policy_failed`.
    #[schemars(schema_with = "crate::run::counts_schema")]
    pub counts: Counts,
    /// Of the whole fleet.
    pub fidelity: Figures,
    /// A replay followed, and the rest of the result is from after it.
    pub mended: bool,
}
