//! What came of a scenario's limits.

use dwellbench_checker::Verdict;
use serde::{Deserialize, Serialize};

/// One limit, held against a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LimitResult {
    /// The figure's keys in the result, joined by dots.
    pub figure: String,
    /// As the scenario states it, such as `<= 50ms`.
    pub limit: String,
    /// In the figure's own unit; none if it has no samples, or the run was cut short.
    pub value: Option<f64>,
    /// The same with its unit, such as `1.25 ms`. It is empty if there is none.
    pub found: String,
    /// Inconclusive without a value.
    pub verdict: Verdict,
}
