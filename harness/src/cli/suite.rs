//! `dwellbench suite`

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use dwellbench_record::{Command, RESULT_FILE};
use dwellbench_report::gate::Report;

use super::gate::{self, Format};
use super::run;
use crate::error::{Error, Exit, Result};
use crate::experiments::Outcome;
use crate::experiments::compare::cases::{self, Side};
use crate::experiments::compare::stored::Results;
use crate::experiments::compare::timing::Rules;
use crate::experiments::run::Experiment;
use crate::interrupt::Interrupt;
use crate::out_dir::{OutDir, keep_apart};
use crate::output;
use crate::scenario::Count;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Every .toml file in this folder is run
    folder: PathBuf,
    /// Flags of `run`, for every scenario
    #[arg(last = true, value_name = "FLAGS")]
    run: Vec<OsString>,
    /// Leave out these scenarios
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    skip: Vec<String>,
    /// Run each so many times
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: Count<1000>,
    /// Compare with the results of an earlier suite
    #[arg(long, value_name = "DIR")]
    baseline: Option<PathBuf>,
    /// Make the new results that baseline, if every run passed
    #[arg(long, requires = "baseline")]
    accept: bool,
    /// What to print
    #[arg(long, default_value = "table")]
    format: Format,
    /// The folder for each result, gate.md, junit.xml and gate.json [default: a new one in
    /// results/runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    rules: Rules,
}

impl Args {
    pub async fn execute(self) -> Result<Exit> {
        let interrupt = Interrupt::listen();
        let (experiments, baseline) = (self.experiments()?, self.baseline()?);
        if self.baseline.is_none() && self.rules.are_given() {
            output::warn(
                "nothing is compared without --baseline, so the flags of a gate do nothing",
            );
        }
        if self.repeat.get() > 1 && experiments.iter().any(|it| it.target.address.has_watermark()) {
            return Err(Error::input(run::NO_SECOND_RUN));
        }
        let out = OutDir::given_or_new(self.out.as_deref(), "suite", &gate::file_names())?;
        if let Some(baseline) = &self.baseline {
            keep_apart(baseline, out.path())?;
        }
        let folder = |Experiment { scenario, .. }: &Experiment| {
            OutDir::for_scenario(Some(&out.file(&scenario.name)), "", &[RESULT_FILE], scenario)
        };
        let folders = experiments.iter().map(folder).collect::<Result<Vec<_>>>()?;

        let (mut sides, mut alone) = (BTreeMap::new(), BTreeMap::new());
        for (nth, (experiment, folder)) in experiments.iter().zip(&folders).enumerate() {
            let name = &experiment.scenario.name;
            output::note(format_args!("{} of {}: {name}", nth + 1, experiments.len()));
            // After an interrupt each of the rest ends at once, with a result that says so.
            let Outcome { run, .. } = experiment.repeat(self.repeat.get(), &interrupt).await;
            alone.insert(name, cases::alone(name, &run));
            let record = folder.write_result(Command::Run(Box::new(run)))?;
            sides.extend(Side::of(record).map(|side| (name.clone(), side)));
        }

        let Some(baseline_folder) = &self.baseline else {
            let report = Report::new(alone.into_values().collect());
            gate::publish(&report, self.format, Some(&out))?;
            return Ok(report.verdict.into());
        };
        let candidate = Results::Suite(sides);
        let report = candidate.against(baseline.as_ref(), &self.rules)?;
        gate::publish(&report, self.format, Some(&out))?;
        gate::conclude(&report, &candidate, [baseline_folder, out.path()], self.accept)
    }

    /// All are read before any is run, so that a mistake in the last wastes no time.
    fn experiments(&self) -> Result<Vec<Experiment>> {
        let unreadable = |cause| Error::file("read the folder", &self.folder, cause);
        let mut files = BTreeMap::new();
        for entry in fs::read_dir(&self.folder).map_err(unreadable)? {
            let path = entry.map_err(unreadable)?.path();
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let is_toml = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml"));
            // Editors and macOS leave hidden files beside the real ones.
            if is_toml && !name.starts_with('.') && files.insert(name.clone(), path).is_some() {
                return Err(Error::Input(format!("two scenarios are named {name}")));
            }
        }
        if let Some(name) = self.skip.iter().find(|name| !files.contains_key(*name)) {
            return Err(Error::Input(format!("--skip: the folder has no scenario {name:?}")));
        }
        files.retain(|name, _| !self.skip.contains(name));
        if files.is_empty() {
            return Err(Error::Input(format!("{} has no scenario to run", self.folder.display())));
        }
        let read = |path: &PathBuf| {
            gate::experiment(path.as_os_str(), &self.run, &["out", "repeat", "metrics_listen"])
        };
        files.values().map(read).collect()
    }

    fn baseline(&self) -> Result<Option<Results>> {
        let Some(path) = &self.baseline else { return Ok(None) };
        match Results::read_baseline(path, self.accept)? {
            Some(Results::Suite(mut suite)) => {
                suite.retain(|name, _| !self.skip.contains(name));
                Ok(Some(Results::Suite(suite)))
            }
            Some(Results::One(_)) => {
                Err(Error::Input(format!("{} holds a single run, not a suite", path.display())))
            }
            None => Ok(None),
        }
    }
}
