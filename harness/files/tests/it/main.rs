//! Files in, rows out, and back.

#![allow(clippy::unwrap_used, reason = "a helper's panic fails its test")]

mod cells;
mod delivery;
mod mapping;
mod mutations;
mod results;
mod round_trip;
mod saved_forms;
mod support;
mod trouble;
