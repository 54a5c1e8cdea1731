//! Values whose marks or stored form could make another number of them.

use super::{Shaped, at, sandbox, shape};

/// Returns the value of each device, as the current table has it.
fn values(shaped: &Shaped<'_>) -> Vec<f64> {
    let text = shaped.sandbox.read("o/current.csv");
    let column = text.lines().next().unwrap().split(',').position(|it| it == "value").unwrap();
    shaped.table("current").iter().map(|row| row[column].parse().unwrap()).collect()
}

#[test]
fn a_stored_number_does_not_depend_on_the_decimal_mark() {
    let sandbox = sandbox();
    let write = |values: [&str; 3]| {
        let line = |(device, value)| {
            format!(
                "{{\"device_id\":\"{device}\",\"timestamp\":\"{}\",\"value\":{value}}}\n",
                at(0)
            )
        };
        sandbox.write("a.jsonl", ('a'..).zip(values).map(line).collect::<String>());
    };
    write([r#""0,5""#, "21.5", "21.125"]);
    for mark in ["", "--decimal comma"] {
        assert_eq!(values(&shape(&sandbox, &format!("a.jsonl {mark}"))), [0.5, 21.5, 21.1]);
    }
    write([r#""0,5""#, r#""950""#, r#""1.450""#]);
    assert_eq!(values(&shape(&sandbox, "a.jsonl")), [0.5, 950.0, 1450.0]);
}

#[test]
fn a_point_that_may_mark_thousands_gets_a_warning_whose_option_reads_it_so() {
    let sandbox = sandbox();
    sandbox.write("a.csv", format!("device_id;timestamp;value\na;{0};1.450\nb;{0};950\n", at(0)));
    shape(&sandbox, "a.csv").warns(&["the point in \"1.450\"", "--decimal comma if it marks"]);
    assert_eq!(values(&shape(&sandbox, "a.csv --decimal comma")), [1450.0, 950.0]);
}

#[test]
fn a_nested_time_or_number_is_read_as_a_flat_one_is() {
    let sandbox = sandbox();
    for time in ["millis", "nanos"] {
        let options = format!("--column timestamp={time} --timezone Europe/Berlin");
        let shaped = shape(&sandbox, &format!("nested.parquet --rows readings {options}")).quiet();
        assert_eq!(shaped.table("current")[0][1], "2026-03-16T08:00:00.25Z");
        assert_eq!(values(&shaped), [0.4]);
    }
    let of_map = "--column timestamp=sensors.rpm.at --column value=sensors.rpm.value";
    assert_eq!(values(&shape(&sandbox, &format!("nested.parquet {of_map}"))), [1500.0]);
    for (column, value) in [("temperature.value", 21.5), ("pressure.value", 2.0), ("level", 0.4)] {
        assert_eq!(
            values(&shape(&sandbox, &format!("nested.avro --column value={column}"))),
            [value]
        );
    }
}
