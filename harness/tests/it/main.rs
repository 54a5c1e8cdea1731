//! Tests of the `dwellbench` binary, as its users run it.

#![allow(clippy::unwrap_used, reason = "a helper's panic fails its test")]

mod access;
#[cfg(unix)]
mod agent_faults;
mod agents;
mod behaviour;
mod capacity;
mod cases;
mod check;
mod check_omissions;
mod compare;
mod compare_capacity;
mod dashboard;
mod direct_engine;
mod driver;
mod durable;
mod engine_equals_model;
mod equipment;
mod equipment_equals_model;
mod explain;
mod export;
mod exports;
#[cfg(unix)]
mod faults;
mod fit;
mod fitted;
mod generate;
#[cfg(unix)]
mod idle_settings;
mod label;
mod left_running;
mod limits;
mod load_shapes;
#[cfg(unix)]
mod long_runs;
mod memory;
mod mistakes;
mod mixed_evidence;
mod nasty_stream;
mod nemesis;
mod overview;
mod own_data;
mod play;
mod policies;
#[cfg(unix)]
mod released;
#[cfg(unix)]
mod replacing;
mod report;
mod results;
mod rule_search;
mod rules;
mod run;
mod scenarios;
mod servers;
mod shape;
mod suite;
mod support;
mod sweep;
mod sweep_file;
mod target_file;
mod targets;
mod usage;
mod visible;
mod windows;
mod workshop;
