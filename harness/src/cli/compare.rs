//! `dwellbench compare`

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use dwellbench_record::{Command, RESULT_FILE};
use dwellbench_report::gate::Report;

use super::gate::{self, Format};
use super::overview;
use crate::error::{Error, Exit, Result};
use crate::experiments::compare::instructions;
use crate::experiments::compare::interleave::{self, Contender};
use crate::experiments::compare::stored::Results;
use crate::experiments::compare::timing::Rules;
use crate::interrupt::Interrupt;
use crate::out_dir::OutDir;
use crate::scenario::Count;
use crate::{output, runtime};

const DEFAULT_PAIRS: usize = 200;
const EXAMPLES: &str = "Examples:
  dwellbench compare results/runs/before results/runs/after
  dwellbench compare old/dwellbench new/dwellbench -- bench --devices 500
  dwellbench compare old/dwellbench new/dwellbench --instructions -- bench --devices 100
  dwellbench compare flink/ spark/ postgres/ --out table
  dwellbench compare results/runs --out trend";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Two results are a baseline and a candidate that is judged against it; with a scenario, two
    /// dwellbench binaries or targets. Three or more are set side by side. One folder of results is
    /// shown as a trend
    #[arg(required = true, value_name = "RESULT")]
    results: Vec<PathBuf>,
    /// Show one table with a line for each target, however many results there are
    #[arg(long)]
    side_by_side: bool,
    /// Run this scenario on both in turns. The flags of `run` may follow it
    #[arg(last = true, value_name = "SCENARIO")]
    run: Vec<OsString>,
    /// Make the candidate's results the baseline, if its runs passed
    #[arg(long, conflicts_with = "run")]
    accept: bool,
    /// The most pairs of runs; it stops once the timings are decided [default: 200]
    #[arg(long, value_name = "N", requires = "run")]
    repeat: Option<Count<1000>>,
    /// Count each layer's instructions under Valgrind, instead of timing
    #[arg(long, requires = "run", conflicts_with_all = ["repeat", "exact", "gate"])]
    instructions: bool,
    /// What to print
    #[arg(long, default_value = "table")]
    format: Format,
    /// A folder for gate.md, junit.xml and gate.json, and for the results of the runs; of a table or
    /// a trend, for compare.html, compare.md and compare.json
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    rules: Rules,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        match self.results.as_slice() {
            [baseline, candidate] if !self.side_by_side => {
                if self.run.is_empty() {
                    self.stored([baseline, candidate])
                } else {
                    runtime::on_this_thread(self.in_turns([baseline, candidate]))
                }
            }
            // Whoever gives these expects a gate, and must not take exit status 0 for a pass.
            _ if self.accept || self.rules.are_given() || !self.run.is_empty() => {
                Err(Error::input(
                    "a table or a trend judges nothing; --accept, `-- SCENARIO` and the flags for \
                     timings need exactly one baseline and one candidate",
                ))
            }
            [folder] if !self.side_by_side => {
                overview::trend(folder, self.format, self.out.as_deref())
            }
            results => overview::side_by_side(results, self.format, self.out.as_deref()),
        }
    }

    fn stored(&self, paths: [&Path; 2]) -> Result<Exit> {
        let baseline = Results::read_baseline(paths[0], self.accept)?;
        let candidate = Results::read(paths[1])?;
        let report = candidate.against(baseline.as_ref(), &self.rules)?;
        gate::publish(&report, self.format, self.out()?.as_ref())?;
        gate::conclude(&report, &candidate, paths, self.accept)
    }

    async fn in_turns(&self, [baseline, candidate]: [&Path; 2]) -> Result<Exit> {
        let interrupt = Interrupt::listen();
        let taken = ["out", "repeat", "target", "data_dir", "keep", "metrics_listen", "fail_fast"];
        let mut plan = gate::experiment(&self.run[0], &self.run[1..], &taken)?;
        if !plan.scenario.faults().is_empty() {
            return Err(Error::input(
                "a scenario with faults cannot be run in turns; compare the folders of two runs",
            ));
        }
        if !plan.scenario.settings.limits.is_empty() {
            output::warn(
                "runs in turns do not judge the scenario's [limits]; `dwellbench run` does",
            );
        }
        let contenders = [Contender::find(baseline)?, Contender::find(candidate)?];
        Contender::admit(&contenders, &mut plan)?;
        let out = self.out()?;
        let sides = out.iter().flat_map(|out| ["baseline", "candidate"].map(|side| out.file(side)));
        let sides = sides.map(|folder| OutDir::prepare(&folder, &[RESULT_FILE]));
        let sides = sides.collect::<Result<Vec<_>>>()?;

        let (case, runs) = if self.instructions {
            Box::pin(instructions::compare(&contenders, plan, &self.rules, &interrupt)).await?
        } else {
            let pairs = self.repeat.map_or(DEFAULT_PAIRS, Count::get);
            Box::pin(interleave::compare(&contenders, plan, pairs, &self.rules, &interrupt)).await?
        };
        for (folder, run) in sides.iter().zip(runs) {
            folder.write_result(Command::Run(Box::new(run)))?;
        }
        let report = Report::new(vec![case]);
        gate::publish(&report, self.format, out.as_ref())?;
        Ok(report.verdict.into())
    }

    fn out(&self) -> Result<Option<OutDir>> {
        self.out.as_deref().map(|path| OutDir::prepare(path, &gate::file_names())).transpose()
    }
}
