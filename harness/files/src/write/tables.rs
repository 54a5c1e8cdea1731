//! An engine's table as CSV: an event file with further columns.

use dwellbench_proto::TableRows;

use super::events::{csv_header, push_cells};
use super::lines::CsvLines;

/// Turns the pages of one table into lines.
#[derive(Debug)]
pub struct TableCsv {
    enriched: bool,
    unsent: CsvLines,
}

impl TableCsv {
    /// After `fate`, an `enriched` table has `name` and `facility`.
    pub fn new(enriched: bool) -> Self {
        let unsent = csv_header(if enriched { ",fate,name,facility" } else { ",fate" });
        Self { enriched, unsent }
    }

    /// The lines of a page. The first time, the header goes before them.
    pub fn lines(&mut self, page: &TableRows) -> Vec<u8> {
        let mut lines = std::mem::take(&mut self.unsent);
        for (row, fate) in page.iter() {
            push_cells(&mut lines, &row);
            lines.text(fate.name());
            if self.enriched {
                let listed = page.devices.get(row.device_id);
                let (name, facility) = listed.map_or(("", ""), |it| (&it.name, &it.facility));
                lines.text(name).text(facility);
            }
            lines.end();
        }
        lines.0
    }
}
