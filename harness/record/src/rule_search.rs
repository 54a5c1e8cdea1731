//! What `sweep --rules` found.

use dwellbench_proto::{DedupKey, Pipeline, Span};
use serde::{Deserialize, Serialize};

use crate::{Finding, Standing};

/// The result of a search among the further rules.
#[doc(hidden)]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RuleSearch {
    /// The figure that was minimized, such as "missed FAULT changes".
    pub minimized: String,
    /// So many rules were tried.
    pub tried: u64,
    /// They were tried on this data, such as "seed 1".
    pub searched_on: String,
    /// The figures of the steps are from this data, which the search did not see.
    pub confirmed_on: String,
    /// The first is the best plain dwell, and each later one adds a part to the one before.
    pub steps: Vec<RuleStep>,
    /// This is the index of the step that is recommended, or else of the most promising.
    pub pick: usize,
    /// Each key is at the lookback that suits it best. A file without ids or arrivals has none.
    pub dedup_keys: Vec<KeyCost>,
}

/// The best rule that has certain parts.
#[doc(hidden)]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RuleStep {
    /// This is the part that it adds, such as "damping".
    pub adds: String,
    /// This is the rule in one sentence.
    pub sentence: String,
    pub pipeline: Pipeline,
    pub standing: Standing,
    /// There is one for each goal.
    pub findings: Vec<Finding>,
    /// This is the figure that was minimized. Its limit means nothing.
    pub minimized: Finding,
    /// These two are per device-day, and count every status whatever the goals name.
    pub false_changes: Option<f64>,
    pub missed_changes: Option<f64>,
    /// The minimized figure is lower by this share than under the best simpler rule.
    pub gain: Option<f64>,
    /// Whether that is more than chance would give.
    pub is_clear: bool,
}

/// What deduplication gets wrong under one key.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct KeyCost {
    pub key: DedupKey,
    pub lookback: Span,
    pub leaked_duplicates: u64,
    pub lost_readings: u64,
    /// So many rows are malformed only because they have no id.
    pub rows_without_id: u64,
}
