//! `dwellbench play`

use std::path::PathBuf;
use std::sync::Arc;

use dwellbench_files::BatchStore;
use dwellbench_simulator::Start;

use super::input::Files;
use super::run::{OUTPUTS, conclude};
use super::target_args::{TargetArgs, memory_size};
use crate::error::{Exit, Result};
use crate::experiments::play::play;
use crate::interrupt::Interrupt;
use crate::out_dir::OutDir;
use crate::scenario::{
    Count, LoadShape, PipelineArgs, Rate, Settings, Shards, Times, warn_of_absent_prefixes,
    warn_of_absent_statuses,
};
use crate::source::{LoadSource, RecordedLoad};
use crate::{output, runtime};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder for report.html, result.json and changes.csv [default: a new one in results/runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Also print each layer's work, every latency, the rows' fates, the noise and the resources
    #[arg(long)]
    details: bool,
    /// So many times as fast as the rows really came, such as 1 or 60 [default: as fast as they go]
    #[arg(long, value_name = "TIMES", help_heading = "Load")]
    speed: Option<Times>,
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
    /// Refuse the load if it would take more memory than this [default: what is free]
    #[arg(long, value_name = "SIZE", help_heading = "Load", value_parser = memory_size)]
    memory: Option<u64>,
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
        let mut settings = Settings::default();
        self.pipeline.apply(&mut settings.pipeline)?;
        let keep = |store: &mut BatchStore, batch| Ok(store.push(batch)?);
        let read = self.files.read_into(None, &settings.pipeline, keep)?;
        if !read.1.has_arrivals {
            output::note(
                "the file does not say when its rows arrived, so each is sent at its timestamp",
            );
        }
        let start = self.start.map(Start::resolve);
        settings.noise.carried = self.target.carried();
        settings.load.shards = self.shards;
        settings.load.batch_rows = self.target.batch_rows.unwrap_or(settings.load.batch_rows);
        let load = Arc::new(RecordedLoad::new(
            self.files.name(),
            read,
            self.copies.get(),
            start,
            settings,
        )?);
        let pipeline = &load.settings.pipeline;
        warn_of_absent_statuses(pipeline, || load.recording.statuses(pipeline));
        warn_of_absent_prefixes(pipeline, || {
            load.recording.devices.iter().map(|it| &it.id).collect()
        });
        if self.target.preview(|| LoadSource::Recorded(Arc::clone(&load)))? {
            return Ok(Exit::Pass);
        }
        let target = self.target.settings(None);
        target.admit_memory(&LoadSource::Recorded(Arc::clone(&load)), self.memory)?;
        let out = OutDir::given_or_new(self.out.as_deref(), &load.recording.name, &OUTPUTS)?;
        let out = out.under(&load.settings.pipeline);
        let shape = match (self.speed, self.rate) {
            (Some(Times(times)), _) => LoadShape::Speed(times),
            (_, Some(Rate::Mean(rate))) => LoadShape::Mean(rate),
            _ => LoadShape::Max,
        };
        runtime::on_this_thread(async {
            let view = self.target.serve_figures(format!("play {}", load.recording.name)).await?;
            let outcome = Box::pin(play(load, &shape, &target, &Interrupt::listen())).await;
            conclude(outcome, &out, view.as_deref(), self.details).await
        })
    }
}
