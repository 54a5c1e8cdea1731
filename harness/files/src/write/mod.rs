//! Writing result tables and event files.

mod chunks;
mod equipment;
mod events;
mod lines;
mod parquet;
mod results;
mod tables;

pub use events::{EventWriter, json_bytes, push_json_event};
pub use parquet::{Chunk, ParquetWriter};
pub use results::{ResultRow, TruthRow, csv_line, write_results, write_table};
pub use tables::TableCsv;
