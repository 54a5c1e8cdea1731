//! Reads and writes the event files of dwellbench.

mod cell;
mod error;
mod write;

pub use error::FileError;
pub use write::{ResultRow, write_results};
