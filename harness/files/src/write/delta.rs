//! The log that makes a folder with one Parquet file a Delta table.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use parquet::basic::{ConvertedType, Type as Physical};
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::TypePtr;
use serde_json::{Value, json};

use super::parquet::Chunk;
use super::replacement::write_whole;
use crate::FileError;
use crate::error::Problem;

/// The folder within a Delta table that has its log.
pub const DELTA_LOG: &str = "_delta_log";

/// Writes the one commit of a table in `folder`, whose file `part` has so many rows of `C`.
pub fn write_delta_log<C: Chunk>(folder: &Path, part: &str, rows: u64) -> Result<(), FileError> {
    let path = folder.join(DELTA_LOG).join(format!("{:020}.json", 0));
    let write = || -> Result<(), Problem> {
        let commit = commit::<C>(part, fs::metadata(folder.join(part))?.len(), rows)?;
        fs::create_dir_all(folder.join(DELTA_LOG))?;
        Ok(write_whole(&path, commit.as_bytes())?)
    };
    write().map_err(|why| FileError::new(&path, why))
}

fn commit<C: Chunk>(part: &str, bytes: u64, rows: u64) -> Result<String, Problem> {
    let schema = parse_message_type(&format!("message rows {{ {} }}", C::schema()))?;
    let fields: Vec<_> = schema.get_fields().iter().map(field).collect();
    let now = jiff::Timestamp::now().as_millisecond();
    let actions = [
        json!({"commitInfo": {"timestamp": now, "operation": "WRITE", "engineInfo": "dwellbench"}}),
        json!({"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}),
        json!({"metaData": {
            "id": table_id(),
            "format": {"provider": "parquet", "options": {}},
            "schemaString": json!({"type": "struct", "fields": fields}).to_string(),
            "partitionColumns": [],
            "configuration": {},
            "createdTime": now,
        }}),
        json!({"add": {
            "path": part,
            "partitionValues": {},
            "size": bytes,
            "modificationTime": now,
            "dataChange": true,
            "stats": json!({"numRecords": rows}).to_string(),
        }}),
    ];
    Ok(actions.map(|action| action.to_string() + "\n").concat())
}

fn field(column: &TypePtr) -> Value {
    let kind = match (column.get_physical_type(), column.get_basic_info().converted_type()) {
        (Physical::INT64, ConvertedType::TIMESTAMP_MICROS) => "timestamp",
        (Physical::INT64, _) => "long",
        (Physical::DOUBLE, _) => "double",
        _ => "string",
    };
    json!({"name": column.name(), "type": kind, "nullable": column.is_optional(), "metadata": {}})
}

/// Returns a random UUID.
fn table_id() -> String {
    let [high, low] = [0, 1].map(|half| format!("{:016x}", RandomState::new().hash_one(half)));
    format!("{}-{}-4{}-8{}-{}", &high[..8], &high[8..12], &high[13..], &low[1..4], &low[4..])
}
