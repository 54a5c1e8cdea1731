//! `dwellbench check`

use std::path::PathBuf;

use dwellbench_checker::Liberties;
use dwellbench_proto::{FleetTime, Span};
use dwellbench_record::{Command, RESULT_FILE};
use dwellbench_report::terminal;

use crate::analysis::check::{Given, Request, TableArgs};
use crate::cli::input::{Input, InputArgs};
use crate::error::{Exit, Result};
use crate::out_dir::{OutDir, keep_all_apart, keep_apart};
use crate::output;
use crate::scenario::{PipelineArgs, Settings};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Also write result.json in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    pipeline: PipelineArgs,
    /// The changes look back this far from now [default: everything]
    #[arg(long, value_name = "D", help_heading = "Pipeline", allow_hyphen_values = true)]
    window: Option<Span>,
    /// When your pipeline was asked [default: the scenario's end, or as for `shape`]
    #[arg(long, value_name = "TIME", help_heading = "Pipeline")]
    now: Option<FleetTime>,
    /// Your pipeline may drop rows stamped this far behind the newest
    #[arg(long, value_name = "D", help_heading = "Pipeline")]
    watermark: Option<Span>,
    /// Excuse nothing: not the order of tied rows, the lookback's edge or which copy is kept, nor
    /// tables that leave out first states, previous statuses or microseconds
    #[arg(long, help_heading = "Pipeline", conflicts_with = "watermark")]
    strict: bool,
    #[command(flatten)]
    tables: TableArgs,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        let result = self.out.as_ref().map(|out| out.join(RESULT_FILE));
        if let Some(result) = &result {
            self.tables.paths().try_for_each(|table| keep_apart(table, result))?;
        }
        let cells = self.tables.read()?;
        let mut handed = cells.parse()?;
        let (name, given, settings, now) = match self.input.resolve()? {
            Input::Scenario(args) => {
                let scenario = args.load_with(&self.pipeline)?;
                keep_all_apart(scenario.inputs(), result)?;
                let now = self.now.unwrap_or(scenario.fleet.end());
                (scenario.name, Given::Simulated(scenario.fleet), scenario.settings, now)
            }
            Input::Files(files) => {
                files.keep_apart(result)?;
                let (recording, pipeline) = files.read_with(self.now, &self.pipeline)?;
                let mut settings = Settings::default();
                settings.pipeline = pipeline;
                let (name, now) = (recording.name.clone(), recording.delivered.now);
                (name, Given::Recorded(recording.into()), settings, now)
            }
        };
        let usual = Liberties {
            ties: true,
            lookback_edge: Some(Liberties::USUAL_LOOKBACK_EDGE),
            any_copy: true,
            watermark: self.watermark,
            ..Liberties::default()
        };
        let request = Request {
            name,
            given,
            pipeline: settings.pipeline,
            now,
            window: self.window.unwrap_or(Span::UNLIMITED),
            liberties: if self.strict { Liberties::default() } else { usual },
            score_margin: settings.score.margin,
        };
        if !self.strict {
            request.permit_omissions(&mut handed);
        }
        let (checked, notes) = request.judge(&handed);
        output::print(terminal::check::summary_with_notes(&checked, &notes));
        let exit = checked.verdict.into();
        if let Some(out) = &self.out {
            let out = OutDir::prepare(out, &[RESULT_FILE])?.under(&request.pipeline);
            let mut record = out.record(Command::Check(Box::new(checked)));
            record.check_notes = notes;
            out.write(RESULT_FILE, &record.to_json())?;
        }
        Ok(exit)
    }
}
