//! The `dwellbench` command.

use std::process::ExitCode;

/// Batches are allocated on one thread and freed on another, which mimalloc does cheaply.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    dwellbench::main()
}
