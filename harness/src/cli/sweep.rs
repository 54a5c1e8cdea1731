//! `dwellbench sweep`

use std::path::PathBuf;
use std::time::{Duration, Instant};

use dwellbench_kql::Deployment;
use dwellbench_proto::Pipeline;
use dwellbench_record::{
    Choice, Command, Estimates, RESULT_FILE, Record, RuleSearch, Standing, Sweep,
};
use dwellbench_report::REPORT_FILE;
use dwellbench_report::terminal;
use dwellbench_report::terminal::harmless;

use crate::analysis::evidence::EvidenceArgs;
use crate::analysis::sweep::{self, Axes, FileRequest, MAX_SEEDS, Request, Spans, Vary};
use crate::analysis::sweep::{CSV_FILE, ESTIMATES_FILE, Found, KQL_FILE, PICK_FILE, Wishes};
use crate::cli::input::{Files, Input, InputArgs};
use crate::error::{Error, Exit, Result};
use crate::out_dir::{OutDir, keep_all_apart};
use crate::scenario::{Count, Devices, RuleArgs, Scenario, ScenarioArgs, warn_of_absent_statuses};
use crate::workers::{AgentArgs, WorkerPool};
use crate::{output, runtime};

const FILES: [&str; 6] = [RESULT_FILE, REPORT_FILE, CSV_FILE, ESTIMATES_FILE, KQL_FILE, PICK_FILE];
/// The files after so many are written only for a pick that was confirmed.
const SAVED_FILES: usize = 4;
/// One fleet is too little to tell thousands of rules apart.
const SEEDS_OF_A_SEARCH: usize = 3;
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
    /// Search dwells by status, damping, deadbands and dedup keys for the rule that meets the goals best
    #[arg(long, conflicts_with_all = ["per_group", "vary"])]
    rules: bool,
    /// What that rule is to minimize: missed, false, reported, time wrong or availability, also for
    /// one status, as in "missed FAULTs" [default: missed]
    #[arg(long, value_name = "FIGURE", requires = "rules")]
    minimize: Option<String>,
    /// The size of the fleet for totals, and for goals per hour, shift or day [default: as swept]
    #[arg(long, value_name = "N")]
    plan_devices: Option<Devices>,
    /// Recommend a dwell for each device group, so that each meets the goals by itself
    #[arg(long)]
    per_group: bool,
    /// How many seeds to try, counting up from --seed [default: 1, and 3 with --rules]
    #[arg(long, value_name = "N")]
    seeds: Option<Count<MAX_SEEDS>>,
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
    further: RuleArgs,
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
        if self.per_group || self.seeds.is_some_and(|seeds| seeds.get() > 1) || self.vary.is_some()
        {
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
        let evidence: Vec<_> = self.evidence.paths().collect();
        let inputs = files.paths.iter().chain(evidence).chain(&self.further.pipeline_file);
        let outputs =
            self.out.iter().flat_map(|out| self.files().iter().map(|name| out.join(name)));
        keep_all_apart(inputs, outputs)?;
        let mut pipeline = Pipeline::default();
        self.further.apply(&mut pipeline)?;
        let label = format!("sweep-{}", files.name());
        let (out, started) =
            (OutDir::given_or_new(self.out.as_deref(), &label, self.files())?, Instant::now());
        let request = FileRequest {
            pipeline: &pipeline,
            lookbacks: &self.lookback,
            dwells: &self.min_dwell,
            goals: &self.goal,
            plan_devices: self.plan_devices(),
            evidence: &self.evidence,
            conventions: &files.conventions(),
        };
        let recording = files.read(None, &pipeline)?;
        warn_of_absent_statuses(&pipeline, || recording.statuses(&pipeline));
        let swept = Swept {
            pipeline: &pipeline,
            scenario: None,
            has_ids: recording.delivered.notes.has_ids,
        };
        if let Some(wishes) = self.wishes() {
            let Found { sweep, estimates, search } =
                request.search_rules(&recording, wishes, started)?;
            return self.conclude(out, &sweep, (estimates, Some(search)), swept);
        }
        let (result, estimates) = request.sweep(&recording, started)?;
        self.conclude(out, &result, (Some(estimates), None), swept)
    }

    fn plan_devices(&self) -> Option<u64> {
        self.plan_devices.map(|devices| devices.0)
    }

    /// Only a search writes the last of the files, so another sweep can read it in the same folder.
    fn files(&self) -> &'static [&'static str] {
        &FILES[..FILES.len() - usize::from(!self.rules)]
    }

    fn wishes(&self) -> Option<Wishes<'_>> {
        self.rules.then(|| Wishes {
            minimize: self.minimize.as_deref().unwrap_or("missed"),
            dwells: &self.min_dwell,
            dedup_key: self.further.rows.dedup_key,
        })
    }

    fn of_scenario(self, scenario: &ScenarioArgs) -> Result<Exit> {
        self.evidence.refuse_for_scenario()?;
        let mut scenario = scenario.load()?;
        let mut pipeline = scenario.settings.pipeline.clone();
        self.further.apply(&mut pipeline)?;
        scenario.take_pipeline(pipeline, &self.further);
        let settings = &mut scenario.settings;
        settings.goals.per_group |= self.per_group;
        if !self.goal.is_empty() {
            settings.goals.meet.clone_from(&self.goal);
        }
        let (pipeline, duration) = (&settings.pipeline, settings.fleet.duration);
        let axes = Axes::new(&self.lookback, &self.min_dwell, pipeline, duration);
        let (label, plan_devices) = (format!("sweep-{}", scenario.name), self.plan_devices());
        let request = Request::new(
            scenario.clone(),
            axes,
            self.seeds.map_or(if self.rules { SEEDS_OF_A_SEARCH } else { 1 }, Count::get),
            self.vary.clone(),
            plan_devices,
        )?;
        let agents = self.agents.list()?;
        let out = OutDir::for_scenario(self.out.as_deref(), &label, self.files(), &scenario)?;

        let (result, search) = runtime::on_this_thread(Box::pin(async {
            let workers = WorkerPool::connect(&agents, Duration::MAX).await?;
            let Some(wishes) = self.wishes() else {
                return Ok((request.sweep(&workers).await?, None));
            };
            let found = request.search_rules(wishes, plan_devices, &workers).await?;
            Ok((found.sweep, Some(found.search)))
        }))?;
        let scenario = request.scenario();
        let swept = Swept {
            pipeline: &scenario.settings.pipeline,
            scenario: Some(scenario),
            has_ids: true,
        };
        self.conclude(out, &result, (None, search), swept)
    }

    /// Prints and saves the result.
    fn conclude(
        &self,
        out: OutDir,
        result: &Sweep,
        (estimates, search): (Option<Estimates>, Option<RuleSearch>),
        swept: Swept<'_>,
    ) -> Result<Exit> {
        // The pick of a search states its own rules.
        let out = out.under(&if self.rules { Pipeline::default() } else { swept.pipeline.clone() });
        let mut record = out.record(Command::Sweep(Box::new(result.clone())));
        (record.estimates, record.rule_search) = (estimates, search);
        record.plan_devices = self.plan_devices();
        output::print(terminal::sweep::summary(result, &record));
        sweep::write_csv(&out, result)?;
        out.write_record_and_report(&record)?;
        let path = |name| harmless(out.file(name).display());
        output::print(format_args!("\nThe report: {}", path(REPORT_FILE)));
        output::print(format_args!("Every cell: {}", path(CSV_FILE)));
        if let Some(estimates) = &record.estimates {
            sweep::write_estimates(&out, estimates)?;
            output::print(format_args!("By status:  {}", path(ESTIMATES_FILE)));
        } else {
            out.remove_stale(ESTIMATES_FILE)?;
        }

        let answer = result.recommendation.as_ref();
        let confirmed = answer.filter(|answer| answer.standing == Standing::Met);
        if let Some(pick) = confirmed.and_then(|answer| answer.pick.as_ref()) {
            write_deployment(&out, &record, pick, swept)?;
        } else {
            self.files()[SAVED_FILES..].iter().try_for_each(|name| out.remove_stale(name))?;
        }
        Ok(match answer.map(|answer| answer.standing) {
            None | Some(Standing::Met) => Exit::Pass,
            Some(Standing::Broken) => Exit::Fail,
            Some(Standing::Inconclusive) => Exit::Inconclusive,
        })
    }
}

