//! `dwellbench table`

use dwellbench_files::TableCsv;
use dwellbench_proto::table;
use futures::TryStreamExt;

use crate::cli::stored::{ArrivalArgs, StoredArgs};
use crate::error::{Exit, Result};
use crate::output;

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
    pub async fn execute(self) -> Result<Exit> {
        let stored = self.stored.open().await?;
        if [table::RAW, table::TELEMETRY].contains(&self.name.as_str()) {
            stored.warn_if_raw_expired(self.arrivals.range());
        }
        let mut pages = stored.namespace.read(&self.name, &self.device, self.arrivals.range());
        let mut csv = TableCsv::new(self.name == table::TELEMETRY);
        loop {
            let page = pages.try_next().await?;
            let is_last = page.is_none();
            let text = String::from_utf8_lossy(&csv.lines(&page.unwrap_or_default())).into_owned();
            if !output::rows(&text)? || is_last {
                return Ok(Exit::Pass);
            }
        }
    }
}
