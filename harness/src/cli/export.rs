//! `dwellbench export`: a pipeline's settings or its rows, for another system.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use dwellbench_files::SourceTable;
use dwellbench_kql::{NamePrefix, Options};
use dwellbench_proto::{Pipeline, Span};
use dwellbench_report::terminal::harmless;
use dwellbench_sql::Dialect;

use crate::cli::export_rows::{self, Layout};
use crate::cli::input::{Input, InputArgs};
use crate::error::{Error, Exit, Result};
use crate::out_dir::{keep_all_apart, write_file};
use crate::output;
use crate::runtime::on_this_thread;
use crate::scenario::PipelineArgs;

const SOURCE_HELP: &str = "\
The pipeline is that of the scenario, or else the default one, with what the flags change.

With --source, the file options say which column of that table gives which field, as they do for
`shape`. If a FILE that was exported from the table is given, its columns map as they do there.
With a scenario, a field that no option names comes from the column of its own name; --column kind=
says that there is none.";

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    format: Format,
}

#[derive(Debug, clap::Subcommand)]
enum Format {
    /// Write the KQL script that deploys the pipeline on Azure Data Explorer or a Fabric Eventhouse
    Kql(Box<KqlArgs>),
    #[command(
        about = "Write the SQL script that deploys the pipeline on DuckDB, PostgreSQL or ClickHouse"
    )]
    Sql(Box<SqlArgs>),
    /// Write a namespace's raw rows, changes and rollup as Parquet
    Parquet(Box<export_rows::Args>),
    /// Write the same as three Delta tables
    Delta(Box<export_rows::Args>),
}

/// What both kinds of script take.
#[derive(Debug, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Deployment")]
struct ScriptArgs {
    /// Where to write the script, with the one that undoes it beside it [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Take the rows from this existing table, and leave it as it is [default: create one]
    #[arg(long, value_name = "TABLE", value_parser = table_name)]
    source: Option<String>,
    /// Alter an earlier deployment; without this, the script stops at a name that is taken
    #[arg(long)]
    update: bool,
    /// Write only the script that undoes the deployment
    #[arg(long)]
    undo: bool,
    #[command(flatten, next_help_heading = None)]
    input: InputArgs,
    #[command(flatten)]
    pipeline: PipelineArgs,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Deployment", after_help = SOURCE_HELP)]
struct KqlArgs {
    /// Starts the name of every table, view and function
    #[arg(long, value_name = "TEXT")]
    prefix: Option<NamePrefix>,
    /// Also take in the rows that reached the source within this time [default without D: all]
    #[arg(long, value_name = "D", requires = "source", num_args = 0..=1)]
    #[arg(default_missing_value = "unlimited")]
    backfill: Option<Span>,
    /// Count the lookback on this column, and not from ingestion; it cannot be changed later
    #[arg(long, value_name = "COLUMN", value_parser = LOOKBACK_COLUMNS)]
    lookback_column: Option<String>,
    /// How long rows are kept as they were sent
    #[arg(long, value_name = "D", default_value_t = Options::default().raw_retention)]
    raw_retention: Span,
    /// How much of what is queried stays in the hot cache
    #[arg(long, value_name = "D", default_value_t = Options::default().hot_cache)]
    hot_cache: Span,
    #[command(flatten)]
    script: ScriptArgs,
}

const LOOKBACK_COLUMNS: [&str; 2] = ["arrival", "timestamp"];

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Deployment", after_help = SOURCE_HELP)]
struct SqlArgs {
    /// The database that will run the script
    #[arg(long, value_name = "NAME", default_value = "duckdb", ignore_case = true)]
    #[arg(value_parser = dialects())]
    dialect: Dialect,
    /// Starts the name of every table, view and function
    #[arg(long, value_name = "TEXT", default_value = "dwellbench_")]
    prefix: String,
    #[command(flatten)]
    script: ScriptArgs,
}

fn dialects() -> impl TypedValueParser<Value = Dialect> {
    let postgres = clap::builder::PossibleValue::new("postgresql").alias("postgres");
    let names = PossibleValuesParser::new(["duckdb".into(), postgres, "clickhouse".into()]);
    names.map(|name| match name.to_lowercase().as_str() {
        "duckdb" => Dialect::DuckDb,
        "clickhouse" => Dialect::ClickHouse,
        _ => Dialect::PostgreSql,
    })
}

fn table_name(text: &str) -> Result<String, &'static str> {
    let is_name = !text.trim().is_empty() && !text.contains(char::is_control);
    is_name.then(|| text.to_owned()).ok_or("write the name of a table")
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        match self.format {
            Format::Kql(kql) => kql.execute(),
            Format::Sql(sql) => sql.execute(),
            Format::Parquet(rows) => on_this_thread(rows.execute(Layout::Parquet)),
            Format::Delta(rows) => on_this_thread(rows.execute(Layout::Delta)),
        }
    }
}

