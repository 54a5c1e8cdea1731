//! What a `capacity` measured of a target's growth, for the planner.

use serde::{Deserialize, Serialize};

/// How a target's cost grows with its fleet and with time. What was not measured is empty.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Growth {
    /// What rollups and changes gain for each device and day, while none of them expires.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub view_bytes_per_device_day: Option<f64>,
    /// For each fill: its devices, and the microseconds until one viewer had every tile.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refresh_us: Vec<(u32, f64)>,
}
