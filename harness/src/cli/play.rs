//! `dwellbench play`

use std::path::PathBuf;
use std::sync::Arc;

use dwellbench_simulator::Start;

use super::input::Files;
use super::run::{OUTPUTS, conclude};
use super::target_args::TargetArgs;
use crate::error::{Error, Exit, Result};
use crate::experiments::play::play;
use crate::interrupt::Interrupt;
use crate::out_dir::OutDir;
use crate::scenario::{Count, PipelineArgs, Rate, Settings, Shards};
use crate::source::{LoadSource, RecordedLoad};
use crate::{output, runtime};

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
    /// Threads that share the devices [default: the engine's]
    #[arg(long, value_name = "N", help_heading = "Load")]
    shards: Option<Shards>,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    pipeline: PipelineArgs,
    #[command(flatten)]
    files: Files,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        self.files
            .keep_apart(self.out.iter().flat_map(|out| OUTPUTS.map(|name| out.join(name))))?;
        let (recording, pipeline) = self.files.read_with(None, &self.pipeline)?;
        if !recording.delivered.has_arrivals {
            output::note(
                "the file does not say when its rows arrived, so each is sent at its timestamp",
            );
        }
        let start = self.start.map(Start::resolve);
        let mut settings = Settings::default();
        settings.pipeline = pipeline;
        settings.noise.carried = self.target.carried();
        settings.load.shards = self.shards;
        settings.load.batch_rows = self.target.batch_rows.unwrap_or(settings.load.batch_rows);
        let load = Arc::new(RecordedLoad::new(recording, self.copies.get(), start, settings)?);
        if self.target.preview(|| LoadSource::Recorded(Arc::clone(&load)))? {
            return Ok(Exit::Pass);
        }
        let out = OutDir::given_or_new(self.out.as_deref(), &load.recording.name, &OUTPUTS)?;
        let out = out.under(&load.settings.pipeline);
        let real_rate = load.rows() as f64 / load.period.end.since(load.period.start).as_secs_f64();
        let rate =
            self.speed.map(|times| times * real_rate).or(self.rate.and_then(Rate::per_second));
        let target = self.target.settings(None);
        runtime::on_this_thread(async {
            conclude(Box::pin(play(load, rate, &target, &Interrupt::listen()?)).await, &out)
        })
    }
}

fn speed(text: &str) -> Result<f64> {
    let times = text.trim().trim_end_matches('x').parse().ok();
    times
        .filter(|times| (1e-3..=1e9).contains(times))
        .ok_or(Error::input("write a number from 0.001 to 1e9, like 60"))
}
