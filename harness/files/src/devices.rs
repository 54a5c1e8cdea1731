//! The device table as a file: one line for each device, or for each sensor with thresholds.

use std::collections::HashMap;
use std::path::Path;

use dwellbench_proto::pb;

use crate::cell::excerpt;
use crate::error::Problem;
use crate::table::{columns_like, listed};
use crate::{Block, CellError, FileError, NumberReader, Record, Source, Table, TableOptions};

/// What each column may be called, whatever the case and punctuation. The first name is ours.
const COLUMNS: [&[&str]; 6] = [
    &["device_id", "device", "id"],
    &["name", "device_name"],
    &["facility"],
    &["sensor"],
    &["warning", "warning_threshold"],
    &["critical", "critical_threshold"],
];

/// One line of the device table. What it leaves empty, it says nothing about.
#[derive(Clone, Debug, Default, PartialEq)]
#[allow(missing_docs, reason = "named after the columns")]
pub struct DeviceLine {
    pub device_id: String,
    pub name: String,
    pub facility: String,
    /// Empty for every sensor that has no line of its own.
    pub sensor: String,
    pub warning: Option<f64>,
    pub critical: Option<f64>,
}

impl DeviceLine {
    /// Puts what the line says in place of what `device` has.
    pub fn apply(&self, device: &mut pb::DeviceInfo) {
        let texts = [(&self.name, &mut device.name), (&self.facility, &mut device.facility)];
        for (given, text) in texts {
            if !given.is_empty() {
                text.clone_from(given);
            }
        }
        if self.warning.or(self.critical).is_some() {
            let limits = device.thresholds.entry(self.sensor.clone()).or_default();
            limits.warning = self.warning.or(limits.warning);
            limits.critical = self.critical.or(limits.critical);
        }
    }

    /// The lines that give this device again.
    pub fn all_of(device: &pb::DeviceInfo) -> Vec<Self> {
        let pb::DeviceInfo { device_id, name, facility, thresholds } = device.clone();
        let bare = Self { device_id, name, facility, ..Self::default() };
        if thresholds.is_empty() {
            return vec![bare];
        }
        let line = |(sensor, limits)| {
            let pb::Thresholds { warning, critical } = limits;
            Self { sensor, warning, critical, ..bare.clone() }
        };
        thresholds.into_iter().map(line).collect()
    }
}

/// A device table that was read.
#[derive(Debug, Default)]
pub struct DeviceFile {
    /// In the order of their first lines.
    pub devices: Vec<pb::DeviceInfo>,
    /// The columns that were not read, as a list for a message; empty if there are none.
    pub unread_columns: String,
}

impl DeviceFile {
    /// Reads a table in any format. Two lines that contradict each other are refused.
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let source = Source::new(path)?;
        let table = Table::open(&source, &TableOptions::default(), &COLUMNS.concat())?;
        let blocks: Vec<_> = table.collect::<Result<_, _>>()?;
        Self::from_blocks(&blocks).map_err(|problem| FileError::new(source.name(), problem))
    }

    fn from_blocks(blocks: &[Block]) -> Result<Self, Problem> {
        let names = blocks.last().map(Block::columns).unwrap_or_default();
        let columns = find_columns(names)?;
        let records = blocks.iter().flat_map(Block::records);
        let limits = records.clone().flat_map(|record| {
            columns[4..].iter().flatten().map(move |column| record.get(*column))
        });
        let mut numbers = NumberReader::new(None, limits);
        let (mut devices, mut places) = (Vec::new(), HashMap::new());
        for record in records {
            let mut add = || {
                let line = read_line(record, &columns, &mut numbers)?;
                let place = *places.entry(line.device_id.clone()).or_insert(devices.len());
                if place == devices.len() {
                    let device_id = line.device_id.clone();
                    devices.push(pb::DeviceInfo { device_id, ..Default::default() });
                }
                add_line(&line, &mut devices[place])
            };
            add().map_err(|problem| format!("line {}: {problem}", record.line()))?;
        }
        let is_unread =
            |(at, name): &(_, &String)| !columns.contains(&Some(*at)) && !name.is_empty();
        let unread = names.iter().enumerate().filter(is_unread);
        Ok(Self { devices, unread_columns: listed(unread.map(|(_, name)| name)) })
    }
}

type Columns = [Option<usize>; COLUMNS.len()];

fn find_columns(names: &[String]) -> Result<Columns, Problem> {
    let mut columns = Columns::default();
    for (column, aliases) in columns.iter_mut().zip(COLUMNS) {
        let mut fitting = aliases.iter().map(|alias| columns_like(names, alias));
        *column = match fitting.find(|found| !found.is_empty()).as_deref() {
            None => None,
            Some([only]) => Some(*only),
            Some(_) => {
                return Err(format!("two columns are named {}; rename one", aliases[0]).into());
            }
        };
    }
    if columns[0].is_none() {
        let header = COLUMNS.map(|aliases| aliases[0]).join(",");
        let why = format!("there is no column device_id; begin the file with the line {header}");
        return Err(why.into());
    }
    Ok(columns)
}

fn read_line(
    record: Record<'_>,
    columns: &Columns,
    numbers: &mut NumberReader,
) -> Result<DeviceLine, Problem> {
    if let Some(reason) = record.broken() {
        return Err(reason.into());
    }
    if record.overflows() {
        return Err("it has more cells than the header; put text with a comma in quotes".into());
    }
    let [device_id, name, facility, sensor, warning, critical] =
        columns.map(|column| column.map_or("", |column| record.get(column)).to_owned());
    let mut number = |text: &str| {
        numbers.read(text).map_err(|error| match error {
            CellError::Ambiguous(_) => format!(
                "the comma in {} can mean thousands or decimals; write it like 1200 or 1.2",
                excerpt(text)
            ),
            CellError::Unreadable => {
                format!("the threshold {} is not a number; write it like 85.5", excerpt(text))
            }
        })
    };
    let (warning, critical) = (number(&warning)?, number(&critical)?);
    Ok(DeviceLine { device_id, name, facility, sensor, warning, critical })
}

fn add_line(line: &DeviceLine, device: &mut pb::DeviceInfo) -> Result<(), Problem> {
    let old = device.thresholds.get(&line.sensor).copied().unwrap_or_default();
    let other_text = |old: &str, new: &str| !old.is_empty() && !new.is_empty() && old != new;
    let other_limit = |old: Option<f64>, new: Option<f64>| old.and(new).is_some() && old != new;
    let conflicts = [
        (other_text(&device.name, &line.name), "name"),
        (other_text(&device.facility, &line.facility), "facility"),
        (other_limit(old.warning, line.warning), "warning threshold"),
        (other_limit(old.critical, line.critical), "critical threshold"),
    ];
    if let Some((_, what)) = conflicts.iter().find(|(differs, _)| *differs) {
        let id = excerpt(&line.device_id);
        return Err(format!("an earlier line gives {id} another {what}; keep one of them").into());
    }
    line.apply(device);
    Ok(device.validate()?)
}
