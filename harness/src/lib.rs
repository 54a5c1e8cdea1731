//! The harness behind the `dwellbench` command. The command line and the files that it writes are
//! the stable interface, so nothing else is public.

mod agent;
mod capacity;
mod check;
mod commands;
mod connect;
mod crew;
mod dashboard;
mod error;
mod faults;
mod file_args;
mod fit;
mod gate;
mod input;
mod interrupt;
mod kafka;
mod kusto;
mod listen;
mod load;
mod machine;
mod mistakes;
mod out_dir;
mod output;
mod outside;
mod play;
mod profile;
mod recording;
mod run;
mod runtime;
mod scenario;
mod shaping;
mod stored;
mod summary;
mod sweep;
mod target;
mod timeline;
mod variants;
mod verify;

use std::process::ExitCode;

use clap::Parser;

/// Does what the process's arguments ask, and gives its exit status.
pub fn main() -> ExitCode {
    let exit = commands::Cli::parse().execute().unwrap_or_else(|error| {
        output::error(&error);
        error.exit()
    });
    ExitCode::from(exit as u8)
}
