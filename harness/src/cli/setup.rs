//! `dwellbench init`, `schema` and `completions`: what a new user sets up once.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use clap::CommandFactory;
use dwellbench_report::terminal::harmless;
use schemars::generate::SchemaSettings;

use super::Cli;
use crate::error::{Error, Exit, Result};
use crate::output;
use crate::scenario::Settings;

#[derive(Debug, clap::Args)]
pub struct InitArgs {
    /// The file to create; one that exists is left alone
    #[arg(default_value = "fleet.toml")]
    file: PathBuf,
}

impl InitArgs {
    pub fn execute(self) -> Result<Exit> {
        let starter = include_bytes!("starter.toml");
        let written = File::create_new(&self.file).and_then(|mut file| file.write_all(starter));
        written.map_err(|cause| match cause.kind() {
            ErrorKind::AlreadyExists => {
                Error::file("create", &self.file, "it exists; name another file")
            }
            _ => Error::file("create", &self.file, cause),
        })?;
        let file = harmless(self.file.display());
        output::print(format_args!("Saved as {file}. Next: dwellbench run {file}"));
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
