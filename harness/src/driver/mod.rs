//! The one loop that opens a target, sends rows, verifies the answers and closes it.

pub mod dashboard;
pub mod faults;
pub mod verify;
