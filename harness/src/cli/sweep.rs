//! `dwellbench sweep`

use std::path::PathBuf;
use std::time::{Duration, Instant};

use dwellbench_record::{Command, Estimates, RESULT_FILE, Record, Standing, Sweep};
use dwellbench_report::REPORT_FILE;
use dwellbench_report::terminal;
use dwellbench_report::terminal::harmless;

use crate::analysis::evidence::EvidenceArgs;
use crate::analysis::sweep::{self, Axes, FileRequest, MAX_SEEDS, Request, Spans, Vary};
use crate::analysis::sweep::{CSV_FILE, ESTIMATES_FILE, KQL_FILE};
use crate::cli::input::{Files, Input, InputArgs};
use crate::error::{Error, Exit, Result};
use crate::out_dir::{OutDir, keep_apart};
use crate::scenario::{Count, Devices, Scenario, ScenarioArgs};
use crate::workers::{AgentArgs, WorkerPool};
use crate::{machine, output, runtime};

const FILES: [&str; 5] = [RESULT_FILE, REPORT_FILE, CSV_FILE, ESTIMATES_FILE, KQL_FILE];
const MORE_HELP: &str = "\
A list may hold ranges: 0s..5m/30s steps by 30s, and 1m..8h/x2 doubles.

Goals read as you would say them, and may name a status or a group:
  --goal \"at most 1 false FAULT per 1000 device-days\"   --goal \"at most 1% of FAULTs missed\"
  --goal \"p95 detection within 5m in pump\"              --goal \"no leaked duplicate\"
  --goal \"no missed FAULT longer than 5m\"               --goal \"availability within 0.5%\"
  --goal \"at most 2 false FAULTs per shift\"             --goal \"at most 6 FAULT pages per hour\"

A file does not say which of its runs were real. Without evidence, false and missed changes are
ranges; `dwellbench label` and --labels narrow them.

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
    /// The size of the fleet for totals, and for goals per hour, shift or day [default: as swept]
    #[arg(long, value_name = "N")]
    plan_devices: Option<Devices>,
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
    evidence: EvidenceArgs,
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
        if self.per_group || self.seeds.get() > 1 || self.vary.is_some() {
            return Err(Error::input(
                "--per-group, --seeds and --vary need a scenario; `dwellbench fit` makes one that \
                 resembles the file, and --where picks some of its devices",
            ));
        }
        if !self.agents.list()?.is_empty() {
            return Err(Error::input(
                "--agents needs a scenario, since agents simulate their rows",
            ));
        }
        for output in self.out.iter().flat_map(|out| FILES.map(|name| out.join(name))) {
            let mut inputs = files.paths.iter().chain(self.evidence.paths());
            inputs.try_for_each(|input| keep_apart(input, &output))?;
        }
        let label = format!("sweep-{}", files.name());
        let (out, started) =
            (OutDir::given_or_new(self.out.as_deref(), &label, &FILES)?, Instant::now());
        let request = FileRequest {
            lookbacks: &self.lookback,
            dwells: &self.min_dwell,
            goals: &self.goal,
            plan_devices: self.plan_devices(),
            evidence: &self.evidence,
            conventions: &files.conventions(),
        };
        let (result, estimates) = request.sweep(&files.read(None)?, started)?;
        self.conclude(&out, &result, Some(estimates), None)
    }

    fn plan_devices(&self) -> Option<u64> {
        self.plan_devices.map(|devices| devices.0)
    }

    fn of_scenario(self, scenario: &ScenarioArgs) -> Result<Exit> {
        if let Some(flag) = self.evidence.first_given() {
            return Err(Error::Input(format!(
                "--{flag} is for a file; a scenario knows its truth"
            )));
        }
        let mut scenario = scenario.load()?;
        let settings = &mut scenario.settings;
        settings.goals.per_group |= self.per_group;
        if !self.goal.is_empty() {
            settings.goals.meet.clone_from(&self.goal);
        }
        let (pipeline, duration) = (&settings.pipeline, settings.fleet.duration);
        let axes = Axes::new(&self.lookback, &self.min_dwell, pipeline, duration);
        let label = format!("sweep-{}", scenario.name);
        let request =
            Request::new(scenario, axes, self.seeds.get(), self.vary.clone(), self.plan_devices())?;
        let agents = self.agents.list()?;
        let out = OutDir::given_or_new(self.out.as_deref(), &label, &FILES)?;

        let result = runtime::on_this_thread(Box::pin(async {
            request.sweep(&WorkerPool::connect(&agents, Duration::MAX).await?).await
        }))?;
        self.conclude(&out, &result, None, Some(request.scenario()))
    }

    /// Prints and saves the result. A confirmed pick is also written as a script.
    fn conclude(
        &self,
        out: &OutDir,
        result: &Sweep,
        estimates: Option<Estimates>,
        scenario: Option<&Scenario>,
    ) -> Result<Exit> {
        let mut record = Record::new(machine::describe(), Command::Sweep(Box::new(result.clone())));
        (record.estimates, record.plan_devices) = (estimates, self.plan_devices());
        output::print(terminal::sweep::summary(result, &record));
        sweep::write_csv(out, result)?;
        out.write_record_and_report(&record)?;
        let path = |name| harmless(out.file(name).display());
        output::print(format_args!("\nThe report: {}", path(REPORT_FILE)));
        output::print(format_args!("Every cell: {}", path(CSV_FILE)));
        if let Some(estimates) = &record.estimates {
            sweep::write_estimates(out, estimates)?;
            output::print(format_args!("By status:  {}", path(ESTIMATES_FILE)));
        } else {
            out.remove_stale(ESTIMATES_FILE)?;
        }

        let answer = result.recommendation.as_ref();
        let confirmed = answer.filter(|answer| answer.standing == Standing::Met);
        if let Some(pick) = confirmed.and_then(|answer| answer.pick.as_ref()) {
            sweep::write_kql(out, scenario, pick)?;
            output::print(format_args!("To deploy:  {}", path(KQL_FILE)));
            if record.estimates.is_some_and(|estimates| !estimates.advises_lookback) {
                output::print("No goal chose the lookback in that script, so it is no advice.");
            }
        } else {
            out.remove_stale(KQL_FILE)?;
        }
        Ok(match answer.map(|answer| answer.standing) {
            None | Some(Standing::Met) => Exit::Pass,
            Some(Standing::Broken) => Exit::Fail,
            Some(Standing::Inconclusive) => Exit::Inconclusive,
        })
    }
}
