//! One namespace's log: appending to it, and changing which files it consists of.

use std::io::{self, Write};
use std::sync::Arc;

use dwellbench_proto::{Batch, FleetTime, Pipeline, Span, pb};

use super::checkpoint;
use super::format::{Checkpoint, MANIFEST, Manifest, Record, Segment};
use super::frames::{self, Frames, SIGNATURE};
use super::storage::{Appender, Storage, cannot};
use crate::Error;
use crate::shard::pool::Shards;

/// A read skips whole segments, and recovery reads the last one twice.
const SEGMENT_BYTES: u64 = 64 << 20;
const NEXT_MANIFEST: &str = "manifest.next";

/// A log as it stood at one moment, which can be read while more is written.
#[derive(Clone, Debug)]
pub(crate) struct Snapshot {
    pub(super) storage: Arc<dyn Storage>,
    pub(super) manifest: Manifest,
}

impl Snapshot {
    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    /// 0 stands for the engine's own number.
    pub fn shards(&self) -> u32 {
        self.manifest.shards
    }

    pub fn pipeline(&self) -> Result<Pipeline, Error> {
        Ok(self.manifest.pipeline.clone().try_into()?)
    }

    /// Says what is wrong with the manifest.
    pub fn damaged(&self, problem: &'static str) -> Error {
        Error::Damaged { path: self.storage.path(MANIFEST), offset: 0, problem }
    }

    pub fn is_durable(&self) -> bool {
        self.storage.is_durable()
    }

    /// The first arrival from which on every row is held, if any have expired.
    pub fn reaches_back_to(&self) -> Option<FleetTime> {
        self.manifest.base().map(|base| FleetTime(base.latest_us) + Span::from_micros(1))
    }

    /// The size of all files.
    pub fn bytes(&self) -> u64 {
        let Manifest { segments, checkpoints, .. } = &self.manifest;
        segments.iter().map(|it| it.bytes).chain(checkpoints.iter().map(|it| it.bytes)).sum()
    }
}

#[derive(Debug)]
pub(crate) struct Log {
    pub snapshot: Snapshot,
    /// The last tick of the live producers' clocks, until a record with it is stored.
    pub(super) ticked: Option<FleetTime>,
    retention: Span,
    /// The open segment. After a failed write it is opened again, which cuts that write off.
    file: Option<Box<dyn Appender>>,
    /// The manifest that is stored may not be the one in `snapshot`.
    is_manifest_uncertain: bool,
    /// After a checkpoint has failed, the next is tried only once this segment is full.
    no_checkpoint_in: Option<u64>,
    destroyed: bool,
}

/// Telemetry is read from the log too, so the log lasts as long as either table.
fn retention_of(pipeline: &Pipeline, durable: bool) -> Span {
    pipeline.raw_retention(durable).max(pipeline.telemetry_retention(durable))
}

fn write_whole(storage: &dyn Storage, name: &str, bytes: &[u8]) -> Result<(), Error> {
    let write = || {
        let mut file = storage.append_at(name, 0)?;
        file.write_all(bytes).and_then(|()| file.sync())
    };
    write().map_err(cannot("write", storage.path(name)))
}

fn store(storage: &dyn Storage, manifest: &Manifest) -> Result<(), Error> {
    let mut bytes = SIGNATURE.to_vec();
    frames::push(&mut bytes, manifest);
    write_whole(storage, NEXT_MANIFEST, &bytes)?;
    storage.rename(NEXT_MANIFEST, MANIFEST).map_err(cannot("replace", storage.path(MANIFEST)))
}

impl Log {
    /// Whether a pipeline without a data folder needs a log.
    pub fn is_wanted_by(pipeline: &Pipeline) -> bool {
        retention_of(pipeline, false) > Span::ZERO
    }

    /// Writes the files of an empty log.
    pub fn prepare(
        storage: &dyn Storage,
        name: &str,
        pipeline: &Pipeline,
        shards: u32,
    ) -> Result<(), Error> {
        let segment = Segment::default();
        write_whole(storage, &segment.name(), SIGNATURE)?;
        let (name, pipeline) = (name.to_owned(), pipeline.clone().into());
        store(
            storage,
            &Manifest { name, pipeline, shards, segments: vec![segment], checkpoints: vec![] },
        )
    }

    /// Opens a log, which must then be [`recover`](Self::recover)ed.
    pub fn open(storage: Arc<dyn Storage>) -> Result<Self, Error> {
        let mut frames = Frames::open(&*storage, MANIFEST, None)?;
        let mut manifest: Manifest = frames.first()?;
        let open = manifest.segments.last_mut().ok_or(frames.damaged("it lists no segment"))?;
        open.bytes = Frames::sound_length(&*storage, &open.name())?;
        let snapshot = Snapshot { storage, manifest };
        let retention = retention_of(&snapshot.pipeline()?, snapshot.is_durable());
        Ok(Self {
            snapshot,
            ticked: None,
            retention,
            file: None,
            is_manifest_uncertain: false,
            no_checkpoint_in: None,
            destroyed: false,
        })
    }

    /// Fills new shards. Only when that has worked is any file changed.
    pub fn recover(&mut self, shards: &Shards) -> Result<(), Error> {
        let newest = self.snapshot.manifest.checkpoints.last().copied();
        *self.snapshot.manifest.open_segment() = self.snapshot.derive(newest, shards)?.1;
        self.remove_unlisted();
        // This cuts a torn tail. On a full disk it may fail, and queries are still answered.
        let _ = self.append(&[]);
        Ok(())
    }

