//! `dwellbench init`, `schema` and `completions`: what a new user sets up once.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use clap::CommandFactory;
use dwellbench_report::terminal::harmless;
use dwellbench_targets::{STARTERS, starter};
use schemars::generate::SchemaSettings;

use super::Cli;
use crate::error::{Error, Exit, Result};
use crate::output;
use crate::scenario::Settings;

#[derive(Debug, clap::Args)]
pub struct InitArgs {
    /// The file to create; one that exists is left alone [default: fleet.toml, or target.toml]
    file: Option<PathBuf>,
    /// Write a target file for a pipeline behind this system, in place of a scenario
    #[arg(long, value_name = "SYSTEM", value_parser = STARTERS)]
    target: Option<String>,
}

impl InitArgs {
    pub fn execute(self) -> Result<Exit> {
        let target = self.target.as_deref().and_then(starter);
        let (text, name) =
            target.map_or((include_str!("starter.toml"), "fleet.toml"), |it| (it, "target.toml"));
        let path = self.file.unwrap_or(name.into());
        let written = File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
        written.map_err(|cause| match cause.kind() {
            ErrorKind::AlreadyExists => {
                Error::file("create", &path, "it exists; name another file")
            }
            _ => Error::file("create", &path, cause),
        })?;
        let file = harmless(path.display());
        let next = target.map_or(file.clone(), |_| format!("factory --target {file} --preview"));
        output::print(format_args!("Saved as {file}. Next: dwellbench run {next}"));
        Ok(Exit::Pass)
    }
}

/// Draft 7 is the one that editors of TOML know.
pub fn schema() -> Exit {
    let schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<Settings>();
    output::print(format_args!("{:#}", schema.as_value()));
    Exit::Pass
}

pub fn completions(shell: clap_complete::Shell) -> Exit {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "dwellbench", &mut script);
    output::print(String::from_utf8_lossy(&script).trim_end());
    Exit::Pass
}
