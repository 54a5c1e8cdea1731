//! `dwellbench play`

use std::path::PathBuf;
use std::sync::Arc;

use dwellbench_checker::Verdict;
use dwellbench_record::RESULT_FILE;
use dwellbench_report::REPORT_FILE;
use dwellbench_simulator::Start;

use super::run::{CHANGES_FILE, conclude, patience};
use crate::analysis::timeline;
use crate::cli::input::Files;
use crate::error::{Error, Exit, Result};
use crate::experiments::play::{Pace, Play, Tape};
use crate::interrupt::Interrupt;
use crate::out_dir::OutDir;
use crate::output;
use crate::runtime;
use crate::scenario::{BatchRows, Count, PipelineArgs, Rate, Settings, Shards};
use crate::target::Address;

const OUTPUTS: [&str; 3] = [RESULT_FILE, REPORT_FILE, CHANGES_FILE];

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder for report.html, result.json and changes.csv [default: a new one in results/runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// So many times as fast as the rows really came, such as 1 or 60 [default: as fast as they go]
    #[arg(long, value_name = "TIMES", help_heading = "Load", value_parser = speed)]
    speed: Option<f64>,
    /// The mean rows per second, in place of a speed
    #[arg(long, value_name = "EVENTS_PER_S|max", help_heading = "Load", conflicts_with = "speed")]
    rate: Option<Rate>,
    /// Send every device so many times, the further ones as ID#2, ID#3 and so on
    #[arg(long, value_name = "N", help_heading = "Load", default_value = "1")]
    copies: Count<1_000_000>,
    /// Shift all times so that the first row arrives at this one, or `now`
    #[arg(long, value_name = "TIME", help_heading = "Load")]
    start: Option<Start>,
    /// As for `run`
    #[arg(long, value_name = "URL", help_heading = "Load", default_value = "engine")]
    target: Address,
    /// Threads that share the devices [default: the engine's]
    #[arg(long, value_name = "N", help_heading = "Load")]
    shards: Option<Shards>,
    /// The most rows in one message [default: 4096]
    #[arg(long, value_name = "N", help_heading = "Load")]
    batch_rows: Option<BatchRows>,
    /// How long the target may leave a request unanswered
    #[arg(long, value_name = "D", help_heading = "Load", default_value = "30s")]
    #[arg(value_parser = patience)]
    timeout: std::time::Duration,
    #[command(flatten)]
    pipeline: PipelineArgs,
    #[command(flatten)]
    files: Files,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        self.files
            .keep_apart(self.out.iter().flat_map(|out| OUTPUTS.map(|name| out.join(name))))?;
        let recording = self.files.read(None)?;
        if !recording.delivered.has_arrivals {
            output::note(
                "the file does not say when its rows arrived, so each is sent at its timestamp",
            );
        }
        let start = self.start.map(Start::resolve);
        let out = OutDir::given_or_new(self.out.as_deref(), &recording.name, &OUTPUTS)?;
        let mut settings = Settings::default();
        self.pipeline.apply(&mut settings.pipeline);
        settings.load.shards = self.shards;
        settings.load.batch_rows = self.batch_rows.unwrap_or(settings.load.batch_rows);
        let rate = self.rate.and_then(Rate::per_second).map(Pace::Rate);
        let play = Play {
            tape: Arc::new(Tape::new(recording, self.copies.get(), start)?),
            pace: self.speed.map(Pace::Speed).or(rate),
            settings,
            target: self.target,
            patience: self.timeout,
        };
        runtime::on_this_thread(async {
            let mut outcome = Box::pin(play.run(&Interrupt::listen()?)).await;
            // Timelines show the model's answers, which are the target's only if it passed.
            if outcome.run.verdict == Verdict::Pass {
                let (recording, pipeline) = (&play.tape.recording, &play.settings.pipeline);
                outcome.run.timelines = timeline::of_recording(recording, pipeline);
            }
            conclude(outcome, &out)
        })
    }
}

fn speed(text: &str) -> Result<f64> {
    let times = text.trim().trim_end_matches('x').parse().ok();
    times
        .filter(|times| (1e-3..=1e9).contains(times))
        .ok_or(Error::input("write a number from 0.001 to 1e9, like 60"))
}
