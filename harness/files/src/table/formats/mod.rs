//! One reader for each format.

pub(super) mod avro;
mod delimited;
mod json;
mod line_protocol;
mod parquet;
mod parquet_cells;
mod time_text;
pub(super) mod workbook;

pub(super) use self::delimited::Delimited;
pub(super) use self::json::Json;
pub(super) use self::line_protocol::LineProtocol;
pub(super) use self::parquet::Parquet;
