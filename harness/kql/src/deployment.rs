//! How a pipeline gets into a database that may hold other things, and out of it again.

use dwellbench_files::{ColumnPath, SourceTable, Syntax};
use dwellbench_proto::{FleetTime, Pipeline, Span};

use crate::literal::string;
use crate::requests::{FUNCTIONS, MARKER, SOURCE, TABLES, VIEWS};
use crate::{Options, script};

/// The script that deploys a pipeline, and the one that undoes it.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Deployment {
    /// The names and the retention.
    pub options: Options,
    /// The rows come from this existing table. Without one, the script creates its own.
    pub source: Option<SourceTable>,
    /// The script alters what has its names, as that of an earlier deployment does. Otherwise it
    /// stops at the first name that is taken.
    pub updates: bool,
    /// The script also takes in the rows that reached the source within this time.
    pub backfill: Option<Span>,
    /// The lookback is counted on this column, and not from ingestion.
    pub lookback_column: Option<&'static str>,
    /// The rows have no event ids, so each is given a new one and none is a duplicate by its id.
    pub rows_lack_ids: bool,
}

impl Deployment {
    /// Returns the commented script.
    pub fn script(&self, pipeline: &Pipeline) -> String {
        script::render(pipeline, self)
    }

    /// Returns the names of all that the script creates, each before what it is built on.
    fn entities(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let unused = if self.source.is_some() { "Raw" } else { SOURCE };
        let kinds =
            [("materialized-view", &VIEWS[..]), ("function", &FUNCTIONS), ("table", &TABLES)];
        let all =
            kinds.into_iter().flat_map(|(kind, stems)| stems.iter().map(move |stem| (kind, *stem)));
        all.filter(move |(_, stem)| *stem != unused)
    }

    /// Returns the name that the script would create although the source has it.
    pub fn clash(&self) -> Option<String> {
        let source = self.source.as_ref()?.name().to_lowercase();
        let mut names = self.entities().map(|(_, stem)| self.options.prefix.bare(stem));
        names.find(|name| name.to_lowercase() == source)
    }

    /// Returns the script that drops what [`script`](Self::script) created.
    pub fn undo(&self) -> String {
        let name = |stem| self.options.prefix.quoted(stem);
        let own = self.entities().filter(|(_, stem)| *stem != MARKER).chain([("function", MARKER)]);
        let drops: Vec<_> =
            own.map(|(kind, stem)| format!(".drop {kind} {} ifexists", name(stem))).collect();
        format!(
            ".execute database script with (ThrowOnErrors = true) <|\n\
             // Removes a pipeline that dwellbench deployed, with all rows in its tables. A source\n\
             // table that was there before stays as it is.\n\n\
             // This fails, and so nothing is dropped, unless the deployment created all these names.\n\
             .alter function {} docstring \"This deployment is being removed.\"\n\n\
             // Stops the rows first.\n\
             .alter table {} policy update \"[]\"\n\n{}\n",
            name(MARKER),
            name("Routed"),
            drops.join("\n\n")
        )
    }
}

/// KQL, as it reads a source table.
pub(crate) struct Kql;

impl Syntax for Kql {
    fn cell(&self, ColumnPath { column, keys, .. }: &ColumnPath, _: bool) -> String {
        let column = format!("[{}]", string(column));
        if keys.is_empty() {
            return format!("tostring({column})");
        }
        let keys: Vec<_> = keys.iter().map(|key| format!("[{}]", string(key))).collect();
        format!("tostring(parse_json(tostring({column})){})", keys.concat())
    }

    fn compare_number(&self, text: &str, operator: &str, bound: f64) -> String {
        format!("todouble({text}) {operator} real({bound:?})")
    }

    fn compare_time(&self, text: &str, operator: &str, bound: FleetTime) -> String {
        let number = format!("todouble({text})");
        let units = [("1e11", "seconds"), ("1e14", "milliseconds"), ("1e17", "microseconds")];
        let counted = units.map(|(below, unit)| {
            format!("abs({number}) < {below}, unixtime_{unit}_todatetime({number}), ")
        });
        format!(
            "case(isnull({number}), todatetime({text}), {}unixtime_nanoseconds_todatetime({number})) \
             {operator} datetime({bound})",
            counted.concat()
        )
    }

    fn literal(&self, text: &str) -> String {
        string(text)
    }

    fn concat(&self, parts: &[String]) -> String {
        format!("strcat({})", parts.join(", "))
    }
}
