//! What no test through gRPC can bring about: a full disk, and a power cut.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use dwellbench_proto::{BatchBuilder, Counts, Fate, FleetTime, Pipeline, Row, Span, pb};
use parking_lot::Mutex;

use super::storage::{Appender, Storage};
use super::{Log, Memory};
use crate::{Error, Namespace};

/// A disk that fills up, and knows how much of each file was synced.
#[derive(Debug, Default)]
struct FaultyDisk {
    files: Memory,
    /// How many more bytes it takes.
    room: Arc<AtomicUsize>,
    synced: Arc<Mutex<HashMap<String, u64>>>,
}

#[derive(Debug)]
struct FaultyFile {
    file: Box<dyn Appender>,
    name: String,
    length: u64,
    room: Arc<AtomicUsize>,
    synced: Arc<Mutex<HashMap<String, u64>>>,
}

impl Write for FaultyFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let fitting = bytes.len().min(self.room.load(SeqCst));
        if fitting == 0 {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.room.fetch_sub(fitting, SeqCst);
        self.length += fitting as u64;
        self.file.write(&bytes[..fitting])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Appender for FaultyFile {
    fn sync(&mut self) -> io::Result<()> {
        self.synced.lock().insert(self.name.clone(), self.length);
        Ok(())
    }
}

impl Storage for FaultyDisk {
    fn is_durable(&self) -> bool {
        true
    }

    fn path(&self, name: &str) -> PathBuf {
        name.into()
    }

    fn append_at(&self, name: &str, length: u64) -> io::Result<Box<dyn Appender>> {
        let (file, name) = (self.files.append_at(name, length)?, name.to_owned());
        let (room, synced) = (Arc::clone(&self.room), Arc::clone(&self.synced));
        Ok(Box::new(FaultyFile { file, name, length, room, synced }))
    }

    fn read(&self, name: &str) -> io::Result<(Box<dyn Read + Send>, u64)> {
        self.files.read(name)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut synced = self.synced.lock();
        let length = synced.remove(from).unwrap_or(0);
        synced.insert(to.to_owned(), length);
        self.files.rename(from, to)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.files.remove(name)
    }

    fn names(&self) -> io::Result<Vec<String>> {
        self.files.names()
    }

    fn destroy(&self) -> io::Result<()> {
        self.files.destroy()
    }
}

impl FaultyDisk {
    /// With a log whose raw retention is so short that it keeps writing checkpoints.
    fn with_log() -> Arc<Self> {
        let disk = Arc::new(Self::default());
        disk.room.store(usize::MAX, SeqCst);
        let mut pipeline = Pipeline { lookback: Span::from_secs(2), ..Pipeline::default() };
        pipeline.retention.raw = Some(Span::from_secs(5));
        Log::prepare(&*disk, "test", &pipeline, 0).unwrap();
        disk
    }

    fn start(self: &Arc<Self>) -> Namespace {
        Namespace::recover(Log::open(self.clone()).unwrap(), 2).unwrap()
    }

    fn lose_what_was_not_synced(&self) {
        for name in self.names().unwrap() {
            let synced = self.synced.lock().get(&name).copied().unwrap_or(0);
            self.files.append_at(&name, synced).unwrap();
        }
    }
}

const ROWS: u64 = 200;

async fn send(namespace: &Namespace, sequence: u64) -> Result<pb::Ack, Error> {
    let (mut rows, at) =
        (BatchBuilder::default(), Some(FleetTime(sequence.cast_signed() * 1_000_000)));
    for row in 0..ROWS {
        let (event_id, device_id) = (&format!("{sequence}/{row}"), &format!("pump-{}", row % 5));
        rows.push(&Row { event_id, device_id, timestamp: at, arrival: at, ..Row::default() });
    }
    let envelope =
        pb::Envelope { sequence, clock_us: at.map(|at| at.0), ..pb::Envelope::default() };
    namespace.ingest(&envelope, rows.finish()).await?.ack().await
}

async fn kept(namespace: &Namespace) -> u64 {
    let counts = Counts::from(namespace.stats().await.unwrap().counts.unwrap());
    assert_eq!(counts.rows(), counts[Fate::Kept]);
    counts.rows()
}

#[tokio::test]
async fn a_full_disk_acks_and_applies_nothing_and_room_mends_it() {
    let disk = FaultyDisk::with_log();
    let (mut namespace, mut acked, mut refusals) = (disk.start(), 0, 0);
    // The disk fills at ever other places: in a batch, a mark, a checkpoint or a manifest.
    for room in (0..150).map(|step| step * 271) {
        disk.room.store(room, SeqCst);
        let error = loop {
            match send(&namespace, acked + 1).await {
                Ok(ack) => acked += u64::from(!ack.repeat),
                Err(error) => break error.to_string(),
            }
        };
        assert!(error.starts_with("cannot write") && error.contains("no storage space"), "{error}");
        assert_eq!(kept(&namespace).await, acked * ROWS);
        refusals += 1;
        if refusals % 3 == 0 {
            drop(namespace);
            namespace = disk.start();
            assert_eq!(kept(&namespace).await, acked * ROWS);
        }
    }
    disk.room.store(usize::MAX, SeqCst);
    assert!(!send(&namespace, acked + 1).await.unwrap().repeat);
    drop(namespace);
    assert_eq!(kept(&disk.start()).await, (acked + 1) * ROWS);
}

#[tokio::test]
async fn what_was_acked_had_been_synced() {
    let disk = FaultyDisk::with_log();
    for sequence in 1..=60 {
        let namespace = disk.start();
        assert_eq!(kept(&namespace).await, (sequence - 1) * ROWS);
        send(&namespace, sequence).await.unwrap();
        drop(namespace);
        disk.lose_what_was_not_synced();
    }
    let log = Log::open(disk.clone()).unwrap();
    assert!(log.snapshot.reaches_back_to() > Some(FleetTime(30_000_000)));
    assert!(disk.names().unwrap().len() <= 7, "{:?}", disk.names());
}
