//! `dwellbench trace`

use dwellbench_proto::{Counts, Fate, FleetTime, Row, table};
use dwellbench_report::terminal::{Table, harmless};
use futures::TryStreamExt;

use crate::cli::stored::{ArrivalArgs, StoredArgs};
use crate::error::{Exit, Result};
use crate::output::{self, format};

const COLUMNS: [&str; 8] =
    ["arrival", "fate", "event_id", "timestamp", "kind", "status", "sensor", "value"];

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The device's id; "" lists the rows that have none
    #[arg(allow_hyphen_values = true)]
    device: String,
    /// Only the rows with this event id
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    event: Option<String>,
    #[command(flatten)]
    arrivals: ArrivalArgs,
    #[command(flatten)]
    stored: StoredArgs,
}

impl Args {
    pub async fn execute(self) -> Result<Exit> {
        let stored = self.stored.open().await?;
        stored.warn_if_raw_expired(self.arrivals.range());
        let device = std::slice::from_ref(&self.device);
        let mut pages = stored.namespace.read(table::RAW, device, self.arrivals.range());
        let (mut table, mut counts) = (Table::new("<<<<<<<>"), Counts::default());
        table.header(COLUMNS);
        while let Some(page) = pages.try_next().await? {
            let asked =
                |(row, _): &(Row<'_>, _)| self.event.as_ref().is_none_or(|id| id == row.event_id);
            for (row, fate) in page.iter().filter(asked) {
                table.row(cells(&row, fate));
                counts[fate] += 1;
            }
        }
        if counts.rows() == 0 {
            output::print(format_args!("raw has no such row of the device {:?}", self.device));
        } else {
            let (rows, fates) = (format::counted(counts.rows(), "row"), format::fates(&counts));
            output::print(format_args!("{table}\n\n{rows}: {fates}"));
        }
        Ok(Exit::Pass)
    }
}

fn cells(row: &Row<'_>, fate: Fate) -> [String; 8] {
    let time = |time: Option<FleetTime>| time.map(|time| time.to_string()).unwrap_or_default();
    // Padding is among the things that cleaning changes, so it must show.
    let text = |text: &str| if text.trim() == text { harmless(text) } else { format!("{text:?}") };
    let value = row.value.map(|value| format!("{value:?}")).unwrap_or_default();
    let [event_id, kind, status, sensor] =
        [row.event_id, row.kind, row.status, row.sensor].map(text);
    let [arrival, timestamp] = [row.arrival, row.timestamp].map(time);
    [arrival, fate.name().to_owned(), event_id, timestamp, kind, status, sensor, value]
}
