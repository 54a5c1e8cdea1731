//! A recording as a load: shifted in time, and multiplied into a larger fleet.

use std::fmt::Write;
use std::sync::Arc;

use dwellbench_proto::{Batch, BatchBuilder, FleetTime, Row, Span};
use dwellbench_simulator::NoiseCounts;

use crate::analysis::recording::Recording;
use crate::error::{Error, Result};
use crate::workers::load::RowSource;

/// Stands between a device's id and the number of its copy.
const MARK: char = '#';
const INSTANT: Span = Span::from_micros(1);

#[derive(Debug)]
pub struct Tape {
    /// With the times that are sent.
    pub recording: Recording,
    pub copies: usize,
    /// The first arrival.
    pub first: FleetTime,
}

impl Tape {
    /// Rows that have no arrival of their own arrive at their timestamp.
    pub fn new(recording: Recording, copies: usize, start: Option<FleetTime>) -> Result<Self> {
        let period = recording.period()?;
        let is_taken = |id: &str| {
            let (own, number) = id.rsplit_once(MARK)?;
            number.parse().ok().filter(|number| (2..=copies).contains(number))?;
            recording.devices.binary_search_by(|device| device.id.as_str().cmp(own)).ok()
        };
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
        let (mut shifted, mut builder) = (Vec::new(), BatchBuilder::default());
        for row in rows {
            let (timestamp, arrival) = (row.timestamp.map(shift), Some(shift(arrival(&row))));
            builder.push(&Row { timestamp, arrival, ..row });
            if builder.is_full() {
                shifted.push(builder.finish());
            }
        }
        shifted.extend((!builder.is_empty()).then(|| builder.finish()));
        delivered.now = shift(period.end);
        Ok(Self { recording: Recording::new(name, shifted, delivered), copies, first })
    }

    /// The last arrival.
    pub fn end(&self) -> FleetTime {
        self.recording.delivered.now
    }

    pub fn duration(&self) -> Span {
        self.end().since(self.first - INSTANT)
    }

    pub fn rows(&self) -> u64 {
        self.recording.row_count() * self.copies as u64
    }

    /// Of all copies together. Those of one device follow each other.
    pub fn devices(&self) -> usize {
        self.recording.devices.len() * self.copies
    }

    pub fn device_id(&self, index: usize) -> String {
        let mut id = String::new();
        name_copy(&self.recording.devices[index / self.copies].id, index % self.copies, &mut id);
        id
    }

    pub fn rows_of<'a>(&'a self, index: usize, id: &'a str) -> impl Iterator<Item = Row<'a>> {
        let rows = self.recording.rows(&self.recording.devices[index / self.copies]);
        rows.map(move |row| Row { device_id: id, ..row })
    }
}

fn name_copy(id: &str, copy: usize, name: &mut String) {
    id.clone_into(name);
    if copy > 0 && !id.is_empty() {
        write!(name, "{MARK}{}", copy + 1).expect("memory takes any text");
    }
}

/// Reads a tape. All copies of a row go together.
pub struct Head {
    tape: Arc<Tape>,
    batch: usize,
    row: usize,
    copy: usize,
    clock: FleetTime,
    builder: BatchBuilder,
}

impl Head {
    pub fn new(tape: Arc<Tape>) -> Self {
        let clock = tape.first - INSTANT;
        Self { tape, batch: 0, row: 0, copy: 0, clock, builder: BatchBuilder::default() }
    }
}

impl RowSource for Head {
    fn clock(&self) -> FleetTime {
        self.clock
    }

    fn next_arrival(&self) -> Option<FleetTime> {
        self.tape.recording.batches.get(self.batch)?.arrival(self.row)
    }

    fn next_batch(&mut self, until: FleetTime, most_rows: usize) -> Batch {
        let mut id = String::new();
        while self.builder.len() < most_rows
            && !self.builder.is_full()
            && self.next_arrival().is_some_and(|at| at <= until)
        {
            let batch = &self.tape.recording.batches[self.batch];
            let row = batch.row(self.row);
            name_copy(row.device_id, self.copy, &mut id);
            self.builder.push(&Row { device_id: &id, ..row });
            self.copy = (self.copy + 1) % self.tape.copies;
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
