//! The command line. Each subcommand has a file, which only parses and calls.

mod agent;
mod agent_server;
mod capacity;
mod check;
mod compare;
mod credentials;
mod engine;
mod examples;
mod explain;
mod explore;
mod export;
mod export_rows;
mod file_args;
mod fit;
mod gate;
mod generate;
mod help;
mod input;
mod kafka;
#[cfg(feature = "kafka")]
mod kafka_node;
mod label;
mod listen;
mod mistakes;
mod namespaces;
mod overview;
mod plan;
mod play;
mod profile;
mod query;
mod replay;
mod report;
mod run;
mod scenarios;
mod setup;
mod shape;
mod stored;
mod suite;
mod sweep;
mod table;
mod target_args;
mod trace;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::credentials::CredentialArgs;
use crate::error::{Exit, Result};
use crate::runtime::on_this_thread;

const EXIT_STATUSES: &str = "Exit status: 0 pass, 1 a check failed, 2 bad usage or input, \
                             3 inconclusive or target unreachable.";

/// Simulate a noisy device fleet and measure every layer of the pipeline that shapes it.
#[derive(Debug, Parser)]
#[command(name = "dwellbench", version, after_help = EXIT_STATUSES, max_term_width = 100)]
#[command(mut_subcommands = examples::add)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    credentials: CredentialArgs,
    #[command(flatten)]
    kafka: kafka::ClientArgs,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Send a simulated fleet through a pipeline; measure and check every layer
    Run(Box<run::Args>),
    /// Show what each lookback and dwell costs, and recommend a pair or a better rule
    Sweep(Box<sweep::Args>),
    /// Move the dwell by hand in a browser, look at each device, and label runs
    Explore(Box<explore::Args>),
    /// Draw runs of a file for a person to mark as real or not, as evidence for a sweep
    Label(Box<label::Args>),
    /// Show what one device sent and what was reported
    Explain(Box<explain::Args>),
    /// Render report.html again from a result.json
    Report(report::Args),
    /// Judge a candidate against a baseline, set results side by side, or show their trend
    Compare(Box<compare::Args>),
    /// Run a folder of scenarios, and gate on their limits and on a baseline
    Suite(Box<suite::Args>),
    /// Find the highest sustainable rate, and what a fleet of any size needs
    Capacity(Box<capacity::Args>),
    /// Plan for another fleet, outage or node from a stored `capacity`
    Plan(plan::Args),
    /// Write a pipeline as KQL or SQL to deploy, or an engine's rows as Parquet or Delta
    Export(export::Args),
    /// Write a scenario's rows to a file
    Generate(generate::Args),
    /// Clean, deduplicate, roll up and debounce the rows of a file
    Shape(shape::Args),
    /// Measure the noise in a file: repeats, duplicates, lateness, clocks, outages, flaps
    Profile(Box<profile::Args>),
    /// Write a scenario that resembles a file, and test it on days that it did not see
    Fit(Box<fit::Args>),
    /// Replay a file as load against a target, and check its answers
    Play(Box<play::Args>),
    /// Judge the tables that your own pipeline made of a scenario or a file
    Check(Box<check::Args>),
    /// Measure what the usual mistakes in such a pipeline leak or cost
    Mistakes(mistakes::Args),
    /// List the built-in scenarios, or print one
    Scenarios(scenarios::Args),
    /// Write a short scenario or a target file to start from
    Init(setup::InitArgs),
    /// Print the JSON Schema of scenarios, for an editor
    Schema,
    /// Print the script that completes commands and flags in a shell
    Completions { shell: clap_complete::Shell },
    /// Serve the engine over gRPC
    Engine(Box<engine::Args>),
    /// Simulate, send and check a share of a fleet for a command with --agents
    Agent(agent::Args),
    /// Ask a running engine for states, levels and alerts, or set its device table
    Query(Box<query::Args>),
    /// List an engine's namespaces and producers, or drop a namespace that a run has left
    Namespaces(namespaces::Args),
    /// List a device's raw rows, and what became of each
    Trace(trace::Args),
    /// Print the rows of a table as CSV
    Table(table::Args),
    /// Derive the views again from raw, to mend a gap or to apply fixed rules
    Replay(replay::Args),
    /// Add a view that a namespace was created without
    AddView(replay::ViewArgs),
}

impl Cli {
    /// Reads the process's arguments, or ends it with the help or with what is wrong.
    pub fn from_arguments() -> Self {
        let matches = help::by_question(Self::command()).get_matches();
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }

    pub fn execute(self) -> Result<Exit> {
        self.credentials.install()?;
        self.kafka.install()?;
        match self.command {
            Command::Explain(args) => args.execute(),
            Command::Explore(args) => args.execute(Self::command()),
            Command::Report(args) => args.execute(),
            Command::Capacity(args) => on_this_thread(args.execute()),
            Command::Plan(args) => args.execute(),
            Command::Export(args) => args.execute(),
            Command::Generate(args) => args.execute(),
            Command::Shape(args) => args.execute(),
            Command::Run(args) => on_this_thread(args.execute()),
            Command::Profile(args) => args.execute(),
            Command::Fit(args) => args.execute(),
            Command::Play(args) => args.execute(),
            Command::Check(args) => args.execute(),
            Command::Mistakes(args) => args.execute(),
            Command::Query(args) => args.execute(),
            Command::Sweep(args) => args.execute(),
            Command::Label(args) => args.execute(),
            Command::Compare(args) => args.execute(),
            Command::Suite(args) => on_this_thread(args.execute()),
            Command::Engine(args) => args.execute(),
            Command::Agent(args) => args.execute(),
            Command::Namespaces(args) => on_this_thread(args.execute()),
            Command::Trace(args) => on_this_thread(args.execute()),
            Command::Table(args) => on_this_thread(args.execute()),
            Command::Replay(args) => on_this_thread(args.execute()),
            Command::AddView(args) => on_this_thread(args.execute()),
            Command::Scenarios(args) => args.execute(),
            Command::Init(args) => args.execute(),
            Command::Schema => Ok(setup::schema()),
            Command::Completions { shell } => Ok(setup::completions(shell)),
        }
    }
}
