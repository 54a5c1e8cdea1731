//! Writing result tables and event files.

mod lines;
mod results;

pub use results::{ResultRow, write_results};
