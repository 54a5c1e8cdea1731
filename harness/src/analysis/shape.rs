//! Files through the layers, in this process and without a socket.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use dwellbench_engine::{Namespace, Pages};
use dwellbench_files::{Delivered, Delivery, EventFiles, ResultRow, write_results};
use dwellbench_proto::{Batch, Counts, FleetTime, Pipeline, Span, pb};
use dwellbench_record::Throughput;
use futures::TryStreamExt;
use tokio::runtime::{Builder, Runtime};

use crate::error::{Error, Result};

/// The tables that [`Shaped::write_tables`] writes.
pub const TABLES: [&str; 4] =
    [pb::Change::FILE, pb::CurrentState::FILE, pb::DeviceTransitions::FILE, pb::Bin::FILE];

/// An engine that has taken every row of some files.
pub struct Shaped {
    runtime: Runtime,
    namespace: Namespace,
    pub delivered: Delivered,
    pub counts: Counts,
    pub throughput: Throughput,
}

/// What the tables hold.
pub struct Tables {
    /// Each table's file and its number of rows, in the order of [`TABLES`].
    pub files: [(PathBuf, u64); 4],
    /// Not counting each device's first row.
    pub changes: u64,
    pub transitions: u64,
}

impl Shaped {
    /// `started` is when the files were first read.
    pub fn new(
        files: &EventFiles,
        pipeline: &Pipeline,
        shards: usize,
        now: Option<FleetTime>,
        started: Instant,
    ) -> Result<Self> {
        let runtime = Builder::new_current_thread().build().map_err(Error::inconclusive)?;
        let start = || Namespace::start(pipeline.clone(), shards).map_err(Error::inconclusive);
        let mut namespace = start()?;
        let delivered = files.deliver(now, |step| {
            match step {
                Delivery::Rows(batch) => {
                    let envelope = envelope_of(&batch);
                    let queued = runtime.block_on(namespace.ingest(&envelope, batch));
                    queued.map_err(Error::inconclusive)?;
                }
                Delivery::StartOver => namespace = start()?,
            }
            Ok::<_, Error>(())
        })?;
        // A shard answers only after the batches that were queued before the question.
        let stats = runtime.block_on(namespace.stats()).map_err(Error::inconclusive)?;
        let counts = Counts::from(stats.counts.unwrap_or_default());
        let throughput = Throughput::new(counts.rows(), started.elapsed());
        Ok(Self { runtime, namespace, delivered, counts, throughput })
    }

    /// Returns the statuses of the kept rows. Without a dwell, every run is a result row.
    pub fn statuses(&self) -> BTreeSet<String> {
        let (now_us, dwell) = (Some(FleetTime::MAX.0), Some(pb::Dwell::default()));
        let pages =
            self.namespace.changes(pb::ChangesRequest { now_us, dwell, ..Default::default() });
        let runs = pages.ok().and_then(|pages| self.rows(pages, |page| page.rows).ok());
        runs.into_iter().flatten().map(|run| run.status).collect()
    }

    /// Returns the id of each device that has a kept row.
    pub fn devices(&self) -> Vec<String> {
        let current = self.rows(self.namespace.current(pb::Selection::default()), |page| page.rows);
        current.into_iter().flatten().map(|row| row.device_id).collect()
    }

    /// Writes [`TABLES`] into a folder that exists.
    pub fn write_tables(&self, folder: &Path, window: Span) -> Result<Tables> {
        let Self { namespace, .. } = self;
        let (now_us, window_us) = (Some(self.delivered.now.0), Some(window.micros()));
        let asked = pb::ChangesRequest { now_us, window_us, ..Default::default() };
        let changes =
            self.rows(namespace.changes(asked).map_err(Error::inconclusive)?, |page| page.rows)?;
        let asked = pb::TransitionsRequest { now_us, window_us, ..Default::default() };
        let transitions = self
            .rows(namespace.transitions(asked).map_err(Error::inconclusive)?, |page| page.rows)?;
        let current = self.rows(namespace.current(pb::Selection::default()), |page| page.rows)?;
        let bins = self.rows(namespace.rollup(pb::Selection::default()), |page| page.rows)?;
        Ok(Tables {
            files: [
                write(folder, &changes)?,
                write(folder, &current)?,
                write(folder, &transitions)?,
                write(folder, &bins)?,
            ],
            changes: changes.iter().filter(|row| !row.previous_status.is_empty()).count() as u64,
            transitions: transitions.iter().map(|device| device.transitions).sum(),
        })
    }

    fn rows<Page, R>(&self, pages: Pages<Page>, rows: fn(Page) -> Vec<R>) -> Result<Vec<R>> {
        self.runtime.block_on(pages.map_ok(rows).try_concat()).map_err(Error::inconclusive)
    }
}

/// The clock lets the engine forget ids. More rows may share the last arrival, so it stays before.
fn envelope_of(batch: &Batch) -> pb::Envelope {
    let last = batch.len().checked_sub(1).and_then(|row| batch.arrival(row));
    pb::Envelope { clock_us: last.map(|last| last.0 - 1), ..pb::Envelope::default() }
}

fn write<R: ResultRow>(folder: &Path, rows: &[R]) -> Result<(PathBuf, u64)> {
    Ok((write_results(folder, rows)?, rows.len() as u64))
}
