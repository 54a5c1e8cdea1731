//! Which column gives which field.

use dwellbench_files::{EventOptions, Field};

use crate::support::{assert_refused, collect, mapped, rows, shown};

#[test]
fn columns_are_joined_set_filtered_and_numbered() {
    let mut options =
        mapped(&[(Field::Timestamp, "1"), (Field::DeviceId, "2+3"), (Field::Status, "4")]);
    options.table.no_header = true;
    options.table.delimiter = Some(b'|');
    options.constants.push((Field::Sensor, "mode".to_owned()));
    options.filters.push(("3".to_owned(), vec!["x".to_owned(), "z".to_owned()]));
    let (batches, delivered) =
        collect(&[b"1|a|x|ON\n2|a|y\n3|b|z|OFF|||\n"], options, None).unwrap();
    let rows = ["1|a/x|1970-01-01T00:00:01Z||ON|mode|", "2|b/z|1970-01-01T00:00:03Z||OFF|mode|"];
    assert_eq!(shown(&batches), rows);
    assert_eq!(delivered.notes.left_out, 1);
}

#[test]
fn several_value_columns_become_a_row_each() {
    let file = "event_id,device_id,timestamp,status,temp,rpm\ne,d,0,ON,20.5,900\n";
    assert_eq!(
        rows(file, mapped(&[(Field::Value, "temp,rpm")])),
        ["e/temp|d|1970-01-01T00:00:00Z||ON|temp|20.5", "e/rpm|d|1970-01-01T00:00:00Z||ON|rpm|900"]
    );
}

#[test]
fn an_empty_name_turns_a_column_off() {
    let file = "EventId,DeviceId,TimeStamp\n81,d,0\n81,d,0\n";
    let rows = rows(file, mapped(&[(Field::EventId, "")]));
    assert!(rows[0].starts_with("1|") && rows[1].starts_with("2|"), "{rows:?}");
}

#[test]
fn a_column_that_is_missing_or_doubtful_is_refused_with_the_option_that_settles_it() {
    for (file, option) in [
        ("device_id,when\nd,0\n", "--column timestamp=NAME"),
        ("timestamp,value\n0,1\n", "--set device_id=NAME"),
        ("device_id,timestamp,value,Temperature\nd,0,1,2\n", "--column value=NAME"),
    ] {
        assert_refused(file, EventOptions::default(), option);
    }
    let file = "device_id,timestamp,state,x,x\nd,0,ON,1,2\n";
    assert_refused(file, mapped(&[(Field::Status, "stat")]), "did you mean \"state\"");
    assert_refused(file, mapped(&[(Field::Value, "x")]), "columns 4 and 5");
    assert_refused(file, mapped(&[(Field::Kind, "4"), (Field::Kind, "5")]), "kind is given twice");
}
