//! `dwellbench table`

use std::io::{self, ErrorKind, IsTerminal, Write};

use dwellbench_files::TableCsv;
use dwellbench_proto::table;
use dwellbench_report::terminal;
use futures::TryStreamExt;

use crate::cli::stored::{ArrivalArgs, StoredArgs};
use crate::error::{Error, Exit, Result};
use crate::runtime;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// raw, telemetry, alarms, quarantine, errors, or a table that the pipeline names
    name: String,
    /// Only this device; may be repeated
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    device: Vec<String>,
    #[command(flatten)]
    arrivals: ArrivalArgs,
    #[command(flatten)]
    stored: StoredArgs,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        runtime::on_this_thread(self.list())
    }

    async fn list(self) -> Result<Exit> {
        let stored = self.stored.open().await?;
        if [table::RAW, table::TELEMETRY].contains(&self.name.as_str()) {
            stored.warn_if_raw_expired(self.arrivals.range());
        }
        let mut pages = stored.namespace.read(&self.name, &self.device, self.arrivals.range());
        let mut csv = TableCsv::new(self.name == table::TELEMETRY);
        loop {
            let page = pages.try_next().await?;
            let is_last = page.is_none();
            match print(&csv.lines(&page.unwrap_or_default())) {
                Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
                    return Err(Error::Input(format!("cannot write the rows: {cause}")));
                }
                Ok(()) if !is_last => {}
                _ => return Ok(Exit::Pass),
            }
        }
    }
}

/// A file gets the rows exactly, and a terminal nothing that would steer it.
fn print(lines: &[u8]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    if !out.is_terminal() {
        return out.write_all(lines);
    }
    String::from_utf8_lossy(lines)
        .lines()
        .try_for_each(|line| writeln!(out, "{}", terminal::harmless(line)))
}
