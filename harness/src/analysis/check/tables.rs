//! The tables that the user hands in, in any format and any order.

use std::path::{Path, PathBuf};

use dwellbench_checker::{Bin, Change, Current, KeptRow, Layer, Results};
use dwellbench_files::{
    Block, NumberReader, Record, Source, Table, TableOptions, TimeOptions, TimeReader,
};
use dwellbench_proto::FleetTime;

use super::Handed;
use super::columns::{Column, ColumnNames, Layout};
use crate::error::{Error, Result};

/// The files of a pipeline's results.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Your pipeline's results")]
#[group(skip)]
#[expect(clippy::doc_markdown, reason = "the comments are the help, which is plain text")]
pub struct TableArgs {
    /// Its changes: device_id, changed_at, status, and previous_status if it has that
    #[arg(long, value_name = "FILE")]
    changes: PathBuf,
    /// Your names for the columns of that table, such as device_id=machine,changed_at=since
    #[arg(long, value_name = "FIELD=NAME,...", requires = "changes", value_parser = Layout::CHANGES.parser())]
    changes_columns: Option<ColumnNames>,
    /// Its deduplicated rows: device_id, event_id, timestamp
    #[arg(long, value_name = "FILE")]
    kept: Option<PathBuf>,
    /// Your names for the columns of that table, such as event_id=id
    #[arg(long, value_name = "FIELD=NAME,...", requires = "kept", value_parser = Layout::KEPT.parser())]
    kept_columns: Option<ColumnNames>,
    /// Its current state: device_id, timestamp, status, sensor, value
    #[arg(long, value_name = "FILE")]
    current: Option<PathBuf>,
    /// Your names for the columns of that table, such as status=state
    #[arg(long, value_name = "FIELD=NAME,...", requires = "current", value_parser = Layout::CURRENT.parser())]
    current_columns: Option<ColumnNames>,
    /// Its rollup: device_id, sensor, bin, count, mean, min, max
    #[arg(long, value_name = "FILE")]
    rollup: Option<PathBuf>,
    /// Your names for the columns of that table, such as bin=minute,mean=avg
    #[arg(long, value_name = "FIELD=NAME,...", requires = "rollup", value_parser = Layout::ROLLUP.parser())]
    rollup_columns: Option<ColumnNames>,
}

/// The cells of each file that was given, from which [`Handed`] borrows.
pub struct Cells(Vec<(Layer, Sheet)>);

impl TableArgs {
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.kept, &self.current, &self.rollup].into_iter().flatten().chain([&self.changes])
    }

    pub fn read(&self) -> Result<Cells> {
        let tables = [
            (Layout::CHANGES, Some(&self.changes), &self.changes_columns),
            (Layout::KEPT, self.kept.as_ref(), &self.kept_columns),
            (Layout::CURRENT, self.current.as_ref(), &self.current_columns),
            (Layout::ROLLUP, self.rollup.as_ref(), &self.rollup_columns),
        ];
        let given = tables.into_iter().filter_map(|(layout, path, names)| {
            let sheet = Sheet::read(path?, layout, &names.clone().unwrap_or_default());
            Some(sheet.map(|sheet| (layout.layer, sheet)))
        });
        given.collect::<Result<_>>().map(Cells)
    }
}

impl Cells {
    pub fn parse(&self) -> Result<Handed<'_>> {
        let mut handed = Handed::default();
        for (layer, sheet) in &self.0 {
            handed.layers.insert(*layer);
            sheet.for_each(|device, line| line.add_to(handed.entry(device), *layer))?;
        }
        Ok(handed)
    }
}

struct Sheet {
    path: PathBuf,
    blocks: Vec<Block>,
    /// The first has the devices, and the second the times.
    columns: Vec<Column>,
}

/// A row of a sheet, as it is read.
struct Line<'a, 'r> {
    record: Record<'a>,
    time: FleetTime,
    columns: &'r [Column],
    numbers: &'r mut NumberReader,
}

impl Sheet {
    fn read(path: &Path, layout: Layout, names: &ColumnNames) -> Result<Self> {
        let expected = layout.expected_names(names);
        let table = Table::open(&Source::new(path)?, &TableOptions::default(), &expected)?;
        let blocks: Vec<_> = table.collect::<Result<_, _>>()?;
        let header = blocks.last().map(Block::columns).unwrap_or_default();
        let columns = layout.find(header, names).map_err(|why| Error::file("read", path, why))?;
        Ok(Self { path: path.to_owned(), blocks, columns })
    }

    /// A row that cannot be read is refused, since leaving it out would blame the pipeline.
    fn for_each<'a>(
        &'a self,
        mut take: impl FnMut(&'a str, Line<'a, '_>) -> Result<(), String>,
    ) -> Result<()> {
        let records = self.blocks.iter().flat_map(Block::records);
        let cells = |column: Column| records.clone().map(move |record| column.of(record));
        let (device, columns) = (self.columns[0], &self.columns[1..]);
        let (time, time_name) = (columns[0], columns[0].field);
        let mut times = TimeReader::new(&TimeOptions::default(), cells(time));
        let mut numbers = NumberReader::new(None, cells(columns[columns.len() - 1]));
        for record in records {
            let mut row = || {
                record.broken().map_or(Ok(()), |text| Err(format!("{text:?} is no row")))?;
                let time =
                    times.read(time.of(record)).map_err(|why| format!("{time_name}: {why}"))?;
                let time = time.ok_or_else(|| format!("{time_name} is empty"))?;
                take(device.of(record), Line { record, time, columns, numbers: &mut numbers })
            };
            let line = record.line();
            row().map_err(|why| Error::file("read", &self.path, format!("line {line}: {why}")))?;
        }
        Ok(())
    }
}

impl<'a> Line<'a, '_> {
    fn add_to(mut self, device: &mut Results<'a>, layer: Layer) -> Result<(), String> {
        let (time, first) = (self.time, self.text(1));
        match layer {
            Layer::Dedup => {
                let row = KeptRow { timestamp: time, event_id: first };
                device.kept.get_or_insert_default().push(row);
            }
            Layer::Current => {
                let (sensor, value) = (self.text(2), self.number(3)?);
                let row = Current { timestamp: time, status: first, sensor, value };
                device.current.get_or_insert_default().push(row);
            }
            Layer::Rollup => device.rollup.get_or_insert_default().push(bin(&mut self)?),
            _ => {
                let row = Change { changed_at: time, previous_status: first, status: self.text(2) };
                device.changes.get_or_insert_default().push(row);
            }
        }
        Ok(())
    }

    fn text(&self, column: usize) -> &'a str {
        self.columns[column].of(self.record)
    }

    fn number(&mut self, column: usize) -> Result<Option<f64>, String> {
        let name = self.columns[column].field;
        self.numbers.read(self.text(column)).map_err(|why| format!("{name}: {why}"))
    }
}

fn bin<'a>(line: &mut Line<'a, '_>) -> Result<Bin<'a>, String> {
    let count = line.text(2).trim_end_matches(".0").parse().or(Err("count is no whole number"))?;
    let mut needed = |column| {
        line.number(column)?.ok_or_else(|| format!("{} is empty", line.columns[column].field))
    };
    let (mean, min, max) = (needed(3)?, needed(4)?, needed(5)?);
    Ok(Bin { sensor: line.text(1), start: line.time, count, mean, min, max })
}
