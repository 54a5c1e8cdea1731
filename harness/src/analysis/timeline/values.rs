//! A device's values by sensor, thinned out to what can be drawn.

use std::collections::BTreeMap;

use dwellbench_checker::DeviceModel;
use dwellbench_proto::{Fate, FleetTime, Row};

/// A window is cut into so many slots, and each keeps its least and its greatest value.
const SLOTS: i64 = 400;

/// Each sensor's values are in order of time.
#[derive(Debug, Default)]
pub struct Values(BTreeMap<String, Vec<(FleetTime, f64)>>);

impl Values {
    /// Takes those of the kept rows. `time_of` places a row, given its place in the order of delivery.
    pub fn new<'a>(
        rows: impl Iterator<Item = Row<'a>>,
        model: &DeviceModel<'_>,
        time_of: impl Fn(usize) -> Option<FleetTime>,
    ) -> Self {
        let mut by_sensor = BTreeMap::<&str, Vec<_>>::new();
        for (at, row) in rows.enumerate().filter(|(at, _)| model.fates()[*at] == Fate::Kept) {
            if let Some(reading) = time_of(at).zip(row.value.filter(|value| value.is_finite())) {
                by_sensor.entry(row.sensor).or_default().push(reading);
            }
        }
        for own in by_sensor.values_mut() {
            own.sort_by_key(|(time, _)| *time);
        }
        Self(by_sensor.into_iter().map(|(sensor, own)| (sensor.to_owned(), own)).collect())
    }

    /// Returns each sensor with its values, at milliseconds into the window.
    pub fn window(&self, from: FleetTime, to: FleetTime) -> Vec<(&str, Vec<(i64, f64)>)> {
        let slot_us = to.since(from).micros() / SLOTS + 1;
        let offset_us = |time: FleetTime| time.since(from).micros();
        let thinned = |own: &[(FleetTime, f64)]| {
            let first = own.partition_point(|(time, _)| *time < from);
            let inside = &own[first..own.partition_point(|(time, _)| *time <= to).max(first)];
            let slots =
                inside.chunk_by(|a, b| offset_us(a.0) / slot_us == offset_us(b.0) / slot_us);
            let extremes = slots.flat_map(|slot| {
                let by_value = |a: &&(_, f64), b: &&(_, f64)| a.1.total_cmp(&b.1);
                slot.iter().min_by(by_value).into_iter().chain(slot.iter().max_by(by_value))
            });
            let mut kept: Vec<_> = extremes.map(|&(at, it)| (offset_us(at) / 1000, it)).collect();
            kept.sort_by_key(|(offset, _)| *offset);
            kept.dedup();
            kept
        };
        self.0.iter().map(|(sensor, own)| (sensor.as_str(), thinned(own))).collect()
    }
}
