//! One table, saved in many ways.

use std::io::Write;

use dwellbench_files::{Encoding, EventOptions};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::support::rows;

const CLEAN: &str = "event_id,device_id,timestamp,status,value\n\
                     a,pümpe,2026-01-01T08:00:00Z,ON,1.5\n\
                     b,pümpe,2026-01-01T08:01:00Z,,-2.25\n\
                     c,fan,2026-01-01T08:02:00Z,OFF,\n";
const OBJECTS: [&str; 3] = [
    r#"{"eventId":"a","device":{"id":"pümpe"},"timestamp":1767254400,"body":{"status":"ON","value":1.5}}"#,
    r#"{"timestamp":1767254460000,"eventId":"b","device":{"id":"p\u00fcmpe"},"body":{"value":"-2.25"}}"#,
    r#"{"eventId":"c","device":{"id":"fan"},"timestamp":"2026-01-01 08:02","body":{"status":"OFF","value":null},"tags":[1,{}]}"#,
];
const ROWS: [&str; 3] = [
    "a|pümpe|2026-01-01T08:00:00Z||ON||1.5",
    "b|pümpe|2026-01-01T08:01:00Z||||-2.25",
    "c|fan|2026-01-01T08:02:00Z||OFF||",
];

fn each_line(text: &str, change: impl Fn(usize, &str) -> String) -> String {
    text.lines().enumerate().map(|(index, line)| change(index, line) + "\n").collect()
}

#[test]
fn delimited_text_gives_the_same_rows_however_it_was_saved() {
    let european = CLEAN.replace(',', ";").replace('.', ",");
    let with_row_name =
        |row, line: &str| if row == 0 { line.into() } else { format!("\"{row}\",{line}") };
    let forms = [
        CLEAN.to_owned(),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', " , "),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n,,,,\n  \n"),
        CLEAN.replace(",,", ",NA,").replace(",\n", ",null\n"),
        CLEAN.replace(",\n", "\n").replace("1.5", "1.5,extra"),
        CLEAN.replace("event_id,device_id", "Event ID,DEVICEID").replace("value", "Temperature"),
        format!("\u{feff}{CLEAN}"),
        format!("Plant 4, hall 2\nDevice ID,all\n\n{CLEAN}"),
        format!("Export of 1 January, 08:05\n\n{european}"),
        format!("sep=;\n{european}"),
        each_line(CLEAN, |_, line| format!("\"{}\"", line.replace(',', "\",\""))),
        each_line(CLEAN, |_, line| format!("\"{}\"", line.replace(',', "\", \""))),
        each_line(CLEAN, with_row_name),
        each_line(CLEAN, |row, line| if row == 0 { line.into() } else { format!("{line},") }),
        european,
    ];
    for form in forms {
        assert_eq!(rows(&form, EventOptions::default()), ROWS, "{form}");
    }
}

#[test]
fn json_gives_the_same_rows_as_lines_or_an_array() {
    let lines = OBJECTS.join("\r\n\r\n");
    let array = format!("[{}]", OBJECTS.join(","));
    for form in [array.replace(",\"", ",\n  \""), lines.replace(",\"", ",\n  \""), array, lines] {
        assert_eq!(rows(&form, EventOptions::default()), ROWS, "{form}");
    }
}

#[test]
fn encodings_and_gzip_give_the_same_rows() {
    let marked = format!("\u{feff}{CLEAN}");
    let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let mut zipped = GzEncoder::new(Vec::new(), Compression::fast());
    zipped.write_all(&little).unwrap();
    for form in [little, big, zipped.finish().unwrap()] {
        assert_eq!(rows(form, EventOptions::default()), ROWS);
    }
    let mut options = EventOptions::default();
    options.table.encoding = Encoding::for_label(b"windows-1252");
    let latin: Vec<u8> = CLEAN.chars().map(|c| u8::try_from(c).unwrap()).collect();
    assert_eq!(rows(latin, options), ROWS);
}

#[test]
fn rows_and_characters_that_straddle_two_reads_stay_whole() {
    let status = "€".repeat(500);
    let count = 4000;
    let lines = |line: &dyn Fn(usize) -> String| (1..=count).map(line).collect::<String>();
    let header = "device_id,timestamp,status\n";
    let object = |row| format!(r#"{{"device_id":"d","timestamp":{row}.0,"status":"{status}"}},"#);
    let forms = [
        header.to_owned() + &lines(&|row| format!("d,{row},{status}\r\n")),
        header.to_owned() + &lines(&|row| format!("d,{row},\"{status}\n\"\r\n")),
        format!("[{}]", lines(&object)),
    ];
    for form in forms {
        let rows = rows(form, EventOptions::default());
        assert_eq!(rows.len(), count);
        assert!(rows.iter().all(|row| row.ends_with(&format!("Z||{status}||"))));
    }
}

#[test]
fn a_json_key_that_first_appears_late_is_read() {
    let early =
        format!("{{\"device_id\":\"d\",\"timestamp\":1,\"pad\":\"{}\"}}\n", "x".repeat(5000));
    let file = early.repeat(1000) + r#"{"device_id":"d","timestamp":2,"status":"ON"}"#;
    assert_eq!(rows(file, EventOptions::default())[1000], "1001|d|1970-01-01T00:00:02Z||ON||");
}

#[test]
fn the_nan_of_python_is_a_missing_value() {
    let file = r#"[{"device_id":"\"NaN","timestamp":1,"value":NaN,"limits":[-Infinity,Infinity]}]"#;
    assert_eq!(rows(file, EventOptions::default()), ["1|\"NaN|1970-01-01T00:00:01Z||||"]);
}
