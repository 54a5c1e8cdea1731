//! Parquet's lists and maps as JSON, with the times and floats that a flat column would give.

use parquet::basic::LogicalType;
use parquet::record::Field;
use parquet::schema::types::ColumnDescPtr;
use serde_json::Value;

use super::parquet_cells::push_integer;
use super::widened;

/// `path` has the names of the structs' fields that lead to this one.
pub(super) fn json<'a>(
    field: &'a Field,
    path: &mut Vec<&'a str>,
    leaves: &[ColumnDescPtr],
) -> Value {
    match field {
        Field::Group(row) => {
            let entry = |(name, field): (&'a String, &'a Field)| {
                path.push(name);
                let value = json(field, path, leaves);
                path.pop();
                (name.clone(), value)
            };
            row.get_column_iter().map(entry).collect()
        }
        Field::ListInternal(list) => {
            list.elements().iter().map(|item| json(item, path, leaves)).collect()
        }
        Field::MapInternal(map) => {
            let entry = |(key, value): &'a (Field, Field)| {
                let key = key.to_json_value();
                (
                    key.as_str().map_or_else(|| key.to_string(), str::to_owned),
                    json(value, path, leaves),
                )
            };
            map.entries().iter().map(entry).collect()
        }
        Field::Float(number) => widened(*number).into(),
        // The library forgets whether a time has a zone, and takes nanoseconds for a number.
        Field::TimestampMillis(count) | Field::TimestampMicros(count) | Field::Long(count) => {
            let Some(leaf) = timestamp_at(path, leaves) else { return field.to_json_value() };
            let mut text = String::new();
            push_integer(*count, leaf, &mut text);
            text.into()
        }
        plain => plain.to_json_value(),
    }
}

/// A leaf's own path also names the levels of lists and maps. Of a map's two, the value's is last.
fn timestamp_at<'a>(path: &[&str], leaves: &'a [ColumnDescPtr]) -> Option<&'a ColumnDescPtr> {
    let is_on_path = |leaf: &&ColumnDescPtr| {
        let mut parts = leaf.path().parts().iter();
        path.iter().all(|name| parts.any(|part| part == name))
    };
    let leaf = leaves.iter().rev().filter(is_on_path).min_by_key(|it| it.path().parts().len())?;
    matches!(leaf.logical_type_ref(), Some(LogicalType::Timestamp(_))).then_some(leaf)
}
