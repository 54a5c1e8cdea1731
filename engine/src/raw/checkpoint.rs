//! Writes the shards' state to a file, and reads it back.

use std::io::{self, Write};
use std::sync::mpsc;

use dwellbench_proto::{FleetTime, pb};

use super::Snapshot;
use super::format::{Checkpoint, HeldRow, Preamble};
use super::frames::{self, Frames, SIGNATURE};
use super::storage::{Storage, cannot};
use crate::Error;
use crate::layers::saved;
use crate::plausible::Plausible;
use crate::shard::pool::Shards;
use crate::shard::producers::Producers;
use crate::shard::{Address, Shard};

/// A shard hands over its devices in pieces of this size, so that its state is never held twice.
const PIECE_BYTES: usize = 1 << 20;
/// Restoring waits for the shards after so many devices, for the same reason.
const DEVICES_IN_FLIGHT: usize = 1024;

/// Returns the file's length. Nothing may be ingested meanwhile.
pub(super) fn write(storage: &dyn Storage, name: &str, shards: &Shards) -> Result<u64, Error> {
    shards.flush();
    let mut start = SIGNATURE.to_vec();
    frames::push(&mut start, &preamble(shards)?);
    let (pieces, encoded) = mpsc::sync_channel(shards.threads.len());
    for thread in &shards.threads {
        let pieces = pieces.clone();
        thread.tell(move |shard| {
            let mut piece = Vec::new();
            for slot in shard.slots() {
                frames::push(&mut piece, &shard.save(slot));
                if piece.len() >= PIECE_BYTES && pieces.send(std::mem::take(&mut piece)).is_err() {
                    return;
                }
            }
            let _ = pieces.send(piece);
        });
    }
    drop(pieces);
    let write_all = || -> io::Result<u64> {
        let (mut file, mut length) = (storage.append_at(name, 0)?, 0);
        for piece in [start].into_iter().chain(encoded) {
            file.write_all(&piece)?;
            length += piece.len() as u64;
        }
        file.sync().map(|()| length)
    };
    let length = write_all().map_err(cannot("write", storage.path(name)))?;
    // A shard that died on the way has left devices out.
    shards.ask_all(|_| ()).map(|_| length)
}

fn preamble(shards: &Shards) -> Result<Preamble, Error> {
    let raised_rows = shards.ask_all(|shard| *shard.raised_rows())?.into_iter().sum();
    let held = shards.ask_all(|shard| {
        let rows = shard.held_rows().map(|(producer, row)| HeldRow { producer, row: row.clone() });
        rows.collect::<Vec<_>>()
    })?;
    let device_table = shards.ask_all(|shard| shard.listed_devices(&[]))?.concat();
    let producers = shards.producers.lock();
    Ok(Preamble {
        producers: producers.save(),
        repeated_batches: producers.repeated_batches,
        raised_rows,
        device_table,
        held: held.into_iter().flatten().collect(),
        position: Some(producers.position.into()),
        ahead_of_clocks_us: producers.ahead_of_clocks.map(|time| time.0),
    })
}

/// A checkpoint that is being read.
pub(super) struct Reader {
    pub producers: Producers,
    pub held: Vec<HeldRow>,
    raised_rows: u64,
    device_table: Vec<pb::DeviceInfo>,
    frames: Frames,
    mends: Option<Plausible>,
}

impl Reader {
    pub fn open(log: &Snapshot, checkpoint: Checkpoint) -> Result<Self, Error> {
        let mut frames = Frames::open(&*log.storage, &checkpoint.name(), Some(checkpoint.bytes))?;
        let (mut preamble, mends): (Preamble, _) = (frames.first()?, log.mends);
        mends.inspect(|plausible| plausible.mend_preamble(&mut preamble));
        let Preamble { raised_rows, held, device_table, .. } = preamble;
        let mut producers = Producers::restore(preamble.producers);
        producers.repeated_batches = preamble.repeated_batches;
        producers.position = preamble.position.into();
        producers.ahead_of_clocks = preamble.ahead_of_clocks_us.map(FleetTime);
        Ok(Self { producers, held, raised_rows, device_table, frames, mends })
    }

    pub fn next_device(&mut self) -> Result<Option<saved::Device>, Error> {
        let mut device = self.frames.next()?;
        if let Some((plausible, device)) = self.mends.zip(device.as_mut()) {
            plausible.mend_device(device);
        }
        Ok(device)
    }

    /// Fills shards that are new, however many they are.
    pub fn restore(mut self, shards: &Shards) -> Result<(), Error> {
        let owner =
            |id: &str| &shards.threads[Address::of(id.as_bytes(), shards.threads.len()).shard];
        for count in 1.. {
            let Some(device) = self.next_device()? else { break };
            owner(&device.id).tell(move |shard| shard.restore(&device));
            if count % DEVICES_IN_FLIGHT == 0 {
                shards.ask_all(|_| ())?;
            }
        }
        for HeldRow { producer, row } in self.held {
            owner(&row.device_id).tell(move |shard| shard.restore_held(producer, row));
        }
        for thread in &shards.threads {
            let clocks = self.producers.clocks();
            thread.tell(|shard| shard.restore_clocks(clocks));
        }
        shards.set_devices(pb::SetDevicesRequest {
            devices: self.device_table,
            ..Default::default()
        });
        let raised_rows = self.raised_rows;
        owner("").tell(move |shard: &mut Shard| *shard.raised_rows() = raised_rows);
        *shards.producers.lock() = self.producers;
        Ok(())
    }
}
