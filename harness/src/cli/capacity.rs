//! `dwellbench capacity`

use std::path::PathBuf;
use std::time::Duration;

use dwellbench_proto::Span;
use dwellbench_record::{Command, RESULT_FILE};
use dwellbench_report::{REPORT_FILE, terminal};
use dwellbench_targets::Address;

use super::target_args::{TargetArgs, memory_size, wall_time};
use crate::error::{Error, Exit, Result};
use crate::experiments::capacity::{Limits, Request, SHORTEST_TRIAL, Steady};
use crate::interrupt::Interrupt;
use crate::machine;
use crate::out_dir::OutDir;
use crate::output::{self, format};
use crate::scenario::{PipelineArgs, PlanSettings, Scenario, ScenarioArgs, Shards};

/// A fill may take this share of the memory. The rest is for the harness, and for a wrong estimate.
const MEMORY_FOR_FILL: (u64, u64) = (2, 3);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder for result.json and report.html [default: a new one in results/runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// The time between a device's readings, in every group
    #[arg(long, value_name = "D", help_heading = "Fleet", allow_hyphen_values = true)]
    interval: Option<Span>,
    #[command(flatten)]
    pipeline: PipelineArgs,
    /// The limit on p99 latency, for rows until they are visible and for dashboard queries
    #[arg(long, value_name = "D", help_heading = "Trials", default_value = "100ms")]
    #[arg(value_parser = wall_time(Duration::from_micros(1)), allow_hyphen_values = true)]
    p99: Duration,
    /// Search for each of these [default: the scenario's, else for the engine 1, √cores and one per core]
    #[arg(long, value_name = "N,N,...", help_heading = "Trials", value_delimiter = ',')]
    shards: Vec<Shards>,
    #[command(flatten)]
    target: TargetArgs,
    /// Start the engine with this data folder, so that an ack means "on disk"
    #[arg(long, value_name = "DIR", help_heading = "Load", conflicts_with = "target")]
    data_dir: Option<PathBuf>,
    /// The memory of one node, such as 16GB [default: this machine's, if the target runs on it]
    #[arg(long, value_name = "SIZE", help_heading = "Trials", value_parser = memory_size)]
    memory: Option<u64>,
    /// Answer within about this time
    #[arg(long, value_name = "D", help_heading = "Trials", default_value = "3m")]
    #[arg(value_parser = wall_time(Duration::from_secs(1)), allow_hyphen_values = true)]
    time: Duration,
    /// The length of a short trial; a long one lasts four [default: as --time allows]
    #[arg(long, value_name = "D", help_heading = "Trials", allow_hyphen_values = true)]
    #[arg(value_parser = wall_time(SHORTEST_TRIAL))]
    trial: Option<Duration>,
    #[command(flatten)]
    plan: PlanSettings,
}

impl Args {
    pub async fn execute(self) -> Result<Exit> {
        let interrupt = Interrupt::listen();
        let request = self.request()?;
        if self.target.preview(|| request.scenario.clone().into())? {
            return Ok(Exit::Pass);
        }
        let label = format!("capacity-{}", request.scenario.name);
        let files = [RESULT_FILE, REPORT_FILE];
        let out = OutDir::for_scenario(self.out.as_deref(), &label, &files, &request.scenario)?;
        if request.time_needed() > request.time.mul_f64(1.5) {
            let needed = format::fleet(Span::from_secs_f64(request.time_needed().as_secs_f64()));
            output::warn(format_args!(
                "trials as long as --p99 or --trial asks for may not finish in time; try --time {needed}"
            ));
        }

        let view = self.target.serve_figures(format!("capacity {}", request.scenario.name)).await?;
        let result = request.measure(&interrupt).await;
        let exit = result.verdict.into();
        output::print(terminal::capacity::of_capacity(&result));
        let record = out.write_result_and_report(Command::Capacity(Box::new(result)))?;
        output::print(format_args!("\nSaved in {}", terminal::harmless(out.path().display())));
        if let Some(view) = view {
            view.conclude(&record).await;
        }
        Ok(exit)
    }

    fn request(&self) -> Result<Request> {
        let scenario = self.scenario()?;
        let target = self.target.settings(self.data_dir.as_deref());
        if let Some(folder) = &self.data_dir {
            OutDir::prepare(folder, &[])?;
        }
        let here = machine::memory();
        // Of another machine's memory nothing is known, so this one's bounds the fill.
        let (node_bytes, free_bytes) = match (self.memory, target.address.is_child()) {
            (Some(given), false) => (Some(given), given),
            (Some(given), true) => (Some(given), given.min(here.free_bytes)),
            (None, is_child) => (is_child.then_some(here.total_bytes), here.free_bytes),
        };
        Ok(Request {
            steady: Steady::new(&scenario)?,
            shards: self.shard_counts(&scenario, &target.address),
            scenario,
            target,
            limits: Limits { p99: self.p99, node_bytes },
            room_bytes: free_bytes / MEMORY_FOR_FILL.1 * MEMORY_FOR_FILL.0,
            time: self.time,
            trial: self.trial,
        })
    }

    fn scenario(&self) -> Result<Scenario> {
        let mut scenario = self.scenario.load_with(&self.pipeline)?;
        scenario.carry(self.target.carried());
        let settings = &mut scenario.settings;
        settings.plan = self.plan.or(settings.plan);
        settings.load.batch_rows = self.target.batch_rows.unwrap_or(settings.load.batch_rows);
        let Some(interval) = self.interval else { return Ok(scenario) };
        if settings.group.is_empty() {
            settings.group.push(dwellbench_simulator::Group::default());
        }
        settings.group.iter_mut().for_each(|group| group.interval = interval);
        Scenario::new(&scenario.name, scenario.settings)
            .map_err(|error| Error::Input(format!("--interval: {}", error.message)))
    }

    fn shard_counts(&self, scenario: &Scenario, target: &Address) -> Vec<Option<Shards>> {
        let mut counts = self.shards.clone();
        if counts.is_empty() {
            counts.extend(scenario.settings.load.shards);
        }
        if counts.is_empty() && target.is_own_engine() {
            // Three points draw a curve, and leave each search enough of the time.
            let cores = machine::cores().min(dwellbench_engine::MAX_SHARDS);
            let shards = |count| Shards::try_from(i64::try_from(count).ok()?).ok();
            counts.extend([1, cores.isqrt(), cores].into_iter().filter_map(shards));
        }
        counts.sort_by_key(|count| count.get());
        counts.dedup();
        if counts.is_empty() { vec![None] } else { counts.into_iter().map(Some).collect() }
    }
}
