//! How long each table and view keeps and caches its rows.

use dwellbench_proto::{Pipeline, Span};

use crate::Options;
use crate::literal::DAY;

/// Kusto's own default retention, which stands for unlimited.
const CENTURY: Span = Span::from_hours(36_500 * 24);

/// The retention and caching policies of a table or view.
pub struct Store {
    pub kind: &'static str,
    pub name: &'static str,
    pub retention: Span,
    pub hot_cache: Span,
    /// The comment above the policies.
    pub reason: &'static str,
}

/// Every table and view of the script. What is read again stays a day at least, since a view's
/// source may not have zero retention and must outlast a stall in materialization.
pub fn stores(pipeline: &Pipeline, options: &Options) -> [Store; 8] {
    let store = |kind, name, retention: Span, hot_cache: Span, reason| {
        let retention = retention.min(CENTURY);
        Store { kind, name, retention, hot_cache: hot_cache.min(retention), reason }
    };
    let table = |name, retention, hot, reason| store("table", name, retention, hot, reason);
    let view = |name, retention: Span, hot, reason| {
        store("materialized-view", name, retention.max(DAY), hot, reason)
    };
    let Pipeline { lookback, retention, .. } = *pipeline;
    let Options { raw_retention: raw, hot_cache: hot, .. } = *options;
    [
        table("Raw", raw, Span::ZERO, "Kept only for replays, so not cached."),
        table("Routed", Span::ZERO, Span::ZERO, "Zero retention needs transactional policies."),
        table("Telemetry", raw.max(DAY), DAY, "Views read their newest rows here; never set 0."),
        table("Alarms", retention.changes.max(DAY), hot, "Alarms last as long as changes."),
        table("Quarantine", raw.max(DAY), hot, "Set-aside rows last as long as raw ones."),
        view(
            "Kept",
            retention.changes.max(lookback),
            hot.max(lookback),
            "Changes are read from here. Deduplication needs the whole lookback kept and cached.",
        ),
        view("Current", Span::UNLIMITED, Span::UNLIMITED, "One row a device, however silent."),
        view("Rollup", retention.rollup, hot, "Bins can outlast the rows behind them."),
    ]
}
