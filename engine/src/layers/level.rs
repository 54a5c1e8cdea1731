//! A sensor's level: its recent mean against the device table's thresholds.

use dwellbench_proto::pb::{self, Level, Thresholds};

/// Two numbers agree when they are this close, relative or absolute.
const TOLERANCE: f64 = 1e-9;

/// Whether `value` is above `limit`. One that agrees with it is not, so that the order in which a
/// mean was summed decides nothing.
#[inline]
pub(crate) fn exceeds(value: f64, limit: f64) -> bool {
    value - limit > TOLERANCE * limit.abs().max(1.0)
}

/// A sensor's own thresholds, or else those for all of the device's sensors.
pub fn thresholds(device: Option<&pb::DeviceInfo>, sensor: &str) -> Thresholds {
    let listed = |sensor| device?.thresholds.get(sensor).copied();
    listed(sensor).or_else(|| listed("")).unwrap_or_default()
}

/// Where a mean stands.
pub fn level(mean: f64, Thresholds { warning, critical }: Thresholds) -> Level {
    let above = |limit: Option<f64>| limit.is_some_and(|limit| exceeds(mean, limit));
    if above(critical) {
        Level::Critical
    } else if above(warning) {
        Level::Warning
    } else if warning.or(critical).is_some() {
        Level::Normal
    } else {
        Level::Unconfigured
    }
}
