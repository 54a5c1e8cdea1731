//! A recording as a load: shifted in time, and multiplied into a larger fleet.

use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

use dwellbench_checker::{Conformance, DeviceModel, Findings, Liberties, Question};
use dwellbench_files::{BatchStore, Delivered, RowSorter};
use dwellbench_proto::{Batch, BatchBuilder, FleetTime, Row, Span};
use dwellbench_simulator::NoiseCounts;

use super::{Judge, RowStream};
use crate::error::{Error, Result};
use crate::recording::{Recorder, Recording};
use crate::scenario::Settings;

/// Stands between a device's id and the number of its copy.
const MARK: char = '#';
const INSTANT: Span = Span::from_micros(1);

#[derive(Clone, Debug)]
pub struct RecordedLoad {
    /// It has the times that are sent.
    pub recording: Arc<Recording>,
    /// Only the pipeline, the load and what messages carry count.
    pub settings: Settings,
    /// It begins just before the first arrival, and ends at the last.
    pub period: Range<FleetTime>,
    copies: usize,
    /// The rows of the whole recording, in order of arrival.
    batches: Arc<BatchStore>,
    /// Whether the recording has only some of their devices.
    is_part: bool,
}

impl RecordedLoad {
    /// Rows that have no arrival of their own arrive at their timestamp.
    pub fn new(
        name: String,
        (read, mut delivered): (BatchStore, Delivered),
        copies: usize,
        start: Option<FleetTime>,
        settings: Settings,
    ) -> Result<Self> {
        let own_period = if delivered.has_arrivals {
            read.get(0).and_then(|first| Some(first.arrival(0)?..delivered.now))
        } else {
            delivered.notes.sound_period()
        };
        let own_period = own_period.unwrap_or_default();
        let first = start.unwrap_or(own_period.start);
        let shift = |time: FleetTime| {
            FleetTime(time.0.saturating_add(first.0.saturating_sub(own_period.start.0)))
        };
        let has_arrivals = delivered.has_arrivals;
        let arrival = |row: &Row<'_>| {
            let own = if has_arrivals { row.arrival } else { row.timestamp };
            own.unwrap_or(own_period.start).clamp(own_period.start, own_period.end)
        };
        let (mut batches, mut recorder) = (BatchStore::default(), Recorder::default());
        let mut builder = BatchBuilder::default();
        let mut add = |batch: Batch| {
            for (nth, row) in (1..).zip(batch.rows()) {
                let (timestamp, arrival) = (row.timestamp.map(shift), Some(shift(arrival(&row))));
                builder.push(&settings.noise.carried.row(Row { timestamp, arrival, ..row }));
                if nth == batch.len() || builder.is_full() {
                    let shifted = builder.finish();
                    recorder.add(&shifted)?;
                    batches.push(shifted)?;
                }
            }
            Ok::<_, Error>(())
        };
        if has_arrivals {
            { read }.batches().try_for_each(add)?;
        } else {
            let mut sorter = RowSorter::default();
            for batch in { read }.batches() {
                batch.rows().try_for_each(|row| sorter.push(arrival(&row).0, &row))?;
            }
            sorter.into_batches(&mut add)?;
        }
        delivered.now = shift(own_period.end);
        let period = first - INSTANT..delivered.now;
        let recording = recorder.finish(name, delivered)?;
        recording.period()?;
        check_copies(&recording, copies)?;
        let recording = recording.covering(first..period.end).into();
        Ok(Self { recording, settings, period, copies, batches: batches.into(), is_part: false })
    }

    /// Returns the load that ends at `now`.
    pub(super) fn until(&self, now: FleetTime) -> Self {
        let recording = self.recording.until(now).into();
        Self { recording, period: self.period.start..now, ..self.clone() }
    }

    /// Returns the load of so many of the first devices, without their copies.
    pub(super) fn first(&self, count: u32) -> Self {
        let recording = self.recording.first(count as usize).into();
        Self { recording, copies: 1, is_part: true, ..self.clone() }
    }

    pub fn rows(&self) -> u64 {
        self.recording.row_count() * self.copies as u64
    }

    pub fn rows_without_device(&self) -> u64 {
        self.recording.without_device() * self.copies as u64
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
                let stored =
                    self.recording.load(&self.recording.devices[index as usize / self.copies]);
                let rows = stored.rows().map(|row| Row { device_id: device, ..row });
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

fn check_copies(recording: &Recording, copies: usize) -> Result<()> {
    if u32::try_from(recording.devices.len() * copies).is_err() {
        return Err(Error::Input(format!("--copies: that makes more than {} devices", u32::MAX)));
    }
    match recording.devices.iter().find(|it| find_copy(recording, copies, &it.id).is_some()) {
        None => Ok(()),
        Some(device) => Err(Error::Input(format!(
            "--copies: the file has a device {:?}, which is what a copy would be named",
            device.id
        ))),
    }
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
    /// The batch that is being read, and its index.
    batch: (Option<Batch>, usize),
    row: usize,
    copy: usize,
    clock: FleetTime,
    builder: BatchBuilder,
}

impl RecordedStream {
    pub fn new(load: Arc<RecordedLoad>) -> Self {
        let clock = load.period.start;
        let (batch, builder) = ((load.batches.get(0), 0), BatchBuilder::default());
        let mut stream = Self { load, batch, row: 0, copy: 0, clock, builder };
        stream.settle();
        stream
    }

    /// Goes on to the next row of the load, unless this is one.
    fn settle(&mut self) {
        let RecordedLoad { batches, recording, is_part, .. } = &*self.load;
        while let (Some(batch), index) = &self.batch {
            if self.row == batch.len() {
                (self.batch, self.row) = ((batches.get(index + 1), index + 1), 0);
            } else if *is_part && recording.index_of(batch.device_ids.text(self.row)).is_none() {
                self.row += 1;
            } else {
                break;
            }
        }
    }
}

impl RowStream for RecordedStream {
    fn clock(&self) -> FleetTime {
        self.clock
    }

    fn next_arrival(&self) -> Option<FleetTime> {
        self.batch.0.as_ref()?.arrival(self.row).filter(|at| *at <= self.load.period.end)
    }

    fn next_batch(&mut self, until: FleetTime, most_rows: usize) -> Batch {
        let mut id = String::new();
        while self.builder.len() < most_rows
            && !self.builder.is_full()
            && self.next_arrival().is_some_and(|at| at <= until)
        {
            let row = self.batch.0.as_ref().expect("it has an arrival").row(self.row);
            name_copy(row.device_id, self.copy, &mut id);
            self.builder.push(&Row { device_id: &id, ..row });
            self.copy = (self.copy + 1) % self.load.copies;
            self.row += usize::from(self.copy == 0);
            self.settle();
        }
        self.clock = self.next_arrival().map_or(until, |next| until.min(next - INSTANT));
        self.builder.finish()
    }

    fn noise_counts(&self) -> NoiseCounts {
        NoiseCounts::default()
    }
}
