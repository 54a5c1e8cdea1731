//! Writes the drawn runs with what a person needs to judge them.

use std::collections::BTreeMap;
use std::path::Path;

use dwellbench_files::StoredRows;
use dwellbench_files::spreadsheet_text;
use dwellbench_proto::{FleetTime, Span};

use crate::analysis::evidence::labels::{KEY_COLUMN, Place, key};
use crate::analysis::evidence::{Run, Runs};
use crate::error::Result;
use crate::out_dir::write_sheet;
use crate::output::format;
use crate::recording::Recording;

pub const HEADER: [&str; 11] = [
    "device_id",
    "started_at",
    "ended_at",
    "status",
    "real",
    "lasted",
    "before",
    "after",
    "alike_within_10m",
    "values",
    KEY_COLUMN,
];
const NEARBY: Span = Span::from_mins(10);
const MOST_SENSORS: usize = 3;

/// Each sensor has its values, in the order of their timestamps.
type Values<'a> = BTreeMap<&'a str, Vec<(FleetTime, f64)>>;

pub fn write(path: &Path, recording: &Recording, runs: &Runs, drawn: &[Place]) -> Result<()> {
    write_sheet(path, |csv| {
        csv.write_record(HEADER)?;
        let as_text = |line: [String; HEADER.len()]| line.map(|cell| spreadsheet_text(&cell));
        lines(recording, runs, drawn).into_iter().try_for_each(|it| csv.write_record(as_text(it)))
    })
}

pub fn lines(recording: &Recording, runs: &Runs, drawn: &[Place]) -> Vec<[String; HEADER.len()]> {
    // Each device's rows are gone through once, however many of its runs were drawn.
    let mut by_device: Vec<_> = drawn.iter().copied().zip(0..).collect();
    by_device.sort_unstable();
    let mut lines = vec![Default::default(); drawn.len()];
    for own in by_device.chunk_by(|a, b| a.0.0 == b.0.0) {
        let stored = recording.load(&recording.devices[own[0].0.0]);
        let values = values(&stored);
        for &(place, turn) in own {
            lines[turn] = line(runs, place, &values);
        }
    }
    lines
}

fn values(stored: &StoredRows) -> Values<'_> {
    let mut values = Values::new();
    for row in stored.rows() {
        if let Some(reading) = row.timestamp.zip(row.value) {
            values.entry(row.sensor).or_default().push(reading);
        }
    }
    for own in values.values_mut() {
        own.sort_by_key(|(time, _)| *time);
    }
    values
}

fn line(runs: &Runs, (device, at): Place, values: &Values<'_>) -> [String; HEADER.len()] {
    let device = &runs.devices[device];
    let (all, run) = (&device.runs, &device.runs[at]);
    let status = &runs.statuses[run.status];
    let neighbour = |other: Option<&Run>| {
        other.map_or_else(String::new, |other| {
            format!("{} for {}", runs.statuses[other.status], format::fleet(other.length()))
        })
    };
    let before = all[..at].iter().rev().take_while(|other| other.end + NEARBY >= run.start);
    let after = all[at + 1..].iter().take_while(|other| other.start <= run.end + NEARBY);
    let alike = before.chain(after).filter(|other| other.status == run.status).count();
    let sensors = values.iter().filter_map(|(sensor, own)| describe(sensor, own, run));
    [
        device.id.clone(),
        run.start.to_string(),
        run.end.to_string(),
        status.clone(),
        String::new(),
        format::fleet(run.length()),
        neighbour(all[..at].last()),
        neighbour(all.get(at + 1)),
        alike.to_string(),
        sensors.take(MOST_SENSORS).collect::<Vec<_>>().join(" / "),
        key(&device.id, run, status),
    ]
}

/// Returns a text such as "temperature 200.3 to 201.2 (198.1 before)".
fn describe(sensor: &str, values: &[(FleetTime, f64)], run: &Run) -> Option<String> {
    let [first, end] =
        [run.start, run.end].map(|at| values.partition_point(|(time, _)| *time < at));
    let during = values.get(first..end)?.iter().map(|(_, value)| *value);
    let (least, most) = (during.clone().reduce(f64::min)?, during.reduce(f64::max)?);
    let name = if sensor.is_empty() { "value" } else { sensor };
    let upper = if most > least { format!(" to {most}") } else { String::new() };
    let before = values[..first].last().map(|(_, value)| format!(" ({value} before)"));
    Some(format!("{name} {least}{upper}{}", before.unwrap_or_default()))
}
