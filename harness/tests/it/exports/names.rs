//! Columns that map by their usual names, and those that must not.

use super::{USUAL, at, refused, sandbox, shape, usual_lines};

#[test]
fn the_usual_names_need_no_option() {
    let sandbox = sandbox();
    for header in ["host,_time,state", "Machine Name,DateTime,Machine State", "device,ts,status"] {
        let rows = usual_lines(|minute, status| format!("pump-1,{},{status}", at(minute)));
        sandbox.write("e.csv", format!("Machine,all\n\n{header}\n{rows}"));
        shape(&sandbox, "e.csv").gives_the_usual("pump-1");
    }
    shape(&sandbox, "datetime2.csv").gives_the_usual("pump-1");
    shape(&sandbox, "hub-mixed.json").gives_the_usual("pump-1");
    shape(&sandbox, "ha-api.json").gives_the_usual("switch.pump_1");
}

#[test]
fn influxs_field_is_the_sensor() {
    let sandbox = sandbox();
    for options in ["", "--column device_id=sensor_id --column timestamp=_time"] {
        let bins = shape(&sandbox, &format!("influx-ann.csv {options}")).table("rollup");
        assert_eq!((bins.len(), bins[0][1].as_str()), (36, "co"));
    }
}

#[test]
fn a_file_that_maps_by_the_fields_own_names_takes_no_usual_one() {
    let sandbox = sandbox();
    let rows =
        usual_lines(|minute, status| format!("pump-1,m,{},0,{status},TX,7,pump", at(minute)));
    sandbox.write(
        "e.csv",
        format!("device_id,machine,timestamp,time,status,state,temp,metric\n{rows}"),
    );
    assert!(shape(&sandbox, "e.csv").gives_the_usual("pump-1").table("rollup").is_empty());

    let rows = usual_lines(|minute, status| format!("pump-1,{},{status},7", at(minute)));
    sandbox.write("e.csv", format!("device_id,timestamp,state,value\n{rows}"));
    let shaped = shape(&sandbox, "e.csv").warns(&["--column status=\"state\""]);
    assert!(shaped.table("changes").is_empty());
}

#[test]
fn two_columns_that_fit_alike_are_left_to_the_user() {
    let sandbox = sandbox();
    sandbox.write("e.csv", format!("machine,device,time,state\na,b,{},RUN\n", at(0)));
    refused(&sandbox, "e.csv", &["\"machine\", \"device\" all fit device_id"]);
    sandbox.write("e.csv", format!("entity_id,time,state,attributes.status\na,{},on,ok\n", at(0)));
    shape(&sandbox, "e.csv").warns(&["though \"state\" may be it"]);
}

#[test]
fn nothing_inside_an_array_maps_by_itself() {
    let sandbox = sandbox();
    let shaped = shape(&sandbox, "gateways.jsonl").warns(&["no row has a status"]);
    assert!(shaped.table("changes").is_empty() && !shaped.said.stderr.contains("--rows"));
    let changes = shape(&sandbox, "tts.jsonl").quiet().changes_of("door-1");
    assert_eq!(changes, "08:00:00.612345 RUN, 08:20:00.612345 STOP, 08:40:00.612345 RUN");
}

#[test]
fn where_compares_texts_numbers_and_times() {
    let sandbox = sandbox();
    let rows = |arguments: &str| shape(&sandbox, arguments).count("rows");
    assert_eq!(rows("ha-mixed.csv --where state!=unavailable"), 16);
    assert_eq!(rows("ha-mixed.csv --where state!=unavailable,unknown"), 15);
    assert_eq!(rows("ha-mixed.csv --where state=on"), 1);
    assert_eq!(rows("thresh.csv --where 'value<10'"), 4);
    assert_eq!(rows("thresh.csv --where 'value>=450'"), 8);
    assert_eq!(rows("thresh.csv --where 'value>450'"), 0);
    let between = "--where 'timestamp>2026-03-16 08:02' --where 'timestamp<=2026-03-16T08:05:00Z'";
    assert_eq!(rows(&format!("datetime2.csv {between}")), 3);
    shape(&sandbox, "ha-mixed.csv --where 'state>21'").warns(&["could not compare", "\"off\""]);
    shape(&sandbox, "thresh.csv --where value=7").warns(&["--where left out every row"]);
    refused(&sandbox, "thresh.csv --where 'value<high'", &["a number or a time"]);
}

#[test]
fn cells_keep_their_meaning() {
    let sandbox = sandbox();
    let columns = "--column 'timestamp=From (date)+From (time)' --column 'device_id=EAN code' --column value=Volume";
    assert_eq!(
        shape(&sandbox, &format!("eqid.csv {columns}")).table("current")[0][0],
        "541400000000000001"
    );
    refused(&sandbox, "grafana-thousands.csv", &["\"1,200\"", "--decimal"]);
    assert_eq!(
        shape(&sandbox, "grafana-thousands.csv --decimal point").table("rollup")[1][4],
        "1200.0"
    );
    shape(&sandbox, "grafana-units.csv --column 'value=*'").warns(&["\"1.20 kW\" is not a number"]);
    let shaped = shape(&sandbox, "num1.csv num2.csv").warns(&["\"1\" and \"1.0\" count as one"]);
    assert_eq!(shaped.changes_of("pump-1"), "08:00:00 1");
    assert_eq!(
        shape(&sandbox, "kusto-dyn.csv --column status=Payload.status").changes_of("pump-1"),
        USUAL
    );
}
