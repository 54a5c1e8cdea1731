//! Reads bytes as a file, and shows rows as short lines.

use std::fs;

use dwellbench_files::{Delivered, EventFiles, EventOptions, Field, FileError};
use dwellbench_proto::{Batch, FleetTime, Row};

pub fn collect(
    contents: &[&[u8]],
    options: EventOptions,
    now: Option<FleetTime>,
) -> Result<(Vec<Batch>, Delivered), FileError> {
    let folder = tempfile::tempdir().expect("a folder");
    let write = |(index, bytes)| {
        let path = folder.path().join(format!("file{index}"));
        fs::write(&path, bytes).expect("a file");
        path
    };
    let paths: Vec<_> = contents.iter().enumerate().map(write).collect();
    EventFiles::open(&paths, options)?.collect(now)
}

/// All fields but the arrival.
pub fn shown(batches: &[Batch]) -> Vec<String> {
    let show = |row: Row<'_>| {
        let Row { event_id, device_id, kind, status, sensor, .. } = row;
        let time = row.timestamp.map(|time| time.to_string()).unwrap_or_default();
        let value = row.value.map(|value| value.to_string()).unwrap_or_default();
        format!("{event_id}|{device_id}|{time}|{kind}|{status}|{sensor}|{value}")
    };
    batches.iter().flat_map(Batch::rows).map(show).collect()
}

#[track_caller]
pub fn rows(content: impl AsRef<[u8]>, options: EventOptions) -> Vec<String> {
    shown(&collect(&[content.as_ref()], options, None).expect("the file is read").0)
}

#[track_caller]
pub fn warnings(content: &str) -> String {
    let read = collect(&[content.as_bytes()], EventOptions::default(), None);
    read.expect("the file is read").1.notes.warnings().join("\n")
}

#[track_caller]
pub fn assert_refused(content: impl AsRef<[u8]>, options: EventOptions, cause: &str) {
    let message = collect(&[content.as_ref()], options, None).expect_err(cause).to_string();
    assert!(message.contains(cause), "{cause:?} is not in {message:?}");
}

pub fn mapped(columns: &[(Field, &str)]) -> EventOptions {
    let columns = columns.iter().map(|(field, name)| (*field, (*name).to_owned())).collect();
    EventOptions { columns, ..EventOptions::default() }
}
