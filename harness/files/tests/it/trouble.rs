//! Bad rows are shown, and bad files refused.

use std::io::{Cursor, Write};

use dwellbench_files::EventOptions;

use crate::support::{assert_refused, rows, warnings};

const HEADER: &str = "event_id,device_id,timestamp,sensor,value\n";

#[test]
fn an_unreadable_row_is_delivered_without_a_timestamp_and_shown_with_its_line() {
    for first in ["a,d,0,t,1\r\n\r\n", "a,d,0,\"t\n\",1\n"] {
        let file = format!("{HEADER}{first}b,d,noon,t,2\nc,d,5,t,high\n");
        let expected = ["b|d||||t|2", "c|d|1970-01-01T00:00:05Z|||t|"];
        assert_eq!(rows(&file, EventOptions::default())[1..], expected);
        let warnings = warnings(&file);
        assert!(warnings.contains("line 4: the timestamp \"noon\" is not a time"), "{warnings}");
        assert!(warnings.contains("line 5: \"high\" is not a number"), "{warnings}");
    }
}

#[test]
fn a_footer_is_shown_with_its_line() {
    let warnings = warnings(&format!("{HEADER}a,d,0,t,1\nTotal,,,,1\n"));
    assert!(warnings.contains("line 3: there is neither"), "{warnings}");
}

#[test]
fn a_broken_json_line_spoils_only_itself() {
    let good = "{\"device_id\":\"d\",\"timestamp\":1}\n";
    let file = format!("{good}{{\"device_id\":\n{good}{{\"device_id\":\"d");
    let rows = rows(&file, EventOptions::default());
    let is_read: Vec<_> = rows.iter().map(|row| row.contains("|d|")).collect();
    assert_eq!(is_read, [true, false, true, false]);
    assert!(warnings(&file).contains("line 2: ") && warnings(&file).contains("line 4: "));
}

#[test]
fn a_text_that_no_batch_can_carry_spoils_its_row() {
    let file = format!("{HEADER}a,d,0,t,1\nb,{},1,t,1\n", "d".repeat(4097));
    assert_eq!(rows(&file, EventOptions::default())[1], "||||||");
    assert!(warnings(&file).contains("limit of 4096 bytes"));
}

#[test]
fn ids_that_do_not_behave_like_ids_get_a_warning() {
    let with = |rows: &str| warnings(&format!("{HEADER}{}", rows.replace('@', "170000000")));
    assert!(with("81,d,@1,t,1\n81,d,@2,t,1\n81,d,@3,t,1\n").contains("--column event_id="));
    assert!(with("a,d,@1,t,1\na,d,@1,u,1\n").contains("differ in sensor"));
    assert!(with(",d,@1,t,1\n").contains("event_id is empty"));
    assert_eq!(with("a,d,@1,t,1\na,d,@1,t,1\na,e,@2,t,1\n").matches("event_id").count(), 0);
}

#[test]
fn damaged_files_and_those_past_a_limit_are_refused_with_the_cause() {
    let object = "{\"device_id\":\"d\",\"timestamp\":1}";
    let keys: Vec<_> = (0..5000).map(|key| format!("\"{key}\":0")).collect();
    let files = [
        (String::new(), "the file is empty"),
        (format!("{HEADER}a,d,0,\"t,1\nb,d,1,t,1\n"), "line 2: a quote is never closed"),
        (format!("{HEADER}a,d,noon,t,1\n"), "--time-format"),
        (format!("{HEADER}a,d,0,t,1\n{}\n", "x".repeat(2 << 20)), "line 3: the row is longer"),
        (format!("{HEADER}a,d,0,t,1\n{}\n", ",".repeat(5000)), "4096 columns"),
        (format!("{{{}}}", keys.join(",")), "4096 columns"),
        ("{\"a\":".repeat(1000), "nesting"),
        (format!("[{object},"), "never closed"),
        (format!("[{object},\n{{oops}}]"), "line 2: the JSON array is broken"),
        ("PK\u{3}\u{4}".to_owned(), "zip archive is damaged"),
        ("d\0e\0v\0".to_owned(), "--encoding utf-16le"),
    ];
    for (file, cause) in files {
        assert_refused(file, EventOptions::default(), cause);
    }
    let latin = b"device_id,timestamp\np\xfcmpe,0\n";
    assert_refused(latin, EventOptions::default(), "line 2 is not UTF-8");
}

fn zipped(parts: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in parts {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn the_limits_hold_inside_archives_and_cells() {
    let (table, long) = (format!("{HEADER}a,d,0,t,1\n"), "x".repeat(6 << 20));
    let squeezed = |bytes: &[u8]| zstd::encode_all(bytes, 1).unwrap();
    let packed = |times| (0..times).fold(table.as_bytes().to_vec(), |bytes, _| squeezed(&bytes));
    assert_eq!(rows(packed(3), EventOptions::default()).len(), 1);
    let deep = format!("device_id,timestamp,body\nd,0,{}{}\n", "[".repeat(99), "]".repeat(99));
    let files = [
        (packed(4), "packed more than 3 times"),
        (squeezed((table.clone() + &long).as_bytes()), "the row is longer"),
        (zipped(&[("e.csv", (table.clone() + &long).as_bytes())]), "the row is longer"),
        (zipped(&[("xl/workbook.xml", long.as_bytes())]), "a cell is past the limit"),
        (zipped(&[("t/_delta_log/0.json", b"{}"), ("t/e.csv", table.as_bytes())]), "unpack it"),
        (deep.into_bytes(), "nesting"),
        ("[".repeat(99).into_bytes(), "nesting"),
    ];
    for (file, cause) in files {
        assert_refused(file, EventOptions::default(), cause);
    }
}

#[test]
fn the_tables_of_a_zip_archive_are_read_in_order_of_their_names() {
    let table = |id: &str| format!("{HEADER}{id},d,0,t,1\n").into_bytes();
    let archive =
        zipped(&[("2.csv", &table("b")), ("__MACOSX/._1.csv", b"\0"), ("1.csv", &table("a"))]);
    let ids: Vec<_> =
        rows(archive, EventOptions::default()).iter().map(|row| row[..1].to_owned()).collect();
    assert_eq!(ids, ["a", "b"]);
}
