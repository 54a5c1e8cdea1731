//! Writing result tables and event files.

mod chunks;
mod delta;
mod equipment;
mod events;
mod json;
mod lines;
mod parquet;
mod replacement;
mod results;
mod tables;

pub use delta::{DELTA_LOG, write_delta_log};
pub use events::EventWriter;
pub use json::{JsonKeys, json_bytes};
pub use parquet::{Chunk, ParquetWriter};
pub use replacement::{remove_unfinished_files, write_whole};
pub use results::{ResultRow, TruthRow, csv_line, write_results, write_table};
pub use tables::TableCsv;
