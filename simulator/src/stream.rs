//! The rows of many devices, in order of arrival.
//!
//! Fleet time is cut into slices of a few thousand rows. A device that is due in a slice runs some
//! rows ahead, to pay for fetching it from memory, and files them under the slices in which they
//! arrive. Once its devices have run, a slice is complete and small enough to be sorted in cache.

use std::hint::black_box;
use std::ops::Range;

use dwellbench_proto::{Batch, BatchBuilder, FleetTime, MAX_BATCH_ROWS, prefetch};

use crate::calendar::Calendar;
use crate::device::Device;
use crate::ids::{write_device_id, write_event_id};
use crate::order::Order;
use crate::random::whole;
use crate::row::{Output, SimRow};
use crate::{Fleet, NoiseCounts};

/// A slice is as long as fits at most about so many rows, storms aside.
const SLICE_ROWS: f64 = 3000.0;
/// A device runs at most so many events ahead, and fewer if all together would exceed the second.
const AHEAD_PER_DEVICE: u32 = 8;
const AHEAD_IN_ALL: u32 = 3_000_000;
/// How far beyond the end of a slice its memory is asked for.
const ROWS_PREFETCHED: usize = 4;

/// Rows go into columns so many at a time, which keeps them in the nearest cache.
const CHUNK_ROWS: usize = 128;

/// The rows of some devices by arrival, then device index, then each device's own order.
#[derive(Debug)]
pub struct Stream {
    slices: Slices,
    /// The present slice, of which the first `handed_out` in `order` are gone.
    rows: Vec<SimRow>,
    order: Order,
    handed_out: usize,
    clock: FleetTime,
    /// The rows being handed out, in order.
    chunk: Vec<SimRow>,
    builder: BatchBuilder,
    true_times: Vec<FleetTime>,
}

impl Stream {
    pub(crate) fn new(fleet: &Fleet, devices: Range<u32>) -> Self {
        let mut stream = Self {
            slices: Slices::new(fleet, devices),
            rows: Vec::new(),
            order: Order::default(),
            handed_out: 0,
            clock: FleetTime(fleet.start().0 - 1),
            chunk: Vec::new(),
            builder: BatchBuilder::with_dictionaries(fleet.dictionaries().clone()),
            true_times: Vec::new(),
        };
        stream.refill();
        stream
    }

    /// The next rows that arrive no later than `until`: `max_rows` of them, unless there are fewer
    /// or a batch cannot hold so many.
    pub fn next_batch(&mut self, until: FleetTime, max_rows: usize) -> Batch {
        self.true_times.clear();
        while !self.builder.is_full() {
            let room = (max_rows.min(MAX_BATCH_ROWS) - self.builder.len()).min(CHUNK_ROWS);
            let next =
                self.order.positions(self.handed_out..self.rows.len().min(self.handed_out + room));
            self.chunk.clear();
            // Only the last chunk before `until` has rows that are not due.
            let is_due = |position: &usize| self.rows[*position].arrival <= until;
            let all_due = next.clone().next_back().is_none_or(|last| is_due(&last));
            let due = if all_due { next.len() } else { next.clone().take_while(is_due).count() };
            if due == 0 {
                break;
            }
            self.chunk.extend(next.take(due).map(|position| self.rows[position]));
            self.hand_out_chunk();
        }
        let complete =
            self.next_arrival().map_or(self.slices.fleet.end(), |next| FleetTime(next.0 - 1));
        self.clock = self.clock.max(complete.min(until));
        self.builder.finish()
    }

    fn hand_out_chunk(&mut self) {
        let model = &*self.slices.fleet.0;
        let (sensors, groups) = (&model.labels.sensors[..], &model.groups[..]);
        self.builder.extend_coded(
            &self.chunk,
            |row, text| write_event_id(row, sensors, text),
            |row, text| {
                if !row.lacks_device_id {
                    write_device_id(&groups[usize::from(row.group)].id_stem, row.device, text);
                }
            },
            |row| row.coded(&[], &[]),
        );
        self.true_times.extend(self.chunk.iter().map(|row| row.true_time));
        self.handed_out += self.chunk.len();
        if self.handed_out == self.rows.len() {
            self.refill();
        }
    }

