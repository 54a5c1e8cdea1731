//! All that one device delivered, with the truth behind it.

use std::ops::Range;

use dwellbench_proto::{CodedRow, FleetTime, Row};

use crate::device::Device;
use crate::ids::{Texts, write_event_id};
use crate::order::Order;
use crate::row::{Output, SimRow};
use crate::{Episode, Fleet, NoiseCounts};

/// One device's delivered rows, in order of delivery. [`Fleet::history`] fills it.
#[derive(Debug, Default)]
pub struct History {
    fleet: Option<Fleet>,
    index: u32,
    device_id: String,
    rows: Vec<SimRow>,
    order: Order,
    event_ids: Texts,
    /// The joined ids, checked as UTF-8 all at once.
    event_text: String,
    counts: NoiseCounts,
}

/// What only the simulator knows about a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Truth {
    /// When it was read. A resend keeps it.
    pub true_time: FleetTime,
    /// Whether its status is not that of the episode in which it was read.
    pub misreported: bool,
}

impl History {
    pub(crate) fn refill(&mut self, fleet: &Fleet, index: u32) {
        let model = &*fleet.0;
        self.rows.clear();
        let mut output = Output::new(|row| self.rows.push(row));
        Device::new(model, index, &mut output.counts).run(model, model.end, 0, &mut output);
        self.counts = output.counts;
        model.measure(&mut self.rows);
        self.order.sort(&self.rows);
        let rows = self.order.positions(0..self.rows.len()).map(|position| &self.rows[position]);
        self.event_ids.refill(rows, |row, text| write_event_id(row, &model.labels.sensors, text));
        str::from_utf8(&self.event_ids.joined)
            .expect("ids are made of text")
            .clone_into(&mut self.event_text);
        if !model.carried.is_whole() {
            self.rows.iter_mut().for_each(|row| model.carry(row));
        }
        self.index = index;
        self.device_id = fleet.device_id(index);
        // Threads that check a fleet together should not fight over its reference count.
        if !self.fleet.as_ref().is_some_and(|known| std::ptr::eq(&raw const *known.0, model)) {
            self.fleet = Some(fleet.clone());
        }
    }

    /// How many rows were delivered.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether no row was delivered.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The device that sent the rows, even those that do not name it.
    pub fn device_id(&self) -> &str {
        &self.device_id
    }

    #[inline]
    fn at(&self, row: usize) -> &SimRow {
        &self.rows[self.order.position(row)]
    }

    /// One row, as the pipeline gets it.
    #[inline]
    pub fn row(&self, row: usize) -> Row<'_> {
        let labels = self.fleet.as_ref().expect("a history with rows has a fleet").dictionaries();
        let sent = self.at(row);
        Row {
            event_id: &self.event_text[self.event_ids.range(row)],
            device_id: if sent.lacks_device_id { "" } else { &self.device_id },
            timestamp: Some(sent.timestamp).filter(|time| *time != FleetTime::MIN),
            arrival: Some(sent.arrival),
            kind: &labels.kinds[usize::from(sent.kind)],
            status: &labels.statuses[usize::from(sent.status)],
            sensor: &labels.sensors[usize::from(sent.sensor)],
            value: Some(sent.value).filter(|value| !value.is_nan()),
        }
    }

    /// Every row.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        (0..self.len()).map(|row| self.row(row))
    }

    /// One row, with its labels as codes of [`Fleet::dictionaries`].
    #[inline]
    pub fn coded(&self, row: usize) -> CodedRow<'_> {
        self.at(row).coded(self.event_ids.bytes(row), self.device_id.as_bytes())
    }

    /// The truth about one row.
    #[inline]
    pub fn truth(&self, row: usize) -> Truth {
        let SimRow { true_time, misreported, .. } = *self.at(row);
        Truth { true_time, misreported }
    }

    /// The device's real life.
    pub fn episodes(&self) -> impl Iterator<Item = Episode<'_>> {
        self.fleet.iter().flat_map(|fleet| fleet.episodes(self.index))
    }

    /// When the device's gateway was down.
    pub fn outages(&self) -> impl Iterator<Item = Range<FleetTime>> {
        self.fleet.iter().flat_map(|fleet| fleet.outages(self.index))
    }

    /// The noise that the device made.
    pub fn noise_counts(&self) -> NoiseCounts {
        self.counts
    }
}
