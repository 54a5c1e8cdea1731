//! The rules that can differ by device, as KQL expressions.

use dwellbench_proto::{ByPrefix, Damping, DedupKey, DeviceDwell, Pipeline, RowRules};

use crate::literal::{string, timespan};

/// Chooses by the start of the device id. The longest prefix that fits comes first.
fn by_device(expressions: &ByPrefix<String>) -> String {
    let (groups, others) = expressions.cases();
    let case = |(prefix, own): &(String, String)| {
        format!("\n        device_id startswith_cs {}, {own},", string(prefix))
    };
    let cases: String = groups.iter().map(case).collect();
    if cases.is_empty() { others } else { format!("case({cases}\n        {others})") }
}

fn of_rows(pipeline: &Pipeline, expression: impl Fn(&RowRules) -> String) -> String {
    by_device(&pipeline.row_rules().map(expression))
}

/// Returns the power of ten that a value is multiplied by to be rounded. Null leaves it as it is.
pub fn scale(pipeline: &Pipeline) -> String {
    let scale = |rules: &RowRules| rules.decimals.scale().map(|scale| format!("{scale:.1}"));
    of_rows(pipeline, |rules| scale(rules).unwrap_or_else(|| "real(null)".to_owned()))
}

/// Returns the condition under which a row is malformed for its event id.
pub fn lacks_id(pipeline: &Pipeline) -> String {
    let lacks =
        |rules: &RowRules| if rules.dedup_key.has_id() { "isempty(event_id)" } else { "false" };
    of_rows(pipeline, |rules| lacks(rules).to_owned())
}

/// Returns the status of a telemetry row, if any device takes it from a value.
pub fn status(pipeline: &Pipeline) -> Option<String> {
    let status = of_rows(pipeline, |rules| {
        let Some(rule) = &rules.status_from else { return "status".to_owned() };
        let other = rule.sensor().map(|sensor| format!("sensor != {}, \"\", ", string(sensor)));
        let [(high, above), (low, below)] = [rule.above(), rule.below()]
            .map(|(status, limit)| (string(status), format!("real({limit:?})")));
        format!(
            "case({}value > {above}, {high}, value < {below}, {low}, \"\")",
            other.unwrap_or_default()
        )
    });
    (status != "status").then_some(status)
}

/// Returns the columns that tell a device's readings apart.
pub fn dedup_key(pipeline: &Pipeline) -> String {
    let text = |key: DedupKey| if key.has_id() { "event_id" } else { "sensor" };
    let (groups, key) = pipeline.row_rules().map(|rules| rules.dedup_key).cases();
    if groups.is_empty() {
        return format!("{}{}", text(key), if key.has_timestamp() { ", timestamp" } else { "" });
    }
    let joined = of_rows(pipeline, |&RowRules { dedup_key: key, .. }| {
        let stamped = || format!("strcat(tostring(timestamp), {})", text(key));
        if key.has_timestamp() { stamped() } else { text(key).to_owned() }
    });
    format!("dedup_key = {joined}")
}

/// Returns how long a run must last if it is not damped.
pub fn dwell(pipeline: &Pipeline) -> String {
    by_device(&pipeline.dwells().map(|DeviceDwell { min_dwell, by_status, .. }| {
        let own = by_status
            .iter()
            .map(|(it, dwell)| format!("status == {}, {}, ", string(it), timespan(*dwell)));
        let (own, others) = (own.collect::<Vec<_>>().concat(), timespan(*min_dwell));
        if own.is_empty() { others } else { format!("case({own}{others})") }
    }))
}

/// Returns the dwell that damping asks of a run, if any device is damped.
pub fn damped_dwell(pipeline: &Pipeline) -> Option<String> {
    let damped = by_device(&pipeline.dwells().map(|own| {
        let Some(Damping { above, window, dwell, .. }) = own.damping else { return "0s".to_owned() };
        let (back, window, dwell) = (u32::from(above) + 1, timespan(window), timespan(dwell));
        format!(
            "iff(device_id == prev(device_id, {back}, \"\") and timestamp - prev(timestamp, {back}, datetime(1970-01-01)) < {window}, {dwell}, 0s)"
        )
    }));
    (damped != "0s").then_some(damped)
}
