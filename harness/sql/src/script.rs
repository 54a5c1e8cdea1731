//! Fills in the script's template.

use askama::Template;
use dwellbench_files::{Field, SourceTable};
use dwellbench_proto::{Pipeline, Span};

use crate::rules::Rules;
use crate::{Deployment, Dialect};

/// A source's fields as text, in the order of [`Field`].
const TEXTS: [&str; 8] = [
    "sent_id",
    "device_id",
    "timestamp_text",
    "arrival_text",
    "sent_kind",
    "sent_status",
    "sensor",
    "value_text",
];

#[derive(Template)]
#[template(path = "pipeline.sql", escape = "none")]
struct Script<'a> {
    version: &'static str,
    pipeline: &'a Pipeline,
    rules: Rules<'a>,
    sql: Dialect,
    prefix: &'a str,
    source: Option<&'a SourceTable>,
    updates: bool,
    rows_lack_ids: bool,
}

pub fn render(pipeline: &Pipeline, deployment: &Deployment) -> String {
    let Deployment { dialect, ref prefix, ref source, updates, rows_lack_ids } = *deployment;
    let (version, rules) = (env!("CARGO_PKG_VERSION"), Rules { pipeline, dialect });
    Script {
        version,
        pipeline,
        rules,
        sql: dialect,
        prefix,
        source: source.as_ref(),
        updates,
        rows_lack_ids,
    }
    .to_string()
}

impl Script<'_> {
    fn create(&self) -> &'static str {
        if self.updates { "create or replace" } else { "create" }
    }

    fn has_ids(&self) -> bool {
        self.source.map_or(!self.rows_lack_ids, |source| source.has(Field::EventId))
    }

    fn has_arrivals(&self) -> bool {
        self.source.is_none_or(|source| source.has(Field::Arrival))
    }

    /// Returns the lookback in microseconds, unless every repeat of a key is a duplicate.
    fn lookback(&self) -> Option<i64> {
        let lookback = self.pipeline.lookback;
        (self.has_arrivals() && lookback != Span::UNLIMITED).then(|| lookback.micros())
    }

    /// Returns a query for each row that a record of the source gives, with every field as text.
    fn source_rows(&self, source: &SourceTable) -> String {
        let filter =
            source.condition(&self.sql).map(|it| format!(" where {it}")).unwrap_or_default();
        let query = |texts: [String; 8]| {
            let fields = TEXTS.iter().zip(texts).map(|(name, text)| format!("{text} as {name}"));
            let (fields, table) = (fields.collect::<Vec<_>>(), self.sql.table(source.name()));
            format!("select {}\n    from {table} as existing{filter}", fields.join(",\n        "))
        };
        source
            .rows(&self.sql)
            .into_iter()
            .map(query)
            .collect::<Vec<_>>()
            .join("\n    union all\n    ")
    }
}
