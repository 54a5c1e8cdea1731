//! `dwellbench run`

use std::path::PathBuf;

use dwellbench_record::{Command, RESULT_FILE};
use dwellbench_report::{REPORT_FILE, terminal};

use super::target_args::{TargetArgs, memory_size};
use crate::analysis::timeline;
use crate::error::{Error, Exit, Result};
use crate::experiments::Outcome;
use crate::experiments::run::{self, Experiment};
use crate::interrupt::Interrupt;
use crate::out_dir::OutDir;
use crate::output;
use crate::pages::live::LiveView;
use crate::scenario::{Count, PipelineArgs, Rate, ScenarioArgs, Shards, Times};
use crate::workers::AgentArgs;

const CHANGES_FILE: &str = "changes.csv";
pub(super) const OUTPUTS: [&str; 3] = [RESULT_FILE, REPORT_FILE, CHANGES_FILE];

pub(super) const NO_SECOND_RUN: &str =
    "--repeat: a watermark would drop all rows of the second run";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder for report.html, result.json and changes.csv [default: a new one in results/runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Also print each layer's work, every latency, the rows' fates, the noise and the resources
    #[arg(long)]
    details: bool,
    /// Run so many times, and keep the timings of each
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: Count<1000>,
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// Send and check only this device of the fleet
    #[arg(long, value_name = "ID", help_heading = "Fleet", allow_hyphen_values = true)]
    device: Option<String>,
    #[command(flatten)]
    pipeline: PipelineArgs,
    /// The mean rows per second, such as 250k, or max [default: the scenario's, else max]
    #[arg(long, value_name = "EVENTS_PER_S|max", help_heading = "Load")]
    rate: Option<Rate>,
    /// So many times as fast as the fleet really sends, where 1 is real time
    #[arg(long, value_name = "TIMES", help_heading = "Load", conflicts_with = "rate")]
    speed: Option<Times>,
    /// Threads that share the devices [default: the scenario's, else the engine's]
    #[arg(long, value_name = "N", help_heading = "Load")]
    shards: Option<Shards>,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    agents: AgentArgs,
    /// Start the engine with this data folder, so that an ack means "on disk"
    #[arg(long, value_name = "DIR", help_heading = "Load", conflicts_with = "target")]
    data_dir: Option<PathBuf>,
    /// Leave the run's namespace in the data folder or the target, for trace, table and export
    #[arg(long, help_heading = "Load")]
    keep: bool,
    /// Refuse the run if it would take more memory than this [default: what is free]
    #[arg(long, value_name = "SIZE", help_heading = "Load", value_parser = memory_size)]
    memory: Option<u64>,
    /// Stop as soon as an answer is wrong, or a limit can no longer be kept
    #[arg(long, help_heading = "Watching")]
    fail_fast: bool,
}

impl Args {
    pub async fn execute(self) -> Result<Exit> {
        let interrupt = Interrupt::listen();
        let experiment = self.experiment()?;
        if self.target.preview(|| experiment.load_source())? {
            return Ok(Exit::Pass);
        }
        let scenario = &experiment.scenario;
        let out = OutDir::for_scenario(self.out.as_deref(), &scenario.name, &OUTPUTS, scenario)?;
        experiment.scenario.warn_about_margin(experiment.scenario.longest_dwell());

        let view = self.target.serve_figures(format!("run {}", scenario.name)).await?;
        let mut outcome = experiment.repeat(self.repeat.get(), &interrupt).await;
        outcome.run.timelines = timeline::of_run(&scenario.until(outcome.run.now), &outcome.run);
        conclude(outcome, &out, view.as_deref(), self.details).await
    }

    pub(super) fn experiment(&self) -> Result<Experiment> {
        let mut scenario = self.scenario.load_with(&self.pipeline)?;
        scenario.carry(self.target.carried());
        let load = &mut scenario.settings.load;
        match (self.rate, self.speed) {
            (Some(rate), _) => load.set_rate(rate),
            (_, Some(speed)) => load.set_speed(speed),
            (None, None) => {}
        }
        load.shards = self.shards.or(load.shards);
        load.batch_rows = self.target.batch_rows.unwrap_or(load.batch_rows);
        let mut target = self.target.settings(self.data_dir.as_deref());
        (target.agents, target.keep) = (self.agents.aimed_at(&target.address)?, self.keep);
        target.fail_fast = self.fail_fast;
        if target.address.has_watermark() && self.repeat.get() > 1 {
            return Err(Error::input(NO_SECOND_RUN));
        }
        let device =
            self.device.as_deref().map(|id| run::find_device(&scenario, id)).transpose()?;
        let experiment =
            Experiment { scenario, source: self.scenario.scenario.clone(), device, target };
        experiment.target.admit(&experiment.load_source())?;
        if !self.target.preview {
            experiment.target.admit_memory(&experiment.load_source(), self.memory)?;
        }
        experiment.scenario.warn_about_late_faults();
        if let Some(folder) = &self.data_dir {
            OutDir::prepare(folder, &[])?;
        }
        Ok(experiment)
    }
}

/// Shows and saves what came of a run.
pub(super) async fn conclude(
    Outcome { run, changes, stopped_by, .. }: Outcome,
    out: &OutDir,
    view: Option<&LiveView>,
    with_details: bool,
) -> Result<Exit> {
    match stopped_by {
        Some(refused @ Error::Input(_)) if run.load.delivery.batches == 0 => {
            return Err(refused);
        }
        Some(error) => output::error(error),
        None => {}
    }
    let exit = run.verdict.into();
    output::print(if with_details {
        terminal::run::summary(&run)
    } else {
        terminal::run::brief(&run)
    });
    let record = out.write_result_and_report(Command::Run(Box::new(run)))?;
    if let Some(changes) = changes {
        dwellbench_files::write_results(out.path(), &changes)?;
    } else {
        out.remove_stale(CHANGES_FILE)?;
    }
    let folder = terminal::harmless(out.path().display());
    output::print(format_args!("\nSaved in {folder}: open {REPORT_FILE} for all figures"));
    if let Some(view) = view {
        view.conclude(&record).await;
    }
    Ok(exit)
}