impl ScriptArgs {
    /// Returns the pipeline to deploy, and the existing table that it reads.
    fn load(&self) -> Result<(Pipeline, Option<SourceTable>)> {
        let (input, reading) = self.input.clone().resolve_for_table(self.source.is_some())?;
        let (pipeline, source) = match input {
            Input::Scenario(args) => {
                let scenario = args.load_with(&self.pipeline)?;
                keep_all_apart(scenario.inputs(), self.outputs())?;
                let (events, records) = reading.options(&[])?;
                let table = |name: &String| SourceTable::with_records(name, &events, &records);
                let source = self.source.as_ref().map(table);
                (scenario.settings.pipeline, source.transpose().map_err(Error::Input)?)
            }
            Input::Files(files) => {
                let name = self.source.as_ref().ok_or_else(|| {
                    Error::input(
                        "a file stands for the table that it came from; name that with --source",
                    )
                })?;
                let inputs = files.paths.iter().chain(&self.pipeline.rules.pipeline_file);
                keep_all_apart(inputs, self.outputs())?;
                let mut pipeline = Pipeline::default();
                self.pipeline.apply(&mut pipeline)?;
                let (events, records) = reading.options(&files.paths)?;
                let table =
                    SourceTable::like_with_records(name, &files.paths[0], &events, &records);
                (pipeline, Some(table?))
            }
        };
        if let Some(source) = &source {
            output::note(format_args!("The table {}:{}", source.name(), source.describe()));
            let needs_ids = pipeline.row_rules().iter().any(|(_, rules)| rules.dedup_key.has_id());
            if needs_ids && !source.has(dwellbench_files::Field::EventId) {
                output::warn(
                    "the table has no event ids, so the script drops no resend, whatever the \
                     lookback; name them with --column event_id=NAME, or give a --dedup-key",
                );
            }
            if let Some(flag) = reading.first_about_text() {
                output::warn(format_args!(
                    "the script leaves out --{flag}: it reads times of the database's own types, \
                     numbers from 1970 and ISO 8601, in UTC unless they name a zone, and numbers \
                     with a decimal point"
                ));
            }
        }
        Ok((pipeline, source))
    }

    /// Returns the file that was asked for, and that of the script which undoes it.
    fn outputs(&self) -> Vec<PathBuf> {
        let beside = |out: &Path| {
            let extension = out.extension().map(|it| format!(".{}", it.display()));
            out.with_extension(format!("undo{}", extension.unwrap_or_default()))
        };
        // Such as /dev/stdout.
        let is_special = |out: &Path| out.metadata().is_ok_and(|it| !it.is_file());
        let undo = self.out.as_deref().filter(|out| !self.undo && !is_special(out)).map(beside);
        self.out.clone().into_iter().chain(undo).collect()
    }

    fn write(&self, clash: Option<String>, script: &str, undo: &str) -> Result<Exit> {
        if let Some(name) = clash {
            return Err(Error::Input(format!(
                "the script would create {name}, which is the name of the source; give another --prefix"
            )));
        }
        let (texts, outputs) = ([if self.undo { undo } else { script }, undo], self.outputs());
        for (path, text) in outputs.iter().zip(texts) {
            write_file(path, text)?;
        }
        match &outputs[..] {
            [] => output::print(texts[0].trim_end()),
            [_, undo] => output::note(format_args!("To undo it: {}", harmless(undo.display()))),
            _ => {}
        }
        Ok(Exit::Pass)
    }
}

impl KqlArgs {
    fn execute(self) -> Result<Exit> {
        let Self { raw_retention, hot_cache, .. } = self;
        let (pipeline, source) = self.script.load()?;
        let has_other_raw = pipeline.retention.raw.is_some_and(|raw| raw != raw_retention);
        let has_batching = source.is_some() && pipeline.batching.is_some();
        warn_about_what_is_left_out(
            &pipeline,
            [
                ("retention.tables", pipeline.retention.tables != Span::UNLIMITED),
                ("retention.raw; give --raw-retention", has_other_raw),
                ("[pipeline.batching], since the source keeps its own", has_batching),
            ],
        );
        let mut kql = dwellbench_kql::Deployment::default();
        kql.options = Options { prefix: self.prefix.unwrap_or_default(), raw_retention, hot_cache };
        (kql.source, kql.updates, kql.backfill) = (source, self.script.update, self.backfill);
        kql.lookback_column =
            LOOKBACK_COLUMNS.into_iter().find(|name| self.lookback_column.as_deref() == Some(name));
        self.script.write(kql.clash(), &kql.script(&pipeline), &kql.undo())
    }
}

impl SqlArgs {
    fn execute(self) -> Result<Exit> {
        let sql = dwellbench_sql::Deployment::new(self.dialect, &self.prefix);
        let mut sql = sql.map_err(|advice| Error::Input(format!("--prefix: {advice}")))?;
        let (pipeline, source) = self.script.load()?;
        warn_about_what_is_left_out(
            &pipeline,
            [
                ("[pipeline.retention]", pipeline.retention != Pipeline::default().retention),
                ("[pipeline.batching]", pipeline.batching.is_some()),
                ("[pipeline.materialization]", pipeline.materialization.is_some()),
            ],
        );
        if source.as_ref().is_some_and(|source| !source.has(dwellbench_files::Field::Arrival)) {
            output::warn(
                "the table has no arrivals, so the script has no future check and drops every repeat \
                 of a key, whatever the lookback; name them with --column arrival=NAME, or use \
                 --dedup-key id+timestamp if ids are reused",
            );
        }
        (sql.source, sql.updates) = (source, self.script.update);
        self.script.write(sql.clash(), &sql.script(&pipeline), &sql.undo())
    }
}

/// Each of the `further` settings comes with whether it is set.
fn warn_about_what_is_left_out(pipeline: &Pipeline, further: [(&str, bool); 3]) {
    let settings = [
        ("[pipeline.equipment]", pipeline.equipment.is_some()),
        ("[pipeline.windows]", pipeline.windows.is_some()),
        ("[pipeline.tables]", !pipeline.tables.is_empty()),
    ];
    for (setting, _) in settings.iter().chain(&further).filter(|(_, is_set)| *is_set) {
        output::warn(format_args!("the script leaves out {setting}"));
    }
}
