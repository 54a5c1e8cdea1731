//! The harness behind the `dwellbench` command. The command line and the files that it writes are
//! the stable interface, so only the way to start it is public.

mod analysis;
mod cli;
mod driver;
mod error;
mod experiments;
mod interrupt;
mod machine;
mod out_dir;
mod output;
mod pages;
mod recording;
mod runtime;
mod scenario;
mod source;
mod workers;

use std::process::ExitCode;

use dwellbench_target::Scheme;

/// Does what the process's arguments ask, and gives its exit status.
pub fn main() -> ExitCode {
    main_with(&[])
}

/// Does the same, and lets `--target` take URLs of these schemes too.
pub fn main_with(schemes: &[Scheme]) -> ExitCode {
    dwellbench_targets::add_schemes(schemes);
    let cli = cli::Cli::from_arguments();
    let ready = interrupt::take_over_signals().map_err(error::Error::inconclusive);
    let exit = ready.and_then(|()| cli.execute()).unwrap_or_else(|error| {
        output::error(&error);
        error.exit()
    });
    ExitCode::from(exit as u8)
}
