//! What stands beside a verdict without changing it.

use dwellbench_checker::Layer;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Cause;

/// What a reader of a `run` or a `capacity` should know beside its verdict.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Remarks {
    /// What the target says about its own figures.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The layers that the target does not answer, or that `--layers` left out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub not_judged: Vec<Layer>,
    /// The likeliest cause for each layer that is wrong, if any fits.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pub causes: Vec<Cause>,
    /// How often a device was checked while the load ran, if any was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checked_during_load: Option<u64>,
}

impl Remarks {
    /// Gathers the three.
    pub fn new(notes: Vec<String>, not_judged: Vec<Layer>, causes: Vec<Cause>) -> Self {
        Self { notes, not_judged, causes, checked_during_load: None }
    }

    /// Says whether the layer of this name counts in the verdict.
    pub fn judges(&self, layer: &str) -> bool {
        self.not_judged.iter().all(|other| other.name() != layer)
    }
}
