//! Fills in the script's template.

use askama::Template;
use dwellbench_proto::{Batching, MaxAge, Pipeline, Span};

use crate::literal::{DAY, json, list, string, timespan};
use crate::storage::{Store, stores};
use crate::{NamePrefix, Options};

/// A row's fields and their Kusto types.
const COLUMNS: [(&str, &str); 8] = [
    ("event_id", "string"),
    ("device_id", "string"),
    ("timestamp", "datetime"),
    ("arrival", "datetime"),
    ("kind", "string"),
    ("status", "string"),
    ("sensor", "string"),
    ("value", "real"),
];

#[derive(Template)]
#[template(path = "pipeline.kql", escape = "none")]
struct Script<'a> {
    version: &'static str,
    pipeline: &'a Pipeline,
    prefix: &'a NamePrefix,
    stores: &'a [Store],
}

/// An update policy: what `query` makes of new rows in `source` goes into `table`.
struct Policy {
    table: &'static str,
    source: String,
    query: String,
}

/// The commented script that deploys `pipeline` on an empty database, or updates it there.
pub fn script(pipeline: &Pipeline, options: &Options) -> String {
    let version = env!("CARGO_PKG_VERSION");
    let stores = &stores(pipeline, options);
    Script { version, pipeline, prefix: &options.prefix, stores }.to_string()
}

impl Script<'_> {
    fn name(&self, stem: &str) -> String {
        self.prefix.quoted(stem)
    }

    /// Kusto's `bin` counts from year 1 and ours from 1970, so they agree where a day divides evenly.
    fn bin(&self) -> String {
        let width = timespan(self.pipeline.bin);
        match DAY.micros().checked_rem(self.pipeline.bin.micros()) {
            Some(0) => format!("bin(timestamp, {width})"),
            _ => format!("bin_at(timestamp, {width}, datetime(1970-01-01))"),
        }
    }

    /// A view as the pipeline reads it. By its name alone it is always fresh.
    fn read(&self, view: &str) -> String {
        let name = string(&self.prefix.bare(view));
        match self.pipeline.materialization.unwrap_or_default().reads {
            MaxAge::FRESH => self.name(view),
            MaxAge::MATERIALIZED => format!("materialized_view({name})"),
            MaxAge(age) => format!("materialized_view({name}, {})", timespan(age)),
        }
    }

    /// The JSON of the ingestion batching policy, within the limits that Kusto documents.
    fn batching(&self) -> Option<String> {
        let Batching { time, bytes, .. } = self.pipeline.batching?;
        let seconds = (time.micros() / 1_000_000).clamp(10, 15 * 60);
        let time = format!("00:{:02}:{:02}", seconds / 60, seconds % 60);
        let megabytes = bytes.map_or(1000, |bytes| (bytes / 1_000_000).clamp(100, 1000));
        Some(format!(
            r#"{{"MaximumBatchingTimeSpan": "{time}", "MaximumRawDataSizeMB": {megabytes}}}"#
        ))
    }

    /// The last to fire comes first, so that rows sent during a deployment cannot end halfway.
    fn policies(&self) -> [Policy; 4] {
        let policy =
            |table, source, query| Policy { table, source: self.prefix.bare(source), query };
        let routed = |table, filter| {
            policy(table, "Routed", format!("{} | where {filter}", self.name("Routed")))
        };
        [
            routed("Telemetry", "fate == 'telemetry' | project-away fate"),
            routed("Alarms", "fate == 'alarms' | project-away fate"),
            routed("Quarantine", "fate in ('malformed', 'quarantined', 'unrecognised')"),
            policy("Routed", "Raw", format!("{}()", self.name("Route"))),
        ]
    }
}

/// A listed kind, as the script reads a row's.
fn clean_kind(kind: &str) -> String {
    if kind.is_empty() { "telemetry".to_owned() } else { kind.to_lowercase() }
}

/// The columns of a table of rows. `kind` is a keyword of KQL.
fn columns() -> String {
    let declare = |(name, kusto_type)| match name {
        "kind" => format!("['{name}']: {kusto_type}"),
        _ => format!("{name}: {kusto_type}"),
    };
    COLUMNS.map(declare).join(", ")
}
