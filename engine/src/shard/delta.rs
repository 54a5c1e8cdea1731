//! What a shard has acked and not yet taken through its layers: the open batch, and the delta.
//!
//! Materializing takes the very parts through the layers that would have gone there at once, so no
//! final answer changes. A fresh read does the same to a copy of the devices that it visits.

use std::collections::HashMap;
use std::mem;
use std::time::{Duration, Instant};

use dwellbench_proto::histogram::{self, Histogram};
use dwellbench_proto::{Batch, FleetTime, Layer, Row, pb};

use super::clean::find_devices;
use super::producers::{Clock, ProducerId};
use super::scheduler::Steps;
use super::{Clocks, Part, Routed, Shard, Slot};
use crate::layers::Position;

/// A part of a message, held back.
#[derive(Debug)]
struct Staged {
    batch: Batch,
    rows: Vec<Routed>,
    /// The device of each row.
    slots: Vec<Slot>,
    producer: ProducerId,
    clock: Clock,
    position: Position,
    /// How long it waited in the shard's queue. The delay that the settings cause is not in this.
    waited: Duration,
}

impl Staged {
    fn part<'a>(&'a self, rows: &'a [Routed]) -> Part<'a> {
        let now = Instant::now();
        let queued = now.checked_sub(self.waited).unwrap_or(now);
        let &Self { producer, clock, position, .. } = self;
        Part { batch: &self.batch, rows, producer, clock, position, queued }
    }

    /// Notes how long each row has waited, in fleet time.
    fn record_waits(&self, acked: &Clocks, waits_ns: &mut Histogram) {
        let now = acked.of(self.producer);
        for arrival in self.rows.iter().filter_map(|routed| self.batch.arrival(routed.row as usize))
        {
            let wait_us = now.since(arrival).micros().unsigned_abs();
            histogram::record(waits_ns, wait_us.saturating_mul(1000), 1);
        }
    }
}

/// Where a row of the delta is: which part, and which row of that.
type Place = (usize, Routed);

#[derive(Debug, Default)]
pub(super) struct Backlog {
    open: Vec<Staged>,
    delta: Vec<Staged>,
    /// It covers the first `indexed` parts of the delta. Only fresh reads need it, so they build it.
    by_device: HashMap<Slot, Vec<Place>>,
    indexed: usize,
    acked: Clocks,
}

/// How long rows were held back, in nanoseconds of fleet time.
#[derive(Clone, Debug)]
pub(super) struct Waits {
    pub until_visible: Histogram,
    pub until_materialized: Histogram,
}

impl Default for Waits {
    fn default() -> Self {
        Self { until_visible: histogram::new(), until_materialized: histogram::new() }
    }
}

fn rows_of(parts: &[Staged]) -> usize {
    parts.iter().map(|staged| staged.rows.len()).sum()
}

impl Backlog {
    pub fn open_rows(&self) -> usize {
        rows_of(&self.open)
    }

    fn index(&mut self) {
        for (part, staged) in self.delta.iter().enumerate().skip(self.indexed) {
            for (routed, slot) in staged.rows.iter().zip(&staged.slots) {
                self.by_device.entry(*slot).or_default().push((part, *routed));
            }
        }
        self.indexed = self.delta.len();
    }

    fn places(&self, slot: Slot) -> &[Place] {
        self.by_device.get(&slot).map_or(&[], Vec::as_slice)
    }
}

impl Shard {
    /// Adds a part to the open batch. Its devices get their slots now, and so count to the quota.
    pub fn stage(&mut self, part: &Part<'_>) {
        let began = Instant::now();
        let slots = find_devices(&mut self.devices, part);
        if let Some(watches) = &mut self.watches {
            watches.watch_new(&self.devices);
        }
        let &Part { batch, rows, producer, clock, position, queued } = part;
        let (batch, rows, waited) = (batch.clone(), rows.to_vec(), began - queued);
        self.backlog.acked.announce(producer, clock);
        self.backlog.open.push(Staged { batch, rows, slots, producer, clock, position, waited });
        self.meters.add(Layer::Batching, part.rows.len(), began.elapsed());
    }

