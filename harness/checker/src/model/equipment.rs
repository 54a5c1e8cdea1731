//! What the queries about equipment must answer for one device.

use std::collections::BTreeMap;

use dwellbench_proto::{Equipment, Fate, FleetTime, Span, pb};

use super::rollup::floor;
use super::{Bin, CleanRow, DeviceModel, elapsed, length};

/// One device as it is watched.
#[derive(Clone, Copy, Debug)]
pub struct Watched<'a> {
    /// The device's id.
    pub id: &'a str,
    /// Its rows.
    pub model: &'a DeviceModel<'a>,
    /// What the device table has had for it all along.
    pub listed: Option<&'a pb::DeviceInfo>,
    /// For alerts the pipeline's own; for a query, whatever it asks.
    pub settings: &'a Equipment,
    /// Of the queries, and how far the producer's clock has come.
    pub now: FleetTime,
}

/// A kept row's value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Measured {
    pub bin: FleetTime,
    pub arrival: FleetTime,
    pub value: f64,
    /// Its place in the order of delivery.
    pub row: usize,
}

/// A number that agrees with a limit, as two means do, is not above it.
pub(super) fn is_above(number: f64, limit: f64) -> bool {
    number > limit + 1e-9 * f64::max(1.0, limit.abs())
}

/// Whether `time` is after `now - window`.
pub(super) fn is_within(time: FleetTime, now: FleetTime, window: Span) -> bool {
    elapsed(time, now) < length(window)
}

/// None of no values.
pub(super) fn mean(values: impl Iterator<Item = f64> + Clone) -> Option<f64> {
    let count = values.clone().count();
    (count > 0).then(|| values.map(|value| value / count as f64).sum())
}

