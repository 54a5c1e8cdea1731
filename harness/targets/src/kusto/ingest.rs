//! Gets rows into a table, in requests of a size that Kusto takes.

use dwellbench_proto::Batch;

use super::client::Client;
use dwellbench_target::{Dialect, TargetError};

/// Kusto advises at most six for each of its cores.
pub const CONCURRENT_REQUESTS: usize = 4;
/// The limit of 4 MB includes what update policies make of the rows.
const REQUEST_BYTES: usize = 1_000_000;

pub struct Inlet {
    pub client: Client,
    pub table: String,
    pub mapping: Option<String>,
    pub dialect: Dialect,
}

impl Inlet {
    pub async fn send(&self, batch: &Batch) -> Result<(), TargetError> {
        let mut lines = Vec::new();
        for row in batch.rows() {
            self.dialect.push_event(&mut lines, &row);
            lines.push(b'\n');
        }
        self.client.ingest(&self.table, self.mapping.as_deref(), &lines).await
    }
}

impl Client {
    /// Ingests JSON Lines, in as many requests as their size needs.
    pub async fn ingest(
        &self,
        table: &str,
        mapping: Option<&str>,
        mut lines: &[u8],
    ) -> Result<(), TargetError> {
        let mut most_bytes = REQUEST_BYTES;
        while !lines.is_empty() {
            let part = first_lines(lines, most_bytes);
            let reply = if self.inline {
                let start = dwellbench_kql::ingest_inline(table, mapping);
                self.send_command(&(start + &String::from_utf8_lossy(part))).await?
            } else {
                self.stream(table, mapping, part).await?
            };
            if reply.status == 413 && first_lines(part, 0).len() < part.len() {
                most_bytes = part.len() / 2;
                continue;
            }
            let advice = match reply.status {
                403 => Some("Sending rows needs the role Ingestor on the table or its database"),
                404 if !self.inline => Some(
                    "Streaming ingestion is most likely off: turn it on for the cluster, and by \
                     `.alter table NAME policy streamingingestion enable`. Otherwise the table's \
                     name is wrong. The emulator has no streaming, and needs ingest=inline",
                ),
                400 if !self.inline && mapping.is_none() => {
                    Some("Streaming JSON needs one of the table's mappings: add mapping=NAME")
                }
                _ => None,
            };
            reply.outcome(advice)?;
            lines = &lines[part.len()..];
        }
        Ok(())
    }
}

/// Returns as many whole lines as fit, and at least one.
fn first_lines(lines: &[u8], most_bytes: usize) -> &[u8] {
    if lines.len() <= most_bytes {
        return lines;
    }
    let is_end = |byte: &u8| *byte == b'\n';
    let end =
        lines[..most_bytes].iter().rposition(is_end).or_else(|| lines.iter().position(is_end));
    end.map_or(lines, |end| &lines[..=end])
}
