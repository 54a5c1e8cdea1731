//! The `dwellbench` command.

fn main() {}
