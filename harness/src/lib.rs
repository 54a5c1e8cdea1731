//! The harness behind the `dwellbench` command. The command line and the files that it writes are
//! the stable interface, so nothing else is public.

mod analysis;
mod cli;
mod connect;
mod driver;
mod error;
mod experiments;
mod interrupt;
mod kafka;
mod kusto;
mod listen;
mod machine;
mod out_dir;
mod output;
mod outside;
mod runtime;
mod scenario;
mod target;
mod workers;

use std::process::ExitCode;

use clap::Parser;

/// Does what the process's arguments ask, and gives its exit status.
pub fn main() -> ExitCode {
    let exit = cli::Cli::parse().execute().unwrap_or_else(|error| {
        output::error(&error);
        error.exit()
    });
    ExitCode::from(exit as u8)
}
