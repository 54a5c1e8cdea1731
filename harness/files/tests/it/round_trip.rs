//! Our own files read back unchanged.

use std::fs;

use dwellbench_files::{EventOptions, EventWriter, Source, Table, TableOptions, write_results};
use dwellbench_proto::{Batch, BatchBuilder, FleetTime, Row, pb};

use crate::support::collect;

const TEXTS: [&str; 12] =
    ["pump", "=1+1", "'=1+1", "''@x", "'tis", "-2.3", "-x", "NA", "null", "a,\"b\"\nc", "é;|€", ""];

pub fn awkward_rows() -> Batch {
    let mut rows = BatchBuilder::default();
    for (index, text) in (0..).zip(TEXTS) {
        let times = [None, Some(-1), Some(1_767_254_400_000_001), Some(i64::MAX), Some(-(1 << 56))];
        rows.push(&Row {
            event_id: text,
            device_id: text,
            timestamp: times[usize::from(index) % times.len()].map(FleetTime),
            arrival: Some(FleetTime(index.into())),
            kind: text,
            status: text,
            sensor: text,
            value: [None, Some(-2.3), Some(0.1 + 0.2), Some(1e300)][usize::from(index % 4_u8)],
        });
    }
    rows.finish()
}

pub fn event_file(name: &str, batch: &Batch) -> Vec<u8> {
    let folder = tempfile::tempdir().expect("a folder");
    let path = folder.path().join(name);
    let mut writer = EventWriter::create(&path, true).expect("a file");
    writer.write(batch, &vec![FleetTime(0); batch.len()]).expect("rows are written");
    writer.finish().expect("the file ends");
    fs::read(path).expect("its bytes")
}

#[test]
fn events_read_back_unchanged_in_every_format() {
    let written = awkward_rows();
    for name in ["e.csv", "e.csv.gz", "e.jsonl", "e.parquet"] {
        let (read, delivered) =
            collect(&[&event_file(name, &written)], EventOptions::default(), None).unwrap();
        let read: Vec<_> = read.iter().flat_map(Batch::rows).collect();
        assert_eq!(read, written.rows().collect::<Vec<_>>(), "{name}");
        assert_eq!(delivered.notes.unreadable_rows.count, 0);
    }
}

#[test]
fn a_result_table_reads_back_unchanged() {
    let folder = tempfile::tempdir().unwrap();
    let changes = TEXTS.map(|text| pb::Change { status: text.to_owned(), ..pb::Change::default() });
    let source = Source::new(&write_results(folder.path(), &changes).unwrap()).unwrap();
    let table = Table::open(&source, &TableOptions::default(), &["status"]).unwrap();
    let blocks: Vec<_> = table.map(Result::unwrap).collect();
    let statuses: Vec<_> =
        blocks.iter().flat_map(|block| block.records().map(|row| row.get(3))).collect();
    assert_eq!(statuses, TEXTS);
}

#[test]
fn labels_that_differ_in_any_one_byte_stay_apart() {
    for length in 1..20 {
        let with_x_at = |odd| (0..length).map(|at| if at == odd { 'x' } else { 'o' }).collect();
        let labels: Vec<String> = (0..=length).rev().map(with_x_at).collect();
        let mut builder = BatchBuilder::default();
        for _ in 0..2 {
            let twice = || labels.iter().chain(&labels).map(String::as_str);
            twice().for_each(|status| builder.push(&Row { status, ..Row::default() }));
            let batch = builder.finish();
            assert!(batch.rows().map(|row| row.status).eq(twice()));
            assert_eq!(batch.statuses.dictionary(), labels);
        }
    }
}
