//! The result tables: `changes.csv`, `current.csv`, `transitions.csv`, `rollup.csv` and the truth.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use dwellbench_proto::{FleetTime, pb};

use super::lines::CsvLines;
use crate::FileError;

/// So much text is collected before it is written.
const FLUSH_BYTES: usize = 1 << 18;

/// A row of one of the result tables.
pub trait ResultRow {
    /// The name of the table's file.
    const FILE: &'static str;
    /// Its first line.
    const HEADER: &'static str;

    /// The first cell, by which the table is ordered.
    fn device_id(&self) -> &str;

    /// Adds the other cells.
    #[doc(hidden)]
    fn cells(&self, line: &mut CsvLines);
}

/// Writes a table into a folder that exists, ordered by device, and returns its path. The rows of
/// one device keep their order.
pub fn write_results<R: ResultRow>(folder: &Path, rows: &[R]) -> Result<PathBuf, FileError> {
    let path = folder.join(R::FILE);
    write_table(&path, rows)?;
    Ok(path)
}

/// Like [`write_results`], to a file of any name.
pub fn write_table<R: ResultRow>(path: &Path, rows: &[R]) -> Result<(), FileError> {
    write_ordered(path, rows).map_err(|error| FileError::new(path, error))
}

/// One row as it stands in its table, without the line's end.
pub fn csv_line<R: ResultRow>(row: &R) -> String {
    let mut line = CsvLines::default();
    row.cells(line.text(row.device_id()));
    line.0.pop();
    String::from_utf8(line.0).expect("cells are text")
}

fn write_ordered<R: ResultRow>(path: &Path, rows: &[R]) -> io::Result<()> {
    let mut devices: Vec<&[R]> = rows.chunk_by(|a, b| a.device_id() == b.device_id()).collect();
    devices.sort_by_key(|rows| rows[0].device_id());
    let mut file = File::create(path)?;
    let mut lines = CsvLines::with_header(R::HEADER);
    for row in devices.into_iter().flatten() {
        row.cells(lines.text(row.device_id()));
        lines.end();
        if lines.0.len() >= FLUSH_BYTES {
            file.write_all(&lines.0)?;
            lines.0.clear();
        }
    }
    file.write_all(&lines.0)
}

impl ResultRow for pb::Change {
    const FILE: &'static str = "changes.csv";
    const HEADER: &'static str = "device_id,changed_at,previous_status,status";

    fn device_id(&self) -> &str {
        &self.device_id
    }

    fn cells(&self, line: &mut CsvLines) {
        line.time(self.changed_at_us).text(&self.previous_status).text(&self.status);
    }
}

impl ResultRow for pb::CurrentState {
    const FILE: &'static str = "current.csv";
    const HEADER: &'static str = "device_id,timestamp,status,sensor,value";

    fn device_id(&self) -> &str {
        &self.device_id
    }

    fn cells(&self, line: &mut CsvLines) {
        line.time(self.timestamp_us).text(&self.status).text(&self.sensor).number(self.value);
    }
}

impl ResultRow for pb::DeviceTransitions {
    const FILE: &'static str = "transitions.csv";
    const HEADER: &'static str = "device_id,transitions";

    fn device_id(&self) -> &str {
        &self.device_id
    }

    fn cells(&self, line: &mut CsvLines) {
        line.count(self.transitions);
    }
}

impl ResultRow for pb::Bin {
    const FILE: &'static str = "rollup.csv";
    const HEADER: &'static str = "device_id,sensor,bin,count,mean,min,max";

    fn device_id(&self) -> &str {
        &self.device_id
    }

    fn cells(&self, line: &mut CsvLines) {
        line.text(&self.sensor).time(self.bin_us).count(self.count);
        line.number(Some(self.mean)).number(Some(self.min)).number(Some(self.max));
    }
}

/// An episode of a device's real life.
#[derive(Clone, Debug)]
pub struct TruthRow {
    /// Whose it is.
    pub device_id: String,
    /// When it began.
    pub started_at: FleetTime,
    /// The state that the device was really in.
    pub status: String,
}

impl ResultRow for TruthRow {
    const FILE: &'static str = "truth.csv";
    const HEADER: &'static str = "device_id,started_at,status";

    fn device_id(&self) -> &str {
        &self.device_id
    }

    fn cells(&self, line: &mut CsvLines) {
        line.time(self.started_at.0).text(&self.status);
    }
}
