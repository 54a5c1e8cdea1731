//! One stage of a load whose rate changes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Distribution, Percentiles};

/// A `[[load.stage]]`, or one part of a daily curve over all of its days.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Stage {
    /// Its number from 1, `rest` for what follows the last, or its time of day.
    pub name: String,
    /// Whether its rate moved in a straight line.
    pub ramp: bool,
    /// How long it ran.
    pub wall_s: f64,
    /// The mean of its setting over that time.
    pub asked_per_s: f64,
    /// The rows whose ack came in that time.
    pub rows_acked: u64,
    /// Those rows over that time.
    pub events_per_s: f64,
    /// Of the rows that were due in it, from then until their ack.
    pub ack_us: Percentiles,
    /// The same until queries saw them, if an ack does not mean that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub visible_us: Option<Percentiles>,
}

impl Stage {
    /// Makes one that has not begun.
    pub fn new(name: &str, ramp: bool) -> Self {
        Self {
            name: name.to_owned(),
            ramp,
            wall_s: 0.0,
            asked_per_s: 0.0,
            rows_acked: 0,
            events_per_s: 0.0,
            ack_us: Distribution::default().percentiles,
            visible_us: None,
        }
    }
}
