//! `dwellbench scenarios`

use crate::error::{Exit, Result};
use crate::output::{self, format};
use crate::scenario::Source;
use dwellbench_report::terminal::{BOLD, Table, paint};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print this one as TOML, to save and edit
    name: Option<String>,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        match self.name {
            Some(name) => output::print(Source::built_in(&name)?.text.trim_end()),
            None => output::print(list()?),
        }
        Ok(Exit::Pass)
    }
}

fn list() -> Result<Table> {
    let mut table = Table::new("<>><");
    table.header(["scenario", "devices", "lasts", "shows"]);
    for source in Source::all_built_in() {
        let settings = source.parse()?;
        let devices = format::count(settings.fleet.devices.into());
        let duration = settings.fleet.duration.to_string();
        table.row([paint(BOLD, source.name), devices, duration, settings.description]);
    }
    Ok(table)
}
