//! Writing result tables and event files.

mod events;
mod lines;
mod parquet;
mod results;

pub use events::EventWriter;
pub use results::{ResultRow, TruthRow, write_results, write_table};
