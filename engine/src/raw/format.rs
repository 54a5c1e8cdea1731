//! The messages in a log's files. A field's number and meaning never change; new ones may be added.

use dwellbench_proto::{Batch, FleetTime, pb};
use prost::Message;

use crate::layers::saved;
use crate::shard::producers::SavedProducer;

pub(super) const MANIFEST: &str = "manifest";

/// What a namespace is, and which files are its log. Replacing it is what commits a change.
#[derive(Clone, Message)]
pub(super) struct Manifest {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, required, tag = "2")]
    pub pipeline: pb::Pipeline,
    /// 0 takes the engine's own number. No file depends on it.
    #[prost(uint32, tag = "3")]
    pub shards: u32,
    /// In order. The last is being written, and may have grown since.
    #[prost(message, repeated, tag = "4")]
    pub segments: Vec<Segment>,
    /// In order. Unless the first segment is number 0, the first checkpoint comes just before it.
    #[prost(message, repeated, tag = "5")]
    pub checkpoints: Vec<Checkpoint>,
    /// By the wall clock.
    #[prost(sint64, optional, tag = "6")]
    pub created_us: Option<i64>,
}

/// A file of [`Record`]s.
#[derive(Clone, Copy, Message)]
pub(super) struct Segment {
    #[prost(uint64, tag = "1")]
    pub number: u64,
    #[prost(uint64, tag = "2")]
    pub bytes: u64,
    /// No row of it arrived earlier.
    #[prost(sint64, optional, tag = "3")]
    pub earliest_us: Option<i64>,
    /// No row of it, or of any segment before, arrived later.
    #[prost(sint64, optional, tag = "4")]
    pub latest_us: Option<i64>,
}

/// A file with a [`Preamble`], and then the state of each device, as it was before a segment.
#[derive(Clone, Copy, Message)]
pub(super) struct Checkpoint {
    #[prost(uint64, tag = "1")]
    pub before_segment: u64,
    #[prost(uint64, tag = "2")]
    pub bytes: u64,
    /// No row before it arrived later.
    #[prost(sint64, tag = "3")]
    pub latest_us: i64,
}

/// A batch as it came. Admitting the records again, in order, does just what it did the first time:
/// the same rows are stamped alike, and the same batches are found to be repeats or refused.
#[derive(Message)]
pub(super) struct Record {
    #[prost(message, required, tag = "1")]
    pub envelope: pb::Envelope,
    #[prost(message, required, tag = "2")]
    pub columns: pb::Columns,
    /// The wall clock, for rows that have no arrival.
    #[prost(sint64, tag = "3")]
    pub wall_us: i64,
    /// The time to which the clocks of live producers had moved since the record before.
    #[prost(sint64, optional, tag = "4")]
    pub ticked_us: Option<i64>,
    /// In place of a batch: a change of the device table.
    #[prost(message, optional, tag = "5")]
    pub devices: Option<pb::SetDevicesRequest>,
    /// In place of a batch: producers that have ended or timed out.
    #[prost(string, repeated, tag = "6")]
    pub resting: Vec<String>,
}

/// What a checkpoint holds beside the devices.
#[derive(Message)]
pub(super) struct Preamble {
    #[prost(message, repeated, tag = "1")]
    pub producers: Vec<SavedProducer>,
    #[prost(uint64, required, tag = "2")]
    pub repeated_batches: u64,
    #[prost(uint64, tag = "3")]
    pub raised_rows: u64,
    #[prost(message, repeated, tag = "4")]
    pub held: Vec<HeldRow>,
    #[prost(message, repeated, tag = "5")]
    pub device_table: Vec<pb::DeviceInfo>,
    #[prost(message, optional, tag = "6")]
    pub position: Option<saved::Position>,
    #[prost(sint64, optional, tag = "7")]
    pub ahead_of_clocks_us: Option<i64>,
}

/// A row that waits for the end of a transactional failure.
#[derive(Message)]
pub(super) struct HeldRow {
    #[prost(uint32, tag = "1")]
    pub producer: u32,
    #[prost(message, required, tag = "2")]
    pub row: pb::Row,
}

impl Segment {
    pub const PREFIX: &str = "segment-";

    pub fn name(&self) -> String {
        format!("{}{:010}", Self::PREFIX, self.number)
    }

    /// Widens the time range for a batch that left its producer's clock at `clock`.
    pub fn cover(&mut self, batch: &Batch, wall: FleetTime, clock: FleetTime) {
        let arrivals = (0..batch.len()).map(|row| batch.arrival(row).unwrap_or(wall).0);
        let (earliest, latest) =
            arrivals.fold((i64::MAX, i64::MIN), |(a, b), at| (a.min(at), b.max(at)));
        // A row that breaks its producer's promise is raised to just past the clock.
        self.latest_us = self.latest_us.max(Some(latest.max(clock.0.saturating_add(1))));
        let shown = if batch.is_empty() { clock.0 } else { earliest };
        if shown > i64::MIN {
            self.earliest_us = Some(self.earliest_us.map_or(shown, |known| known.min(shown)));
        }
    }
}

impl Checkpoint {
    pub const PREFIX: &str = "checkpoint-";

    pub fn name(&self) -> String {
        format!("{}{:010}", Self::PREFIX, self.before_segment)
    }
}

impl Manifest {
    /// The checkpoint that stands for the expired segments, if any have expired.
    pub fn base(&self) -> Option<Checkpoint> {
        let first = self.segments.first()?.number;
        self.checkpoints.first().copied().filter(|_| first > 0)
    }

    /// The segments that come after a checkpoint, or all.
    pub fn segments_after(&self, checkpoint: Option<Checkpoint>) -> &[Segment] {
        let first = checkpoint.map_or(0, |checkpoint| checkpoint.before_segment);
        &self.segments[self.segments.partition_point(|segment| segment.number < first)..]
    }

    pub fn open_segment(&mut self) -> &mut Segment {
        self.segments.last_mut().expect("a manifest without segments is refused")
    }
}