    /// All rows that arrive up to this time have been handed out. It is never past the greatest
    /// `until` asked for, or the fleet's end.
    pub fn clock(&self) -> FleetTime {
        self.clock
    }

    /// When the next row arrives; `None` once all are handed out.
    #[inline]
    pub fn next_arrival(&self) -> Option<FleetTime> {
        (self.handed_out < self.rows.len())
            .then(|| self.rows[self.order.position(self.handed_out)].arrival)
    }

    /// When each row of the last batch was really read.
    pub fn true_times(&self) -> &[FleetTime] {
        &self.true_times
    }

    /// The noise made so far, a little ahead of the rows handed out. At the end it is exact.
    pub fn noise_counts(&self) -> NoiseCounts {
        self.slices.counts
    }

    fn refill(&mut self) {
        self.rows.clear();
        while self.rows.is_empty() && self.slices.take(&mut self.rows) {}
        self.order.sort(&self.rows);
        self.handed_out = 0;
    }
}

/// Runs the devices, and hands out their rows slice by slice.
#[derive(Debug)]
struct Slices {
    fleet: Fleet,
    devices: Vec<Device>,
    /// A slice lasts two to this power microseconds.
    width_bits: u32,
    next_start: FleetTime,
    ahead: u32,
    rows: Calendar<SimRow>,
    /// Positions in `devices`, by when they are due.
    visits: Calendar<u32>,
    due: Vec<u32>,
    counts: NoiseCounts,
}

impl Slices {
    fn new(fleet: &Fleet, indexes: Range<u32>) -> Self {
        let model = &*fleet.0;
        let count = indexes.end.saturating_sub(indexes.start).max(1);
        let width = whole(1e6 * SLICE_ROWS / (model.nominal_rate() * f64::from(count)));
        let mut counts = NoiseCounts::default();
        let mut slices = Self {
            fleet: fleet.clone(),
            devices: indexes.map(|index| Device::new(model, index, &mut counts)).collect(),
            width_bits: width.clamp(1, model.settings.duration.micros()).ilog2(),
            next_start: model.start,
            ahead: (AHEAD_IN_ALL / count).clamp(1, AHEAD_PER_DEVICE),
            rows: Calendar::new(),
            visits: Calendar::new(),
            due: Vec::new(),
            counts,
        };
        for (device, position) in slices.devices.iter().zip(0..) {
            let due = device.due().min(model.end).0.abs_diff(model.start.0);
            slices.visits.slice(due >> slices.width_bits).push(position);
        }
        slices
    }

    /// Replaces `rows` by those of the next slice, unless the fleet has ended.
    fn take(&mut self, rows: &mut Vec<SimRow>) -> bool {
        let model = &*self.fleet.0;
        if self.next_start > model.end {
            return false;
        }
        let (start, width_bits) = (model.start, self.width_bits);
        let slice_of = move |time: FleetTime| (time.0 - start.0).cast_unsigned() >> width_bits;
        self.next_start.0 += 1 << width_bits;
        let through = FleetTime(self.next_start.0 - 1);
        let mut output = Output::new(
            #[inline(always)]
            |row: SimRow| {
                let slice = self.rows.slice(slice_of(row.arrival));
                // Rows go to many slices in turn, so the processor cannot guess where.
                prefetch::line(slice.as_ptr_range().end.wrapping_add(ROWS_PREFETCHED));
                slice.push(row);
            },
        );
        self.visits.take(&mut self.due);
        black_box(
            self.due.iter().fold(0, |sum, position| sum ^ self.devices[*position as usize].touch()),
        );
        for position in &self.due {
            let device = &mut self.devices[*position as usize];
            // First visits differ in length, or all devices would come due together ever after.
            let ahead =
                if device.rows_sent() == 0 { 1 + position % self.ahead } else { self.ahead };
            device.run(model, through, ahead, &mut output);
            if device.due() <= model.end {
                self.visits.slice(slice_of(device.due())).push(*position);
            }
        }
        self.counts += output.counts;
        self.rows.take(rows);
        model.measure(rows);
        true
    }
}
