//! A durable namespace on a simulated disk and wall clock, for tests. Each call returns once the
//! engine is idle again, so the same calls always give the same files.

#![allow(missing_docs, reason = "it serves dwellbench's own tests")]

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;

use dwellbench_proto::{Batch, FleetTime, Pipeline, pb};
use parking_lot::Mutex;

use crate::namespace::Arrival;
use crate::raw::{Appender, Log, Memory, Origin, Storage};
use crate::{DEFAULT_MAX_DEVICES, DEFAULT_PRODUCER_TIMEOUT, Error, Namespace, Pages};

/// A disk that fills up, loses power, and knows how much of each file was synced.
#[derive(Clone, Debug, Default)]
pub struct Disk {
    files: Arc<Memory>,
    state: Arc<Mutex<State>>,
}

#[derive(Debug, Default)]
struct State {
    /// How many more bytes it takes, if there is a limit.
    room: Option<usize>,
    /// Whether the power fails with the last of that room.
    is_doomed: bool,
    synced: BTreeMap<String, u64>,
}

impl Disk {
    /// Returns a disk with an empty log.
    pub fn new(pipeline: &Pipeline) -> Result<Self, Error> {
        let disk = Self::default();
        Log::prepare(&disk, &Origin::default(), pipeline).map(|()| disk)
    }

    pub fn set_room(&self, bytes: Option<usize>) {
        self.state.lock().room = bytes;
    }

    /// Nothing reaches the disk after so many more bytes.
    pub fn cut_power_after(&self, bytes: usize) {
        let state = &mut *self.state.lock();
        (state.room, state.is_doomed) = (Some(bytes), true);
    }

    /// Gives it room without limit, and calls off a power cut.
    pub fn mend(&self) {
        let state = &mut *self.state.lock();
        (state.room, state.is_doomed) = (None, false);
    }

    pub fn is_dead(&self) -> bool {
        let state = self.state.lock();
        state.is_doomed && state.room == Some(0)
    }

    /// Of what was not synced, each file keeps what `tear` leaves of it.
    pub fn restore_power(&self, mut tear: impl FnMut(&mut Vec<u8>)) -> io::Result<()> {
        self.mend();
        for (name, synced) in &mut self.state.lock().synced {
            let (mut file, mut tail) = (self.files.read(name)?.0, Vec::new());
            io::copy(&mut file.by_ref().take(*synced), &mut io::sink())?;
            file.read_to_end(&mut tail)?;
            tear(&mut tail);
            self.files.append_at(name, *synced)?.write_all(&tail)?;
            *synced += tail.len() as u64;
        }
        Ok(())
    }

    /// Returns the number of files, and their bytes.
    pub fn usage(&self) -> (usize, u64) {
        let names = self.names().unwrap_or_default();
        (names.len(), names.iter().filter_map(|name| Some(self.read(name).ok()?.1)).sum())
    }

    fn powered(&self) -> io::Result<()> {
        if self.is_dead() { Err(io::Error::other("the power has failed")) } else { Ok(()) }
    }
}

#[derive(Debug)]
struct File {
    disk: Disk,
    bytes: Box<dyn Appender>,
    name: String,
    length: u64,
}

impl Write for File {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.disk.powered()?;
        let room = &mut self.disk.state.lock().room;
        let fitting = bytes.len().min(room.unwrap_or(usize::MAX));
        if fitting == 0 {
            return Err(io::ErrorKind::StorageFull.into());
        }
        *room = room.map(|room| room - fitting);
        self.length += fitting as u64;
        self.bytes.write(&bytes[..fitting])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Appender for File {
    fn sync(&mut self) -> io::Result<()> {
        self.disk.powered()?;
        self.disk.state.lock().synced.insert(self.name.clone(), self.length);
        Ok(())
    }
}

impl Storage for Disk {
    fn is_durable(&self) -> bool {
        true
    }

    fn path(&self, name: &str) -> PathBuf {
        name.into()
    }

    fn append_at(&self, name: &str, length: u64) -> io::Result<Box<dyn Appender>> {
        self.powered()?;
        let synced = &mut self.state.lock().synced;
        synced.entry(name.to_owned()).and_modify(|it| *it = length.min(*it)).or_default();
        let bytes = self.files.append_at(name, length)?;
        Ok(Box::new(File { disk: self.clone(), bytes, name: name.to_owned(), length }))
    }

    fn read(&self, name: &str) -> io::Result<(Box<dyn Read + Send>, u64)> {
        self.files.read(name)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.powered()?;
        let synced = &mut self.state.lock().synced;
        let length = synced.remove(from).unwrap_or(0);
        synced.insert(to.to_owned(), length);
        self.files.rename(from, to)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.powered()?;
        self.state.lock().synced.remove(name);
        self.files.remove(name)
    }

    fn names(&self) -> io::Result<Vec<String>> {
        self.files.names()
    }

    fn destroy(&self) -> io::Result<()> {
        self.files.destroy()
    }
}

/// A namespace as a server drives it. Dropping it is a kill.
#[derive(Debug)]
pub struct Engine {
    pub namespace: Namespace,
}

impl Engine {
    pub fn start(disk: &Disk, shards: usize) -> Result<Self, Error> {
        Ok(Self { namespace: Namespace::recover(Log::open(Arc::new(disk.clone()))?, shards)? })
    }

    pub async fn send(
        &self,
        envelope: &pb::Envelope,
        batch: Batch,
        wall: FleetTime,
    ) -> Result<pb::Ack, Error> {
        let admitted =
            self.namespace.admit(envelope, batch, Arrival::at(wall), DEFAULT_MAX_DEVICES);
        let ack = admitted.await?.ack().await;
        // A checkpoint may follow the ack.
        self.namespace.writer.iter().for_each(|writer| drop(writer.log().lock()));
        ack
    }

    pub fn tick(&self, wall: FleetTime) {
        self.namespace.writer.iter().for_each(|it| it.tick_now(wall, DEFAULT_PRODUCER_TIMEOUT));
    }

    pub async fn end_producer(&self, name: &str) -> Result<(), Error> {
        self.namespace.end_producer(name.to_owned()).await
    }

    pub async fn alert_log(
        &self,
        cursor: Option<pb::AlertCursor>,
    ) -> Result<Pages<pb::AlertLogPage>, Error> {
        self.namespace.alert_log(cursor, 0).await
    }
}
