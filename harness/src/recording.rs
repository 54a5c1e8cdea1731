//! The rows of the user's files, by device. Past a budget they lie in a temporary file, and only
//! the devices that are being looked at are in memory.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use dwellbench_checker::DeviceModel;
use dwellbench_engine::layers::Cleaner;
use dwellbench_files::{Delivered, RowSorter, RowStore, StoredRows};
use dwellbench_proto::{Batch, Fate, FleetTime, Pipeline, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::{Error, Result};
use crate::scenario::statuses_from_values;

#[derive(Clone, Debug)]
pub struct Recording {
    pub name: String,
    pub delivered: Delivered,
    /// Ordered by id.
    pub devices: Vec<Device>,
    /// The rows whose device id is empty.
    nameless: Device,
    store: Arc<RowStore>,
    /// As they were written.
    statuses: Arc<FxHashSet<String>>,
    period: Option<Range<FleetTime>>,
}

#[derive(Clone, Debug, Default)]
pub struct Device {
    pub id: String,
    rows: u64,
    place: Range<u64>,
}

/// Makes a recording of batches, in order of delivery. Every row has an arrival.
#[derive(Default)]
pub struct Recorder {
    sorter: RowSorter,
    /// Each device's key in the sorter, and its number of rows.
    devices: FxHashMap<String, (i64, u64)>,
    statuses: FxHashSet<String>,
    first_arrival: Option<FleetTime>,
}

impl Recorder {
    pub fn add(&mut self, batch: &Batch) -> Result<()> {
        self.statuses.extend(batch.statuses.dictionary().iter().cloned());
        for row in batch.rows() {
            self.first_arrival = self.first_arrival.or(row.arrival);
            let next_key = self.devices.len().try_into().expect("it is a length");
            let (key, rows) = match self.devices.get_mut(row.device_id) {
                Some(known) => known,
                None => self.devices.entry(row.device_id.to_owned()).or_insert((next_key, 0)),
            };
            *rows += 1;
            self.sorter.push(*key, &row)?;
        }
        Ok(())
    }

    pub fn finish(self, name: String, delivered: Delivered) -> Result<Recording> {
        let period = if delivered.has_arrivals {
            self.first_arrival.map(|first| first..delivered.now)
        } else {
            delivered.notes.sound_period()
        };
        let (store, places) = self.sorter.into_groups()?;
        let device = |(id, (key, rows)): (String, (i64, u64))| Device {
            id,
            rows,
            place: places[usize::try_from(key).expect("it was a length")].clone(),
        };
        let mut devices: Vec<_> = self.devices.into_iter().map(device).collect();
        devices.sort_unstable_by(|a, b| a.id.cmp(&b.id));
        let has_nameless = devices.first().is_some_and(|first| first.id.is_empty());
        let nameless = if has_nameless { devices.remove(0) } else { Device::default() };
        let (store, statuses) = (store.into(), self.statuses.into());
        Ok(Recording { name, delivered, devices, nameless, store, statuses, period })
    }
}

impl Recording {
    pub fn index_of(&self, id: &str) -> Option<usize> {
        self.devices.binary_search_by(|device| device.id.as_str().cmp(id)).ok()
    }

    /// Reads a device's rows, which are in order of delivery.
    pub fn load(&self, device: &Device) -> StoredRows {
        self.store.read(device.place.clone())
    }

    /// Returns the recording of the rows that have arrived by `now`.
    pub fn until(&self, now: FleetTime) -> Self {
        let cut = |device: &Device| {
            let (stored, start) = (self.load(device), device.place.start);
            let rows = stored.rows().take_while(|row| row.arrival <= Some(now)).count();
            Device {
                id: device.id.clone(),
                rows: rows as u64,
                place: start..start + stored.bytes_of(rows),
            }
        };
        let devices = self.devices.iter().map(cut).filter(|device| device.rows > 0).collect();
        let delivered = Delivered { now, ..self.delivered.clone() };
        let period = self.period.as_ref().map(|period| period.start..now);
        Self { devices, nameless: cut(&self.nameless), delivered, period, ..self.clone() }
    }

    /// Returns the recording of so many of the first devices.
    pub fn first(&self, count: usize) -> Self {
        let devices = self.devices.iter().take(count).cloned().collect();
        Self { devices, nameless: Device::default(), ..self.clone() }
    }

    /// Says which time the rows cover, after they have been shifted.
    pub fn covering(self, period: Range<FleetTime>) -> Self {
        Self { period: Some(period), ..self }
    }

    /// How far the fastest clock runs ahead of its rows' arrivals.
    pub fn lead(&self, pipeline: &Pipeline) -> Span {
        let now = self.delivered.now;
        let lead = |device| DeviceModel::new(self.load(device).rows(), pipeline, now).lead();
        self.devices.iter().map(lead).max().unwrap_or(Span::ZERO)
    }

    /// Returns the statuses that its kept rows can have.
    pub fn statuses(&self, pipeline: &Pipeline) -> BTreeSet<String> {
        let cleaner = Cleaner::new(pipeline);
        let routed = self.statuses.iter().map(|status| cleaner.status(status));
        let states = routed.filter(|(status, fate)| *fate == Fate::Kept && !status.is_empty());
        states.map(|(status, _)| status).chain(statuses_from_values(pipeline)).collect()
    }

    /// Whatever their fate.
    pub fn row_count(&self) -> u64 {
        self.devices.iter().map(|device| device.rows).sum::<u64>() + self.without_device()
    }

    /// Counts the rows whose device id is empty.
    pub fn without_device(&self) -> u64 {
        self.nameless.rows
    }

    /// The time that the rows cover: that of their arrivals, else that of the sound clocks.
    pub fn period(&self) -> Result<Range<FleetTime>> {
        self.period.clone().filter(|_| !self.devices.is_empty()).ok_or_else(|| {
            Error::Input(format!("{} has no row with a device and a time", self.name))
        })
    }
}
