//! Whatever the bytes, a reader gives sound batches or an error.

use std::fs;
use std::io::{Cursor, Read, Write};
use std::path::Path;

use dwellbench_files::{EventFiles, EventOptions, Field, RecordOptions};
use dwellbench_proto::{Batch, pb};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::round_trip::{awkward_rows, event_file};

/// Of each file. `MUTANTS=20000 cargo test -p dwellbench-files mutated` goes on for longer.
const MUTANTS: u64 = 100;
/// One of each reader and of each way to make rows, with what it needs of [`options`].
const EXPORTS: [&str; 20] = [
    "capture.avro",
    "typed-deflate.avro",
    "typed-snappy.avro",
    "influx-lp.txt",
    "influx-ann.csv",
    "log.xlsx",
    "z.zip",
    "z.csv.zst",
    "p-lz4.parquet",
    "f16.parquet",
    "dec0.parquet",
    "list.parquet",
    "unit.json",
    "hub-mixed.json",
    "kusto-dyn.csv",
    "trend.csv",
    "shdr.txt",
    "startend.csv",
    "dst.csv",
    "syslog.csv",
];
const PIECES: [&str; 14] = [
    "\"",
    ",",
    ";",
    "\n",
    "\r",
    "{",
    "]",
    "é",
    "\u{feff}",
    "\0",
    "-",
    "e9",
    "99999999999999999999",
    "/",
];

fn mutate(bytes: &mut Vec<u8>, random: &mut Xoshiro256PlusPlus) {
    let at = random.random_range(0..bytes.len());
    match random.random_range(0..8) {
        0 => bytes.truncate(at + 1),
        1 => drop(bytes.drain(at + 1..bytes.len().min(at + 9))),
        2..5 => bytes[at] ^= 1 << random.random_range(0..7),
        _ => drop(bytes.splice(at..at, PIECES[random.random_range(0..PIECES.len())].bytes())),
    }
}

fn options(name: &str) -> (EventOptions, RecordOptions) {
    let (mut events, mut records) = (EventOptions::default(), RecordOptions::default());
    let columns =
        |all: [(Field, &str); 2]| all.map(|(field, name)| (field, name.to_owned())).into();
    match name {
        "list.parquet" => records.rows = Some("readings".into()),
        "unit.json" => records.rows = Some("statuses".into()),
        "trend.csv" => {
            events.columns = columns([(Field::Timestamp, "* Time"), (Field::Value, "* ValueY")]);
        }
        "shdr.txt" => {
            events.columns = columns([(Field::Timestamp, "1"), (Field::DeviceId, "2")]);
            (events.table.no_header, records.pairs_from) = (true, 2.try_into().ok());
        }
        "dst.csv" => events.times.zone = jiff::tz::TimeZone::get("Europe/Berlin").ok(),
        "syslog.csv" => records.year = Some(2026),
        _ => {}
    }
    (events, records)
}

/// Returns whether the file was read.
fn read(bytes: &[u8], name: &str, path: &Path) -> bool {
    fs::write(path, bytes).unwrap();
    let (events, records) = options(name);
    let files = EventFiles::open(&[path.to_owned()], events).unwrap().with_records(records);
    let Ok((batches, delivered)) = files.collect(None) else { return false };
    for batch in batches {
        Batch::try_from(pb::Columns::from(batch)).expect("the engine takes the batch");
    }
    assert!(delivered.notes.warnings().iter().all(|warning| !warning.is_empty()));
    true
}

/// Damages one part of a workbook and packs it again, since a checksum guards the packed bytes.
fn mutate_inside(workbook: &[u8], random: &mut Xoshiro256PlusPlus) -> Vec<u8> {
    let mut old = zip::ZipArchive::new(Cursor::new(workbook)).unwrap();
    let (mut new, damaged) =
        (zip::ZipWriter::new(Cursor::new(Vec::new())), random.random_range(0..old.len()));
    for index in 0..old.len() {
        let (mut part, mut bytes) = (old.by_index(index).unwrap(), Vec::new());
        part.read_to_end(&mut bytes).unwrap();
        let name = part.name().unwrap();
        if index == damaged || name.ends_with("sheet1.xml") {
            mutate(&mut bytes, random);
        }
        new.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        new.write_all(&bytes).unwrap();
    }
    new.finish().unwrap().into_inner()
}

#[test]
fn mutated_files_never_panic() {
    let exports = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/data/exports");
    let written = ["e.csv", "e.jsonl", "e.csv.gz", "e.parquet"]
        .map(|it| (it, event_file(it, &awkward_rows())));
    let typed = b"device_id;timestamp;value\nd;25/01/2026 2:30 PM;1.234,5\nd;1.7e9;1\nd;9999-12-31 23:59:59-23:59;\n";
    let exported = EXPORTS.map(|name| (name, fs::read(exports.join(name)).unwrap()));
    let mutants = std::env::var("MUTANTS").map_or(MUTANTS, |count| count.parse().unwrap());
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    for (name, original) in written.into_iter().chain([("typed", typed.into())]).chain(exported) {
        assert!(read(&original, name, &path), "{name} is not read as it is");
        let mut refused = 0;
        for seed in 0..mutants {
            let (mut bytes, mut random) =
                (original.clone(), Xoshiro256PlusPlus::seed_from_u64(seed));
            if name == "log.xlsx" && seed % 2 == 0 {
                bytes = mutate_inside(&bytes, &mut random);
            } else {
                (0..=seed % 3).for_each(|_| mutate(&mut bytes, &mut random));
            }
            let outcome = std::panic::catch_unwind(|| read(&bytes, name, &path));
            refused += u64::from(!outcome.unwrap_or_else(|_| panic!("{name}, seed {seed}")));
        }
        assert!(refused > 0, "no mutant of {name} was damaged");
    }
}
