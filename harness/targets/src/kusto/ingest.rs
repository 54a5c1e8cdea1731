//! Gets rows into a table, in requests of a size that Kusto takes.

use dwellbench_proto::Batch;

use super::client::Client;
use super::reply;
use dwellbench_target::{Dialect, TargetError};

/// Kusto advises at most six for each of its cores.
pub const CONCURRENT_REQUESTS: usize = 4;
/// The limit of 4 MB includes what update policies make of the rows.
const REQUEST_BYTES: usize = 1_000_000;

pub struct Inlet {
    pub client: Client,
    pub table: String,
    pub mapping: Option<String>,
    pub inline: bool,
    pub dialect: Dialect,
}

impl Inlet {
    pub async fn send(&self, batch: &Batch) -> Result<(), TargetError> {
        let (mut json, mut ends) = (Vec::new(), vec![0]);
        for row in batch.rows() {
            self.dialect.push_event(&mut json, &row);
            json.push(b'\n');
            ends.push(json.len());
        }
        let (mut first, mut most_bytes) = (0, REQUEST_BYTES);
        while first < batch.len() {
            let from = ends[first];
            let after = (ends.partition_point(|end| *end <= from + most_bytes) - 1).max(first + 1);
            let (lines, mapping) = (&json[from..ends[after]], self.mapping.as_deref());
            let reply = if self.inline {
                let start = dwellbench_kql::ingest_inline(&self.table, mapping);
                self.client.send_command(&(start + &String::from_utf8_lossy(lines))).await?
            } else {
                self.client.stream(&self.table, mapping, lines).await?
            };
            if reply.status == 413 && after > first + 1 {
                most_bytes = lines.len() / 2;
                continue;
            }
            reply::outcome(&reply.body()?)?;
            first = after;
        }
        Ok(())
    }
}
