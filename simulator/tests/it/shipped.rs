//! The shipped scenarios keep the promises of their descriptions.

use std::collections::HashSet;

use dwellbench_proto::Span;

use crate::scenario::Scenario;
use crate::support::{assert_near, count, counts, histories, rows, shipped};

#[test]
fn every_scenario_is_sound_and_reads_back_as_it_is_written() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../scenarios")).unwrap();
    for file in files.map(|file| file.unwrap().path()) {
        let scenario = Scenario::shipped(file.file_stem().unwrap().to_str().unwrap()).unwrap();
        scenario.fleet().unwrap();
        assert_eq!(toml::from_str(&toml::to_string(&scenario).unwrap()), Ok(scenario));
    }
}

#[test]
fn two_hours_of_factory_have_every_noise_and_short_faults() {
    for seed in 1..=8 {
        let fleet = shipped("factory", seed, 200, "2h");
        let absent: Vec<_> = counts(&fleet).iter().filter(|(_, count)| *count == 0).collect();
        // Only the rare long outage is too much for a buffer.
        assert!(
            absent.iter().all(|(name, _)| ["overflowed_rows", "expired_rows"].contains(name)),
            "{seed}: {absent:?}"
        );
        assert!(histories(&fleet).any(|history| {
            history.rows().any(|row| row.timestamp > Some(fleet.end() + Span::from_hours(1)))
        }));
        let has_short_fault = |index| {
            let episodes: Vec<_> = fleet.episodes(index).skip(1).collect();
            episodes.windows(2).any(|pair| {
                pair[0].status == "FAULT"
                    && pair[1].started_at < pair[0].started_at + Span::from_mins(2)
            })
        };
        assert!((0..200).any(has_short_fault));
    }
}

#[test]
fn bench_has_its_shares_of_resends_and_heartbeats() {
    let fleet = shipped("bench", 1, 60, "3h");
    let rows = rows(&fleet);
    let total = rows.len() as f64;
    assert_near(total / 60.0 * 5000.0, 11e6, 0.03);
    let distinct: HashSet<_> = rows.iter().map(|row| &row.event_id).collect();
    assert_near(1.0 - distinct.len() as f64 / total, 0.02, 0.1);
    assert_near(count(&rows, |row| row.status == "HEARTBEAT") as f64 / total, 0.01, 0.05);
    assert!(rows.iter().all(|row| row.value.is_some() || row.status == "HEARTBEAT"));
}

#[test]
fn clean_episodes_outlast_the_dwell_by_two_reports() {
    let fleet = shipped("clean", 1, 200, "8h");
    for index in 0..200 {
        let starts: Vec<_> = fleet.episodes(index).map(|episode| episode.started_at).collect();
        assert!(starts.windows(2).all(|pair| pair[1].since(pair[0]) > Span::from_secs(120 + 21)));
    }
}

#[test]
fn the_estimated_rate_is_close_to_the_real_one() {
    for (name, devices, duration) in [
        ("long-outage", 200, "14h"),
        ("smart-building", 100, "8h"),
        ("million-devices", 20_000, "1h"),
    ] {
        let fleet = shipped(name, 1, devices, duration);
        let rows: usize = histories(&fleet).map(|history| history.len()).sum();
        let seconds = fleet.end().since(fleet.start()).as_secs_f64();
        assert_near(fleet.rows_per_second(), rows as f64 / seconds, 0.03);
    }
}
