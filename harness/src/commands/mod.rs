//! The command line. Each subcommand has a file, which only parses and calls.

mod engine;
mod export;
mod generate;
mod run;
mod scenarios;
mod shape;

use clap::{Parser, Subcommand};

use crate::error::{Exit, Result};

const EXIT_STATUSES: &str = "Exit status: 0 pass, 1 a check failed, 2 bad usage or input, \
                             3 inconclusive or target unreachable.";

/// Simulate a noisy device fleet and measure every layer of the pipeline that shapes it.
#[derive(Debug, Parser)]
#[command(name = "dwellbench", version, after_help = EXIT_STATUSES, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Send a simulated fleet through a pipeline; measure and check every layer
    Run(Box<run::Args>),
    /// Write a scenario's settings as a script to deploy
    Export(export::Args),
    /// Write a scenario's rows to a file
    Generate(generate::Args),
    /// Clean, deduplicate, roll up and debounce the rows of a file
    Shape(shape::Args),
    /// List the built-in scenarios, or print one
    Scenarios(scenarios::Args),
    /// Serve the engine over gRPC
    Engine(engine::Args),
}

impl Cli {
    pub fn execute(self) -> Result<Exit> {
        match self.command {
            Command::Export(args) => args.execute(),
            Command::Generate(args) => args.execute(),
            Command::Shape(args) => args.execute(),
            Command::Run(args) => args.execute(),
            Command::Engine(args) => args.execute(),
            Command::Scenarios(args) => args.execute(),
        }
    }
}
