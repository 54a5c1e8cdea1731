//! A row while it is inside the simulator: one cache line, with no text.

use dwellbench_proto::{CodedRow, FleetTime};

use crate::NoiseCounts;

#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub struct SimRow {
    /// Random bits shared by the rows and copies of one message. They give its UUID and its luck.
    pub key: u64,
    pub true_time: FleetTime,
    /// [`FleetTime::MIN`] if missing.
    pub timestamp: FleetTime,
    pub arrival: FleetTime,
    /// NaN if missing. It is the true level until [`Model::measure`](crate::model::Model::measure).
    pub value: f64,
    pub device: u32,
    /// Orders a device's rows that arrive at the same time.
    pub sequence: u32,
    /// Above 0, it is the event id in place of a UUID.
    pub counter: u32,
    pub kind: u16,
    pub status: u16,
    pub sensor: u16,
    pub group: u8,
    /// Whether the message has several sensors, so that the id ends in this one's name.
    pub id_names_sensor: bool,
    pub lacks_event_id: bool,
    pub lacks_device_id: bool,
    pub misreported: bool,
}

impl SimRow {
    /// The wire form, given the texts of the ids.
    #[inline]
    pub fn coded<'a>(&self, event_id: &'a [u8], device_id: &'a [u8]) -> CodedRow<'a> {
        CodedRow {
            event_id,
            device_id: if self.lacks_device_id { &[] } else { device_id },
            timestamp: self.timestamp,
            arrival: self.arrival,
            kind: self.kind,
            status: self.status,
            sensor: self.sensor,
            value: self.value,
        }
    }
}

/// Where devices put what they make.
pub struct Output<F> {
    /// Takes each row that arrives by the fleet's end, in no particular order.
    pub deliver: F,
    pub counts: NoiseCounts,
}

impl<F: FnMut(SimRow)> Output<F> {
    pub fn new(deliver: F) -> Self {
        Self { deliver, counts: NoiseCounts::default() }
    }
}
