//! `dwellbench sweep`

use std::path::PathBuf;
use std::time::{Duration, Instant};

use dwellbench_record::{Command, RESULT_FILE, Standing, Sweep};
use dwellbench_report::REPORT_FILE;
use dwellbench_report::terminal;
use dwellbench_report::terminal::harmless;

use crate::analysis::sweep::{self, Axes, CSV_FILE, KQL_FILE, MAX_SEEDS, Request, Spans, Vary};
use crate::cli::input::{Files, Input, InputArgs};
use crate::error::{Error, Exit, Result};
use crate::out_dir::OutDir;
use crate::output;
use crate::runtime;
use crate::scenario::{Count, ScenarioArgs};
use crate::workers::{AgentArgs, WorkerPool};

const FILES: [&str; 4] = [RESULT_FILE, REPORT_FILE, CSV_FILE, KQL_FILE];
const MORE_HELP: &str = "\
A list may hold ranges: 0s..5m/30s steps by 30s, and 1m..8h/x2 doubles.

Goals read as you would say them, and may name a status or a group:
  --goal \"at most 1 false FAULT per 1000 device-days\"   --goal \"at most 1% of FAULTs missed\"
  --goal \"p95 detection within 5m in pump\"              --goal \"no leaked duplicate\"

Exit status: 0 a setting is recommended, or there are no goals; 1 none meets the goals;
2 bad usage or input; 3 inconclusive.";

#[derive(Debug, clap::Args)]
#[command(after_help = MORE_HELP)]
pub struct Args {
    /// The lookbacks to try [default: the scenario's, and from 1m up to half the run]
    #[arg(long, value_name = "D,D,...", value_delimiter = ',', allow_hyphen_values = true)]
    lookback: Vec<Spans>,
    /// The dwells to try [default: the scenario's, and from 0s to 10m]
    #[arg(long, value_name = "D,D,...", value_delimiter = ',', allow_hyphen_values = true)]
    min_dwell: Vec<Spans>,
    /// A limit that the settings must meet; may be repeated [default: the scenario's]
    #[arg(long, value_name = "TEXT")]
    goal: Vec<String>,
    /// Recommend a dwell for each device group, so that each meets the goals by itself
    #[arg(long)]
    per_group: bool,
    /// How many seeds to try, counting up from --seed
    #[arg(long, value_name = "N", default_value = "1")]
    seeds: Count<MAX_SEEDS>,
    /// Try each value of one scenario setting, such as noise.outages.every=2h,12h
    #[arg(long, value_name = "KEY=A,B")]
    vary: Option<Vary>,
    /// The folder for the results [default: a new one under results/runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    agents: AgentArgs,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        match self.input.clone().resolve()? {
            Input::Scenario(scenario) => self.of_scenario(&scenario),
            Input::Files(files) => self.of_files(files),
        }
    }

    fn of_files(self, files: Files) -> Result<Exit> {
        if !self.goal.is_empty() || self.per_group || self.seeds.get() > 1 || self.vary.is_some() {
            return Err(Error::input(
                "--goal, --per-group, --seeds and --vary need a scenario, since a file does not \
                 say what really happened; `dwellbench fit` makes one that resembles the file",
            ));
        }
        if !self.agents.list()?.is_empty() {
            return Err(Error::input(
                "--agents needs a scenario, since agents simulate their rows",
            ));
        }
        files.keep_apart(self.out.iter().flat_map(|out| FILES.map(|name| out.join(name))))?;
        let label = format!("sweep-{}", files.name());
        let (out, started) =
            (OutDir::given_or_new(self.out.as_deref(), &label, &FILES)?, Instant::now());
        save(&out, sweep::of_file(&files.read(None)?, &self.lookback, &self.min_dwell, started)?)?;
        out.remove_stale(KQL_FILE)?;
        Ok(Exit::Pass)
    }

    fn of_scenario(self, scenario: &ScenarioArgs) -> Result<Exit> {
        let mut scenario = scenario.load()?;
        let settings = &mut scenario.settings;
        settings.goals.per_group |= self.per_group;
        if !self.goal.is_empty() {
            settings.goals.meet = self.goal;
        }
        let (pipeline, duration) = (&settings.pipeline, settings.fleet.duration);
        let axes = Axes::new(&self.lookback, &self.min_dwell, pipeline, duration);
        let label = format!("sweep-{}", scenario.name);
        let request = Request::new(scenario, axes, self.seeds.get(), self.vary)?;
        let agents = self.agents.list()?;
        let out = OutDir::given_or_new(self.out.as_deref(), &label, &FILES)?;

        let result = runtime::on_this_thread(Box::pin(async {
            request.sweep(&WorkerPool::connect(&agents, Duration::MAX).await?).await
        }))?;
        let answer = result.recommendation.clone();
        save(&out, result)?;

        let (standing, script) =
            (answer.as_ref().map(|answer| answer.standing), out.file(KQL_FILE));
        if let Some(pick) = answer.and_then(|a| a.pick).filter(|_| standing == Some(Standing::Met))
        {
            sweep::write_kql(&out, &request.scenario().settings.pipeline, &pick)?;
            output::print(format_args!("To deploy:  {}", harmless(script.display())));
        } else {
            out.remove_stale(KQL_FILE)?;
        }
        Ok(match standing {
            None | Some(Standing::Met) => Exit::Pass,
            Some(Standing::Broken) => Exit::Fail,
            Some(Standing::Inconclusive) => Exit::Inconclusive,
        })
    }
}

fn save(out: &OutDir, result: Sweep) -> Result<()> {
    output::print(terminal::sweep::summary(&result));
    sweep::write_csv(out, &result)?;
    out.write_result_and_report(Command::Sweep(Box::new(result)))?;
    output::print(format_args!("\nThe report: {}", harmless(out.file(REPORT_FILE).display())));
    output::print(format_args!("Every cell: {}", harmless(out.file(CSV_FILE).display())));
    Ok(())
}
