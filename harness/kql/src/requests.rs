//! What a run says to Kusto, beside the script.

use dwellbench_proto::{FleetTime, Span};

use crate::NamePrefix;
use crate::literal::{string, timespan};

/// The mapping that the script creates.
pub const MAPPING: &str = "RowJson";
/// This function is created once all other names are, and so shows that they are the script's.
pub(crate) const MARKER: &str = "Dwellbench";
/// This function reads an existing table, in place of `Raw`.
pub(crate) const SOURCE: &str = "SourceRows";
/// Each before what it is built on.
pub(crate) const VIEWS: [&str; 3] = ["Rollup", "Current", "Kept"];
pub(crate) const FUNCTIONS: [&str; 6] = [MARKER, "Flapping", "Changes", "Runs", "Route", SOURCE];
pub(crate) const TABLES: [&str; 5] = ["Quarantine", "Alarms", "Telemetry", "Routed", "Raw"];
/// Without it, Kusto cuts a result at 500,000 rows.
const WHOLE: &str = "set notruncation;";

/// The commands and queries for the names that a script with this prefix creates.
impl NamePrefix {
    /// Where rows are ingested.
    pub fn raw_table(&self) -> String {
        self.bare("Raw")
    }

    /// Nodes take minutes to learn of a new table by themselves, so their cache is cleared.
    pub fn allow_streaming(&self) -> Vec<String> {
        let allow =
            |table| format!(".alter table {} policy streamingingestion enable", self.quoted(table));
        let clear = format!(".clear table {} cache streamingingestion schema", self.quoted("Raw"));
        TABLES.map(allow).into_iter().chain([clear]).collect()
    }

    /// Drops them all.
    pub fn teardown(&self) -> String {
        let kinds =
            [("materialized-view", &VIEWS[..]), ("function", &FUNCTIONS), ("table", &TABLES)];
        let drops = kinds.into_iter().flat_map(|(kind, stems)| {
            let stems = stems.iter().filter(|stem| **stem != SOURCE);
            stems.map(move |stem| format!(".drop {kind} {} ifexists", self.quoted(stem)))
        });
        let drops = drops.collect::<Vec<_>>().join("\n\n");
        format!(".execute database script with (ContinueOnErrors = true) <|\n{drops}")
    }

    /// Without a dwell, each device has the script's.
    pub fn changes(&self, as_of: FleetTime, min_dwell: Option<Span>) -> String {
        let dwell = min_dwell.map(|dwell| format!(", min_dwell = {}", timespan(dwell)));
        let (name, dwell) = (self.quoted("Changes"), dwell.unwrap_or_default());
        format!("{WHOLE}\n{name}(as_of = datetime({as_of}){dwell})")
    }

    /// Of these devices, over all time.
    pub fn transitions(&self, as_of: FleetTime, devices: &[String]) -> String {
        let (name, devices) = (self.quoted("Flapping"), ids(devices));
        format!(
            "{WHOLE}\n{name}(threshold = 0, as_of = datetime({as_of}), window = timespan(null), \
             devices = {devices})"
        )
    }

    /// The rows of `Current` or `Rollup` for these devices.
    pub fn view(&self, stem: &str, devices: &[String]) -> String {
        format!("{WHOLE}\n{} | where device_id in ({})", self.quoted(stem), ids(devices))
    }
}

/// A user's query for changes, after the names that it may use.
pub fn own_query(query: &str, as_of: FleetTime, min_dwell: Span, run_tag: &str) -> String {
    let (min_dwell, run_tag) = (timespan(min_dwell), string(run_tag));
    format!(
        "{WHOLE}\nlet as_of = datetime({as_of});\nlet min_dwell = {min_dwell};\n\
         let run_tag = {run_tag};\n{query}"
    )
}

/// The start of a command that ingests the JSON Lines which follow it.
pub fn ingest_inline(table: &str, mapping: Option<&str>) -> String {
    let mapping = mapping.map(|name| format!(", ingestionMappingReference = {}", string(name)));
    let (table, mapping) = (string(table), mapping.unwrap_or_default());
    format!(".ingest inline into table [{table}] with (format = \"json\"{mapping}) <|\n")
}

fn ids(devices: &[String]) -> String {
    let ids: Vec<_> = devices.iter().map(|id| string(id)).collect();
    format!("dynamic([{}])", ids.join(", "))
}
