//! Tells during a load that a limit is broken, whatever the remaining rows do.

use dwellbench_report::figure::RATE;

use crate::error::Result;
use crate::runtime;
use crate::scenario::limits::{self, Limit};
use crate::source::LoadSource;
use crate::workers::load::{Latencies, Reached};

/// The rows of a simulated fleet are estimated from a sample, so there may be some more.
const ROWS_MARGIN: f64 = 1.25;
/// Each percentile, and the share of all rows that may be slower.
const SLOWER: [(&str, f64); 5] =
    [("p50", 0.5), ("p90", 0.1), ("p99", 0.01), ("p999", 0.001), ("max", 0.0)];

/// It watches nothing by default.
#[derive(Default)]
pub struct LimitWatch {
    limits: Vec<Limit>,
    most_rows: f64,
}

impl LimitWatch {
    /// With `until_visible`, the target's ack does not mean that queries see the rows.
    pub async fn new(source: &LoadSource, until_visible: bool) -> Result<Self> {
        let limits = source.scenario().map(|scenario| limits::of(scenario, until_visible));
        let source = source.clone();
        let most_rows = runtime::blocking(move |_| ROWS_MARGIN * source.rows()).await?;
        Ok(Self { limits: limits.unwrap_or_default(), most_rows })
    }

    /// Returns the first limit that is broken: its place among the scenario's, and why it is.
    pub fn broken(&self, reached: &Reached) -> Option<(usize, String)> {
        let place = self.limits.iter().position(|limit| self.is_broken(limit, reached))?;
        let Limit { figure, text, .. } = &self.limits[place];
        Some((place, format!("{figure} can no longer be {text}")))
    }

    fn is_broken(&self, limit: &Limit, reached: &Reached) -> bool {
        let beyond = |latencies: Option<&Latencies>, percentile: &str| {
            let slower = SLOWER.iter().find(|(name, _)| *name == percentile);
            let (Some(latencies), Some((_, share))) = (latencies, slower) else { return false };
            let rows = latencies.beyond(limit.amount / 1e6);
            limit.is_ceiling() && rows as f64 > share * self.most_rows
        };
        match limit.figure.rsplit_once('.') {
            Some(("latency.ack_us", percentile)) => beyond(Some(&reached.ack), percentile),
            Some(("latency.visible_us", percentile)) => {
                beyond(reached.visible.as_ref(), percentile)
            }
            Some(("delivery", "connections_lost")) => {
                limit.is_ceiling() && reached.connections_lost as f64 > limit.amount
            }
            _ if limit.figure == RATE => {
                limit.is_floor() && self.most_rows < limit.amount * reached.elapsed.as_secs_f64()
            }
            _ => false,
        }
    }
}
