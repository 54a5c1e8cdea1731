//! Flaws of a file that would lose rows or cells without a word.

use super::{at, refused, sandbox, shape, usual_lines};

const HEADER: &str = "device_id,timestamp,status";

#[test]
fn the_rows_above_a_second_header_with_more_names_are_no_title() {
    let sandbox = sandbox();
    let own = "device_id,timestamp,status,TI1001";
    for later in [format!("{own},value"), format!("{HEADER},value,TI1001,sensor")] {
        let second = |minute| if minute == 6 { format!("{later}\n") } else { String::new() };
        let line = |minute, it: &str| format!("{}pump-1,{},{it}", second(minute), at(minute));
        sandbox.write("joined.csv", format!("{own}\n{}", usual_lines(line)));
        shape(&sandbox, "joined.csv").gives_the_usual("pump-1");
    }

    let lines = usual_lines(|minute, it| format!("pump-1,{},{it},7,", at(minute)));
    let dated = format!("device_id,pump-1,timestamp,{}", at(0));
    for title in [&dated, "timestamp,UTC,,,", "device_id,all,timestamp,UTC\nmade,2026-03-17"] {
        sandbox.write("title.csv", format!("{title}\n{own},\n{lines}"));
        shape(&sandbox, "title.csv").gives_the_usual("pump-1");
    }
}

#[test]
fn a_stray_quote_is_refused_and_a_remark_of_several_lines_is_not() {
    let sandbox = sandbox();
    let write = |second: &str, fourth: &str| {
        let remark = |minute| [(2, second), (4, fourth)].into_iter().find(|it| it.0 == minute);
        let line = |minute, it: &str| {
            format!("pump-1,{},{it},{}", at(minute), remark(minute).unwrap_or_default().1)
        };
        sandbox.write("a.csv", format!("{HEADER},remark\n{}", usual_lines(line)));
    };
    for closing in ["5\" pipe", "5\"", "\"again"] {
        write("\"bearing noise", closing);
        refused(&sandbox, "a.csv", &["line 4: a stray quote"]);
    }
    write("\"Checked by:\nSmith, J, day, ok\nLee, M, day, ok\nRoe, P, night, ok\"", "");
    shape(&sandbox, "a.csv").gives_the_usual("pump-1");
    write("\"one, \"\"two\"\"\nthree,\r\n\nfour\" ", "5\" pipe");
    shape(&sandbox, "a.csv").gives_the_usual("pump-1");
}

#[test]
fn a_file_of_a_folder_is_skipped_only_if_it_has_no_row() {
    let sandbox = sandbox();
    let item = |minute, it: &str| {
        format!(
            r#"{{"rows":[{{"device_id":"pump-1","timestamp":"{}","status":"{it}"}}]}}"#,
            at(minute)
        )
    };
    std::fs::create_dir(sandbox.path("days")).unwrap();
    sandbox.write("days/1.jsonl", usual_lines(item));
    std::fs::copy(sandbox.path("empty.avro"), sandbox.path("days/2.avro")).unwrap();
    shape(&sandbox, "days --rows rows").gives_the_usual("pump-1");

    sandbox.write("days/3.jsonl", usual_lines(item).replace('"', "'"));
    refused(&sandbox, "days --rows rows", &["3.jsonl", "line 1"]);
}

#[test]
fn a_row_with_a_cell_too_many_is_named_however_its_table_is_reshaped() {
    let sandbox = sandbox();
    let value = |minute| if minute == 5 { "1,234.5" } else { "7" };
    let lines = usual_lines(|minute, it| format!("pump-1,{},{it},{}", at(minute), value(minute)));
    std::fs::create_dir_all(sandbox.path("days/day=1")).unwrap();
    sandbox.write("days/day=1/a.csv", format!("{HEADER},value\n{lines}"));
    sandbox
        .write("joined.csv", format!("value,{HEADER}\n7,b,{},ON\n{HEADER},value\n{lines}", at(0)));
    for file in ["days/day=1/a.csv", "days", "days/day=1/a.csv --column 'value=v*'", "joined.csv"] {
        shape(&sandbox, file).warns(&["more cells than the header"]);
    }
}
