//! The commands that send load to a target.

pub mod capacity;
pub mod compare;
pub mod play;
pub mod run;
