//! Workbooks, Avro, the line protocol, Parquet's types, compression and folders.

use std::fs;

use super::{USUAL, at, refused, run, sandbox, shape, usual_lines};

#[test]
fn every_container_gives_the_usual_changes_without_an_option() {
    let sandbox = sandbox();
    let files = "capture.avro typed-deflate.avro influx-lp.txt p-gzip.parquet p-brotli.parquet \
                 p-lz4.parquet z.csv.zst z.zip log.xlsx part delta typed-snappy.avro";
    for file in files.split(' ') {
        let shaped = shape(&sandbox, file).gives_the_usual("pump-1");
        assert_eq!(shaped.count("rows") % 12, 0, "{file}");
    }
    assert!(sandbox.read("o/current.csv").ends_with(",RUN,,-20.5\n"));
}

#[test]
fn a_folder_is_read_with_its_partitions_by_every_command() {
    let sandbox = sandbox();
    let shaped = shape(&sandbox, "part");
    assert_eq!(shaped.changes_of("pump-2").matches(',').count(), 0);
    shaped.said.complains(&["and 1 more"]);
    shape(&sandbox, "part/device_id=pump-1/part-0.parquet").gives_the_usual("pump-1");
    run(&sandbox, 0, "profile part --out p").says(&["2 devices"]);
    run(&sandbox, 0, "explain part --device pump-1").says(&["STOP"]);

    let rows = format!("time,state\n{}", usual_lines(|minute, it| format!("{},{it}", at(minute))));
    sandbox.write("lake/site=a/machine=line 1%2Fpress/0.csv", &rows);
    sandbox.write("lake/_temporary/0.csv", "not a table");
    fs::copy(sandbox.path("empty.avro"), sandbox.path("lake/1.avro")).unwrap();
    shape(&sandbox, "lake --where site=a").gives_the_usual("line 1/press");
}

#[test]
fn a_delta_table_is_read_by_its_log_or_not_at_all() {
    let sandbox = sandbox();
    assert_eq!(shape(&sandbox, "delta").count("rows"), 12);
    refused(&sandbox, "delta/device_id=pump-1", &["part of a Delta table"]);
    fs::create_dir(sandbox.path("tables")).unwrap();
    fs::rename(sandbox.path("delta"), sandbox.path("tables/delta")).unwrap();
    refused(&sandbox, "tables", &["a Delta table"]);
    let log = "tables/delta/_delta_log/0000000000000000000";
    sandbox.write(&format!("{log}3.json"), r#"{"add":{"path":"x","deletionVector":{}}}"#);
    refused(&sandbox, "tables/delta", &["deletion vectors"]);
    fs::remove_file(sandbox.path(&format!("{log}0.json"))).unwrap();
    refused(&sandbox, "tables/delta", &["checkpoint"]);
}

#[test]
fn a_workbook_with_two_sheets_needs_one_named() {
    let sandbox = sandbox();
    refused(&sandbox, "sheets.xlsx", &["\"Notes\", \"Data\"", "--sheet"]);
    refused(&sandbox, "sheets.xlsx --sheet Log", &["no sheet \"Log\""]);
    shape(&sandbox, "sheets.xlsx --sheet data").gives_the_usual("101");
}

#[test]
fn parquets_other_types_keep_their_meaning() {
    let sandbox = sandbox();
    assert_eq!(shape(&sandbox, "dec0.parquet").table("current")[0][0], "101");
    let means: Vec<_> = shape(&sandbox, "f16.parquet")
        .table("rollup")
        .into_iter()
        .map(|it| it[4].clone())
        .collect();
    assert_eq!(means, ["1.5", "2.5", "12.5", "4.0"]);
    let by_day = sandbox.exits(0, "shape datetime.parquet --out by-day");
    by_day.complains(&["--column timestamp=DATE+TIME"]);
    let shaped = shape(&sandbox, "datetime.parquet --column timestamp=timestamp+Time").quiet();
    let times: Vec<_> = shaped.table("changes").into_iter().map(|row| row[1].clone()).collect();
    assert_eq!(times, ["08:00", "08:10"].map(|time| format!("2026-01-01T{time}:00Z")));
    shape(&sandbox, "map.parquet --column device_id=props.unit --column status=props.mode")
        .gives_the_usual("pump-1");
    assert_eq!(shape(&sandbox, "list.parquet --rows readings").changes_of("pump-1"), USUAL);
}

#[test]
fn what_is_not_supported_is_named() {
    let sandbox = sandbox();
    sandbox.write("a.xz", b"\xfd7zXZ\0\0\x04");
    sandbox.write("old.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0");
    for (file, name) in [("home.db", "SQLite"), ("a.xz", "XZ"), ("old.xls", "before 2007")] {
        assert!(!refused(&sandbox, file, &[name]).contains("--encoding"));
    }
    sandbox.write("mz.csv", usual_lines(|minute, it| format!("MZ-1,{},{it}", at(minute))));
    shape(
        &sandbox,
        "mz.csv --no-header --column device_id=1 --column timestamp=2 --column status=3",
    )
    .gives_the_usual("MZ-1");
}
