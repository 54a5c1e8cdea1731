//! Writes a dwellbench pipeline as SQL for `DuckDB`, `PostgreSQL` and `ClickHouse`.
//!
//! The script's text is `templates/pipeline.sql`. All its times are microseconds since 1970 until a
//! result is shown, so that the three dialects share their arithmetic.

mod dialect;
mod rules;
mod script;

use dwellbench_files::SourceTable;
use dwellbench_proto::Pipeline;

pub use dialect::Dialect;

/// `PostgreSQL` cuts a name at 63 bytes, and the rest of a name needs room too.
const MAX_PREFIX_BYTES: usize = 50;
/// Each stands before what it is built on.
const VIEWS: [&str; 4] = ["rollup", "current", "kept", "routed"];

/// The script that deploys a pipeline, and the one that undoes it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Deployment {
    dialect: Dialect,
    prefix: String,
    /// The rows come from this existing table. Without one, the script creates its own.
    pub source: Option<SourceTable>,
    /// The script replaces the views that have its names. Otherwise it fails if a name is taken.
    pub updates: bool,
    /// The rows of the script's own table will have no event ids, so each gets one.
    pub rows_lack_ids: bool,
}

impl Deployment {
    /// The `prefix` starts the name of every table, view and function.
    pub fn new(dialect: Dialect, prefix: &str) -> Result<Self, &'static str> {
        let is_plain = prefix.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let starts_well = prefix.starts_with(|c: char| c.is_ascii_alphabetic());
        if !(is_plain && starts_well && prefix.len() <= MAX_PREFIX_BYTES) {
            return Err("write a letter and then letters, digits or _, at most 50 in all");
        }
        Ok(Self {
            dialect,
            prefix: prefix.to_owned(),
            source: None,
            updates: false,
            rows_lack_ids: false,
        })
    }

    /// Returns the commented script.
    pub fn script(&self, pipeline: &Pipeline) -> String {
        script::render(pipeline, self)
    }

    /// Returns the name that the script would create although the source has it.
    pub fn clash(&self) -> Option<String> {
        let source = self.source.as_ref()?.name().rsplit('.').next()?;
        let mut names =
            VIEWS.iter().chain(&["changes"]).map(|stem| format!("{}{stem}", self.prefix));
        names.find(|name| name.eq_ignore_ascii_case(source))
    }

    /// Returns the script that drops what [`script`](Self::script) created.
    pub fn undo(&self) -> String {
        let function = match self.dialect {
            Dialect::DuckDb => "macro table",
            Dialect::PostgreSql => "function",
            Dialect::ClickHouse => "view",
        };
        let views = VIEWS.map(|stem| ("view", stem));
        let raw = self.source.is_none().then_some(("table", "raw"));
        let all = [(function, "changes")].into_iter().chain(views).chain(raw);
        let drops: Vec<_> =
            all.map(|(kind, stem)| format!("drop {kind} {}{stem};\n", self.prefix)).collect();
        let (begin, commit) =
            if self.dialect == Dialect::ClickHouse { ("", "") } else { ("begin;\n", "commit;\n") };
        format!(
            "-- Removes a pipeline that dwellbench deployed. A source table that was there before stays\n\
             -- as it is. The first statement fails unless the deployment ran to its end.\n\
             {begin}{}{commit}",
            drops.concat()
        )
    }
}
