//! `dwellbench export`: a pipeline's settings or its rows, for another system.

use std::fs;
use std::path::PathBuf;

use dwellbench_kql::{NamePrefix, Options};
use dwellbench_proto::{Pipeline, Span};

use crate::error::{Error, Exit, Result};
use crate::output;
use crate::scenario::{PipelineArgs, ScenarioArgs};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    format: Format,
}

#[derive(Debug, clap::Subcommand)]
enum Format {
    /// Write the KQL script that deploys the pipeline on Azure Data Explorer or a Fabric Eventhouse
    Kql(KqlArgs),
    /// Write a namespace's raw rows, changes and rollup as Parquet
    Parquet(super::export_parquet::Args),
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Deployment")]
struct KqlArgs {
    /// Where to write the script [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Starts the name of every table, view and function
    #[arg(long, value_name = "TEXT")]
    prefix: Option<NamePrefix>,
    /// How long rows are kept as they were sent
    #[arg(long, value_name = "D", default_value_t = Options::default().raw_retention)]
    raw_retention: Span,
    /// How much of what is queried stays in the hot cache
    #[arg(long, value_name = "D", default_value_t = Options::default().hot_cache)]
    hot_cache: Span,
    #[command(flatten, next_help_heading = None)]
    scenario: ScenarioArgs,
    #[command(flatten)]
    pipeline: PipelineArgs,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        match self.format {
            Format::Kql(kql) => kql.execute(),
            Format::Parquet(parquet) => crate::runtime::on_this_thread(parquet.execute()),
        }
    }
}

impl KqlArgs {
    fn execute(self) -> Result<Exit> {
        let Self { raw_retention, hot_cache, .. } = self;
        let scenario = self.scenario.load_with(&self.pipeline)?;
        let options = Options { prefix: self.prefix.unwrap_or_default(), raw_retention, hot_cache };
        warn_about_what_is_left_out(&scenario.settings.pipeline, &options);
        let script = dwellbench_kql::script(&scenario.settings.pipeline, &options);
        match self.out {
            Some(path) => fs::write(&path, script).map_err(|e| Error::file("write", &path, e))?,
            None => output::print(script.trim_end()),
        }
        Ok(Exit::Pass)
    }
}

fn warn_about_what_is_left_out(pipeline: &Pipeline, options: &Options) {
    let retention = &pipeline.retention;
    let has_other_raw = retention.raw.is_some_and(|raw| raw != options.raw_retention);
    let settings = [
        ("[pipeline.equipment]", pipeline.equipment.is_some()),
        ("[pipeline.tables]", !pipeline.tables.is_empty()),
        ("retention.tables", retention.tables != Pipeline::default().retention.tables),
        ("retention.raw; give --raw-retention", has_other_raw),
    ];
    for (setting, _) in settings.iter().filter(|(_, is_set)| *is_set) {
        output::warn(format_args!("the script leaves out {setting}"));
    }
}
