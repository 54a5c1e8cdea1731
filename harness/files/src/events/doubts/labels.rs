//! Kinds, statuses and values that leave little or nothing of the rows.

use std::collections::{BTreeMap, HashSet};

use dwellbench_proto::{Pipeline, Row};

use super::{Devices, Watch};
use crate::Notes;
use crate::cell::excerpt;

/// A few rows without a status are usual in any export.
const MISSING_ONE_IN: usize = 100;
/// No device has so many statuses that are numbers with a fraction.
const MEASURED_STATUSES: usize = 8;

fn is_among(kind: &str, kinds: &[String]) -> bool {
    let clean = |kind: &str| match kind.trim() {
        "" => "telemetry".to_owned(),
        kind => kind.to_lowercase(),
    };
    kinds.iter().any(|known| clean(known) == clean(kind))
}

pub(super) fn is_telemetry(kind: &str, pipeline: &Pipeline) -> bool {
    is_among(kind, &pipeline.telemetry_kinds)
}

pub(super) fn unknown_kinds(watch: &Watch, pipeline: &Pipeline) -> Option<String> {
    let (telemetry, others): (Vec<_>, Vec<_>) =
        watch.kinds.iter().partition(|(kind, _)| is_telemetry(kind, pipeline));
    let dropped = watch.rows - telemetry.iter().map(|(_, rows)| *rows).sum::<u64>();
    let (commonest, _) = others.into_iter().max_by_key(|(_, rows)| **rows)?;
    let is_known =
        is_among(commonest, &pipeline.alarm_kinds) || is_among(commonest, &pipeline.ignored_kinds);
    (dropped == watch.rows || !is_known && 2 * dropped >= watch.rows).then(|| {
        format!(
            "{dropped} of {} rows are not kept, because their kind, such as {}, is not telemetry. If \
             the column means something else, add --column kind= to read the rows without it",
            watch.rows,
            excerpt(commonest)
        )
    })
}

/// A sensor that never has a status is only a value.
pub(super) fn missing_statuses(
    watch: &Watch,
    notes: &Notes,
    devices: &Devices<'_>,
    pipeline: &Pipeline,
) -> Option<String> {
    let is_derived =
        |rows: &&Vec<Row<'_>>| pipeline.row_rules_of(rows[0].device_id).status_from.is_some();
    if devices.iter().any(|rows| is_derived(&rows)) {
        let advice = "--status-from needs values, and no row has one; add --column value=NAME";
        return (!watch.has_value).then(|| advice.to_owned());
    }
    if !watch.has_status && !devices.is_empty() {
        let name = notes.status_like.as_deref().unwrap_or("NAME");
        let derive = if watch.has_value {
            ", or derive it from the value, as in --status-from 'ON>10,OFF<5'"
        } else {
            ""
        };
        return Some(format!(
            "no row has a status, so nothing can change. If there is one, name its column with \
             --column status={name}{derive}"
        ));
    }
    let mut by_sensor = BTreeMap::<&str, [usize; 2]>::new();
    for row in devices.iter().flatten() {
        by_sensor.entry(row.sensor).or_default()[usize::from(row.status.is_empty())] += 1;
    }
    by_sensor.retain(|_, [with, _]| *with > 0);
    let [with, without] = [0, 1].map(|nth| by_sensor.values().map(|it| it[nth]).sum::<usize>());
    let rows = with + without;
    (without * MISSING_ONE_IN > rows).then(|| {
        format!(
            "{without} of the first {rows} rows have no status, so the one before them lasts on. If \
             the file leaves out a status that is zero or false, add --default status=0"
        )
    })
}

pub(super) fn measured_statuses(devices: &Devices<'_>) -> Option<String> {
    let is_measured = |status: &&str| {
        status.contains(['.', ',']) && status.replace(',', ".").parse::<f64>().is_ok()
    };
    let rows = devices.iter().find(|rows| {
        let measured: HashSet<_> = rows.iter().map(|row| row.status).filter(is_measured).collect();
        measured.len() >= MEASURED_STATUSES
    })?;
    Some(format!(
        "the statuses of {} look like measurements, and each new one counts as a change. Leave \
         that device out with --where, or read them as values, with --column value=NAME",
        excerpt(rows[0].device_id)
    ))
}

pub(super) fn rounded_to_zero(devices: &Devices<'_>, pipeline: &Pipeline) -> Option<String> {
    // The largest value of each sensor, and whether rounding leaves anything of any.
    let mut sensors = BTreeMap::<&str, (f64, bool)>::new();
    for rows in devices {
        let scale = pipeline.row_rules_of(rows[0].device_id).decimals.scale();
        for (sensor, size) in rows.iter().filter_map(|row| Some((row.sensor, row.value?.abs()))) {
            let (largest, is_left) = sensors.entry(sensor).or_default();
            *largest = largest.max(size);
            *is_left |= scale.is_none_or(|scale| size * scale >= 0.5);
        }
    }
    let (sensor, (largest, _)) = sensors.into_iter().find(|(_, it)| it.0 > 0.0 && !it.1)?;
    let whose = if sensor.is_empty() { String::new() } else { format!(" of {}", excerpt(sensor)) };
    Some(format!(
        "every value{whose} in the first rows is rounded to 0, since the largest is {largest}. To \
         keep their digits, add --decimals none"
    ))
}
