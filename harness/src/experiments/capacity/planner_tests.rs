use dwellbench_record::{GaveWay, Search};

use super::*;

const HOURS_6: Span = Span::from_hours(6);

/// 5,000 devices with a row every 5 s take 100 kB each. One shard takes 1 M/s, and two 1.5 M/s.
fn measured() -> Capacity {
    let fill = |devices| Fill {
        devices,
        duration: HOURS_6,
        rows: 4320 * u64::from(devices),
        wall_s: 4320.0 * f64::from(devices) / 1e6,
        resident_bytes: Some(100_000 * u64::from(devices)),
        ..Fill::default()
    };
    let search = |shards, rate| Search {
        shards: Some(shards),
        last_pass: Some(rate),
        confirmed: true,
        gave_way: Some(GaveWay::Backlog),
        ..Search::default()
    };
    Capacity {
        target: "grpc://plant:1".to_owned(),
        devices: 5000,
        lookback: HOURS_6,
        fills: vec![fill(500), fill(5000)],
        searches: vec![search(1, 1e6), search(2, 1.5e6)],
        ..Capacity::default()
    }
}

fn question(devices: u64) -> Question {
    Question {
        devices,
        outage: Span::from_hours(4),
        outage_share: 1.0 / 3.0,
        headroom: 0.3,
        message_bytes: 200,
        hot: Span::from_hours(7 * 24),
        retention: Span::from_hours(30 * 24),
        node_bytes: Some(128_000_000_000),
    }
}

struct Answer(Vec<Estimate>);

impl Answer {
    fn to(question: Question, measured: &Capacity) -> Self {
        Self(plan(question, measured, &Settings::default()).unwrap().estimates)
    }

    fn get(&self, name: &str) -> Option<&Estimate> {
        self.0.iter().find(|estimate| estimate.name == name)
    }

    #[track_caller]
    fn shows(&self, expected: &[(&str, &str)]) {
        for (name, shown) in expected {
            assert_eq!(self.get(name).map(|found| &*found.shown), Some(*shown), "{name}");
        }
    }
}

#[test]
fn half_a_million_devices_get_the_figures_worked_out_on_paper() {
    let answer = Answer::to(question(500_000), &measured());
    // A buffer keeps 2 h, or 1,440 rows, and gains 19.8 rows a second on its device.
    answer.shows(&[
        ("steady_per_s", "100 k/s"),
        ("peak_per_s", "3.40 M/s"),
        ("storm_rows", "240,000,000"),
        ("memory_bytes", "50.0 GB"),
        ("nodes", "1"),
        ("shards", "1"),
        ("drain_s", "4m27s"),
        ("nodes_at_peak", "3"),
        ("day_bytes", "1.73 TB"),
        ("hot_bytes", "12.1 TB"),
        ("total_bytes", "51.8 TB"),
        ("kafka_partitions", "89"),
        ("throughput_units", "4 × 33"),
        // 6 h of rows at 100 k/s, with 900 k/s to spare.
        ("recover_s", "40m"),
        ("fabric_size", "F16"),
    ]);
    assert!((130.0..=131.0).contains(&answer.get("throughput_units").unwrap().value));
    assert!(answer.0.iter().all(|estimate| estimate.basis != Basis::Measured));
    for name in ["shards", "nodes", "memory_bytes"] {
        assert!(answer.get(name).unwrap().method.contains("grpc://plant:1"));
    }
}

#[test]
fn a_storm_drains_at_the_rate_of_the_fill_if_that_is_above_the_last_pass() {
    let mut measured = measured();
    measured.fills.iter_mut().for_each(|fill| fill.wall_s /= 1.3);
    // 240 M rows, with 1.2 M/s to spare.
    Answer::to(question(500_000), &measured).shows(&[("drain_s", "3m20s"), ("recover_s", "40m")]);

    // A fill of a moment shows only a burst.
    measured.fills.iter_mut().for_each(|fill| fill.wall_s = 0.1);
    Answer::to(question(500_000), &measured).shows(&[("drain_s", "4m27s")]);
}

#[test]
fn a_hundred_million_devices_need_nodes_for_memory_or_for_rate_whichever_is_more() {
    let answer = Answer::to(question(100_000_000), &measured());
    answer.shows(&[("memory_bytes", "10.0 TB"), ("nodes", "102"), ("shards", "102")]);
    let roomy = Question { node_bytes: None, ..question(100_000_000) };
    Answer::to(roomy, &measured()).shows(&[("nodes", "18"), ("shards", "36")]);
}

#[test]
fn only_the_fleet_that_was_tried_has_measured_figures() {
    let answer = Answer::to(question(5000), &measured());
    let seen = answer.0.iter().filter(|estimate| estimate.basis == Basis::Measured);
    let names: Vec<_> = seen.map(|estimate| &estimate.name).collect();
    assert_eq!(names, ["steady_per_s", "memory_bytes", "nodes", "shards"]);
}

#[test]
fn what_a_target_does_not_tell_is_left_out() {
    let mut measured = measured();
    measured.fills.iter_mut().for_each(|fill| fill.resident_bytes = None);
    measured.searches.iter_mut().for_each(|search| search.shards = None);
    let answer = Answer::to(question(500_000), &measured);
    assert!(answer.get("memory_bytes").is_none() && answer.get("shards").is_none());
    answer.shows(&[("nodes", "1")]);
    measured.searches.clear();
    assert!(Answer::to(question(500_000), &measured).get("nodes").is_none());
}

#[test]
fn nodes_hold_the_views_for_the_retention_and_each_has_a_partition() {
    let mut measured = measured();
    measured.fills.iter_mut().for_each(|fill| fill.view_bytes = Some(1));
    measured.searches.iter_mut().for_each(|search| search.shards = None);
    measured.growth.view_bytes_per_device_day = Some(200_000.0);
    let steady = Question { outage: Span::ZERO, ..question(2_000_000) };
    // 200 GB, and 400 GB for each of 29.75 further days.
    Answer::to(steady, &measured).shows(&[
        ("retained_memory_bytes", "12.1 TB"),
        ("nodes", "123"),
        ("kafka_partitions", "123"),
    ]);
    let brief = Question { retention: Span::from_hours(30), ..steady };
    Answer::to(brief, &measured).shows(&[("retained_memory_bytes", "600 GB"), ("nodes", "7")]);
}

#[test]
fn a_dashboard_takes_its_share_of_the_nodes_or_is_said_to_be_left_out() {
    let (mut measured, question) = (measured(), Question { node_bytes: None, ..question(500_000) });
    let settings = toml::from_str("dashboard = { viewers = 10, refresh = '5s' }").unwrap();
    assert!(plan(question, &measured, &settings).unwrap().asked.ends_with("queries are left out"));
    measured.growth.refresh_us = vec![(500, 3000.0), (5000, 21_000.0)];
    let needed = plan(question, &measured, &settings).unwrap();
    assert!(needed.asked.ends_with("headroom"));
    // Two refreshes a second of 2 s each keep four nodes busy, and the rows a tenth of one.
    Answer(needed.estimates).shows(&[("nodes", "6"), ("tile_p99_s", "1.06 s")]);
}
