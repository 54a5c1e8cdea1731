//! What all targets that are not our engine share: how events are written for them, and how the
//! rows of their answers are read.

mod dialect;
mod rows;

pub use dialect::{Dialect, FieldNames};
pub use rows::{Object, RowReader};
