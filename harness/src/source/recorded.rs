//! A recording as a load: shifted in time, and multiplied into a larger fleet.

use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

use dwellbench_checker::{Conformance, DeviceModel, Findings, Liberties, Question};
use dwellbench_proto::{Batch, BatchBuilder, FleetTime, Row, Span};
use dwellbench_simulator::NoiseCounts;

use super::{Judge, RowStream};
use crate::error::{Error, Result};
use crate::recording::Recording;
use crate::scenario::Settings;

/// Stands between a device's id and the number of its copy.
const MARK: char = '#';
const INSTANT: Span = Span::from_micros(1);

#[derive(Debug)]
pub struct RecordedLoad {
    /// It has the times that are sent.
    pub recording: Arc<Recording>,
    /// Only the pipeline, the load and what messages carry count.
    pub settings: Settings,
    /// It begins just before the first arrival, and ends at the last.
    pub period: Range<FleetTime>,
    copies: usize,
}

impl RecordedLoad {
    /// Rows that have no arrival of their own arrive at their timestamp.
    pub fn new(
        recording: Recording,
        copies: usize,
        start: Option<FleetTime>,
        settings: Settings,
    ) -> Result<Self> {
        let period = recording.period()?;
        if u32::try_from(recording.devices.len() * copies).is_err() {
            let most = u32::MAX;
            return Err(Error::Input(format!("--copies: that makes more than {most} devices")));
        }
        let is_taken = |id: &str| find_copy(&recording, copies, id);
        if let Some(device) = recording.devices.iter().find(|device| is_taken(&device.id).is_some())
        {
            return Err(Error::Input(format!(
                "--copies: the file has a device {:?}, which is what a copy would be named",
                device.id
            )));
        }
        let first = start.unwrap_or(period.start);
        let Recording { name, batches, mut delivered, .. } = recording;
        let shift = |time: FleetTime| {
            FleetTime(time.0.saturating_add(first.0.saturating_sub(period.start.0)))
        };
        let arrival = |row: &Row<'_>| {
            let own = if delivered.has_arrivals { row.arrival } else { row.timestamp };
            own.unwrap_or(period.start).clamp(period.start, period.end)
        };
        let mut rows: Vec<_> = batches.iter().flat_map(Batch::rows).collect();
        rows.sort_by_key(arrival);
        let shifted = in_batches(rows.into_iter().map(|row| {
            let (timestamp, arrival) = (row.timestamp.map(shift), Some(shift(arrival(&row))));
            settings.noise.carried.row(Row { timestamp, arrival, ..row })
        }));
        delivered.now = shift(period.end);
        let period = first - INSTANT..delivered.now;
        let recording = Recording::new(name, shifted, delivered).into();
        Ok(Self { recording, settings, period, copies })
    }

    /// Returns the load that ends at `now`.
    pub(super) fn until(&self, now: FleetTime) -> Self {
        self.part(now, self.copies, |row| row.arrival <= Some(now))
    }

    /// Returns the load of so many of the first devices, without their copies.
    pub(super) fn first(&self, count: u32) -> Self {
        let is_first = |index| index < count as usize;
        self.part(self.period.end, 1, |row| {
            self.recording.index_of(row.device_id).is_some_and(is_first)
        })
    }

    fn part(&self, now: FleetTime, copies: usize, is_kept: impl Fn(&Row<'_>) -> bool) -> Self {
        let Recording { name, batches, delivered, .. } = &*self.recording;
        let kept = in_batches(batches.iter().flat_map(Batch::rows).filter(is_kept));
        let mut delivered = delivered.clone();
        delivered.now = now;
        let recording = Recording::new(name.clone(), kept, delivered).into();
        Self { recording, settings: self.settings.clone(), period: self.period.start..now, copies }
    }

    pub fn rows(&self) -> u64 {
        self.recording.row_count() * self.copies as u64
    }

    pub fn rows_without_device(&self) -> u64 {
        self.recording.without_device * self.copies as u64
    }

    /// Counts the devices of all copies. The copies of one device have consecutive indexes.
    pub(super) fn devices(&self) -> u32 {
        (self.recording.devices.len() * self.copies).try_into().expect("`new` has checked it")
    }

    pub(super) fn device_id(&self, index: u32) -> String {
        let (index, mut id) = (index as usize, String::new());
        name_copy(&self.recording.devices[index / self.copies].id, index % self.copies, &mut id);
        id
    }

    pub(super) fn index_of(&self, id: &str) -> Option<u32> {
        let original = self.recording.index_of(id).map(|index| index * self.copies);
        original.or_else(|| find_copy(&self.recording, self.copies, id))?.try_into().ok()
    }

    pub(super) fn judge(self: Arc<Self>, liberties: Liberties) -> Judge {
        let lead = liberties.watermark.map(|_| self.recording.lead(&self.settings.pipeline));
        let (now, dwell) = (self.period.end, self.settings.pipeline.dwell());
        Arc::new(move |devices, mut answers| {
            let mut conformance = Conformance::default();
            for index in devices {
                let device = &self.device_id(index);
                let rows =
                    self.recording.rows(&self.recording.devices[index as usize / self.copies]);
                let rows = rows.map(|row| Row { device_id: device, ..row });
                let model = DeviceModel::new(rows, &self.settings.pipeline, now)
                    .allowing(liberties, lead.unwrap_or(Span::ZERO));
                let asked = Question { device, now, dwell: dwell.of(device), window: None };
                conformance.compare(&model, asked, &mut answers);
            }
            conformance.reject_rest(answers);
            Findings { conformance, ..Findings::default() }
        })
    }
}

