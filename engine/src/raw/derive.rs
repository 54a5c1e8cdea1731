//! Derives the shards' state from a log: for a restart, and for a replay.

use std::sync::atomic::Ordering::Relaxed;

use dwellbench_proto::{Batch, FleetTime, pb};

use super::Snapshot;
use super::checkpoint::Reader;
use super::format::{Checkpoint, Record, Segment};
use super::frames::Frames;
use crate::Error;
use crate::shard::pool::Shards;

/// Reading waits for the shards after so many bytes, which bounds what is queued.
const BYTES_IN_FLIGHT: usize = 8 << 20;
/// What an empty batch counts as.
const LEAST_BATCH_BYTES: usize = 1024;

/// A [`Record`] that was found sound.
pub(super) struct Logged {
    pub envelope: pb::Envelope,
    pub batch: Batch,
    pub wall: FleetTime,
    pub ticked: Option<FleetTime>,
    pub devices: Option<pb::SetDevicesRequest>,
    pub resting: Vec<String>,
}

impl Snapshot {
    pub(super) fn read(
        &self,
        segment: &Segment,
        mut take: impl FnMut(Logged) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut frames = Frames::open(&*self.storage, &segment.name(), Some(segment.bytes))?;
        while let Some(record) = frames.next()? {
            let Record { envelope, columns, wall_us, ticked_us, devices, resting } = record;
            let batch =
                Batch::try_from(columns).map_err(|_| frames.damaged("a batch is unsound"))?;
            let (wall, ticked) = (FleetTime(wall_us), ticked_us.map(FleetTime));
            let mut logged = Logged { envelope, batch, wall, ticked, devices, resting };
            if self.mends.is_some_and(|plausible| plausible.mend_record(&mut logged)) {
                self.was_mended.store(true, Relaxed);
            }
            take(logged)?;
        }
        Ok(())
    }

    /// Fills new shards from a checkpoint and all that follows it. Returns the rows read, and the
    /// last segment with its time range.
    pub(super) fn derive(
        &self,
        start: Option<Checkpoint>,
        shards: &Shards,
    ) -> Result<(u64, Segment), Error> {
        if let Some(checkpoint) = start {
            Reader::open(self, checkpoint)?.restore(shards)?;
        }
        let (mut rows, mut in_flight) = (0, 0);
        let mut last =
            Segment { latest_us: start.map(|start| start.latest_us), ..Segment::default() };
        for segment in self.manifest.segments_after(start) {
            last = Segment { earliest_us: None, latest_us: last.latest_us, ..*segment };
            self.read(segment, |Logged { envelope, batch, wall, ticked, devices, resting }| {
                ticked.inspect(|wall| shards.tick(*wall));
                if let Some(change) = devices {
                    shards.set_devices(change);
                    return Ok(());
                }
                if !resting.is_empty() {
                    shards.rest(&resting);
                    return Ok(());
                }
                // A batch that is refused now was refused when it came.
                if let Ok(queued) = shards.apply(&envelope, shards.route(batch.clone(), None), wall)
                    && !queued.ack.repeat
                {
                    last.cover(&batch, wall, queued.clock);
                    rows += batch.len() as u64;
                }
                in_flight += batch.bytes().max(LEAST_BATCH_BYTES);
                if in_flight >= BYTES_IN_FLIGHT {
                    in_flight = 0;
                    shards.ask_all(|_| ())?;
                }
                Ok(())
            })?;
        }
        shards.flush();
        shards.ask_all(|_| ()).map(|_| (rows, last))
    }

    /// Fills new shards from all that raw holds, and returns the rows read.
    pub fn replay(&self, shards: &Shards) -> Result<u64, Error> {
        Ok(self.derive(self.manifest.base(), shards)?.0)
    }
}
