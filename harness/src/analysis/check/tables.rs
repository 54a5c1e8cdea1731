//! The tables that the user hands in, in any format and any order.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use dwellbench_checker::{Answers, Bin, Change, Current, KeptRow, Layer, Results};
use dwellbench_files::{
    Block, NumberReader, Record, Source, Table, TableOptions, TimeOptions, TimeReader, named_column,
};
use dwellbench_proto::FleetTime;

use crate::error::{Error, Result};

/// The files of a pipeline's results.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Your pipeline's results")]
#[group(skip)]
pub struct TableArgs {
    #[arg(
        long,
        value_name = "FILE",
        help = "Its changes: device_id, changed_at, previous_status, status"
    )]
    changes: PathBuf,
    #[arg(
        long,
        value_name = "FILE",
        help = "Its deduplicated rows: device_id, event_id, timestamp"
    )]
    kept: Option<PathBuf>,
    #[arg(
        long,
        value_name = "FILE",
        help = "Its current state: device_id, timestamp, status, sensor, value"
    )]
    current: Option<PathBuf>,
    #[arg(
        long,
        value_name = "FILE",
        help = "Its rollup: device_id, sensor, bin, count, mean, min, max"
    )]
    rollup: Option<PathBuf>,
}

/// The files' cells, from which [`Handed`] borrows.
pub struct Cells {
    changes: Sheet,
    kept: Option<Sheet>,
    current: Option<Sheet>,
    rollup: Option<Sheet>,
}

impl TableArgs {
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.kept, &self.current, &self.rollup].into_iter().flatten().chain([&self.changes])
    }

    pub fn read(&self) -> Result<Cells> {
        let optional = |path: &Option<PathBuf>, names| {
            path.as_deref().map(|path| Sheet::read(path, names)).transpose()
        };
        Ok(Cells {
            changes: Sheet::read(&self.changes, &["changed_at", "previous_status", "status"])?,
            kept: optional(&self.kept, &["timestamp", "event_id"])?,
            current: optional(&self.current, &["timestamp", "status", "sensor", "value"])?,
            rollup: optional(&self.rollup, &["bin", "sensor", "count", "mean", "min", "max"])?,
        })
    }
}

/// Each table's rows by device. A table that was not handed in is `None`.
pub struct Handed<'a> {
    changes: Option<ByDevice<'a, Change<'a>>>,
    kept: Option<ByDevice<'a, KeptRow<'a>>>,
    current: Option<ByDevice<'a, Current<'a>>>,
    rollup: Option<ByDevice<'a, Bin<'a>>>,
}

type ByDevice<'a, T> = HashMap<&'a str, Vec<T>>;

impl Cells {
    pub fn parse(&self) -> Result<Handed<'_>> {
        let changes = self.changes.rows(|line| {
            Ok(Change {
                changed_at: line.time,
                previous_status: line.text(1),
                status: line.text(2),
            })
        })?;
        let kept = self.kept.as_ref().map(|sheet| {
            sheet.rows(|line| Ok(KeptRow { timestamp: line.time, event_id: line.text(1) }))
        });
        let current = self.current.as_ref().map(|sheet| {
            sheet.rows(|line| {
                let (status, sensor) = (line.text(1), line.text(2));
                Ok(Current { timestamp: line.time, status, sensor, value: line.number(3)? })
            })
        });
        let rollup = self.rollup.as_ref().map(|sheet| sheet.rows(bin));
        Ok(Handed {
            changes: Some(changes),
            kept: kept.transpose()?,
            current: current.transpose()?,
            rollup: rollup.transpose()?,
        })
    }
}

impl<'a> From<&'a Answers> for Handed<'a> {
    fn from(answers: &'a Answers) -> Self {
        fn table<'a, Row, T: From<&'a Row>>(
            rows: &'a [Row],
            id: fn(&Row) -> &str,
        ) -> ByDevice<'a, T> {
            let mut table = ByDevice::new();
            for row in rows {
                table.entry(id(row)).or_default().push(row.into());
            }
            table
        }
        Self {
            changes: answers.changes.as_deref().map(|rows| table(rows, |row| &row.device_id)),
            kept: None,
            current: answers.current.as_deref().map(|rows| table(rows, |row| &row.device_id)),
            rollup: answers.rollup.as_deref().map(|rows| table(rows, |row| &row.device_id)),
        }
    }
}

impl<'a> Handed<'a> {
    pub fn layers(&self) -> Vec<Layer> {
        let given = [
            self.kept.is_some(),
            self.current.is_some(),
            self.rollup.is_some(),
            self.changes.is_some(),
        ];
        Results::LAYERS
            .into_iter()
            .zip(given)
            .filter_map(|(layer, given)| given.then_some(layer))
            .collect()
    }

