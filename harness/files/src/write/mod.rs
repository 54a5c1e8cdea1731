//! Writing result tables and event files.

mod chunks;
mod equipment;
mod events;
mod json;
mod lines;
mod parquet;
mod results;
mod tables;

pub use events::EventWriter;
pub use json::{JsonKeys, json_bytes};
pub use parquet::{Chunk, ParquetWriter};
pub use results::{ResultRow, TruthRow, csv_line, write_results, write_table};
pub use tables::TableCsv;