fn in_batches<'a>(rows: impl Iterator<Item = Row<'a>>) -> Vec<Batch> {
    let (mut batches, mut builder) = (Vec::new(), BatchBuilder::default());
    for row in rows {
        builder.push(&row);
        if builder.is_full() {
            batches.push(builder.finish());
        }
    }
    batches.extend((!builder.is_empty()).then(|| builder.finish()));
    batches
}

/// Returns the index of the copy that has this id.
fn find_copy(recording: &Recording, copies: usize, id: &str) -> Option<usize> {
    let (original, number) = id.rsplit_once(MARK)?;
    let number: usize = number.parse().ok().filter(|number| (2..=copies).contains(number))?;
    Some(recording.index_of(original)? * copies + number - 1)
}

fn name_copy(id: &str, copy: usize, name: &mut String) {
    id.clone_into(name);
    if copy > 0 && !id.is_empty() {
        write!(name, "{MARK}{}", copy + 1).expect("memory takes any text");
    }
}

/// Reads a recorded load. All copies of a row go together.
pub struct RecordedStream {
    load: Arc<RecordedLoad>,
    batch: usize,
    row: usize,
    copy: usize,
    clock: FleetTime,
    builder: BatchBuilder,
}

impl RecordedStream {
    pub fn new(load: Arc<RecordedLoad>) -> Self {
        let clock = load.period.start;
        Self { load, batch: 0, row: 0, copy: 0, clock, builder: BatchBuilder::default() }
    }
}

impl RowStream for RecordedStream {
    fn clock(&self) -> FleetTime {
        self.clock
    }

    fn next_arrival(&self) -> Option<FleetTime> {
        self.load.recording.batches.get(self.batch)?.arrival(self.row)
    }

    fn next_batch(&mut self, until: FleetTime, most_rows: usize) -> Batch {
        let mut id = String::new();
        while self.builder.len() < most_rows
            && !self.builder.is_full()
            && self.next_arrival().is_some_and(|at| at <= until)
        {
            let batch = &self.load.recording.batches[self.batch];
            let row = batch.row(self.row);
            name_copy(row.device_id, self.copy, &mut id);
            self.builder.push(&Row { device_id: &id, ..row });
            self.copy = (self.copy + 1) % self.load.copies;
            self.row += usize::from(self.copy == 0);
            if self.row == batch.len() {
                (self.batch, self.row) = (self.batch + 1, 0);
            }
        }
        self.clock = self.next_arrival().map_or(until, |next| until.min(next - INSTANT));
        self.builder.finish()
    }

    fn noise_counts(&self) -> NoiseCounts {
        NoiseCounts::default()
    }
}
