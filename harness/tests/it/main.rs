//! Tests of the `dwellbench` binary, as its users run it.

mod export;
mod support;
mod usage;
