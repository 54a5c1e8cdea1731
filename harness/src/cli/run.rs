//! `dwellbench run`

use std::path::PathBuf;
use std::time::Duration;

use dwellbench_proto::Span;
use dwellbench_record::{Command, RESULT_FILE};
use dwellbench_report::REPORT_FILE;
use dwellbench_report::terminal;

use crate::analysis::timeline;
use crate::driver::faults;
use crate::error::{Error, Exit, Result};
use crate::experiments::run::{self, Experiment, Outcome};
use crate::interrupt::Interrupt;
use crate::out_dir::OutDir;
use crate::output;
use crate::runtime;
use crate::scenario::{BatchRows, Count, PipelineArgs, Rate, ScenarioArgs, Shards};
use crate::target::Address;
use crate::workers::AgentArgs;

pub(super) const CHANGES_FILE: &str = "changes.csv";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder for report.html, result.json and changes.csv [default: a new one in results/runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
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
    /// Threads that share the devices [default: the scenario's, else the engine's]
    #[arg(long, value_name = "N", help_heading = "Load")]
    shards: Option<Shards>,
    /// The most rows in one message [default: the scenario's, else 4096]
    #[arg(long, value_name = "N", help_heading = "Load")]
    batch_rows: Option<BatchRows>,
    #[arg(long, value_name = "URL", help_heading = "Load", default_value = "engine")]
    #[arg(
        help = "engine starts one; null only acks; or grpc://HOST:PORT, kafka://BROKERS, kusto://HOST/DB"
    )]
    target: Address,
    #[command(flatten)]
    agents: AgentArgs,
    /// Start the engine with this data folder, so that an ack means "on disk"
    #[arg(long, value_name = "DIR", help_heading = "Load", conflicts_with = "target")]
    data_dir: Option<PathBuf>,
    /// Leave the run's namespace in the data folder or the target, for trace, table and export
    #[arg(long, help_heading = "Load")]
    keep: bool,
    /// How long the target may leave a request unanswered
    #[arg(long, value_name = "D", help_heading = "Load", default_value = "30s")]
    #[arg(value_parser = patience)]
    timeout: Duration,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        runtime::on_this_thread(self.run())
    }

    async fn run(self) -> Result<Exit> {
        let interrupt = Interrupt::listen()?;
        let experiment = self.experiment()?;
        let (name, files) = (&experiment.scenario.name, [RESULT_FILE, REPORT_FILE, CHANGES_FILE]);
        let out = OutDir::given_or_new(self.out.as_deref(), name, &files)?;
        experiment.scenario.warn_about_margin(experiment.scenario.longest_dwell());

        let mut outcome = experiment.repeat(self.repeat.get(), &interrupt).await;
        outcome.run.timelines = timeline::of_run(&experiment.scenario, &outcome.run);
        conclude(outcome, &out)
    }

    pub(super) fn experiment(&self) -> Result<Experiment> {
        let mut scenario = self.scenario.load()?;
        self.pipeline.apply_to(&mut scenario)?;
        let load = &mut scenario.settings.load;
        load.rate = self.rate.unwrap_or(load.rate);
        load.shards = self.shards.or(load.shards);
        load.batch_rows = self.batch_rows.unwrap_or(load.batch_rows);
        let target = self.data_dir.clone().map_or_else(|| self.target.clone(), Address::Durable);
        if self.keep
            && !matches!(target, Address::Durable(_) | Address::Grpc(_) | Address::Kafka(_))
        {
            return Err(Error::input("--keep needs --data-dir, or a running engine as --target"));
        }
        if let Address::Kafka(url) = &target {
            url.admit(&scenario, self.keep)?;
        }
        if target.has_watermark() && self.repeat.get() > 1 {
            return Err(Error::input(
                "--repeat: a watermark would drop all rows of the second run",
            ));
        }
        faults::admit(&scenario, &target, self.timeout)?;
        scenario.warn_about_late_faults();
        if let Some(folder) = &self.data_dir {
            OutDir::prepare(folder, &[])?;
        }
        Ok(Experiment {
            device: self.device.as_deref().map(|id| run::find_device(&scenario, id)).transpose()?,
            scenario,
            source: self.scenario.scenario.clone(),
            agents: self.agents.aimed_at(&target)?,
            target,
            keep: self.keep,
            patience: self.timeout,
        })
    }
}

pub(super) fn patience(text: &str) -> Result<Duration> {
    let span: Span = text.parse().map_err(Error::input)?;
    let allowed = Span::from_millis(100)..=Span::from_hours(24);
    allowed.contains(&span).then(|| span.as_wall()).ok_or(Error::input("write from 100ms to 1d"))
}

/// Shows and saves what came of a run.
pub(super) fn conclude(
    Outcome { run, changes, stopped_by }: Outcome,
    out: &OutDir,
) -> Result<Exit> {
    match stopped_by {
        Some(refused @ Error::Input(_)) if run.load.delivery.batches == 0 => {
            return Err(refused);
        }
        Some(error) => output::error(error),
        None => {}
    }
    let exit = run.verdict.into();
    output::print(terminal::run::summary(&run));
    out.write_result_and_report(Command::Run(Box::new(run)))?;
    match changes {
        Some(changes) => {
            dwellbench_files::write_results(out.path(), &changes).map_err(Error::input)?;
        }
        None => out.remove_stale(CHANGES_FILE)?,
    }
    output::print(format_args!(
        "\nSaved in {}: open {REPORT_FILE}",
        terminal::harmless(out.path().display())
    ));
    Ok(exit)
}
