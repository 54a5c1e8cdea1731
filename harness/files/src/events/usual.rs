//! The names that real systems give to columns. They map a field that nothing else does.

use super::options::Field;
use crate::is_same_name;

/// For each field, its usual names, and then names that count only if no usual one is near.
const NAMES: [(Field, &[&str], &[&str]); 5] = [
    (
        Field::Timestamp,
        &[
            "time",
            "ts",
            "datetime",
            "t_stamp",
            "time_utc",
            "timestamp_utc",
            "event_time",
            "time_string",
            "last_changed",
            "source_timestamp",
            "recorded_at",
            "measured_at",
        ],
        &[
            "date",
            "start",
            "start_time",
            "started_at",
            "created_at",
            "received_at",
            "enqueued_time_utc",
            "time_generated",
        ],
    ),
    (
        Field::DeviceId,
        &[
            "device",
            "device_name",
            "entity_id",
            "machine",
            "machine_id",
            "machine_name",
            "asset",
            "asset_id",
            "equipment",
            "equipment_id",
            "unit_id",
            "connection_device_id",
        ],
        &["host", "hostname", "sensor_id", "dev_eui", "series", "tag", "tag_name", "var_name"],
    ),
    (
        Field::Status,
        &["state", "machine_state", "machine_status", "device_state", "device_status", "execution"],
        &[],
    ),
    (Field::Value, &["temp", "reading", "var_value"], &[]),
    (
        Field::Sensor,
        &[
            "field",
            "metric",
            "metric_name",
            "signal",
            "signal_name",
            "sensor_id",
            "sensor_name",
            "tag",
            "tag_name",
            "var_name",
            "variable",
            "parameter",
        ],
        &[],
    ),
];
/// The columns of a log in which each row has a start and an end.
pub(super) const STARTS: [&str; 5] = ["start", "start_time", "started_at", "begin", "from"];
pub(super) const ENDS: [&str; 6] = ["end", "end_time", "ended_at", "stop_time", "until", "to"];

/// In the order in which they choose their columns.
pub(super) fn fields() -> [Field; 5] {
    NAMES.map(|(field, ..)| field)
}

fn tiers(field: Field) -> [&'static [&'static str]; 2] {
    let found = NAMES.iter().find(|(own, ..)| *own == field);
    found.map_or([&[], &[]], |(_, usual, others)| [usual, others])
}

pub(super) fn names(field: Field) -> Vec<&'static str> {
    tiers(field).concat()
}

/// A column such as `gateways.0.status` says something of one item, not of the row.
pub(super) fn array_of(column: &str) -> Option<&str> {
    let is_index = |key: &str| !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_digit());
    let mut dots = column.match_indices('.').map(|(at, _)| at);
    dots.find(|at| column[at + 1..].split('.').next().is_some_and(is_index)).map(|at| &column[..at])
}

/// Returns how many keys lead to the part of a column's name that is one of `names`.
pub(super) fn depth(column: &str, names: &[&str]) -> Option<usize> {
    let mut starts = std::iter::once(0).chain(column.match_indices('.').map(|(at, _)| at));
    starts.position(|at| names.iter().any(|name| is_same_name(name, &column[at..])))
}

/// Returns the columns that fit a field best, by its own name or a usual one. The least nested
/// wins. A name of the second rank counts as a level and a half deeper, so that the time of
/// receipt loses to a time in the message's body, but not to a gateway's far below.
pub(super) fn best(
    field: Field,
    columns: &[String],
    is_free: impl Fn(usize) -> bool,
) -> Vec<usize> {
    let [usual, others] = tiers(field);
    let rank = |column: &String| {
        let ranks = [(field.names(), 0), (usual, 0), (others, 3)].into_iter();
        let ranks = ranks.filter_map(|(names, behind)| Some(2 * depth(column, names)? + behind));
        ranks.min().filter(|_| array_of(column).is_none())
    };
    let ranks: Vec<_> =
        (0..).zip(columns).map(|(at, it)| rank(it).filter(|_| is_free(at))).collect();
    let least = ranks.iter().flatten().min().copied();
    (0..ranks.len()).filter(|at| least.is_some() && ranks[*at] == least).collect()
}
