//! The order of a file, and the forms of its times.

use super::{at, refused, run, sandbox, shape, usual_lines};

const HEADER: &str = "device_id,timestamp,status\n";

#[test]
fn ties_in_a_file_with_the_newest_first_are_read_from_its_end() {
    let sandbox = sandbox();
    let shaped = shape(&sandbox, "newest.csv").quiet();
    assert_eq!(shaped.changes_of("pump-1"), "08:00:00 RUN, 08:30:00 STOP");
    shaped.said.complains(&["newest first"]);
    assert!(
        shape(&sandbox, "newest.csv --order oldest-first").changes_of("pump-1").contains("FAULT")
    );
}

#[test]
fn the_order_of_a_file_tells_the_two_hours_of_daylight_saving_apart() {
    let sandbox = sandbox();
    let text = sandbox.read("dst.csv");
    let lines: Vec<_> = text.lines().skip(1).map(|line| format!("{line}\n")).collect();
    sandbox.write(
        "reversed.csv",
        HEADER.to_owned() + &lines.iter().rev().cloned().collect::<String>(),
    );
    let mut with_sparse = lines.clone();
    with_sparse.insert(15, "door,2025-10-26 02:25:00,OPEN\n".to_owned());
    sandbox.write("sparse.csv", HEADER.to_owned() + &with_sparse.concat());
    for file in ["dst.csv", "dst.csv --repeated-hour earlier", "reversed.csv", "sparse.csv"] {
        let shaped = shape(&sandbox, &format!("{file} --timezone Europe/Berlin")).quiet();
        assert_eq!(
            shaped.changes_of("pump-1"),
            "2025-10-25T23:00:00 RUN, 2025-10-26T01:00:00 STOP"
        );
        assert_eq!(shaped.table("transitions"), [["pump-1", "1"]]);
    }
    assert!(sandbox.read("o/changes.csv").contains("door,2025-10-26T01:25:00Z"));

    with_sparse.insert(16, "door,2025-10-26 02:25:00,SHUT\n".to_owned());
    sandbox.write("flap.csv", HEADER.to_owned() + &with_sparse.concat());
    let flap =
        shape(&sandbox, "flap.csv --timezone Europe/Berlin --min-dwell 0s").changes_of("door");
    assert!(flap.ends_with("2025-10-26T01:25:00 SHUT") && !flap.contains("T00:"), "{flap}");

    sandbox.write(
        "hourly.csv",
        format!("{HEADER}m,2025-10-26 02:00,A\nm,2025-10-26 02:00,B\nm,2025-10-26 03:00,B\n"),
    );
    let changes = shape(&sandbox, "hourly.csv --timezone Europe/Berlin").changes_of("m");
    assert_eq!(changes, "2025-10-26T00:00:00 A, 2025-10-26T01:00:00 B");
    sandbox.write("once.csv", HEADER.to_owned() + &lines[..9].concat());
    refused(&sandbox, "once.csv --timezone Europe/Berlin", &["--repeated-hour"]);
}

#[test]
fn a_count_in_another_unit_gets_a_warning_whose_option_gives_the_right_times() {
    let sandbox = sandbox();
    let file = |time: &dyn Fn(u64) -> String| {
        HEADER.to_owned()
            + &usual_lines(|minute, it| format!("pump-1,{},{it}", time(minute.into())))
    };
    sandbox.write(
        "filetime.csv",
        file(&|minute| (134_181_216_000_000_000 + minute * 600_000_000).to_string()),
    );
    sandbox.write(
        "days.csv",
        file(&|minute| format!("{:.10}", 46_097.0 + (480 + minute) as f64 / 1440.0)),
    );
    let wincc = "wincc.csv --column timestamp=Time_ms --column status=VarValue --where Validity=1";
    let files = [
        ("compact.csv", "%Y%m%d%H%M%S"),
        ("ticks.csv", "dotnet-ticks"),
        ("filetime.csv", "filetime"),
        ("days.csv", "excel-days"),
    ];
    for (file, format) in files {
        let option = format!("--time-format '{format}'");
        let shaped = shape(&sandbox, file).warns(&[&option]);
        assert_eq!(shaped.said.stderr.matches("--time-format").count(), 1);
        shape(&sandbox, &format!("{file} {option}")).gives_the_usual("pump-1");
    }
    shape(&sandbox, "compact.csv --time-format yyyyMMddHHmmss").gives_the_usual("pump-1");
    shape(&sandbox, wincc).warns(&["3430", "--time-format 'wincc'"]);
    let changes = shape(&sandbox, &format!("{wincc} --time-format wincc")).changes_of("Pump1_Run");
    assert_eq!(changes, "08:00:00 1, 08:04:00 0, 08:08:00 1");
}

