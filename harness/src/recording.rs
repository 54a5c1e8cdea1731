//! The rows of the user's files, in memory and by device.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use dwellbench_checker::DeviceModel;
use dwellbench_engine::layers::Cleaner;
use dwellbench_files::Delivered;
use dwellbench_proto::{Batch, Fate, FleetTime, Pipeline, Row, Span};

use crate::error::{Error, Result};
use crate::scenario::statuses_from_values;

/// Without arrivals, a clock counts as broken this far beyond the times that most rows have.
const FAR_OFF: Span = Span::from_hours(365 * 24);
/// Without a value to go by, a row with another timestamp is a copy only if it follows this soon.
const RESTAMPED_WITHIN: Span = Span::from_mins(10);

#[derive(Debug)]
pub struct Recording {
    pub name: String,
    /// In order of delivery. Every row has an arrival.
    pub batches: Vec<Batch>,
    pub delivered: Delivered,
    /// Ordered by id.
    pub devices: Vec<Device>,
    /// The rows whose device id is empty.
    pub without_device: u64,
}

#[derive(Debug)]
pub struct Device {
    pub id: String,
    /// A batch, and a row of it.
    places: Vec<(u32, u32)>,
}

/// Returns whether a row with the id of an `original` repeats its reading. Otherwise the id was
/// used again, as after a reboot.
pub fn is_copy(row: &Row<'_>, original: &Row<'_>) -> bool {
    let times = row.timestamp.zip(original.timestamp);
    let apart = times.map_or(Span::ZERO, |(own, first)| own.since(first).max(first.since(own)));
    let says_the_same = (row.status, row.value) == (original.status, original.value);
    let has_id = !row.event_id.is_empty();
    apart == Span::ZERO
        || (has_id && says_the_same && (row.value.is_some() || apart <= RESTAMPED_WITHIN))
}

impl Recording {
    pub fn new(name: String, batches: Vec<Batch>, delivered: Delivered) -> Self {
        let mut places = HashMap::<&str, Vec<_>>::new();
        for (index, batch) in (0..).zip(&batches) {
            for (place, row) in (0..).zip(0..batch.len()) {
                places.entry(batch.device_ids.text(row)).or_default().push((index, place));
            }
        }
        let without_device = places.remove("").map_or(0, |places| places.len() as u64);
        let device = |(id, places): (&str, _)| Device { id: id.to_owned(), places };
        let mut devices: Vec<_> = places.into_iter().map(device).collect();
        devices.sort_unstable_by(|a, b| a.id.cmp(&b.id));
        Self { name, batches, delivered, devices, without_device }
    }

    pub fn index_of(&self, id: &str) -> Option<usize> {
        self.devices.binary_search_by(|device| device.id.as_str().cmp(id)).ok()
    }

    /// In order of delivery.
    pub fn rows<'a>(&'a self, device: &'a Device) -> impl ExactSizeIterator<Item = Row<'a>> {
        device.places.iter().map(|&(batch, row)| self.batches[batch as usize].row(row as usize))
    }

    /// How far the fastest clock runs ahead of its rows' arrivals.
    pub fn lead(&self, pipeline: &Pipeline) -> Span {
        let lead =
            |device| DeviceModel::new(self.rows(device), pipeline, self.delivered.now).lead();
        self.devices.iter().map(lead).max().unwrap_or(Span::ZERO)
    }

    /// Returns the statuses that its kept rows can have.
    pub fn statuses(&self, pipeline: &Pipeline) -> BTreeSet<String> {
        let rows = self.batches.iter().flat_map(Batch::rows);
        let raw: rustc_hash::FxHashSet<_> = rows.map(|row| row.status).collect();
        let cleaner = Cleaner::new(pipeline);
        let routed = raw.into_iter().map(|status| cleaner.status(status));
        let states = routed.filter(|(status, fate)| *fate == Fate::Kept && !status.is_empty());
        states.map(|(status, _)| status).chain(statuses_from_values(pipeline)).collect()
    }

    /// Whatever their fate.
    pub fn row_count(&self) -> u64 {
        self.devices.iter().map(|device| device.places.len() as u64).sum::<u64>()
            + self.without_device
    }

    /// The time that the rows cover: that of their arrivals, else that of the sound clocks.
    pub fn period(&self) -> Result<Range<FleetTime>> {
        let first = self.batches.first().filter(|_| !self.devices.is_empty());
        let period = if self.delivered.has_arrivals {
            first.and_then(|batch| Some(batch.arrival(0)?..self.delivered.now))
        } else {
            first.and_then(|_| self.period_of_timestamps())
        };
        period.ok_or_else(|| {
            Error::Input(format!("{} has no row with a device and a time", self.name))
        })
    }

    fn period_of_timestamps(&self) -> Option<Range<FleetTime>> {
        let of_batch = |batch: &Batch| -> Vec<_> {
            (0..batch.len()).filter_map(|row| batch.timestamp(row)).collect()
        };
        let mut times: Vec<_> = self.batches.iter().flat_map(of_batch).collect();
        let last = times.len().checked_sub(1)?;
        let [early, late] = [last / 4, last - last / 4].map(|at| *times.select_nth_unstable(at).1);
        let margin = FAR_OFF.max(late.since(early));
        times.retain(|time| (early - margin..=late + margin).contains(time));
        Some(*times.iter().min()?..*times.iter().max()?)
    }
}
