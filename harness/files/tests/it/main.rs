//! Files in, rows out, and back.

mod cells;
mod delivery;
mod mapping;
mod mutations;
mod results;
mod round_trip;
mod saved_forms;
mod support;
mod trouble;
