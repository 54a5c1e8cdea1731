//! Real lives, and how they are reported when there is no noise.

use dwellbench_simulator::Fleet;

use crate::support::{assert_about, assert_near, count, fleet, histories, percentile, rows, sent};

const STATES: &str = r#"
    [group.states]
    A = { lasts = { median = "1m", p99 = "10m" }, next = { B = 3, C = 1 } }
    B = { lasts = { median = "500ms" }, next = { A = 1 } }
    C = { lasts = { median = "2m", p99 = "1h", min = "1m", max = "5m" }, next = { A = 1 } }"#;

/// The seconds of every whole episode with this status.
fn lengths(fleet: &Fleet, status: &str) -> Vec<f64> {
    let of_device = |index| {
        let episodes: Vec<_> = fleet.episodes(index).skip(1).collect();
        assert!(episodes.windows(2).all(|pair| pair[0].status != pair[1].status));
        let pairs = episodes.windows(2).filter(|pair| pair[0].status == status);
        pairs
            .map(|pair| pair[1].started_at.since(pair[0].started_at).as_secs_f64())
            .collect::<Vec<_>>()
    };
    (0..fleet.devices()).flat_map(of_device).collect()
}

#[test]
fn episodes_follow_their_lengths_and_weights() {
    let fleet = fleet(&format!("fleet.duration = '1d'\n[[group]]{STATES}"));
    let [a, b, c] = ["A", "B", "C"].map(|status| lengths(&fleet, status));
    assert_near(percentile(a.clone(), 50), 60.0, 0.03);
    assert_near(percentile(a, 99), 600.0, 0.08);
    assert_near(b.len() as f64 / c.len() as f64, 3.0, 0.05);
    assert_near(percentile(b, 100), 0.5, 0.0);
    assert_near(percentile(c.clone(), 0), 60.0, 0.0);
    assert_near(percentile(c, 100), 300.0, 0.0);
}

#[test]
fn a_fleet_starts_with_its_long_run_mix_of_states() {
    let fleet = fleet(
        "fleet.devices = 4000\n[[group]]\nstates = { A.lasts.median = '9m', B.lasts.median = '1m' }",
    );
    let first: Vec<_> = (0..4000).filter_map(|index| fleet.episodes(index).next()).collect();
    assert_about(count(&first, |episode| episode.status == "B"), 400.0);
}

#[test]
fn reporting_on_change_shows_every_episode_as_it_starts() {
    let fleet = fleet(&format!("[[group]]\ninterval = 'unlimited'\non_change = true{STATES}"));
    for history in histories(&fleet) {
        let rows = sent(&history);
        assert!(rows.len() <= history.episodes().count());
        for episode in history.episodes().skip(1) {
            assert!(
                rows.iter()
                    .any(|row| row.true_time == episode.started_at && row.status == episode.status)
            );
        }
    }
}

#[test]
fn periodic_readings_keep_within_their_jitter() {
    let rows = rows(&fleet("fleet = { devices = 1, duration = '1d' }\n[[group]]\njitter = 0.2"));
    let gaps =
        || rows.windows(2).map(|pair| pair[1].true_time.since(pair[0].true_time).as_secs_f64());
    for (percent, seconds) in [(0, 8.0), (50, 10.0), (100, 12.0)] {
        assert_near(percentile(gaps(), percent), seconds, 0.01);
    }
    assert!(
        rows.iter().all(|row| row.timestamp == Some(row.true_time) && row.arrival == row.true_time)
    );
}

#[test]
fn values_follow_the_state_with_three_decimals() {
    let rows =
        rows(&fleet("[[group]]\nsensors.t = { levels.RUNNING = -60, spread = 2, ramp = 0 }"));
    let values =
        |status| rows.iter().filter(move |row| row.status == status).filter_map(|row| row.value);
    assert_near(percentile(values("IDLE"), 50), 20.0, 0.01);
    assert_near(percentile(values("RUNNING"), 50), -60.0, 0.01);
    assert_near(percentile(values("RUNNING"), 99) + 60.0, 2.0 * 2.326, 0.05);
    assert!(values("RUNNING").all(|value| format!("{value:.3}").parse() == Ok(value)));
}

#[test]
fn a_value_ramps_from_one_level_to_the_next() {
    let rows = rows(&fleet(
        "[[group]]\nstates = { A.lasts.median = '2m', B.lasts.median = '2m' }
        sensors.t = { level = 0, levels.B = 10, spread = 0, ramp = '1m' }",
    ));
    let between = count(&rows, |row| row.value > Some(0.0) && row.value < Some(10.0));
    assert_near(between as f64, rows.len() as f64 / 2.0, 0.05);
}

#[test]
fn groups_keep_their_shares_and_ids_lead_back_to_devices() {
    let fleet = fleet("group = [{ name = 'a', share = 70 }, { name = 'b', share = 30 }]");
    let groups: Vec<_> = (0..100).map(|index| fleet.group_of(index)).collect();
    assert!((6..=8).contains(&count(&groups[..10], |group| *group == 0)));
    assert!((69..=71).contains(&count(&groups, |group| *group == 0)));
    assert!((0..100).all(|index| fleet.index_of(&fleet.device_id(index)) == Some(index)));
    assert_eq!(fleet.device_id(0), "a-000000");
    for stranger in ["b-000000", "a-0", "a-000100", "b-000100", ""] {
        assert_eq!(fleet.index_of(stranger), None);
    }
}
