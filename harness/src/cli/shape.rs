//! `dwellbench shape`

use std::path::PathBuf;
use std::time::{Duration, Instant};

use dwellbench_proto::{Fate, FleetTime, Pipeline, Span};
use dwellbench_record::{Command, RESULT_FILE, Shape};
use dwellbench_report::terminal::{self, Table};

use crate::analysis::shape::{Shaped, TABLES, Tables};
use crate::cli::file_args::{self, FileArgs};
use crate::error::{Exit, Result};
use crate::machine;
use crate::out_dir::{OutDir, keep_apart};
use crate::output::{self, format};
use crate::scenario::{PipelineArgs, Shards, warn_of_absent_prefixes, warn_of_absent_statuses};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// CSV, JSON, Parquet, Excel, Avro or line protocol, also packed or as a folder; - is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The folder for the tables and result.json
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    pipeline: PipelineArgs,
    /// Changes and transitions look back this far from now [default: everything]
    #[arg(long, value_name = "D", help_heading = "Pipeline", allow_hyphen_values = true)]
    window: Option<Span>,
    /// When the questions are asked [default: the greatest arrival, else the greatest timestamp]
    #[arg(long, value_name = "TIME", help_heading = "Pipeline")]
    now: Option<FleetTime>,
    /// How many threads share the devices [default: one for every two cores]
    #[arg(long, value_name = "N", help_heading = "Pipeline")]
    shards: Option<Shards>,
    #[command(flatten)]
    reading: FileArgs,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        let outputs = [&TABLES[..], &[RESULT_FILE]].concat();
        for file in &self.files {
            outputs.iter().try_for_each(|name| keep_apart(file, &self.out.join(name)))?;
        }
        let started = Instant::now();
        let files = self.reading.open(&self.files)?;
        let mut pipeline = Pipeline::default();
        // No side table is written, so none is held.
        pipeline.retention.tables = Span::ZERO;
        self.pipeline.apply(&mut pipeline)?;
        let out = OutDir::prepare(&self.out, &outputs)?.under(&pipeline);
        // Reading keeps the other cores busy.
        let shards = self.shards.map_or(machine::cores().div_ceil(2).min(8), Shards::get);
        let shaped = Shaped::new(&files, &pipeline, shards, self.now, started)?;
        file_args::explain(&shaped.delivered, &pipeline);
        warn_of_absent_statuses(&pipeline, || shaped.statuses());
        warn_of_absent_prefixes(&pipeline, || shaped.devices());

        let window = self.window.unwrap_or(Span::UNLIMITED);
        let tables = shaped.write_tables(out.path(), window)?;
        let notes = &shaped.delivered.notes;
        let result = Shape {
            now: shaped.delivered.now,
            counts: shaped.counts,
            throughput: shaped.throughput,
            lookback: pipeline.lookback,
            min_dwell: pipeline.min_dwell,
            window,
            unreadable_rows: notes.unreadable_rows.count,
            unreadable_values: notes.unreadable_values.count,
        };
        out.write_result(Command::Shape(result.clone()))?;
        summarize(&result, &tables, &pipeline);
        Ok(Exit::Pass)
    }
}

fn summarize(result: &Shape, tables: &Tables, pipeline: &Pipeline) {
    let Shape { now, counts, throughput, lookback, min_dwell, .. } = result;
    if counts.rows() == 0 {
        output::warn("there are no rows, so the tables are empty");
    }
    output::print(format_args!(
        "Shaped {} in {} ({}), with a lookback of {lookback}, as of {now}.\n",
        format::counted(counts.rows(), "row"),
        format::wall(Duration::from_secs_f64(throughput.wall_s)),
        format::rate(throughput.events_per_s),
    ));
    let mut fates = Table::new("<>>");
    for fate in Fate::ALL.into_iter().rev().filter(|fate| counts[*fate] > 0) {
        let share = format::percent(counts[fate] as f64 / counts.rows() as f64);
        fates.row([fate.name().to_owned(), format::count(counts[fate]), share]);
    }
    output::print(fates);

    let [rows, current, with_transitions, bins] = tables.files.each_ref().map(|(_, rows)| *rows);
    let (rows, devices) =
        (format::counted(rows, "row"), format::counted(with_transitions, "device"));
    let changes = format::counted(tables.changes, "change");
    let is_plain = pipeline.dwells().iter().all(|(_, own)| own.is_plain());
    let rule = if is_plain { format!("at a dwell of {min_dwell}") } else { "by the rules".into() };
    let contents = [
        format!("{rows}: {changes} {rule}, and each device's first state"),
        format::counted(current, "device"),
        format!("{} on {devices}", format::counted(tables.transitions, "transition")),
        format::counted(bins, "bin"),
    ];
    let mut files = Table::new("<<");
    for ((path, _), content) in tables.files.iter().zip(contents) {
        files.row([terminal::harmless(path.display()), content]);
    }
    output::print(format_args!("\n{files}"));
}