    pub fn take_steps(&mut self, steps: Steps) {
        if steps.close {
            let Backlog { open, delta, acked, .. } = &mut self.backlog;
            let waits = &mut self.meters.waits.get_or_insert_default().until_visible;
            for staged in &*open {
                staged.record_waits(acked, waits);
            }
            delta.append(open);
        }
        if steps.materialize && !self.backlog.delta.is_empty() {
            let (began, delta) = (Instant::now(), mem::take(&mut self.backlog.delta));
            (self.backlog.by_device, self.backlog.indexed) = (HashMap::new(), 0);
            for staged in &delta {
                let waits = &mut self.meters.waits.get_or_insert_default().until_materialized;
                staged.record_waits(&self.backlog.acked, waits);
                self.receive(&staged.part(&staged.rows));
            }
            self.meters.add(Layer::Materialize, rows_of(&delta), began.elapsed());
        }
    }

    /// Returns the position of the last batch that is materialized.
    pub fn derived_through(&self) -> Position {
        self.clocks.position
    }

    pub fn has_delta(&self) -> bool {
        !self.backlog.delta.is_empty()
    }

    /// The slow path. It visits each device as if the delta were materialized, and changes none.
    pub fn visit_fresh(&mut self, slots: &[Slot], mut visit: impl FnMut(&Self, Slot)) {
        self.backlog.index();
        let mut copy = Self::new(self.pipeline.clone());
        copy.restore_clocks(self.clocks.clone());
        let in_copy: Vec<_> = slots.iter().map(|slot| self.copy_device(*slot, &mut copy)).collect();
        let mut places: Vec<Place> =
            slots.iter().flat_map(|slot| self.backlog.places(*slot)).copied().collect();
        places.sort_unstable_by_key(|(part, routed)| (*part, routed.row));

        let mut places = places.into_iter().peekable();
        for (number, staged) in self.backlog.delta.iter().enumerate() {
            let own = std::iter::from_fn(|| places.next_if(|(part, _)| *part == number));
            let rows: Vec<_> = own.map(|(_, routed)| routed).collect();
            copy.receive(&staged.part(&rows));
        }
        for (slot, copied) in slots.iter().zip(in_copy) {
            match copied {
                Some(copied) => visit(&copy, copied),
                None => visit(self, *slot),
            }
        }
    }

    /// Copies a device and returns its slot in the copy, unless no row is waiting for it.
    fn copy_device(&self, slot: Slot, copy: &mut Self) -> Option<Slot> {
        let (id, places) = (self.devices.directory.id(slot), self.backlog.places(slot));
        let held: Vec<(ProducerId, &pb::Row)> = self.held.rows_of(id).collect();
        if places.is_empty() && held.is_empty() {
            return None;
        }
        // Of all the ids in the lookback, only those that come again bear on a fate.
        let key = self.row_rules.as_ref().map(|rules| rules.get(id).key()).unwrap_or_default();
        let new_rows =
            places.iter().map(|(part, at)| self.backlog.delta[*part].batch.row(at.row as usize));
        let hash = |row: Row<'_>| {
            key.hash(row.event_id.as_bytes(), row.sensor, row.timestamp.unwrap_or(FleetTime::MIN))
        };
        let rows = new_rows.chain(held.iter().map(|(_, row)| Row::from(*row)));
        let mut coming: Vec<_> = rows.map(hash).collect();
        coming.sort_unstable();
        let copied = copy.slots().end;
        copy.restore(&self.save_with_ids(slot, |hash| coming.binary_search(&hash).is_ok()));
        let devices = self.table.get(id).cloned().into_iter().collect();
        copy.set_devices(pb::SetDevicesRequest { devices, ..Default::default() });
        for (producer, row) in held {
            copy.restore_held(producer, row.clone());
        }
        Some(copied)
    }
}
