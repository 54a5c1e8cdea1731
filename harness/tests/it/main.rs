//! Tests of the `dwellbench` binary, as its users run it.

mod support;
mod usage;
