//! What the sender measured.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Distribution, Percentiles, Throughput};

/// One stretch of load, as the sender saw it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Load {
    /// From the first send to the last ack.
    pub throughput: Throughput,
    /// How long rows took.
    pub latency: Latency,
    /// How many were sent and acked.
    pub delivery: Delivery,
    /// Consecutive stretches of wall time, at most 200.
    pub series: Vec<Point>,
}

/// Every histogram has one sample per row.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Latency {
    /// Whether there was a rate. At `max` a row is due when it is sent.
    pub scheduled: bool,
    /// From when a row was due until its ack.
    pub ack_us: Distribution,
    /// From when its batch was first sent until its ack.
    pub send_to_ack_us: Distribution,
    /// From when a row was due until queries saw it, if an ack does not mean that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub visible_us: Option<Distribution>,
    /// Only on a schedule.
    pub lateness: Option<Lateness>,
}

/// More about [`Latency::visible_us`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct UntilVisible {
    /// Like [`Load::series`], but each row counts when it became visible and not when it was acked.
    pub series: Vec<Point>,
    /// One for each repeat, if there were several.
    pub samples: Vec<Percentiles>,
}

impl UntilVisible {
    /// Says whether nothing was measured.
    pub fn is_empty(&self) -> bool {
        self.series.is_empty() && self.samples.is_empty()
    }
}

/// How long after it was due a row's batch was sent, in two parts.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Lateness {
    /// Because the target had not acked earlier batches.
    pub held_back_us: Distribution,
    /// For reasons of the harness's own.
    pub generator_late_us: Distribution,
}

/// A row that was sent again counts once.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Delivery {
    /// Rows handed to the connection.
    pub rows_sent: u64,
    /// Rows that the target acked.
    pub rows_acked: u64,
    /// Rows that were sent and never acked.
    pub rows_unanswered: u64,
    /// Batches sent, those with only a clock included.
    pub batches: u64,
    /// How often the sender had to connect again.
    pub connections_lost: u64,
    /// Wall time in which the sender had as much unacked as it may.
    pub held_back_s: f64,
    /// The harness set the pace, so the target may be able to take more.
    pub generator_limited: bool,
}

/// The acks of one stretch of wall time.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "the percentiles are named after themselves")]
pub struct Point {
    /// When the stretch ends, counted from the start of the load.
    pub until_s: f64,
    /// Rows acked in it.
    pub rows_acked: u64,
    /// Those rows over its length.
    pub events_per_s: f64,
    pub p50_us: Option<f64>,
    pub p99_us: Option<f64>,
    pub max_us: Option<f64>,
    /// At its end, how long the oldest unacked batch had been due.
    pub backlog_s: f64,
}
