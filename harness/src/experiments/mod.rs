//! The commands that send load to a target. Each of them uses the [driver](crate::driver).

pub mod capacity;
pub mod compare;
mod freshness;
pub mod play;
mod reproduce;
mod result;
pub mod run;

pub use result::Outcome;
