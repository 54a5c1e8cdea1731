//! What an operator, or a node that hands its partition on, does with a namespace as a whole.

use std::sync::Arc;

use dwellbench_proto::{Counts, pb};

use super::{Namespace, blocking};
use crate::Error;
use crate::raw::{Image, Log};

impl Namespace {
    /// Visits every device.
    pub(crate) async fn state(&self) -> Result<pb::NamespaceState, Error> {
        let sizes = self.shards.ask_each(|shard| {
            let counts: Counts = shard.slots().map(|slot| shard.counts(slot)).sum();
            (counts.rows(), shard.slots().len() as u64)
        });
        let sizes = sizes.await?;
        Ok(pb::NamespaceState {
            name: self.origin.name.clone(),
            created_us: self.origin.created.map(|time| time.0),
            rows: sizes.iter().map(|(rows, _)| rows).sum(),
            devices: sizes.iter().map(|(_, devices)| devices).sum(),
            shards: sizes.len().try_into().unwrap_or(u32::MAX),
            producers: self.shards.producers.lock().list(),
        })
    }

    /// Puts a producer to rest, as its timeout would.
    pub(crate) async fn end_producer(&self, name: String) -> Result<(), Error> {
        let (shards, writer) = (Arc::clone(&self.shards), self.writer.clone());
        blocking(move || {
            let mut log = writer.as_ref().map(|writer| writer.log().lock());
            if !shards.producers.lock().knows(&name) {
                return Err(Error::NoProducer(name.chars().take(100).collect()));
            }
            let names = [name];
            log.as_mut().map(|log| log.append_rest(&names)).transpose()?;
            shards.rest(&names);
            Ok(())
        })
        .await
    }

    /// Has the manifest say how long the log is, so that a cut cannot pass for a torn tail.
    pub(crate) fn seal(&self) -> Result<(), Error> {
        self.writer.as_ref().map_or(Ok(()), |writer| writer.log().lock().seal())
    }

    /// Returns files from which it can be recovered. It blocks, and no batch may be on its way.
    pub(crate) fn image(&self) -> Result<Image, Error> {
        match &self.writer {
            Some(writer) => writer.log().lock().image(),
            None => Log::image_of(&self.shards, &self.origin, &self.pipeline()),
        }
    }
}