pub(super) fn weighted_mean(bins: &[Bin<'_>]) -> (u64, f64) {
    let count: u64 = bins.iter().map(|bin| bin.count).sum();
    (count, bins.iter().map(|bin| bin.mean * (bin.count as f64 / count as f64)).sum())
}

impl<'a> Watched<'a> {
    /// By sensor.
    pub fn levels(&self) -> Vec<pb::SensorLevel> {
        let mut bins = self.model.rollup();
        bins.retain(|bin| is_within(bin.start, self.now, self.settings.level_window));
        let level = |bins: &[Bin<'_>]| {
            let (sensor, (count, mean)) = (bins[0].sensor, weighted_mean(bins));
            let pb::DeviceInfo { device_id, name, facility, .. } = self.names();
            let level = self.level(sensor, mean).into();
            pb::SensorLevel { device_id, name, facility, sensor: sensor.into(), count, mean, level }
        };
        bins.chunk_by(|a, b| a.sensor == b.sensor).map(level).collect()
    }

    /// The bins of `width` that start within `window`, by sensor and then by time.
    pub fn bins(&self, width: Span, window: Span) -> Vec<pb::Bin> {
        let mut bins = self.model.rollup();
        for bin in &mut bins {
            bin.start = floor(bin.start, width);
        }
        bins.retain(|bin| is_within(bin.start, self.now, window));
        let join = |bins: &[Bin<'_>]| {
            let (count, mean) = weighted_mean(bins);
            pb::Bin {
                device_id: self.id.to_owned(),
                sensor: bins[0].sensor.to_owned(),
                bin_us: bins[0].start.0,
                count,
                mean,
                min: bins.iter().map(|bin| bin.min).fold(f64::INFINITY, f64::min),
                max: bins.iter().map(|bin| bin.max).fold(f64::NEG_INFINITY, f64::max),
            }
        };
        bins.chunk_by(|a, b| (a.sensor, a.start) == (b.sensor, b.start)).map(join).collect()
    }

    /// Its transitions, if it is flapping.
    pub fn flapping(&self) -> Option<pb::DeviceTransitions> {
        let transitions = self.model.transitions(self.now, Some(self.settings.flapping_window));
        (transitions > self.settings.flapping_above)
            .then(|| pb::DeviceTransitions { device_id: self.id.to_owned(), transitions })
    }

    /// When it was last seen, if it is silent.
    pub fn silent(&self) -> Option<pb::SilentDevice> {
        let newest = self.signs_of_life().map(|row| row.timestamp).max()?;
        let pb::DeviceInfo { device_id, name, facility, .. } = self.names();
        let row = pb::SilentDevice { device_id, name, facility, last_seen_us: newest.0 };
        self.is_silent(newest, self.now).then_some(row)
    }

    /// By sensor, and without their chance.
    pub fn outliers(&self) -> Vec<pb::Outlier> {
        let test = |(sensor, values): (&str, Vec<Measured>)| {
            let recent =
                |row: &&Measured| is_within(row.bin, self.now, self.settings.outlier_window);
            let values = values.iter().filter(recent).map(|row| row.value);
            let (count, mean) = (values.clone().count() as u64, mean(values.clone())?);
            let max = values.clone().reduce(f64::max)?;
            let squares: f64 = values.clone().map(|value| (value - mean).powi(2)).sum();
            let deviation = (squares / (count as f64 - 1.0)).sqrt();
            let (device_id, sensor) = (self.id.to_owned(), sensor.to_owned());
            let (score, chance) = ((max - mean) / deviation, 0.0);
            (values.clone().any(|value| value < max) && deviation.is_finite()).then_some(
                pb::Outlier { device_id, sensor, count, mean, deviation, max, score, chance },
            )
        };
        let mut series: Vec<_> = self.values().into_iter().filter_map(test).collect();
        series.retain(|series| is_above(series.score, self.settings.outlier_above));
        series
    }

    /// Whether retention guarantees every value of the bins that start within `window`.
    pub(crate) fn retains_values(&self, window: Span) -> bool {
        let bins = self.model.rollup_with_arrivals();
        let mut wanted = bins.iter().filter(|(bin, _)| is_within(bin.start, self.now, window));
        wanted.all(|(_, arrival)| self.model.rollup_retains(*arrival, self.now))
    }

    /// Whether retention guarantees every transition that makes it flapping or not.
    pub(crate) fn retains_transitions(&self) -> bool {
        let (model, window) = (self.model, Some(self.settings.flapping_window));
        !model.outruns_retention()
            && model.retained_transitions(self.now, window) == model.transitions(self.now, window)
    }

    /// Whether retention guarantees what fired at this time.
    pub(crate) fn retains_alert(&self, at: FleetTime) -> bool {
        is_within(at, self.now, self.model.pipeline.retention.changes)
    }

    /// Each sensor's values, by bin and then in order of delivery.
    pub(crate) fn values(&self) -> BTreeMap<&'a str, Vec<Measured>> {
        let mut sensors = BTreeMap::<_, Vec<_>>::new();
        for (row, (clean, fate)) in self.model.rows().iter().zip(self.model.fates()).enumerate() {
            if let (Fate::Kept, Some(value)) = (fate, clean.value) {
                let bin = floor(clean.timestamp, self.model.pipeline.bin);
                let value = Measured { bin, arrival: clean.arrival, value, row };
                sensors.entry(clean.sensor).or_default().push(value);
            }
        }
        for values in sensors.values_mut() {
            values.sort_by_key(|value| value.bin);
        }
        sensors
    }

    /// The kept rows and the heartbeats, in order of delivery.
    pub(super) fn signs_of_life(&self) -> impl Iterator<Item = &'a CleanRow<'a>> {
        let ignored = self.model.among_statuses(&self.model.pipeline.ignored_statuses);
        let rows = self.model.rows().iter().zip(self.model.fates());
        rows.filter_map(move |(row, fate)| {
            (*fate == Fate::Kept || *fate == Fate::Ignored && ignored[row.status]).then_some(row)
        })
    }

    pub(super) fn is_silent(&self, newest: FleetTime, now: FleetTime) -> bool {
        let age = elapsed(newest, now);
        length(self.settings.silent_after) < age && age < length(self.settings.silent_until)
    }

    pub(super) fn level(&self, sensor: &str, mean: f64) -> pb::Level {
        let all = self.listed.map(|device| &device.thresholds);
        let own = all.and_then(|all| all.get(sensor).or(all.get("")));
        match own.map_or((None, None), |limits| (limits.warning, limits.critical)) {
            (None, None) => pb::Level::Unconfigured,
            (_, Some(critical)) if is_above(mean, critical) => pb::Level::Critical,
            (Some(warning), _) if is_above(mean, warning) => pb::Level::Warning,
            _ => pb::Level::Normal,
        }
    }

    /// Its id, name and facility.
    pub(super) fn names(&self) -> pb::DeviceInfo {
        pb::DeviceInfo { device_id: self.id.to_owned(), ..self.listed.cloned().unwrap_or_default() }
    }
}
