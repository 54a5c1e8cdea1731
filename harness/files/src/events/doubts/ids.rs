//! Whether the ids behave like ids. A wrong id column drops rows as duplicates, silently.

use std::collections::HashSet;

use dwellbench_proto::{DedupKey, Pipeline, Row, Span};
use rustc_hash::FxHashMap;

use super::{Devices, rows_in};
use crate::cell::excerpt;

/// Reboots and resends with a new timestamp reuse some ids, but not one in so many.
const SUSPECT_ONE_IN: usize = 4;
/// Without a value to go by, a row with another timestamp is a copy only if it follows this soon.
const RESTAMPED_WITHIN: Span = Span::from_mins(10);

/// Returns whether a row with the id of an `original` repeats its reading. Otherwise the id was
/// used again, as after a reboot.
pub fn is_copy(row: &Row<'_>, original: &Row<'_>) -> bool {
    let times = row.timestamp.zip(original.timestamp);
    let apart = times.map_or(Span::ZERO, |(own, first)| own.since(first).max(first.since(own)));
    let says_the_same = (row.status, row.value) == (original.status, original.value);
    let has_id = !row.event_id.is_empty();
    apart == Span::ZERO
        || (has_id && says_the_same && (row.value.is_some() || apart <= RESTAMPED_WITHIN))
}

pub(super) fn reused(devices: &Devices<'_>, pipeline: &Pipeline) -> [Option<String>; 2] {
    let (mut other_time, mut other_reading, mut other_sensor) = (0, 0, 0);
    let mut kept = FxHashMap::<&str, &Row<'_>>::default();
    for rows in devices {
        let key = pipeline.row_rules_of(rows[0].device_id).dedup_key;
        kept.clear();
        for row in rows.iter().filter(|row| key.has_id() && !row.event_id.is_empty()) {
            let is_remembered = |first: &&Row<'_>| {
                row.arrival
                    .zip(first.arrival)
                    .is_none_or(|(own, first)| own.since(first) <= pipeline.lookback)
            };
            match kept.get(row.event_id).copied().filter(is_remembered) {
                None => drop(kept.insert(row.event_id, row)),
                Some(first) if first.timestamp == row.timestamp => {
                    other_sensor += usize::from(first.sensor != row.sensor);
                }
                Some(first) if key == DedupKey::Id => {
                    other_time += 1;
                    other_reading += usize::from(!is_copy(row, first));
                }
                Some(_) => {}
            }
        }
    }
    let rows = rows_in(devices);
    let wrapping = if other_time * SUSPECT_ONE_IN > rows {
        Some(format!(
            "event_id does not behave like an id: {other_time} of the first {rows} rows repeat one \
             at another timestamp, and are dropped as duplicates. If the column is a kind of \
             event, add --column event_id= and if it is a counter that wraps, add --dedup-key \
             id+timestamp"
        ))
    } else {
        (other_reading > 0).then(|| {
            format!(
                "{other_reading} of the first {rows} rows have the id of another reading, and are \
                 dropped as duplicates. If the id is a counter that wraps or restarts, add \
                 --dedup-key id+timestamp"
            )
        })
    };
    let shared = (other_sensor > 0).then(|| {
        format!(
            "{other_sensor} of the first {rows} rows are duplicates that differ in sensor. If one \
             message has several sensors, join both columns: --column event_id=ID+SENSOR"
        )
    });
    [wrapping, shared]
}

/// A spreadsheet shows a long number as `8.6E+14`, and saves what it shows.
pub(super) fn rounded(devices: &Devices<'_>) -> Option<String> {
    let is_rounded = |id: &&str| {
        matches!(id.as_bytes(), [b'1'..=b'9', .., b'E' | b'e', b'+', b'0'..=b'9', b'0'..=b'9'])
            && id.replace(',', ".").parse::<f64>().is_ok()
    };
    let rows = || devices.iter().flatten();
    let (field, id) =
        (rows().map(|row| row.device_id).find(is_rounded).map(|id| ("device_id", id))).or_else(
            || rows().map(|row| row.event_id).find(is_rounded).map(|id| ("event_id", id)),
        )?;
    Some(format!(
        "the {field} {} looks like a long number that a spreadsheet has rounded, so different ids \
         may have become one. Export the file again, or name another --column {field}=NAME",
        excerpt(id)
    ))
}

pub(super) fn respelled_devices(devices: &Devices<'_>) -> Option<String> {
    let ids: HashSet<_> = devices.iter().map(|rows| rows[0].device_id).collect();
    let mut wholes = devices.iter().filter_map(|rows| rows[0].device_id.strip_suffix(".0"));
    let id = wholes.find(|id| id.parse::<i64>().is_ok() && ids.contains(id))?;
    Some(format!(
        "\"{id}\" and \"{id}.0\" count as two devices. If they are one, save the ids as text, or \
         name another --column device_id=NAME"
    ))
}
