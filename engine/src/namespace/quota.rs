//! Limits on what a namespace never forgets: its devices, and its distinct statuses and sensors.
//!
//! Only a shard knows whether a device is new, and a refusal must come before any shard has the
//! batch. So the namespace keeps upper bounds, as if every row were of a new device, and asks the
//! shards for the true figures only when a bound would pass its limit.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use dwellbench_proto::Batch;
use futures::future::try_join_all;

use super::Namespace;
use crate::Error;
use crate::shard::route;

/// A batch's dictionaries alone can hold 131,072.
const MAX_LABELS: usize = 200_000;

#[derive(Debug)]
pub(super) struct Bounds {
    devices: AtomicUsize,
    labels: AtomicUsize,
}

/// Above any limit, so that the shards are asked first: they may hold what was recovered.
impl Default for Bounds {
    fn default() -> Self {
        Self { devices: (usize::MAX / 2).into(), labels: (usize::MAX / 2).into() }
    }
}

impl Namespace {
    /// Refuses a batch that would take the namespace past a limit. Batches that are on their way
    /// to the shards meanwhile can take it a little beyond.
    pub(super) async fn check_quota(&self, batch: &Batch, max_devices: usize) -> Result<(), Error> {
        let labels = batch.statuses.dictionary().len() + batch.sensors.dictionary().len();
        let devices = self.bounds.devices.fetch_add(batch.len(), Relaxed) + batch.len();
        let labels = self.bounds.labels.fetch_add(labels, Relaxed) + labels;
        if devices <= max_devices && labels <= MAX_LABELS {
            return Ok(());
        }
        let parts = self.shards.threads.iter().zip(route(batch, self.shards()));
        let counts = try_join_all(parts.map(|(thread, rows)| {
            let batch = batch.clone();
            thread.ask(move |shard| {
                (shard.count_devices(&batch, &rows), shard.count_labels(&batch, &rows))
            })
        }));
        let counts = counts.await?;
        let devices = counts.iter().map(|(devices, _)| devices.held + devices.new).sum();
        // Shards mostly hold the same labels.
        let labels = counts.iter().map(|(_, labels)| labels.held + labels.new).max().unwrap_or(0);
        // What is known goes on being served, also after a restart with a lower limit.
        if counts.iter().any(|(devices, _)| devices.new > 0) {
            Error::check_limit(devices, max_devices, "devices in a namespace (--max-devices)")?;
        }
        if counts.iter().any(|(_, labels)| labels.new > 0) {
            Error::check_limit(labels, MAX_LABELS, "distinct statuses and sensors in a namespace")?;
        }
        self.bounds.devices.store(devices, Relaxed);
        self.bounds.labels.store(labels, Relaxed);
        Ok(())
    }
}
