//! Compares a candidate with a baseline. Every way to compare ends in a list of checks for each
//! scenario, which the report crate renders. [`many`] reads the results of a table or a trend.

mod capacity;
pub mod cases;
mod estimate;
pub mod exact;
pub mod instructions;
pub mod interleave;
pub mod many;
pub mod stored;
pub mod timing;
mod visible;
