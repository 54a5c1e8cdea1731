//! One namespace's log: appending to it, and changing which files it consists of.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use dwellbench_proto::{Batch, FleetTime, Pipeline, Span, pb};

use super::checkpoint;
use super::format::{Checkpoint, MANIFEST, Manifest, Record, Segment};
use super::frames::{self, Frames, SIGNATURE};
use super::storage::{Appender, Storage, cannot};
use crate::Error;
use crate::plausible::Plausible;
use crate::shard::pool::Shards;

/// A read skips whole segments, and recovery reads the last one twice.
const SEGMENT_BYTES: u64 = 64 << 20;
const NEXT_MANIFEST: &str = "manifest.next";
/// The manifest learns this often how long the open segment is.
const SEAL_EVERY: Span = Span::from_secs(5);

/// What a namespace was created as.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    pub name: String,
    /// 0 stands for the engine's own number.
    pub shards: u32,
    /// By the wall clock.
    pub created: Option<FleetTime>,
}

/// A log as it stood at one moment, which can be read while more is written.
#[derive(Clone, Debug)]
pub(crate) struct Snapshot {
    pub(super) storage: Arc<dyn Storage>,
    pub(super) manifest: Manifest,
    /// A log on disk may have times that this leaves out.
    pub(super) mends: Option<Plausible>,
    pub(super) was_mended: Arc<AtomicBool>,
}

impl Snapshot {
    pub fn origin(&self) -> Origin {
        let Manifest { name, shards, created_us, .. } = &self.manifest;
        Origin { name: name.clone(), shards: *shards, created: created_us.map(FleetTime) }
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
    /// Whether the open segment is longer than the stored manifest says.
    has_grown: bool,
    sealed_at: FleetTime,
    /// So many bytes at the end of the open segment were no whole frame when it was opened.
    torn_bytes: u64,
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
        origin: &Origin,
        pipeline: &Pipeline,
    ) -> Result<(), Error> {
        let segment = Segment::default();
        write_whole(storage, &segment.name(), SIGNATURE)?;
        let manifest = Manifest {
            name: origin.name.clone(),
            pipeline: pipeline.clone().into(),
            shards: origin.shards,
            segments: vec![segment],
            checkpoints: Vec::new(),
            created_us: origin.created.map(|time| time.0),
        };
        store(storage, &manifest)
    }

    /// Opens a log, which must then be [`recover`](Self::recover)ed.
    pub fn open(storage: Arc<dyn Storage>) -> Result<Self, Error> {
        let mut frames = Frames::open(&*storage, MANIFEST, None)?;
        let mut manifest: Manifest = frames.first()?;
        let open = manifest.segments.last_mut().ok_or(frames.damaged("it lists no segment"))?;
        let (sound_bytes, torn_bytes) = Frames::sound_length(&*storage, &open.name(), open.bytes)?;
        open.bytes = sound_bytes;
        let (pipeline, is_durable) = (manifest.pipeline.clone().try_into()?, storage.is_durable());
        let mends = is_durable.then(|| Plausible::of(&pipeline));
        let was_mended = mends.is_some_and(|plausible| plausible.mend_manifest(&mut manifest));
        let snapshot =
            Snapshot { storage, manifest, mends, was_mended: Arc::new(was_mended.into()) };
        let retention = retention_of(&pipeline, is_durable);
        Ok(Self {
            snapshot,
            ticked: None,
            retention,
            file: None,
            is_manifest_uncertain: false,
            no_checkpoint_in: None,
            has_grown: false,
            sealed_at: FleetTime::MIN,
            torn_bytes,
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

    /// Says what was left out as it was recovered.
    pub fn warnings(&self) -> Vec<String> {
        let Snapshot { storage, manifest, was_mended, .. } = &self.snapshot;
        let torn = manifest.segments.last().filter(|_| self.torn_bytes > 0).map(|open| {
            format!(
                "the last {} bytes of {} are no whole batch, and are left out; a crash leaves such \
                 a tail of rows that were not acked, but if the file was cut, restore it from a copy",
                self.torn_bytes,
                storage.path(&open.name()).display()
            )
        });
        let mended = was_mended.load(Relaxed).then(|| {
            format!(
                "the namespace {:?} was sent clocks or arrivals in the wrong unit; they are left \
                 out, and what they had expired is derived again as far as raw reaches",
                manifest.name
            )
        });
        torn.into_iter().chain(mended).collect()
    }

    /// Stores whole frames. If that fails, none of them counts.
    pub(super) fn append(&mut self, frames: &[u8]) -> Result<(), Error> {
        if self.destroyed {
            return Err(Error::Stopped);
        }
        if self.is_manifest_uncertain {
            self.commit(self.snapshot.manifest.clone())?;
        }
        let Snapshot { storage, manifest, .. } = &mut self.snapshot;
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
                (self.file, self.ticked, self.has_grown) = (Some(file), None, true);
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
        self.append_record(Record { devices: Some(change.clone()), ..Record::default() })
    }

    /// Stores that these producers rest from here on.
    pub fn append_rest(&mut self, names: &[String]) -> Result<(), Error> {
        self.append_record(Record { resting: names.to_vec(), ..Record::default() })
    }

    fn append_record(&mut self, record: Record) -> Result<(), Error> {
        let mut frame = Vec::new();
        frames::push(&mut frame, &Record { ticked_us: self.ticked.map(|time| time.0), ..record });
        self.append(&frame)
    }

    /// Lets wall time pass. What cannot be stored now is tried again at a later tick.
    pub fn tick(&mut self, shards: &Shards, wall: FleetTime, producer_timeout: Span) {
        shards.tick(wall);
        self.ticked = self.ticked.max(Some(wall));
        let silent = shards.producers.lock().silent_since(wall - producer_timeout);
        if !silent.is_empty() && self.append_rest(&silent).is_ok() {
            shards.rest(&silent);
        }
        if wall.since(self.sealed_at) >= SEAL_EVERY {
            self.sealed_at = wall;
            let _ = self.seal();
        }
    }

    /// Stores the length of the open segment in the manifest.
    pub fn seal(&mut self) -> Result<(), Error> {
        if self.has_grown && !self.destroyed && self.snapshot.is_durable() {
            self.commit(self.snapshot.manifest.clone())?;
        }
        Ok(())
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

    pub(super) fn begin_segment(&mut self, checkpoint_of: Option<&Shards>) -> Result<(), Error> {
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
        self.has_grown = false;
        self.remove_unlisted();
        Ok(())
    }

    /// A file that cannot be removed now is tried again at the next commit.
    fn remove_unlisted(&self) {
        let Snapshot { storage, manifest, .. } = &self.snapshot;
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