    pub fn devices(&self) -> BTreeSet<&'a str> {
        let mut ids: BTreeSet<_> = self.changes.iter().flat_map(HashMap::keys).copied().collect();
        ids.extend(self.kept.iter().flat_map(HashMap::keys));
        ids.extend(self.current.iter().flat_map(HashMap::keys));
        ids.extend(self.rollup.iter().flat_map(HashMap::keys));
        ids
    }

    /// One device's rows, in order. A file has no order for changes at one time, so those take
    /// the order that they have in `like`.
    pub fn of(&self, device: &str, like: &[Change<'_>]) -> Results<'a> {
        fn sorted<T: Clone, Key: Ord>(
            table: &ByDevice<'_, T>,
            device: &str,
            key: impl Fn(&T) -> Key,
        ) -> Vec<T> {
            let mut rows = table.get(device).cloned().unwrap_or_default();
            rows.sort_by_key(key);
            rows
        }
        let mut changes =
            self.changes.as_ref().map(|table| sorted(table, device, |change| change.changed_at));
        for tied in changes
            .iter_mut()
            .flat_map(|all| all.chunk_by_mut(|a, b| a.changed_at == b.changed_at))
            .filter(|tied| tied.len() > 1)
        {
            let time = tied[0].changed_at;
            let from = like.partition_point(|change| change.changed_at < time);
            let mut placed = 0;
            for wanted in like[from..].iter().take_while(|change| change.changed_at == time) {
                if let Some(ahead) = tied[placed..].iter().position(|change| change == wanted) {
                    tied.swap(placed, placed + ahead);
                    placed += 1;
                }
            }
        }
        Results {
            kept: self.kept.as_ref().map(|table| sorted(table, device, |row| *row)),
            current: self.current.as_ref().map(|table| sorted(table, device, |row| row.timestamp)),
            rollup: self
                .rollup
                .as_ref()
                .map(|table| sorted(table, device, |bin| (bin.sensor, bin.start))),
            changes,
        }
    }
}

struct Sheet {
    path: PathBuf,
    blocks: Vec<Block>,
    device: usize,
    /// The names and places of the further columns, of which the first has the times.
    columns: Vec<(&'static str, usize)>,
}

/// A row of a sheet, as it is read.
struct Line<'a, 'r> {
    record: Record<'a>,
    time: FleetTime,
    columns: &'r [(&'static str, usize)],
    numbers: &'r mut NumberReader,
}

impl Sheet {
    fn read(path: &Path, names: &[&'static str]) -> Result<Self> {
        let all = [&["device_id"], names].concat();
        let table = Table::open(&Source::new(path)?, &TableOptions::default(), &all)?;
        let blocks: Vec<_> = table.collect::<Result<_, _>>()?;
        let header = blocks.last().map(Block::columns).unwrap_or_default();
        // JSON without a row has no names either.
        let is_blank = header.is_empty();
        let place = |name: &&'static str| match named_column(header, name) {
            Err(_) if is_blank => Ok((*name, 0)),
            Err(why) => Err(Error::file(
                "read",
                path,
                format!("{why}; this table needs {}", all.join(", ")),
            )),
            Ok(place) => Ok((*name, place)),
        };
        let (device, columns) =
            (place(&all[0])?.1, names.iter().map(place).collect::<Result<_>>()?);
        Ok(Self { path: path.to_owned(), blocks, device, columns })
    }

    /// A row that cannot be read is refused, since leaving it out would blame the pipeline.
    fn rows<'a, T>(
        &'a self,
        read: impl Fn(&mut Line<'a, '_>) -> Result<T, String>,
    ) -> Result<ByDevice<'a, T>> {
        let records = self.blocks.iter().flat_map(Block::records);
        let ((time_name, time), (_, last)) =
            (self.columns[0], self.columns[self.columns.len() - 1]);
        let mut times = TimeReader::new(
            &TimeOptions::default(),
            records.clone().map(|record| record.get(time)),
        );
        let mut numbers = NumberReader::new(None, records.clone().map(|record| record.get(last)));
        let mut table = ByDevice::new();
        for record in records {
            let mut row = || {
                record.broken().map_or(Ok(()), |text| Err(format!("{text:?} is no row")))?;
                let time =
                    times.read(record.get(time)).map_err(|why| format!("{time_name}: {why}"))?;
                let time = time.ok_or_else(|| format!("{time_name} is empty"))?;
                read(&mut Line { record, time, columns: &self.columns, numbers: &mut numbers })
            };
            let row = row().map_err(|why| {
                Error::file("read", &self.path, format!("line {}: {why}", record.line()))
            })?;
            table.entry(record.get(self.device)).or_default().push(row);
        }
        Ok(table)
    }
}

impl<'a> Line<'a, '_> {
    fn text(&self, column: usize) -> &'a str {
        self.record.get(self.columns[column].1)
    }

    fn number(&mut self, column: usize) -> Result<Option<f64>, String> {
        self.numbers
            .read(self.text(column))
            .map_err(|why| format!("{}: {why}", self.columns[column].0))
    }
}

fn bin<'a>(line: &mut Line<'a, '_>) -> Result<Bin<'a>, String> {
    let count = line.text(2).trim_end_matches(".0").parse().or(Err("count is no whole number"))?;
    let mut needed =
        |column| line.number(column)?.ok_or_else(|| format!("{} is empty", line.columns[column].0));
    let (mean, min, max) = (needed(3)?, needed(4)?, needed(5)?);
    Ok(Bin { sensor: line.text(1), start: line.time, count, mean, min, max })
}
