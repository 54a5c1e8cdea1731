//! Fills in the script's template.

use askama::Template;
use dwellbench_files::{Field, SourceTable};
use dwellbench_proto::{Batching, MaxAge, Pipeline, Span};

use crate::deployment::Kql;
use crate::literal::{DAY, json, list, string, timespan};
use crate::requests::{MARKER, SOURCE};
use crate::storage::{Store, stores};
use crate::{Deployment, NamePrefix, Options, rules};

/// A row's fields and their Kusto types, in the order of [`Field`].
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
    deployment: &'a Deployment,
    prefix: &'a NamePrefix,
    stores: &'a [Store],
}

/// An update policy: what `query` makes of new rows in `source` goes into `table`.
struct Policy {
    table: &'static str,
    source: String,
    query: String,
    is_transactional: bool,
}

/// The commented script that deploys `pipeline` on an empty database, or updates it there. It alters
/// whatever has its names; a [`Deployment`] is for a database that holds other things.
pub fn script(pipeline: &Pipeline, options: &Options) -> String {
    Deployment { options: options.clone(), updates: true, ..Deployment::default() }.script(pipeline)
}

pub(crate) fn render(pipeline: &Pipeline, deployment: &Deployment) -> String {
    let (version, options) = (env!("CARGO_PKG_VERSION"), &deployment.options);
    let all = stores(pipeline, options);
    // The first is that of `Raw`, which an existing source replaces.
    let stores = &all[usize::from(deployment.source.is_some())..];
    Script { version, pipeline, deployment, prefix: &options.prefix, stores }.to_string()
}

impl Script<'_> {
    fn name(&self, stem: &str) -> String {
        self.prefix.quoted(stem)
    }

    /// Returns the command that creates a table of rows. `.create table` would pass over a table
    /// that exists, where `.set` fails.
    fn table(&self, stem: &str, more_columns: &str) -> String {
        let (name, columns) = (self.name(stem), columns() + more_columns);
        if self.deployment.updates {
            format!(".create-merge table {name} ({columns})")
        } else {
            format!(".set {name} <| datatable({columns}) []")
        }
    }

    /// Returns the verb that creates a function or a view, given the one for an update.
    fn create(&self, in_an_update: &'static str) -> &'static str {
        if self.deployment.updates { in_an_update } else { ".create" }
    }

    /// Returns the functions whose names no table may have. Kusto would let a function hide it.
    fn functions_to_probe(&self) -> Vec<String> {
        let all = ["Route", "Runs", "Changes", "Flapping"].into_iter();
        let all = all.chain(self.deployment.source.is_some().then_some(SOURCE));
        all.filter(|_| !self.deployment.updates).map(|stem| self.name(stem)).collect()
    }

    /// Returns a query for each row that a record of the source gives, with every field as text.
    fn source_rows(source: &SourceTable) -> Vec<String> {
        let filter = source.condition(&Kql).map(|it| format!(" | where {it}")).unwrap_or_default();
        let query = |mut texts: [String; 8]| {
            if !source.has(Field::Arrival) {
                "tostring(ingestion_time())".clone_into(&mut texts[Field::Arrival as usize]);
            }
            let fields = COLUMNS.iter().zip(texts);
            let fields = fields.map(|((name, _), text)| format!("\n        sent_{name} = {text}"));
            let fields = fields.collect::<Vec<_>>().join(",");
            format!("[{}]{filter} | project{fields}", string(source.name()))
        };
        source.rows(&Kql).into_iter().map(query).collect()
    }

    fn lacks_ids(&self) -> bool {
        let source = self.deployment.source.as_ref();
        self.deployment.rows_lack_ids || source.is_some_and(|source| !source.has(Field::EventId))
    }

    /// Returns the properties of the view that deduplicates, if it needs any.
    fn lookback(&self) -> Option<String> {
        let lookback = self.pipeline.lookback;
        let column =
            self.deployment.lookback_column.map(|it| format!(", lookback_column = {}", string(it)));
        (lookback != Span::ZERO && lookback != Span::UNLIMITED)
            .then(|| format!("lookback = {}{}", timespan(lookback), column.unwrap_or_default()))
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
        let seconds = (time.micros() / 1_000_000).clamp(10, 30 * 60);
        let time = format!("00:{:02}:{:02}", seconds / 60, seconds % 60);
        let megabytes = bytes.map_or(1024, |bytes| (bytes / 1_000_000).clamp(100, 4096));
        Some(format!(
            r#"{{"MaximumBatchingTimeSpan": "{time}", "MaximumRawDataSizeMB": {megabytes}}}"#
        ))
    }

    /// The last to fire comes first, so that rows sent during a deployment cannot end halfway.
    fn policies(&self) -> [Policy; 4] {
        let routed = |table, filter| Policy {
            table,
            source: self.prefix.bare("Routed"),
            query: format!("{} | where {filter}", self.name("Routed")),
            is_transactional: true,
        };
        let source = self.deployment.source.as_ref().map(|source| source.name().to_owned());
        [
            routed("Telemetry", "fate == 'telemetry' | project-away fate"),
            routed("Alarms", "fate == 'alarms' | project-away fate"),
            routed("Quarantine", "fate in ('malformed', 'quarantined', 'unrecognised')"),
            Policy {
                table: "Routed",
                is_transactional: source.is_none(),
                source: source.unwrap_or_else(|| self.prefix.bare("Raw")),
                query: format!("{}()", self.name("Route")),
            },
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