    /// Stores whole frames. If that fails, none of them counts.
    pub(super) fn append(&mut self, frames: &[u8]) -> Result<(), Error> {
        if self.destroyed {
            return Err(Error::Stopped);
        }
        if self.is_manifest_uncertain {
            self.commit(self.snapshot.manifest.clone())?;
        }
        let Snapshot { storage, manifest } = &mut self.snapshot;
        let segment = manifest.open_segment();
        let reopen = || storage.append_at(&segment.name(), segment.bytes);
        let mark = frames::mark();
        let write = |mut file: Box<dyn Appender>| -> io::Result<_> {
            file.write_all(frames)?;
            file.sync()?;
            file.write_all(&mark).map(|()| file)
        };
        match self.file.take().map_or_else(reopen, Ok).and_then(write) {
            Ok(file) => {
                (self.file, self.ticked) = (Some(file), None);
                segment.bytes += (frames.len() + mark.len()) as u64;
                Ok(())
            }
            Err(cause) => {
                // It is cut off at once, so that a restart does not find whole frames that were refused.
                self.file = reopen().ok();
                Err(cannot("write", storage.path(&segment.name()))(cause))
            }
        }
    }

    /// Stores a change of the device table, in its place among the batches.
    pub fn append_devices(&mut self, change: &pb::SetDevicesRequest) -> Result<(), Error> {
        let (ticked_us, devices) = (self.ticked.map(|time| time.0), Some(change.clone()));
        let mut frame = Vec::new();
        frames::push(&mut frame, &Record { ticked_us, devices, ..Record::default() });
        self.append(&frame)
    }

    /// Notes the times of a batch that was appended and admitted.
    pub(super) fn cover(&mut self, batch: &Batch, wall: FleetTime, clock: FleetTime) {
        self.snapshot.manifest.open_segment().cover(batch, wall, clock);
    }

    /// Begins a segment and writes a checkpoint, if either is due. The shards must have been sent
    /// all that was appended.
    pub(super) fn maintain(&mut self, shards: &Shards) -> Result<(), Error> {
        let open = *self.snapshot.manifest.open_segment();
        if self.no_checkpoint_in != Some(open.number)
            && self.snapshot.manifest.wants_checkpoint(self.retention)
        {
            return self.begin_segment(Some(shards)).inspect_err(|_| {
                self.no_checkpoint_in = Some(open.number);
                self.remove_unlisted();
            });
        }
        if open.bytes >= SEGMENT_BYTES { self.begin_segment(None) } else { Ok(()) }
    }

    fn begin_segment(&mut self, checkpoint_of: Option<&Shards>) -> Result<(), Error> {
        let (storage, mut manifest) =
            (Arc::clone(&self.snapshot.storage), self.snapshot.manifest.clone());
        let full = *manifest.open_segment();
        // The last mark counts towards its length, and has not been synced.
        let synced = storage.append_at(&full.name(), full.bytes).and_then(|mut file| file.sync());
        synced.map_err(cannot("write", storage.path(&full.name())))?;
        let (number, bytes) = (full.number + 1, SIGNATURE.len() as u64);
        let next = Segment { number, bytes, earliest_us: None, ..full };
        write_whole(&*storage, &next.name(), SIGNATURE)?;
        manifest.segments.push(next);
        if let Some(shards) = checkpoint_of {
            let latest_us = full.latest_us.unwrap_or(i64::MIN);
            let mut checkpoint = Checkpoint { before_segment: number, bytes: 0, latest_us };
            checkpoint.bytes = checkpoint::write(&*storage, &checkpoint.name(), shards)?;
            manifest.add_checkpoint(checkpoint, self.retention);
        }
        self.commit(manifest)
    }

    /// Stores other settings. If they were `replayed`, checkpoints of what the old ones derived go.
    pub fn set_pipeline(&mut self, pipeline: &Pipeline, replayed: bool) -> Result<(), Error> {
        let mut manifest =
            Manifest { pipeline: pipeline.clone().into(), ..self.snapshot.manifest.clone() };
        if replayed {
            manifest.checkpoints = manifest.base().into_iter().collect();
        }
        self.commit(manifest)?;
        self.retention = retention_of(pipeline, self.snapshot.is_durable());
        Ok(())
    }

    pub fn destroy(&mut self) -> Result<(), Error> {
        (self.destroyed, self.file) = (true, None);
        self.snapshot.storage.destroy().map_err(cannot("remove", self.snapshot.storage.path("")))
    }

    fn commit(&mut self, manifest: Manifest) -> Result<(), Error> {
        (self.is_manifest_uncertain, self.file) = (true, None);
        store(&*self.snapshot.storage, &manifest)?;
        (self.is_manifest_uncertain, self.snapshot.manifest) = (false, manifest);
        self.remove_unlisted();
        Ok(())
    }

    /// A file that cannot be removed now is tried again at the next commit.
    fn remove_unlisted(&self) {
        let Snapshot { storage, manifest } = &self.snapshot;
        let is_unlisted = |name: &String| {
            let number = |prefix| name.strip_prefix(prefix)?.parse::<u64>().ok();
            let listed = manifest.segments[0].number
                ..manifest.segments[0].number + manifest.segments.len() as u64;
            number(Segment::PREFIX).is_some_and(|number| !listed.contains(&number))
                || number(Checkpoint::PREFIX).is_some_and(|number| {
                    manifest.checkpoints.iter().all(|it| it.before_segment != number)
                })
        };
        if !self.is_manifest_uncertain {
            for name in storage.names().into_iter().flatten().filter(is_unlisted) {
                let _ = storage.remove(&name);
            }
        }
    }
}