/// What a sweep was of.
#[derive(Clone, Copy)]
struct Swept<'a> {
    pipeline: &'a Pipeline,
    scenario: Option<&'a Scenario>,
    has_ids: bool,
}

/// Writes the files that deploy a confirmed pick.
fn write_deployment(out: &OutDir, record: &Record, pick: &Choice, swept: Swept<'_>) -> Result<()> {
    let path = |name| harmless(out.file(name).display());
    let found = record.rule_search.as_ref().map(|search| &search.steps[search.pick].pipeline);
    let pipeline = sweep::picked_pipeline(found.unwrap_or(swept.pipeline), swept.scenario, pick)?;
    if found.is_some() {
        out.write(PICK_FILE, &sweep::pick_text(swept.scenario, &pipeline)?)?;
        output::print(format_args!("The rule:   {}", path(PICK_FILE)));
    }
    let mut deployment = Deployment::default();
    deployment.rows_lack_ids = !swept.has_ids;
    out.write(KQL_FILE, &deployment.script(&pipeline))?;
    output::print(format_args!("To deploy:  {}", path(KQL_FILE)));
    if record.estimates.as_ref().is_some_and(|estimates| !estimates.advises_lookback) {
        output::print("No goal chose the lookback in that script, so it is no advice.");
    }
    Ok(())
}
