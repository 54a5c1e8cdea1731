//! `dwellbench plan`

use std::path::PathBuf;

use dwellbench_record::{Command, RESULT_FILE};
use dwellbench_report::{REPORT_FILE, terminal};
use serde::Deserialize;

use super::target_args::memory_size;
use crate::error::{Error, Exit, Result};
use crate::experiments::capacity;
use crate::out_dir::{OutDir, keep_apart, read_result, result_file};
use crate::output;
use crate::scenario::{PlanSettings, Scenario, Settings};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder that `capacity` wrote, or its result.json. A flag that is not given stays as it was
    #[arg(value_name = "DIR|FILE")]
    result: PathBuf,
    /// Write the result with the new plan, and its report, to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The memory of one node, such as 16GB
    #[arg(long, value_name = "SIZE", help_heading = "Plan", value_parser = memory_size)]
    memory: Option<u64>,
    #[command(flatten)]
    plan: PlanSettings,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        let file = result_file(&self.result);
        let refuse = |cause: &dyn std::fmt::Display| Error::file("plan from", &file, cause);
        let mut record = read_result(&file)?;
        let Command::Capacity(measured) = &mut record.command else {
            return Err(refuse(&"it is not a result of `dwellbench capacity`"));
        };
        let asked = measured.plan.as_ref().ok_or_else(|| refuse(&"it measured no fleet"))?.question;
        let mut settings = Settings::deserialize(&measured.scenario).map_err(|it| refuse(&it))?;
        settings.plan = self.plan.or(settings.plan);
        let scenario = Scenario::new(&measured.name, settings).map_err(|it| refuse(&it.message))?;
        measured.scenario = scenario.settings.to_json();
        measured.plan = capacity::plan(&scenario, self.memory.or(asked.node_bytes), measured);

        let exit = measured.verdict.into();
        output::print(terminal::capacity::of_capacity(measured));
        let Some(folder) = &self.out else { return Ok(exit) };
        keep_apart(&file, &folder.join(RESULT_FILE))?;
        OutDir::prepare(folder, &[RESULT_FILE, REPORT_FILE])?.write_record_and_report(&record)?;
        output::print(format_args!("\nSaved in {}", terminal::harmless(folder.display())));
        Ok(exit)
    }
}
