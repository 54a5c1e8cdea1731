//! `dwellbench generate`

use std::path::{Path, PathBuf};
use std::sync::mpsc::sync_channel;
use std::thread;

use dwellbench_files::{EventWriter, FileError, TruthRow, write_table};
use dwellbench_proto::{Batch, FleetTime};
use dwellbench_report::terminal;
use dwellbench_simulator::Fleet;

use crate::error::{Exit, Result};
use crate::out_dir::{OutDir, keep_all_apart, keep_apart};
use crate::output::{self, Progress, format};
use crate::scenario::ScenarioArgs;

/// A batch's text stays in cache until it is written.
const BATCH_ROWS: usize = 4096;
/// The simulator makes rows a slice of time at once, and the writer should not run dry meanwhile.
const BATCHES_AHEAD: usize = 64;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// The file of rows: .csv, .jsonl or .parquet; .gz compresses text, and - is standard output
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Also write every episode to this CSV file, and give each row its true time
    #[arg(long, value_name = "FILE")]
    truth: Option<PathBuf>,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        let scenario = self.scenario.load()?;
        keep_all_apart(scenario.inputs(), self.truth.iter().chain([&self.out]).cloned())?;
        let fleet = scenario.fleet;
        for path in self.truth.iter().chain([&self.out]) {
            OutDir::prepare(path.parent().unwrap_or(path), &[])?;
        }
        let mut summary = Vec::new();
        if let Some(path) = &self.truth {
            keep_apart(&self.out, path)?;
            let episodes = format::counted(write_truth(&fleet, path)?, "episode");
            summary.push(format!("Wrote {episodes} to {}.", path.display()));
        }
        let rows = match write_rows(&fleet, &self.out, self.truth.is_some()) {
            // Whoever reads them, such as `head`, has had enough.
            Err(error) if error.is_closed_pipe() => return Ok(Exit::Pass),
            rows => format::counted(rows?, "row"),
        };
        let devices = format::counted(fleet.devices().into(), "device");
        summary.push(format!("Wrote {rows} of {devices} to {}.", self.out.display()));
        summary.push(format!("now: {}", fleet.end()));
        // When the rows are on standard output, nothing else may be.
        let tell = if self.out == Path::new("-") { output::note } else { output::print };
        summary.iter().map(terminal::harmless).for_each(tell);
        Ok(Exit::Pass)
    }
}

fn write_truth(fleet: &Fleet, path: &Path) -> Result<u64> {
    let episodes = (0..fleet.devices()).flat_map(|device| {
        fleet.episodes(device).map(move |episode| TruthRow {
            device_id: fleet.device_id(device),
            started_at: episode.started_at,
            status: episode.status.to_owned(),
        })
    });
    let episodes: Vec<_> = episodes.collect();
    write_table(path, &episodes)?;
    Ok(episodes.len() as u64)
}

/// Simulates on one thread and writes on another.
fn write_rows(fleet: &Fleet, path: &Path, with_true_time: bool) -> Result<u64, FileError> {
    let mut writer = EventWriter::create(path, with_true_time)?;
    let elapsed = |time: FleetTime| time.since(fleet.start()).micros().unsigned_abs();
    let progress = Progress::new("Generating", elapsed(fleet.end()));
    let (sender, batches) = sync_channel::<(Batch, Vec<FleetTime>)>(BATCHES_AHEAD);
    thread::scope(|scope| {
        scope.spawn(move || {
            let mut stream = fleet.stream(0..fleet.devices());
            while stream.next_arrival().is_some() {
                let batch = stream.next_batch(fleet.end(), BATCH_ROWS);
                let true_times = if with_true_time { stream.true_times() } else { &[] };
                progress.set(elapsed(stream.clock()));
                if sender.send((batch, true_times.to_vec())).is_err() {
                    break;
                }
            }
        });
        let mut rows = 0;
        for (batch, true_times) in batches {
            writer.write(&batch, &true_times)?;
            rows += batch.len() as u64;
        }
        writer.finish()?;
        Ok(rows)
    })
}
