//! One reader for each format.

pub(super) mod avro;
mod delimited;
mod json;
mod line_protocol;
mod parquet;
mod parquet_cells;
mod parquet_nested;
mod time_text;
pub(super) mod workbook;

pub(super) use self::delimited::Delimited;
pub(super) use self::json::Json;
pub(super) use self::line_protocol::LineProtocol;
pub(super) use self::parquet::Parquet;

/// Returns the number that a float of 32 bits prints as, so that 0.35 does not become 0.3499999940.
fn widened(number: f32) -> f64 {
    zmij::Buffer::new().format(number).parse().unwrap_or(number.into())
}
