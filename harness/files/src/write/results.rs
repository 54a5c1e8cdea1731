//! The result tables: `changes.csv`, `current.csv`, `transitions.csv`, `rollup.csv` and the truth.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::thread;

use dwellbench_proto::{FleetTime, pb};

use super::lines::CsvLines;
use super::replacement::Replacement;
use crate::FileError;
use crate::ahead::ahead;

/// Two threads take turns at making the text of so many rows.
const PART_ROWS: usize = 4096;

/// A row of one of the result tables.
pub trait ResultRow: Sync {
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
    let (mut file, replacement) = Replacement::begin(path)?;
    file.write_all(&CsvLines::with_header(R::HEADER).0)?;
    let ordered: Vec<&R> = devices.into_iter().flatten().collect();
    let text_of = |rows: &[&R]| {
        let mut lines = CsvLines::default();
        for row in rows {
            row.cells(lines.text(row.device_id()));
            lines.end();
        }
        lines.0
    };
    thread::scope(|scope| {
        let every_other = |first| ordered.chunks(PART_ROWS).skip(first).step_by(2).map(text_of);
        let mut writers = [0, 1].map(|first| ahead(scope, every_other(first)));
        (0..).map_while(|turn| writers[turn % 2].next()).try_for_each(|text| file.write_all(&text))
    })?;
    replacement.finish()
}

/// Implements [`ResultRow`] for a type that has its device in the field `device_id`.
macro_rules! result_row {
    ($type:ty, $file:literal, $header:literal, |$row:ident, $line:ident| $cells:block) => {
        impl $crate::ResultRow for $type {
            const FILE: &'static str = $file;
            const HEADER: &'static str = $header;

            fn device_id(&self) -> &str {
                &self.device_id
            }

            fn cells(&self, $line: &mut $crate::write::lines::CsvLines) {
                let $row = self;
                $cells
            }
        }
    };
}
pub(super) use result_row;

result_row!(
    pb::Change,
    "changes.csv",
    "device_id,changed_at,previous_status,status",
    |row, out| {
        out.time(row.changed_at_us).text(&row.previous_status).text(&row.status);
    }
);

result_row!(
    pb::CurrentState,
    "current.csv",
    "device_id,timestamp,status,sensor,value",
    |row, out| {
        out.time(row.timestamp_us).text(&row.status).text(&row.sensor).number(row.value);
    }
);

result_row!(pb::DeviceTransitions, "transitions.csv", "device_id,transitions", |row, out| {
    out.count(row.transitions);
});

result_row!(pb::Bin, "rollup.csv", "device_id,sensor,bin,count,mean,min,max", |row, out| {
    out.text(&row.sensor).time(row.bin_us).count(row.count);
    out.number(Some(row.mean)).number(Some(row.min)).number(Some(row.max));
});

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

result_row!(TruthRow, "truth.csv", "device_id,started_at,status", |row, out| {
    out.time(row.started_at.0).text(&row.status);
});
