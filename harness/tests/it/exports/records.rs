//! Files in which one record is not one reading.

use super::{at, refused, sandbox, shape, usual_lines};

#[test]
fn the_items_of_an_array_are_rows_that_inherit_the_keys_around_them() {
    let sandbox = sandbox();
    refused(&sandbox, "unit.json", &["--rows statuses"]);
    let shaped = shape(&sandbox, "unit.json --rows statuses --column status=statuses.category");
    assert_eq!(shaped.quiet().changes_of("lift-1"), "08:00:00 ON, 10:00:00 BROKEN, 11:00:00 ON");
    shape(&sandbox, "unit.json --column timestamp=statuses.0.time")
        .warns(&["only the first item", "--rows statuses"]);
    refused(&sandbox, "unit.json --rows status_list", &["the arrays are: \"statuses\""]);

    let items = usual_lines(|minute, it| format!(r#"{{"ts":"{}","state":"{it}"}},"#, at(minute)));
    let items = items.trim_end_matches([',', '\n']);
    let nested = format!(
        r#"{{"timestamp":"2026-04-01","data":{{"units":[{{"log":[{items}],"device":"pump-1"}},
           {{"device":"pump-2","log":[]}}]}},"pad":"{}"}}"#,
        "x".repeat(5 << 20)
    );
    sandbox.write("nested.json", nested);
    refused(&sandbox, "nested.json", &["1 MiB", "--rows"]);
    assert_eq!(
        shape(&sandbox, "nested.json --rows data.units.log")
            .gives_the_usual("pump-1")
            .count("rows"),
        12
    );

    let cell = format!(r#"{{"log":[{items}]}}"#).replace('"', "\"\"");
    sandbox.write("cell.csv", format!("device_id,body\npump-1,\"{cell}\"\n"));
    shape(&sandbox, "cell.csv --rows body.log").gives_the_usual("pump-1");

    let pairs = usual_lines(|minute, it| format!(r#"[{},"{it}"],"#, 1_773_648_000 + 60 * minute));
    let pairs = pairs.trim_end_matches([',', '\n']);
    sandbox.write("pairs.json", format!(r#"{{"host":"pump-1","values":[{pairs}]}}"#));
    shape(
        &sandbox,
        "pairs.json --rows values --column timestamp=values.0 --column status=values.1",
    )
    .gives_the_usual("pump-1");
}

#[test]
fn json_in_a_cell_is_read_as_text_or_base64_wherever_it_first_comes() {
    let sandbox = sandbox();
    shape(&sandbox, "kusto-dyn.csv").gives_the_usual("pump-1");
    let line = |minute, body: &str| {
        format!(r#"{{"device_id":"pump-1","timestamp":"{}","body":{body}}}"#, at(minute))
    };
    for encoded in ["RUN", "STOP"] {
        let body = |status: &str| match status {
            "RUN" if status == encoded => r#""eyJzdGF0dXMiOiJSVU4ifQ==""#.to_owned(),
            "STOP" if status == encoded => r#""{\"status\":\"STOP\"}""#.to_owned(),
            _ => format!(r#"{{"status":"{status}"}}"#),
        };
        sandbox.write("e.jsonl", usual_lines(|minute, status| line(minute, &body(status))));
        shape(&sandbox, "e.jsonl").gives_the_usual("pump-1");
    }
}

#[test]
fn a_star_stands_for_each_device_or_tag() {
    let sandbox = sandbox();
    refused(&sandbox, "grafana-wide.csv", &["--column 'status=*'"]);
    let shaped = shape(&sandbox, "grafana-wide.csv --column 'status=*'").gives_the_usual("pump-1");
    assert_eq!(shaped.changes_of("pump-2"), "08:00:00 RUN, 08:06:00 FAULT");
    shape(&sandbox, "grafana-wide.csv --column 'status=pump-*' --set device_id=hall")
        .gives_the_usual("hall/1");

    refused(&sandbox, "trend.csv", &["'timestamp=* Time'"]);
    let columns = "--column 'timestamp=* Time' --column 'value=* ValueY'";
    for (options, place) in [("", 0), ("--set device_id=plant", 1)] {
        let bins = shape(&sandbox, &format!("trend.csv {columns} {options}")).table("rollup");
        assert_eq!(
            ["A", "B"].map(|tag| bins.iter().filter(|bin| bin[place] == tag).count()),
            [1, 6]
        );
    }
    refused(&sandbox, "trend.csv --column 'value=* Val'", &["no column fits"]);
}

#[test]
fn each_key_and_value_along_a_line_is_a_row() {
    let sandbox = sandbox();
    let options = "shdr.txt --delimiter '|' --no-header --where 2=execution --column timestamp=1 \
                   --column status=3 --set device_id=mill";
    shape(&sandbox, options).warns(&["line 4", "--pairs-from 2"]);
    let changes = shape(&sandbox, &format!("{options} --pairs-from 2")).quiet().changes_of("mill");
    assert_eq!(changes, "08:00:00 READY, 08:05:00 ACTIVE, 08:15:00 STOPPED, 08:25:00 ACTIVE");
}

#[test]
fn a_status_with_an_end_ends() {
    let sandbox = sandbox();
    let shaped = shape(&sandbox, "startend.csv --now 2026-03-16T11:00:00Z").quiet();
    assert_eq!(
        shaped.changes_of("press-1"),
        "08:00:00 DOWN, 08:10:00 UP, 10:00:00 DOWN, 10:30:00 UP"
    );
    let given = "startend.csv --column timestamp=Start --column device_id=Machine";
    shape(&sandbox, given).warns(&["--ended-at \"End\""]);

    // Back to back, one within another, overlapping, and not yet ended.
    let log = [(0, "10", "A"), (10, "30", "B"), (15, "20", "C"), (25, "35", "D"), (40, "", "E")];
    let line = |(start, end, status): (u32, &str, &str)| {
        format!("m,{},{},{status}\n", at(start), end.parse().map(at).unwrap_or_default())
    };
    sandbox
        .write("log.csv", format!("device_id,timestamp,over,status\n{}", log.map(line).concat()));
    let shaped =
        shape(&sandbox, "log.csv --ended-at over --status-between OK --min-dwell 0").quiet();
    let expected =
        "08:00:00 A, 08:10:00 B, 08:15:00 C, 08:20:00 B, 08:25:00 D, 08:35:00 OK, 08:40:00 E";
    assert_eq!(shaped.changes_of("m"), expected);
}

#[test]
fn keys_that_are_left_out_when_zero_get_a_warning_or_a_default() {
    let sandbox = sandbox();
    let options = "chirp.jsonl --column status=object.open --column event_id=fCnt";
    shape(&sandbox, options).warns(&["--default status=0", "--default event_id=0", "line 1"]);
    let shaped = shape(&sandbox, &format!("{options} --default status=0 --default event_id=0"));
    assert_eq!(shaped.quiet().changes_of("door-1"), "08:00:00 1, 08:04:00 0, 08:08:00 1");
}

#[test]
fn a_header_further_down_names_the_columns_below_it() {
    let sandbox = sandbox();
    let rows = usual_lines(|minute, status| match minute {
        0..3 => format!("pump-1,{},{status}", at(minute)),
        3 => format!("device_id,timestamp,status\npump-1,{},{status}", at(minute)),
        4 => format!(
            "\n#group,true,false\nstatus,note,device_id,timestamp\n{status},,pump-1,{}",
            at(minute)
        ),
        _ => format!("{status},timestamp,pump-1,{}", at(minute)),
    });
    sandbox.write("e.csv", format!("device_id,timestamp,status\n{rows}"));
    assert_eq!(
        shape(&sandbox, "e.csv --where device_id=pump-1").gives_the_usual("pump-1").count("rows"),
        12
    );
}
