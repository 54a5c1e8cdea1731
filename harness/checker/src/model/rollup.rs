//! The rollup: count, mean, least and greatest value per sensor and bin.

use dwellbench_proto::{FleetTime, Span};
use rustc_hash::FxHashMap;

use super::DeviceModel;

/// Values are summed in units of 2^32, which loses no digit and keeps the sum finite.
const UNIT: f64 = 4_294_967_296.0;

/// One row of a device's rollup.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bin<'a> {
    /// The name of the values.
    pub sensor: &'a str,
    /// Where the bin begins.
    pub start: FleetTime,
    /// How many values it holds; never 0.
    pub count: u64,
    /// Their mean.
    pub mean: f64,
    /// The least of them.
    pub min: f64,
    /// The greatest of them.
    pub max: f64,
}

struct Sums {
    first_arrival: FleetTime,
    count: u64,
    units: f64,
    min: f64,
    max: f64,
}

impl<'a> DeviceModel<'a> {
    /// Every bin, by sensor and then by time.
    pub fn rollup(&self) -> Vec<Bin<'a>> {
        self.rollup_with_arrivals().into_iter().map(|(bin, _)| bin).collect()
    }

    /// Every bin, with the arrival of its first row.
    pub(crate) fn rollup_with_arrivals(&self) -> Vec<(Bin<'a>, FleetTime)> {
        let mut bins = FxHashMap::default();
        for row in self.kept() {
            let Some(value) = row.value else { continue };
            let empty =
                Sums { first_arrival: row.arrival, count: 0, units: 0.0, min: value, max: value };
            let start = floor(row.timestamp, self.pipeline.bin);
            let sums = bins.entry((row.sensor, start)).or_insert(empty);
            sums.count += 1;
            sums.units += value / UNIT;
            sums.min = sums.min.min(value);
            sums.max = sums.max.max(value);
        }
        let mut bins: Vec<_> = bins.into_iter().collect();
        bins.sort_unstable_by_key(|(key, _)| *key);
        let finish = |((sensor, start), Sums { first_arrival, count, units, min, max })| {
            let mean = units / count as f64 * UNIT;
            (Bin { sensor, start, count, mean, min, max }, first_arrival)
        };
        bins.into_iter().map(finish).collect()
    }
}

pub(super) fn floor(time: FleetTime, width: Span) -> FleetTime {
    FleetTime(time.0.saturating_sub(time.0.rem_euclid(width.micros())))
}
