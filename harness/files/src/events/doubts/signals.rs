//! Several signals that were read as one.

use dwellbench_proto::Pipeline;
use rustc_hash::FxHashMap;

use super::{Devices, rows_in};
use crate::cell::excerpt;

/// Fewer transitions, or fewer rows, show nothing.
const LEAST: usize = 4;

/// A device has one status, so sensors that each have their own make it flap between them.
/// A row without a sensor speaks for the device.
pub(super) fn merged_statuses(devices: &Devices<'_>, pipeline: &Pipeline) -> Option<String> {
    devices.iter().find_map(|rows| {
        let (mut latest, mut previous) = (FxHashMap::default(), None);
        let (mut together, mut apart, mut example) = (0, 0, None);
        let mut rows: Vec<_> = rows.iter().filter(|row| !row.status.is_empty() && !row.sensor.is_empty()).collect();
        rows.sort_by_key(|row| row.timestamp);
        for row in rows {
            let differs = |status: &str| !status.eq_ignore_ascii_case(row.status);
            apart += usize::from(latest.insert(row.sensor, row.status).is_some_and(differs));
            if let Some(before) = previous.replace(row).filter(|before| differs(before.status)) {
                together += 1;
                example = example.or((before.sensor != row.sensor).then_some((before, row)));
            }
        }
        let (one, other) = example.filter(|_| together >= LEAST && together > 2 * apart)?;
        let [device, first, second] = [one.device_id, one.sensor, other.sensor].map(excerpt);
        pipeline.row_rules_of(one.device_id).status_from.is_none().then(|| {
            format!(
                "the sensors {first} and {second} of {device} have statuses of their own, and count \
                 as one that keeps changing. Give each its own device with --column \
                 device_id=DEVICE+SENSOR, which names both columns, or choose one with --where \
                 sensor=NAME"
            )
        })
    })
}

/// Copies share a timestamp too, but also an id.
pub(super) fn shared_times(devices: &Devices<'_>) -> Option<String> {
    let (mut alike, mut differing, mut firsts) = (0, 0, FxHashMap::default());
    for rows in devices {
        firsts.clear();
        for row in rows {
            let first = *firsts.entry((row.sensor, row.timestamp)).or_insert(row);
            if first.event_id != row.event_id {
                alike += 1;
                differing += usize::from((first.status, first.value) != (row.status, row.value));
            }
        }
    }
    let rows = rows_in(devices);
    (rows >= LEAST && (3 * alike >= 2 * rows || 4 * differing > rows)).then(|| {
        format!(
            "{alike} of the first {rows} rows have the device, the sensor and the timestamp of an \
             earlier one. If the time is in two columns, add --column timestamp=DATE+TIME. If the \
             rows are of several signals, name their column with --column sensor=NAME, or with \
             --column device_id=DEVICE+NAME if each has a status"
        )
    })
}
