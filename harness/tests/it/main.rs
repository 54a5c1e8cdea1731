//! Tests of the `dwellbench` binary, as its users run it.

mod cases;
mod direct_engine;
mod engine_equals_model;
mod export;
mod generate;
mod nasty_stream;
mod shape;
mod support;
mod usage;
