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
#[expect(clippy::doc_markdown, reason = "the comments are the help, which is plain text")]
pub struct TableArgs {
    /// Its changes: device_id, changed_at, previous_status, status
    #[arg(long, value_name = "FILE")]
    changes: PathBuf,
    /// Its deduplicated rows: device_id, event_id, timestamp
    #[arg(long, value_name = "FILE")]
    kept: Option<PathBuf>,
    /// Its current state: device_id, timestamp, status, sensor, value
    #[arg(long, value_name = "FILE")]
    current: Option<PathBuf>,
    /// Its rollup: device_id, sensor, bin, count, mean, min, max
    #[arg(long, value_name = "FILE")]
    rollup: Option<PathBuf>,
}

/// The cells of each file that was given, from which [`Handed`] borrows.
pub struct Cells(Vec<(Layer, Sheet)>);

impl TableArgs {
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.kept, &self.current, &self.rollup].into_iter().flatten().chain([&self.changes])
    }

    pub fn read(&self) -> Result<Cells> {
        let Self { changes, kept, current, rollup } = self;
        let tables: [(_, _, &[&str]); 4] = [
            (Layer::Changes, Some(changes), &["changed_at", "previous_status", "status"]),
            (Layer::Dedup, kept.as_ref(), &["timestamp", "event_id"]),
            (Layer::Current, current.as_ref(), &["timestamp", "status", "sensor", "value"]),
            (Layer::Rollup, rollup.as_ref(), &["bin", "sensor", "count", "mean", "min", "max"]),
        ];
        let given = tables.into_iter().filter_map(|(layer, path, names)| {
            Some(Sheet::read(path?, names).map(|sheet| (layer, sheet)))
        });
        given.collect::<Result<_>>().map(Cells)
    }
}

/// A pipeline's tables, by device.
#[derive(Default)]
pub struct Handed<'a> {
    /// The tables that were handed in.
    layers: BTreeSet<Layer>,
    devices: HashMap<&'a str, Results<'a>>,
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

impl<'a> From<&'a Answers> for Handed<'a> {
    fn from(Answers { changes, current, rollup, .. }: &'a Answers) -> Self {
        let mut handed = Self::default();
        handed.layers.extend(changes.as_ref().map(|_| Layer::Changes));
        handed.layers.extend(current.as_ref().map(|_| Layer::Current));
        handed.layers.extend(rollup.as_ref().map(|_| Layer::Rollup));
        for row in changes.iter().flatten() {
            handed.entry(&row.device_id).changes.get_or_insert_default().push(row.into());
        }
        for row in current.iter().flatten() {
            handed.entry(&row.device_id).current.get_or_insert_default().push(row.into());
        }
        for row in rollup.iter().flatten() {
            handed.entry(&row.device_id).rollup.get_or_insert_default().push(row.into());
        }
        handed
    }
}

impl<'a> Handed<'a> {
    pub fn layers(&self) -> Vec<Layer> {
        Results::LAYERS.into_iter().filter(|layer| self.layers.contains(layer)).collect()
    }

    pub fn devices(&self) -> BTreeSet<&'a str> {
        self.devices.keys().copied().collect()
    }

    /// Returns one device's rows, in order. A file has no order for changes at one time, so those
    /// take the order that they have in `like`.
    pub fn of(&self, device: &str, like: &[Change<'_>]) -> Results<'a> {
        fn sorted<T, Key: Ord>(rows: Option<Vec<T>>, key: impl Fn(&T) -> Key) -> Vec<T> {
            let mut rows = rows.unwrap_or_default();
            rows.sort_by_key(key);
            rows
        }
        let own = self.devices.get(device).cloned().unwrap_or_default();
        let mut changes = sorted(own.changes, |change| change.changed_at);
        let instants = changes.chunk_by_mut(|a, b| a.changed_at == b.changed_at);
        for tied in instants.filter(|tied| tied.len() > 1) {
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
        let has = |layer| self.layers.contains(&layer);
        Results {
            kept: has(Layer::Dedup).then(|| sorted(own.kept, |row| *row)),
            current: has(Layer::Current).then(|| sorted(own.current, |row| row.timestamp)),
            rollup: has(Layer::Rollup).then(|| sorted(own.rollup, |bin| (bin.sensor, bin.start))),
            changes: has(Layer::Changes).then_some(changes),
        }
    }

    fn entry(&mut self, device: &'a str) -> &mut Results<'a> {
        self.devices.entry(device).or_default()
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
        let lacking =
            |why| Error::file("read", path, format!("{why}; this table needs {}", all.join(", ")));
        let place = |name: &&'static str| match named_column(header, name) {
            Err(_) if is_blank => Ok((*name, 0)),
            found => found.map(|place| (*name, place)).map_err(lacking),
        };
        let (device, columns) =
            (place(&all[0])?.1, names.iter().map(place).collect::<Result<_>>()?);
        Ok(Self { path: path.to_owned(), blocks, device, columns })
    }

    /// A row that cannot be read is refused, since leaving it out would blame the pipeline.
    fn for_each<'a>(
        &'a self,
        mut take: impl FnMut(&'a str, Line<'a, '_>) -> Result<(), String>,
    ) -> Result<()> {
        let records = self.blocks.iter().flat_map(Block::records);
        let cells = |column| records.clone().map(move |record| record.get(column));
        let (columns, (time_name, time)) = (&self.columns[..], self.columns[0]);
        let mut times = TimeReader::new(&TimeOptions::default(), cells(time));
        let mut numbers = NumberReader::new(None, cells(columns[columns.len() - 1].1));
        for record in records {
            let mut row = || {
                record.broken().map_or(Ok(()), |text| Err(format!("{text:?} is no row")))?;
                let time =
                    times.read(record.get(time)).map_err(|why| format!("{time_name}: {why}"))?;
                let time = time.ok_or_else(|| format!("{time_name} is empty"))?;
                take(record.get(self.device), Line { record, time, columns, numbers: &mut numbers })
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
        self.record.get(self.columns[column].1)
    }

    fn number(&mut self, column: usize) -> Result<Option<f64>, String> {
        let (name, _) = self.columns[column];
        self.numbers.read(self.text(column)).map_err(|why| format!("{name}: {why}"))
    }
}

fn bin<'a>(line: &mut Line<'a, '_>) -> Result<Bin<'a>, String> {
    let count = line.text(2).trim_end_matches(".0").parse().or(Err("count is no whole number"))?;
    let mut needed =
        |column| line.number(column)?.ok_or_else(|| format!("{} is empty", line.columns[column].0));
    let (mean, min, max) = (needed(3)?, needed(4)?, needed(5)?);
    Ok(Bin { sensor: line.text(1), start: line.time, count, mean, min, max })
}