#[test]
fn a_zones_abbreviation_and_a_missing_year_are_named_as_the_cause() {
    let sandbox = sandbox();
    for format in ["", "--time-format '%Y-%m-%d %H:%M:%S %Z'"] {
        refused(&sandbox, &format!("cest.csv {format}"), &["abbreviation", "--timezone"]);
        let shaped = shape(&sandbox, &format!("cest.csv {format} --timezone Europe/Paris")).quiet();
        assert_eq!(shaped.changes_of("pump-1"), "07:00:00 RUN, 07:04:00 STOP, 07:08:00 RUN");
    }
    for format in ["", "--time-format '%b %d %H:%M:%S'"] {
        refused(&sandbox, &format!("syslog.csv {format}"), &["has no year", "--year"]);
        shape(&sandbox, &format!("syslog.csv {format} --year 2026")).gives_the_usual("pump-1");
    }
    sandbox.write(
        "eve.csv",
        format!("{HEADER}m,Dec 31 23:00:00,A\nm,Jan  1 01:00:00,B\nm,Jan  1 02:00:00,B\n"),
    );
    assert_eq!(
        shape(&sandbox, "eve.csv --year 2025").changes_of("m"),
        "2025-12-31T23:00:00 A, 2026-01-01T01:00:00 B"
    );
}

#[test]
fn a_pattern_reads_a_year_of_two_digits_and_says_where_it_does_not_fit() {
    let sandbox = sandbox();
    sandbox.write(
        "e.csv",
        HEADER.to_owned()
            + &usual_lines(|minute, it| format!("pump-1,16.03.26 08:{minute:02},{it}")),
    );
    shape(&sandbox, "e.csv --time-format '%d.%m.%Y %H:%M'").gives_the_usual("pump-1");
    let said = refused(&sandbox, "e.csv --time-format '%d/%m/%y %H:%M'", &["does not fit"]);
    assert!(!said.contains("--time-format"), "{said}");
}

#[test]
fn a_row_years_from_the_rest_gets_a_warning_but_years_of_good_rows_do_not() {
    let sandbox = sandbox();
    let option = "--where 'timestamp>=2026-03-15'";
    shape(&sandbox, "tasmota.csv").warns(&["1970-01-01T00:00:03Z", option]);
    let changes = shape(&sandbox, &format!("tasmota.csv {option}")).quiet().changes_of("plug-1");
    assert!(changes.starts_with("08:00:00 ON, 09:00:00 OFF"), "{changes}");

    let profile = run(&sandbox, 0, "profile years.csv --out p");
    profile.says(&["741d, from 2023-01-01", "broken timestamps    0 "]);
    assert!(!profile.stderr.contains("warning"), "{}", profile.stderr);

    let rows = usual_lines(|minute, it| {
        format!("m,{},{it},{}", at(minute).replace("T08", "T09"), at(minute))
    });
    sandbox.write("ahead.csv", format!("device_id,timestamp,status,arrival\n{rows}"));
    shape(&sandbox, "ahead.csv").warns(&["quarantined", "--timezone"]);
}

#[test]
fn a_filter_that_few_rows_pass_does_not_hide_the_order_of_a_file() {
    let sandbox = sandbox();
    let later = usual_lines(|minute, it| format!("a,{},{it}", at(20 - minute)));
    sandbox.write("a.csv", format!("{HEADER}{later}b,{0},RUN\nb,{0},FAULT\n", at(0)));
    let shaped = shape(&sandbox, "a.csv --where device_id=b");
    assert_eq!(shaped.table("current")[0][..].iter().filter(|cell| *cell == "RUN").count(), 1);
}

#[test]
fn a_clock_of_twelve_hours_follows_any_date() {
    let sandbox = sandbox();
    let rows = "m,2026-03-16 12:30:00 AM,A\nm,2026-03-16 9:30:00 AM,B\nm,2026-03-16 10:30:00 am,C\n\
                m,2026-03-16 01:30:00.5 PM,D\nm,2026-03-16 11:30:00 PM,D\n";
    sandbox.write("a.csv", format!("{HEADER}{rows}"));
    let changes = shape(&sandbox, "a.csv").quiet().changes_of("m");
    assert_eq!(changes, "00:30:00 A, 09:30:00 B, 10:30:00 C, 13:30:00.5 D");
}
