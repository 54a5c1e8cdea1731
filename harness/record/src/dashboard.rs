//! What a run found out about dashboards, and about rows that are held back.

use std::collections::BTreeMap;

use dwellbench_checker::Tally;
use dwellbench_proto::{MaxAge, Span};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Distribution;

/// Queries that ran beside the load, in an open loop.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Dashboard {
    /// Each asks for every tile.
    pub viewers: usize,
    /// How often they do, in wall time.
    pub refresh: Span,
    /// In the scenario's order.
    pub tiles: Vec<Tile>,
}

/// One tile's queries. Each that came due was answered, timed out or is unanswered.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Tile {
    /// Such as `levels`.
    pub name: String,
    /// How stale a view it accepts.
    pub reads: MaxAge,
    /// Queries that came due.
    pub asked: u64,
    /// Those that had no whole answer within the timeout.
    pub timeouts: u64,
    /// Those that were refused, or lost with their connection.
    pub unanswered: u64,
    /// Why the first of these was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_failure: Option<String>,
    /// Answers for which rows that were not materialized had to be merged in.
    pub slow_path: u64,
    /// In all answers together.
    pub rows: u64,
    /// Answers over the wall time until the last query had ended.
    pub queries_per_s: f64,
    /// Per answer, from when its query was due until its last row.
    pub latency_us: Distribution,
    /// Per answer, in fleet time: how far it was behind the rows that had been acked.
    pub staleness_us: Distribution,
    /// How a sample of the answers compares with the model.
    pub check: Tally,
}

/// Of a pipeline with batching or materialization. Times are fleet time, one sample a row.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Freshness {
    /// By what closed them: `time`, `rows`, `bytes`, `memory` or `flush`.
    pub batches: BTreeMap<String, u64>,
    /// How often the delta was materialized.
    pub materializations: u64,
    /// From a row's arrival until fresh reads saw it.
    pub until_visible_us: Distribution,
    /// From a row's arrival until every read saw it, and the feed and the alerts.
    pub until_materialized_us: Distribution,
}
