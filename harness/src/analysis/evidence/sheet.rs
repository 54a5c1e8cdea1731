//! A file of evidence, in any format and as a spreadsheet may have saved it.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use dwellbench_files::{Block, CellError, Encoding, Record, Source, Table, TableOptions};
use dwellbench_files::{TimeOptions, TimeReader, named_column};
use dwellbench_proto::FleetTime;

use super::runs::Runs;
use crate::error::{Error, Result};

/// These options of the export hold for the files of evidence too.
#[derive(Clone, Debug, Default)]
pub struct Conventions {
    pub times: TimeOptions,
    pub encoding: Option<&'static Encoding>,
}

pub struct Sheet {
    path: PathBuf,
    blocks: Vec<Block>,
    columns: HashMap<&'static str, usize>,
    times: TimeOptions,
}

/// One row of a sheet.
pub struct Line<'a> {
    sheet: &'a Sheet,
    record: Record<'a>,
    times: &'a mut TimeReader,
}

impl Sheet {
    pub fn read(
        path: &Path,
        conventions: &Conventions,
        needed: &[&'static str],
        optional: &[&'static str],
    ) -> Result<Self> {
        let options = TableOptions { encoding: conventions.encoding, ..TableOptions::default() };
        let blocks: Vec<_> =
            Table::open(&Source::new(path)?, &options, needed)?.collect::<Result<_, _>>()?;
        let header = blocks.last().map(Block::columns).unwrap_or_default();
        let mut columns = HashMap::new();
        for name in needed {
            let refuse = |why| format!("{why}; this file needs {}", needed.join(", "));
            let place = named_column(header, name).map_err(refuse);
            columns.insert(*name, place.map_err(|why| Error::file("read", path, why))?);
        }
        let found = optional.iter().map(|name| Some((*name, named_column(header, name).ok()?)));
        columns.extend(found.flatten());
        Ok(Self { path: path.to_owned(), blocks, columns, times: conventions.times.clone() })
    }

    /// Reads every row. A row that cannot be read is refused, since leaving it out would change
    /// what the file says.
    pub fn each(&self, mut read: impl FnMut(&mut Line<'_>) -> Result<(), String>) -> Result<()> {
        let records = self.blocks.iter().flat_map(Block::records);
        let starts = records.clone().map(|record| self.cell(record, "started_at"));
        let mut times = TimeReader::new(&self.times, starts);
        for record in records {
            let outcome = match record.broken() {
                Some(why) => Err(why.to_owned()),
                None => read(&mut Line { sheet: self, record, times: &mut times }),
            };
            outcome.map_err(|why| self.refusal(format_args!("line {}: {why}", record.line())))?;
        }
        Ok(())
    }

    pub fn header(&self) -> &[String] {
        self.blocks.last().map(Block::columns).unwrap_or_default()
    }

    pub fn refusal(&self, why: impl Display) -> Error {
        Error::file("use", &self.path, why)
    }

    fn cell<'a>(&self, record: Record<'a>, name: &str) -> &'a str {
        self.columns.get(name).map_or("", |column| record.get(*column))
    }
}

impl<'a> Line<'a> {
    /// The text is empty if the sheet has no such column.
    pub fn text(&self, name: &str) -> &'a str {
        self.sheet.cell(self.record, name)
    }

    /// Returns a cell for each column of the header.
    pub fn cells(&self) -> impl Iterator<Item = &'a str> {
        (0..self.sheet.header().len()).map(|column| self.record.get(column))
    }

    pub fn filled(&self, name: &str) -> Result<&'a str, String> {
        Some(self.text(name)).filter(|text| !text.is_empty()).ok_or(format!("{name} is empty"))
    }

    pub fn time(&mut self, name: &str) -> Result<FleetTime, String> {
        let text = self.text(name);
        match self.times.read(text) {
            Ok(time) => time.ok_or_else(|| format!("{name} is empty")),
            Err(CellError::Ambiguous(why)) => Err(format!("{name}: {why}")),
            Err(CellError::Unreadable) => Err(format!(
                "{name} holds {text:?}, which is not a time; write it like \
                 2026-01-01T08:00:00Z, or name its form with --time-format"
            )),
        }
    }
}

/// Finds a device by its id, also after a spreadsheet has dropped leading zeros or changed the case.
pub struct DeviceIndex<'a> {
    exact: HashMap<&'a str, usize>,
    /// An entry is `None` if several devices share it.
    loose: HashMap<String, Option<usize>>,
}

impl<'a> DeviceIndex<'a> {
    pub fn new(runs: &'a Runs) -> Self {
        let (mut exact, mut loose) = (HashMap::new(), HashMap::new());
        for (index, device) in runs.devices.iter().enumerate() {
            exact.insert(device.id.as_str(), index);
            loose.entry(loosely(&device.id)).and_modify(|only| *only = None).or_insert(Some(index));
        }
        Self { exact, loose }
    }

    pub fn find(&self, id: &str) -> Option<usize> {
        self.exact.get(id).copied().or_else(|| *self.loose.get(&loosely(id))?)
    }
}

fn loosely(id: &str) -> String {
    let id = id.trim_start_matches('\'');
    let digits = id.strip_suffix(".0").unwrap_or(id);
    let is_number = digits.bytes().all(|byte| byte.is_ascii_digit());
    if is_number { digits.trim_start_matches('0').to_owned() } else { id.to_lowercase() }
}
