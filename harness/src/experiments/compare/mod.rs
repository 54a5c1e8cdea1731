//! Compares a candidate with a baseline.
//!
//! Every way to compare ends in a [`Report`], which is a list of checks for each scenario.

mod estimate;
mod exact;
pub mod instructions;
pub mod interleave;
mod junit;
mod markdown;
mod report;
pub mod stored;
mod terminal;
pub mod timing;

pub use report::{Case, Format, Report, Side};
