//! Streams and histories: their order, their agreement and their determinism.

use std::ops::Range;

use dwellbench_proto::{Batch, FleetTime, Span, pb};
use dwellbench_simulator::Fleet;
use xxhash_rust::xxh3::xxh3_64;

use crate::support::{Sent, counts, fleet, rows, shipped};

fn streamed(fleet: &Fleet, devices: Range<u32>, max_rows: usize) -> Vec<Sent> {
    let mut stream = fleet.stream(devices);
    let mut all = Vec::new();
    while stream.next_arrival().is_some() {
        let batch = stream.next_batch(FleetTime::MAX, max_rows);
        let batch = Batch::try_from(pb::Columns::from(batch)).expect("the batch is well formed");
        assert!((1..=max_rows).contains(&batch.len()));
        all.extend(batch.rows().zip(stream.true_times()).map(|(row, time)| Sent::new(&row, *time)));
    }
    all
}

#[test]
fn a_stream_is_the_histories_merged_by_arrival() {
    for (name, devices, duration) in [
        ("factory", 40, "2h"),
        ("reconnect-storm", 100, "1h"),
        ("smart-building", 30, "5h"),
        ("vehicle-fleet", 20, "4h"),
        ("million-devices", 3000, "5m"),
    ] {
        let fleet = shipped(name, 3, devices, duration);
        let mut merged = rows(&fleet);
        merged.sort_by_key(|row| row.arrival);
        assert!(
            merged.iter().all(|row| row.true_time <= row.arrival && row.arrival <= fleet.end())
        );
        assert!(streamed(&fleet, 0..devices, 777) == merged, "{name}");

        let mut stream = fleet.stream(0..devices);
        while !stream.next_batch(FleetTime::MAX, usize::MAX).is_empty() {}
        assert_eq!(stream.noise_counts(), counts(&fleet), "{name}");
    }
}

#[test]
fn rows_that_are_thousands_of_slices_late_keep_their_place() {
    // Heartbeats that no device sends still make the slices short.
    let fleet = fleet(
        r#"fleet = { devices = 20, duration = "1h" }
        noise.heartbeats = { every = "1ms", devices = 0 }
        noise.resends = { probability = 0.5, gap = { median = "20m", p99 = "1h" } }"#,
    );
    let mut merged = rows(&fleet);
    merged.sort_by_key(|row| row.arrival);
    assert!(streamed(&fleet, 0..20, 1000) == merged);
}

#[test]
fn a_device_is_the_same_in_any_fleet_and_any_part_of_one() {
    let small = streamed(&shipped("factory", 1, 10, "2h"), 7..8, 100);
    assert!(small.len() > 500);
    assert!(small == streamed(&shipped("factory", 1, 10_000, "2h"), 7..8, 4096));
    assert!(small != streamed(&shipped("factory", 2, 10, "2h"), 7..8, 4096));
}

#[test]
fn the_clock_promises_only_what_was_handed_out() {
    // A message is two rows that arrive together, so batches of three cut ties.
    let fleet = fleet("fleet.devices = 5\n[[group]]\nsensors = { a = {}, b = {} }");
    let arrivals: Vec<_> = streamed(&fleet, 0..5, 4096).iter().map(|row| row.arrival).collect();
    let mut stream = fleet.stream(0..5);
    let (mut until, mut handed_out) = (fleet.start(), 0);
    while stream.clock() < fleet.end() {
        until = until + Span::from_secs(3);
        let batch = stream.next_batch(until, 3);
        assert!(batch.rows().all(|row| row.arrival <= Some(until)));
        handed_out += batch.len();
        let next = arrivals.get(handed_out).copied();
        assert_eq!(stream.next_arrival(), next);
        assert_eq!(
            stream.clock(),
            next.map_or(fleet.end(), |next| FleetTime(next.0 - 1)).min(until)
        );
    }
    assert_eq!(handed_out, arrivals.len());
}

#[test]
fn a_stream_of_no_devices_is_finished() {
    let fleet = fleet("");
    let mut stream = fleet.stream(100..200);
    assert!(stream.next_batch(FleetTime::MAX, 10).is_empty());
    assert_eq!((stream.next_arrival(), stream.clock()), (None, fleet.end()));
}

#[test]
fn event_ids_are_distinct_uuids_that_name_the_sensor() {
    let rows = rows(&fleet("fleet.devices = 5\n[[group]]\nsensors = { a = {}, b = {} }"));
    for row in &rows {
        let (uuid, sensor) = row.event_id.split_once('/').unwrap();
        assert_eq!(sensor, row.sensor);
        assert_eq!(uuid.split('-').map(str::len).collect::<Vec<_>>(), [8, 4, 4, 4, 12]);
        assert!(uuid.chars().all(|c| "0123456789abcdef-".contains(c)));
        assert!(&uuid[14..15] == "4" && "89ab".contains(&uuid[19..20]));
    }
    let ids: std::collections::HashSet<_> = rows.iter().map(|row| &row.event_id).collect();
    assert_eq!(ids.len(), rows.len());
}

/// Stored results name only a scenario and a seed, so a change here breaks their comparison.
#[test]
fn the_same_seed_gives_the_same_rows_in_every_release() {
    let digests = ["factory", "bench"].map(|name| {
        let rows = streamed(&shipped(name, 1, 30, "1h"), 0..30, 4096);
        xxh3_64(format!("{rows:?}").as_bytes())
    });
    assert_eq!(digests, [6_708_053_290_280_771_260, 8_136_195_391_901_894_828]);
}
