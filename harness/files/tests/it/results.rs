use dwellbench_files::{ResultRow, write_results};
use dwellbench_proto::pb;

fn written<R: ResultRow>(rows: &[R]) -> String {
    let folder = tempfile::tempdir().expect("a folder");
    let path = write_results(folder.path(), rows).expect("a table");
    std::fs::read_to_string(path).expect("text")
}

fn change(device_id: &str, changed_at_us: i64, status: &str) -> pb::Change {
    let (device_id, status) = (device_id.to_owned(), status.to_owned());
    pb::Change { device_id, changed_at_us, previous_status: String::new(), status }
}

#[test]
fn rows_are_ordered_by_device_bytewise_and_keep_their_order_within_one() {
    let rows = [change("b", 1_500_000, "ON"), change("B", 0, "A,\"B\""), change("b", 2, "OFF")];
    assert_eq!(
        written(&rows),
        "device_id,changed_at,previous_status,status\n\
         B,1970-01-01T00:00:00Z,,\"A,\"\"B\"\"\"\n\
         b,1970-01-01T00:00:01.5Z,,ON\n\
         b,1970-01-01T00:00:00.000002Z,,OFF\n"
    );
}

#[test]
fn formulas_stay_text_and_numbers_stay_numbers() {
    let row = pb::CurrentState {
        device_id: "=1+1".to_owned(),
        timestamp_us: 0,
        status: "-1".to_owned(),
        sensor: "@a,b".to_owned(),
        value: Some(-2.3),
    };
    assert!(written(&[row]).ends_with("\n'=1+1,1970-01-01T00:00:00Z,-1,\"'@a,b\",-2.3\n"));
}

#[test]
fn a_long_table_has_each_row_once_and_in_order() {
    for count in [0, 4096, 8192, 8193, 13_000] {
        let ids: Vec<_> = (0..count).map(|number| format!("d{number:05}")).collect();
        let rows: Vec<_> = ids.iter().rev().map(|id| change(id, 0, "ON")).collect();
        assert!(written(&rows).lines().skip(1).map(|line| &line[..6]).eq(&ids), "{count}");
    }
}
