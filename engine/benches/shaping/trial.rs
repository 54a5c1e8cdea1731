//! One timed ingest into a fresh namespace.

use std::fmt;
use std::time::{Duration, Instant};

use dwellbench_engine::Namespace;
use dwellbench_proto::{Counts, Dwell, Fate, Pipeline, Span, pb};
use futures::TryStreamExt;

use crate::Outcome;
use crate::workload::Workload;

const ROUNDS: usize = 5;

pub struct Trial {
    ingest: Duration,
    /// Of the whole fleet's changes, with another dwell than the pipeline's.
    requery: Duration,
    stats: pb::NamespaceStats,
}

/// Each case's median trial. The cases take turns, so that a drifting machine slows all alike.
pub fn median_trials<const N: usize>(
    cases: [(&Workload, &Pipeline, usize); N],
) -> Outcome<[Trial; N]> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let mut trials = [const { Vec::new() }; N];
    for _ in 0..ROUNDS {
        for ((workload, pipeline, shards), trials) in cases.iter().zip(&mut trials) {
            trials.push(runtime.block_on(Trial::run(workload, pipeline, *shards))?);
            // The shards free their state in the background.
            std::thread::sleep(Duration::from_millis(300));
        }
    }
    Ok(trials.map(|mut trials| {
        trials.sort_by_key(|trial| trial.ingest);
        trials.swap_remove(ROUNDS / 2)
    }))
}

impl Trial {
    async fn run(workload: &Workload, pipeline: &Pipeline, shards: usize) -> Outcome<Self> {
        let namespace = Namespace::start(pipeline.clone(), shards)?;
        let _feed = workload
            .with_feed
            .then(|| namespace.subscribe(pb::SubscribeRequest::default()))
            .transpose()?;
        let began = Instant::now();
        let mut last = None;
        for (batch, clock) in &workload.batches {
            let envelope = pb::Envelope { clock_us: Some(clock.0), ..pb::Envelope::default() };
            last = Some(namespace.ingest(&envelope, batch.clone()).await?);
        }
        last.ok_or("the workload is empty")?.ack().await?;
        let ingest = began.elapsed();

        let began = Instant::now();
        let dwell = Some(Dwell::from(Span::from_secs(30)).into());
        let mut pages = namespace.changes(pb::ChangesRequest { dwell, ..Default::default() })?;
        while pages.try_next().await?.is_some() {}
        Ok(Self { ingest, requery: began.elapsed(), stats: namespace.stats().await? })
    }

    fn counts(&self) -> Counts {
        self.stats.counts.unwrap_or_default().into()
    }

    pub fn ns_per_row(&self) -> f64 {
        self.ingest.as_secs_f64() * 1e9 / self.counts().rows() as f64
    }

    pub fn state_bytes(&self) -> u64 {
        self.stats.layers.iter().map(|layer| layer.state_bytes).sum()
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rows, kept) = (self.counts().rows() as f64, self.counts()[Fate::Kept] as f64);
        write!(
            f,
            "{:.2} M rows/s, {:.1} bytes per kept row, changes again in {:.2} ms\n ",
            1e3 / self.ns_per_row(),
            self.state_bytes() as f64 / kept,
            self.requery.as_secs_f64() * 1e3,
        )?;
        for layer in self.stats.layers.iter().filter(|layer| layer.rows_in > 0) {
            let (ns, bytes) = (layer.busy_ns as f64 / rows, layer.state_bytes as f64 / kept);
            write!(f, " {} {ns:.1} ns {bytes:.1} B;", layer.name)?;
        }
        Ok(())
    }
}
