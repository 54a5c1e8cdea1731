//! Parquet's lists and maps as JSON, with the times and floats that a flat column would give.

use parquet::basic::{ConvertedType, LogicalType};
use parquet::record::Field;
use parquet::schema::types::Type;
use serde_json::Value;

use super::parquet_cells::push_timestamp;
use super::widened;

/// `kind` is the field's part of the schema. Where that cannot be followed, the library converts it.
pub(super) fn json(field: &Field, kind: Option<&Type>) -> Value {
    match (field, kind.and_then(|kind| kind.get_basic_info().logical_type_ref())) {
        (Field::Group(row), _) => {
            let entry = |(at, (name, field)): (usize, (&String, &Field))| {
                (name.clone(), json(field, child(kind, at)))
            };
            row.get_column_iter().enumerate().map(entry).collect()
        }
        (Field::ListInternal(list), _) => {
            list.elements().iter().map(|item| json(item, kind.and_then(element))).collect()
        }
        (Field::MapInternal(map), _) => {
            let entry = |(key, value): &(Field, Field)| {
                let key = key.to_json_value();
                let name = key.as_str().map_or_else(|| key.to_string(), str::to_owned);
                (name, json(value, child(child(kind, 0), 1)))
            };
            map.entries().iter().map(entry).collect()
        }
        (Field::Float(number), _) => widened(*number).into(),
        // The library forgets whether a time has a zone, and takes nanoseconds for a number.
        (
            Field::TimestampMillis(count) | Field::TimestampMicros(count) | Field::Long(count),
            Some(LogicalType::Timestamp(time)),
        ) => {
            let mut text = String::new();
            push_timestamp(*count, time, &mut text);
            text.into()
        }
        (plain, _) => plain.to_json_value(),
    }
}

fn child(kind: Option<&Type>, at: usize) -> Option<&Type> {
    kind.filter(|kind| kind.is_group())?.get_fields().get(at).map(AsRef::as_ref)
}

/// Older writers leave out one of a list's two levels, or both.
fn element(list: &Type) -> Option<&Type> {
    if list.get_basic_info().converted_type() != ConvertedType::LIST {
        return Some(list);
    }
    let repeated = child(Some(list), 0)?;
    let is_level = repeated.is_group()
        && repeated.get_fields().len() == 1
        && repeated.name() != "array"
        && !repeated.name().ends_with("_tuple");
    if is_level { child(Some(repeated), 0) } else { Some(repeated) }
}
