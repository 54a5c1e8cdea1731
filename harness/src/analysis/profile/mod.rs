//! Measures the noise in some rows, knowing nothing of what really happened.
//!
//! A [`Survey`] looks at one [`device`] at a time: its [`copies`], its [`readings`] and its
//! [`timing`]. A file and a simulated fleet go the same way, so that `fit` compares like with like.

mod copies;
mod device;
mod readings;
mod result;
mod timing;

use std::ops::Range;

use dwellbench_checker::Spread;
use dwellbench_proto::{Counts, Fate, FleetTime, Pipeline, Span};
use dwellbench_simulator::{Fleet, History};
use rayon::iter::{ParallelBridge, ParallelIterator};

pub use device::{DWELLS, Device, Remark};
pub use readings::{Cadence, Moments, Run};
pub use result::DEVICES_FILE;
pub use timing::{LATE, Outage};

use crate::error::Result;
use crate::output::Progress;
use crate::recording::Recording;

/// What some rows show.
#[derive(Debug)]
pub struct Survey {
    pub name: String,
    pub setting: Setting,
    /// Ordered by id.
    pub devices: Vec<Device>,
    pub spreads: Spreads,
    /// Rows whose device id is empty.
    pub without_device: u64,
}

/// What holds for all devices.
#[derive(Debug)]
pub struct Setting {
    pub period: Range<FleetTime>,
    pub has_arrivals: bool,
    pub has_ids: bool,
    now: FleetTime,
    pipeline: Pipeline,
}

/// Distributions over all devices.
#[derive(Debug, Default)]
pub struct Spreads {
    intervals: Spread,
    lateness: Spread,
    /// The lateness of rows that nothing held up, from devices whose clock is right.
    pub delay: Spread,
    /// For how long rows were held back singly.
    pub held: Spread,
    /// From a reading to each of its copies.
    copy_gaps: Spread,
    /// Before each copy that no reconnect explains.
    pub resend_waits: Spread,
}

/// What one thread has gathered.
type Gathered = (Vec<Device>, Spreads);

impl Setting {
    pub fn of_file(recording: &Recording) -> Result<Self> {
        let delivered = &recording.delivered;
        Ok(Self {
            period: recording.period()?,
            has_arrivals: delivered.has_arrivals,
            has_ids: delivered.notes.has_ids,
            now: delivered.now,
            pipeline: Pipeline::default(),
        })
    }
}

impl Survey {
    pub fn of_file(recording: &Recording) -> Result<Self> {
        let setting = Setting::of_file(recording)?;
        let (devices, spreads) = gather(recording.devices.iter(), |(), device, spreads| {
            let stored = recording.load(device);
            Device::new(&device.id, &stored.rows().collect::<Vec<_>>(), &setting, spreads)
        });
        let (name, without_device) = (recording.name.clone(), recording.without_device());
        Ok(Self { name, setting, devices, spreads, without_device })
    }

    /// Of a simulated fleet, seen with no more columns than this survey's rows have.
    pub fn of_fleet_like(&self, fleet: &Fleet) -> Self {
        let (period, now) = (fleet.start()..fleet.end(), fleet.end());
        let setting = Setting { period, now, pipeline: Pipeline::default(), ..self.setting };
        let (devices, spreads) =
            gather(0..fleet.devices(), |history: &mut History, index, spreads| {
                fleet.history(index, history);
                let rows: Vec<_> = history.rows().collect();
                Device::new(history.device_id(), &rows, &setting, spreads)
            });
        let without_device = devices.iter().map(|device| device.nameless_rows).sum();
        Self { name: self.name.clone(), setting, devices, spreads, without_device }
    }

    pub fn duration(&self) -> Span {
        self.setting.period.end.since(self.setting.period.start)
    }

    pub fn counts(&self) -> Counts {
        let mut counts: Counts = self.devices.iter().map(|device| device.counts).sum();
        counts[Fate::Malformed] += self.without_device;
        counts
    }

    /// The sum of a figure over the devices.
    pub fn total(&self, figure: impl Fn(&Device) -> u64) -> u64 {
        self.devices.iter().map(figure).sum()
    }
}

/// Looks at every device, on all cores. Each thread has a `Scratch` of its own.
fn gather<T: Send, Scratch: Default + Send>(
    devices: impl ExactSizeIterator<Item = T> + Send,
    look: impl Fn(&mut Scratch, T, &mut Spreads) -> Device + Sync,
) -> Gathered {
    let progress = Progress::new("measuring", devices.len() as u64);
    let start = <(Scratch, Gathered)>::default;
    let parts = devices.par_bridge().fold(start, |(mut scratch, mut gathered), device| {
        gathered.0.push(look(&mut scratch, device, &mut gathered.1));
        progress.advance(1);
        (scratch, gathered)
    });
    let (mut all, mut spreads) = Gathered::default();
    for (_, (devices, own)) in parts.collect::<Vec<_>>() {
        all.extend(devices);
        spreads.merge(&own);
    }
    all.sort_unstable_by(|a, b| a.id.cmp(&b.id));
    (all, spreads)
}

impl Spreads {
    fn merge(&mut self, other: &Self) {
        self.intervals.merge(&other.intervals);
        self.lateness.merge(&other.lateness);
        self.delay.merge(&other.delay);
        self.held.merge(&other.held);
        self.copy_gaps.merge(&other.copy_gaps);
        self.resend_waits.merge(&other.resend_waits);
    }
}

/// The value that so many hundredths of the others lie before. It reorders them.
pub fn percentile<T: Ord + Copy>(values: &mut [T], hundredths: usize) -> Option<T> {
    let place = (values.len() * hundredths / 100).min(values.len().checked_sub(1)?);
    Some(*values.select_nth_unstable(place).1)
}
