//! Event files: CSV, JSON Lines or Parquet, by the ending of the name.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use dwellbench_proto::{Batch, FleetTime, Row};
use flate2::Compression;
use flate2::write::GzEncoder;
use jiff::fmt::temporal::DateTimePrinter;

use super::chunks::{Events, TRUE_TIME};
use super::json::push_json_line;
use super::lines::CsvLines;
use super::parquet::ParquetWriter;
use super::replacement::Replacement;
use crate::error::Problem;
use crate::{Field, FileError};

/// Every time has the same number of digits, because some readers take the form from the first.
pub(super) const TIMES: DateTimePrinter = DateTimePrinter::new().precision(Some(6));

/// Writes rows as they come. The file is there only after [`finish`](Self::finish).
pub struct EventWriter {
    path: PathBuf,
    format: Format,
}

enum Format {
    Csv(Sink, CsvLines),
    JsonLines(Sink, Vec<u8>),
    Parquet(Box<ParquetWriter<Events>>),
}

enum Sink {
    Plain(Box<dyn Write + Send>, Replacement),
    Gzip(Box<GzEncoder<File>>, Replacement),
}

impl Sink {
    /// Writes the bytes and clears them.
    fn drain(&mut self, bytes: &mut Vec<u8>) -> io::Result<()> {
        match self {
            Self::Plain(out, _) => out.write_all(bytes)?,
            Self::Gzip(out, _) => out.write_all(bytes)?,
        }
        bytes.clear();
        Ok(())
    }

    fn finish(self) -> io::Result<()> {
        match self {
            Self::Plain(mut out, replacement) => out.flush().and_then(|()| replacement.finish()),
            Self::Gzip(out, replacement) => out.finish().and_then(|_| replacement.finish()),
        }
    }
}

impl EventWriter {
    /// A name that ends in `.parquet` gets Parquet; `.jsonl`, `.ndjson` or `.json`, JSON Lines;
    /// any other, CSV. A further `.gz` compresses text, and `-` is CSV on standard output.
    pub fn create(path: &Path, with_true_time: bool) -> Result<Self, FileError> {
        let format = Format::create(path, with_true_time)
            .map_err(|why| FileError::of_writing(path, &why))?;
        Ok(Self { path: path.to_owned(), format })
    }

    /// Adds rows. `true_times` has one for each if the file has that column, and is empty if not.
    pub fn write(&mut self, batch: &Batch, true_times: &[FleetTime]) -> Result<(), FileError> {
        self.format.write(batch, true_times).map_err(|why| FileError::of_writing(&self.path, &why))
    }

    /// Ends the file.
    pub fn finish(self) -> Result<(), FileError> {
        let finished = match self.format {
            Format::Csv(sink, _) | Format::JsonLines(sink, _) => {
                sink.finish().map_err(Problem::from)
            }
            Format::Parquet(parquet) => parquet.close(),
        };
        finished.map_err(|why| FileError::of_writing(&self.path, &why))
    }
}

impl Format {
    fn create(path: &Path, with_true_time: bool) -> Result<Self, Problem> {
        let name = path.to_string_lossy().to_lowercase();
        let unzipped = name.strip_suffix(".gz");
        let ending = unzipped.unwrap_or(&name).rsplit_once('.').map(|(_, ending)| ending);
        let mut sink = match (ending, unzipped) {
            (Some("parquet"), None) => {
                let further = if with_true_time { TRUE_TIME } else { "" };
                return Ok(Self::Parquet(Box::new(ParquetWriter::open(path, further)?)));
            }
            (Some("parquet"), Some(_)) => {
                return Err("Parquet is compressed already; leave out .gz".into());
            }
            (_, Some(_)) => {
                let (file, replacement) = Replacement::begin(path)?;
                Sink::Gzip(Box::new(GzEncoder::new(file, Compression::fast())), replacement)
            }
            _ if name == "-" => Sink::Plain(Box::new(io::stdout()), Replacement::default()),
            _ => {
                let (file, replacement) = Replacement::begin(path)?;
                Sink::Plain(Box::new(file), replacement)
            }
        };
        if matches!(ending, Some("jsonl" | "ndjson" | "json")) {
            return Ok(Self::JsonLines(sink, Vec::new()));
        }
        let mut lines = csv_header(if with_true_time { ",true_time" } else { "" });
        sink.drain(&mut lines.0)?;
        Ok(Self::Csv(sink, lines))
    }

    fn write(&mut self, batch: &Batch, true_times: &[FleetTime]) -> Result<(), Problem> {
        let rows =
            batch.rows().enumerate().map(|(index, row)| (row, true_times.get(index).copied()));
        match self {
            Self::Csv(sink, lines) => {
                rows.for_each(|(row, true_time)| push_csv(lines, &row, true_time));
                Ok(sink.drain(&mut lines.0)?)
            }
            Self::JsonLines(sink, lines) => {
                for (row, true_time) in rows {
                    push_json_line(lines, &row, true_time);
                }
                Ok(sink.drain(lines)?)
            }
            Self::Parquet(parquet) => parquet.add(Events(batch.clone(), true_times.to_vec())),
        }
    }
}

/// The names of a row's fields, and then `further`.
pub(super) fn csv_header(further: &str) -> CsvLines {
    CsvLines::with_header(&(Field::ALL.map(|field| field.to_string()).join(",") + further))
}

#[inline]
pub(super) fn push_cells(line: &mut CsvLines, row: &Row<'_>) {
    line.text(row.event_id).text(row.device_id);
    line.time_as(row.timestamp, &TIMES).time_as(row.arrival, &TIMES);
    line.text(row.kind).text(row.status).text(row.sensor).number(row.value);
}

fn push_csv(line: &mut CsvLines, row: &Row<'_>, true_time: Option<FleetTime>) {
    push_cells(line, row);
    if true_time.is_some() {
        line.time_as(true_time, &TIMES);
    }
    line.end();
}
