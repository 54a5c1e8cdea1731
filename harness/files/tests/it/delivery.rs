//! The order in which rows are delivered, and `now`.

use dwellbench_files::{Delivered, EventOptions};
use dwellbench_proto::{Batch, FleetTime};

use crate::support::collect;

/// Each row's id and the second at which it arrives.
fn delivered(bodies: &[&str], now_s: Option<i64>) -> (String, Delivered) {
    let files: Vec<_> =
        bodies.iter().map(|rows| format!("event_id,device_id,timestamp,arrival\n{rows}")).collect();
    let files: Vec<_> = files.iter().map(String::as_bytes).collect();
    let now = now_s.map(|seconds| FleetTime(seconds * 1_000_000));
    let (batches, delivered) =
        collect(&files, EventOptions::default(), now).expect("the files are read");
    let rows = batches.iter().flat_map(Batch::rows);
    let rows = rows
        .map(|row| format!("{}{}", row.event_id, row.arrival.expect("an arrival").0 / 1_000_000));
    (rows.collect::<Vec<_>>().join(" "), delivered)
}

#[test]
fn rows_in_order_are_not_sorted() {
    let (rows, delivered) = delivered(&["a,d,9,1\nb,d,9,1\n", "c,d,9,2\n"], None);
    assert_eq!((&*rows, delivered.sorted), ("a1 b1 c2", false));
    assert_eq!(delivered.now, FleetTime(2_000_000));
}

#[test]
fn rows_out_of_order_are_sorted_by_arrival_across_files_with_ties_in_file_order() {
    let (rows, delivered) = delivered(&["a,d,0,2\nb,d,0,3\n", "c,d,0,2\nd,d,0,1\n"], None);
    assert_eq!((&*rows, delivered.sorted), ("d1 a2 c2 b3", true));
}

#[test]
fn rows_that_arrive_after_now_are_not_delivered() {
    let (rows, delivered) = delivered(&["a,d,0,3\nb,d,0,9\nc,d,0,5\n"], Some(5));
    assert_eq!((&*rows, delivered.after_now), ("a3 c5", 1));
}

#[test]
fn rows_without_an_arrival_come_last_at_now() {
    let (rows, without) = delivered(&["a,d,7,\nb,d,4,\n"], None);
    assert_eq!((&*rows, without.has_arrivals), ("a7 b7", false));
    assert_eq!(delivered(&["a,d,7,\nb,d,4,5\n"], None).0, "b5 a5");
}
