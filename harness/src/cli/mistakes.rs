//! `dwellbench mistakes`

use std::path::PathBuf;

use dwellbench_proto::Span;
use dwellbench_record::{Command, RESULT_FILE};
use dwellbench_report::terminal::{harmless, mistakes};

use crate::analysis::mistakes::Request;
use crate::analysis::variants::Recipe;
use crate::error::{Exit, Result};
use crate::out_dir::OutDir;
use crate::output;
use crate::scenario::{PipelineArgs, ScenarioArgs, stretch};

#[derive(Debug, clap::Args)]
#[command(after_help = "Every mistake shows in: dwellbench mistakes usual-mistakes")]
pub struct Args {
    /// The rows that arrive within this much fleet time are one ingestion batch
    #[arg(long, value_name = "D", default_value_t = Recipe::USUAL_BATCH, value_parser = stretch)]
    batch: Span,
    /// The fleet time between evaluations of the alert rule
    #[arg(long, value_name = "D", default_value = "1m", value_parser = stretch)]
    evaluate_every: Span,
    /// The folder for result.json [default: a new one under results/runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    scenario: ScenarioArgs,
    #[command(flatten)]
    pipeline: PipelineArgs,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        let scenario = self.scenario.load_with(&self.pipeline)?;
        let label = format!("mistakes-{}", scenario.name);
        let request = Request::new(scenario.clone(), self.batch, self.evaluate_every)?;
        let out = OutDir::for_scenario(self.out.as_deref(), &label, &[RESULT_FILE], &scenario)?;

        let result = request.measure();
        output::print(mistakes::summary(&result));
        out.write_result(Command::Mistakes(Box::new(result)))?;
        let path = harmless(out.file(RESULT_FILE).display());
        output::print(format_args!("\nEvery figure: {path}"));
        Ok(Exit::Pass)
    }
}
