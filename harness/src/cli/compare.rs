//! `dwellbench compare`

use std::ffi::OsString;
use std::path::PathBuf;

use dwellbench_record::{Command, RESULT_FILE};
use dwellbench_report::gate::Report;

use super::gate::{self, Format};
use crate::error::{Error, Exit, Result};
use crate::experiments::compare::instructions;
use crate::experiments::compare::interleave::{self, Contender};
use crate::experiments::compare::stored::Results;
use crate::experiments::compare::timing::Rules;
use crate::interrupt::Interrupt;
use crate::out_dir::OutDir;
use crate::runtime;
use crate::scenario::Count;

const DEFAULT_PAIRS: usize = 200;
const EXAMPLES: &str = "Examples:
  dwellbench compare results/runs/before results/runs/after
  dwellbench compare old/dwellbench new/dwellbench -- bench --devices 500
  dwellbench compare old/dwellbench new/dwellbench --instructions -- bench --devices 100";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A folder of results; with a scenario, a dwellbench binary or a target
    baseline: PathBuf,
    /// The same, to be judged against it
    candidate: PathBuf,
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
    /// A folder for gate.md, junit.xml and gate.json, and for the results of the runs
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    rules: Rules,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        if self.run.is_empty() { self.stored() } else { runtime::on_this_thread(self.in_turns()) }
    }

    fn stored(&self) -> Result<Exit> {
        let baseline = Results::read_baseline(&self.baseline, self.accept)?;
        let candidate = Results::read(&self.candidate)?;
        let report = candidate.against(baseline.as_ref(), &self.rules)?;
        gate::publish(&report, self.format, self.out()?.as_ref())?;
        gate::conclude(&report, &candidate, [&self.baseline, &self.candidate], self.accept)
    }

    async fn in_turns(&self) -> Result<Exit> {
        let interrupt = Interrupt::listen()?;
        let taken = ["out", "repeat", "target", "data_dir", "keep"];
        let plan = gate::experiment(&self.run[0], &self.run[1..], &taken)?;
        if !plan.scenario.faults().is_empty() {
            return Err(Error::input(
                "a scenario with faults cannot be run in turns; compare the folders of two runs",
            ));
        }
        let contenders = [Contender::find(&self.baseline)?, Contender::find(&self.candidate)?];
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
