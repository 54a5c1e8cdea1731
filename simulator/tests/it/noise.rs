//! Each noise that needs no outage, against its settings.

use std::collections::{HashMap, HashSet};

use dwellbench_proto::FleetTime;
use dwellbench_simulator::Fleet;

use crate::support::{
    Sent, assert_about, assert_near, count, counts, fleet, histories, percentile, rows, sent,
};

/// Of the fleet that [`noisy`] makes.
const READINGS: f64 = 72_000.0;

/// 200 devices that read every 10 s for an hour.
fn noisy(noise: &str) -> Fleet {
    fleet(&format!("fleet.devices = 200\n[noise]\n{noise}"))
}

#[test]
fn remarks_come_at_their_rates_and_are_counted() {
    type Fits = fn(&Sent) -> bool;
    let plain: HashSet<_> = rows(&noisy("")).into_iter().map(|row| row.event_id).collect();
    let kinds: [(&str, Fits); 5] = [
        ("repeats", |row| {
            row.kind == "telemetry" && row.status != "HEARTBEAT" && row.value.is_some()
        }),
        ("heartbeats", |row| row.status == "HEARTBEAT" && row.value.is_none()),
        ("calibrations", |row| row.kind == "calibration"),
        ("alarms", |row| row.kind == "alarm"),
        ("unknown_kinds", |row| row.kind == "diagnostic"),
    ];
    for (name, fits) in kinds {
        let fleet = noisy(&format!("{name} = {{ every = '2m', devices = 1 }}"));
        let found = count(&rows(&fleet), |row| fits(row) && !plain.contains(&row.event_id));
        assert_about(found, 6000.0);
        assert_eq!(counts(&fleet).get(name), Some(found));
    }
    let repeaters: Vec<_> = histories(&noisy("repeats.devices = 0.25")).collect();
    assert_about(count(&repeaters, |history| history.noise_counts().repeats > 0), 50.0);
}

#[test]
fn each_flaw_of_a_dirty_row_has_its_own_chance() {
    let fleet = noisy(
        "dirty_rows = { case = 0.05, padding = 0.04, empty_event_id = 0.03, empty_device_id = 0.02, missing_timestamp = 0.01 }",
    );
    let rows = rows(&fleet);
    let flaws = [
        count(&rows, |row| row.kind == "TELEMETRY" && row.status == row.status.to_lowercase()),
        count(&rows, |row| row.kind == " telemetry " && row.status.ends_with(' ')),
        count(&rows, |row| row.event_id.is_empty()),
        count(&rows, |row| row.device_id.is_empty()),
        count(&rows, |row| row.timestamp.is_none()),
    ];
    for (found, chance) in flaws.into_iter().zip([0.05, 0.04, 0.03, 0.02, 0.01]) {
        assert_about(found, READINGS * chance);
    }
    assert_eq!(counts(&fleet).dirty_rows, flaws.iter().sum::<u64>());
}

#[test]
fn resends_repeat_a_reading_after_their_gap() {
    let fleet = noisy(
        "resends = { probability = 0.1, again = 0.5, max_copies = 3, new_timestamp = 0.25, gap = { median = '2s', p99 = '20s' } }",
    );
    let rows = rows(&fleet);
    let mut by_id: HashMap<_, Vec<_>> = HashMap::new();
    for row in &rows {
        by_id.entry(&row.event_id).or_default().push(row);
    }
    let resent: Vec<_> = by_id.values().filter(|copies| copies.len() > 1).collect();
    assert_about(resent.len() as u64, READINGS * 0.1);
    assert_about(count(&resent, |copies| copies.len() == 4), READINGS * 0.1 * 0.25);
    assert_about(
        count(&resent, |copies| copies[1].timestamp == Some(copies[1].arrival)),
        READINGS * 0.025,
    );
    assert_near(percentile(resent.iter().map(|copies| copies[1].lateness()), 50), 2.0, 0.06);
    assert!(
        resent.iter().all(|copies| (copies[0].true_time, copies[0].value)
            == (copies[1].true_time, copies[1].value))
    );
    assert_eq!(counts(&fleet).resends, (rows.len() - by_id.len()) as u64);
}

#[test]
fn each_shape_of_flap_misreports_for_as_long_as_it_should() {
    let never = "every = 'unlimited'\nburst_every = 'unlimited'\nsustained_every = 'unlimited'";
    for (key, misreports) in [("every", 1.0), ("burst_every", 6.0), ("sustained_every", 3.0)] {
        let rates = format!("\n{never}")
            .replace(&format!("\n{key} = 'unlimited'"), &format!("\n{key} = '20m'"));
        let fleet = noisy(&format!(
            "[noise.flaps]\nnoisy_devices = 0\nburst_lasts.median = '55s'\nsustained_lasts.median = '55s'{rates}"
        ));
        let counts = counts(&fleet);
        assert_about(counts.flaps, 600.0);
        assert_near(counts.misreports as f64 / counts.flaps as f64, misreports, 0.05);
    }
}

#[test]
fn a_row_is_misreported_exactly_when_its_status_is_not_the_true_one() {
    for on_change in [false, true] {
        let fleet =
            fleet(&format!("group = [{{ on_change = {on_change} }}]\nnoise.flaps.every = '5m'"));
        let mut misreports = 0;
        for history in histories(&fleet) {
            let episodes: Vec<_> = history.episodes().collect();
            for (n, row) in history.rows().enumerate() {
                let truth = history.truth(n);
                let episode =
                    episodes.iter().rfind(|episode| episode.started_at <= truth.true_time);
                assert_eq!(truth.misreported, row.status != episode.unwrap().status);
                misreports += u64::from(truth.misreported);
            }
        }
        assert!(misreports > 500);
        assert_eq!(counts(&fleet).misreports, misreports);
    }
}

#[test]
fn a_device_that_reports_on_change_reports_both_edges_of_a_flap() {
    let rows = rows(&fleet(
        "[[group]]\ninterval = 'unlimited'\non_change = true
        states = { A.lasts.median = 'unlimited', B.lasts.median = '1s' }
        [noise.flaps]\nevery = '5m'\nburst_every = 'unlimited'\nsustained_every = 'unlimited'
        flip_lasts.median = '500ms'",
    ));
    let flips = rows.windows(2).filter(|pair| pair[0].status == "B");
    let lengths: Vec<_> =
        flips.map(|pair| pair[1].true_time.since(pair[0].true_time).as_secs_f64()).collect();
    assert!(lengths.len() > 500);
    assert_near(percentile(lengths, 50), 0.5, 0.0);
}

#[test]
fn a_few_devices_make_most_flaps() {
    let fleet = fleet("fleet.devices = 1000\nnoise.flaps.every = '15m'");
    let flaps: Vec<_> = histories(&fleet).map(|history| history.noise_counts().flaps).collect();
    assert_about(count(&flaps, |flaps| *flaps > 10), 100.0);
    let of_the_noisy: u64 = flaps.iter().filter(|flaps| **flaps > 10).sum();
    assert_near(of_the_noisy as f64 / flaps.iter().sum::<u64>() as f64, 0.84, 0.08);
}

#[test]
fn a_clock_drifts_until_it_steps_at_a_resync() {
    let fleet = noisy("clocks = { drift_ppm = 1000, resync_every = '10m', unsynchronised = 0 }");
    let errors: Vec<_> = rows(&fleet).iter().map(Sent::clock_error).collect();
    assert_near(percentile(errors.clone(), 0), -0.6, 0.08);
    assert_near(percentile(errors, 100), 0.6, 0.08);
    assert_near(counts(&fleet).clock_steps as f64, 1200.0, 0.01);
}

#[test]
fn unsynchronised_clocks_keep_an_offset() {
    let fleet = noisy(
        "clocks = { drift_ppm = 0, unsynchronised = 0.5, max_behind = '30s', max_ahead = '10s' }",
    );
    let offsets: Vec<_> =
        histories(&fleet).map(|history| sent(&history)[9].clock_error()).collect();
    assert!(offsets.iter().all(|offset| (-30.0..=10.0).contains(offset)));
    assert_about(count(&offsets, |offset| *offset < 0.0), 75.0);
    assert_about(count(&offsets, |offset| *offset > 0.0), 25.0);
}

#[test]
fn broken_clocks_show_1970_or_the_future() {
    let fleet =
        noisy("broken_clocks = { devices = 1, every = '9m', lasts.median = '1m', future = 0.25 }");
    let rows = rows(&fleet);
    let ahead = count(&rows, |row| row.clock_error() > 3e8);
    let reset = count(&rows, |row| row.timestamp < Some(FleetTime(60_000_000)));
    assert_near(ahead as f64, READINGS * 0.025, 0.2);
    assert_near(reset as f64, READINGS * 0.075, 0.15);
    assert_eq!(counts(&fleet).broken_timestamps, ahead + reset);
}

#[test]
fn delay_has_its_percentiles_and_keeps_the_order() {
    let delayed = rows(&noisy("delay = {}"));
    assert_near(percentile(delayed.iter().map(Sent::lateness), 50), 0.107, 0.02);
    assert_near(percentile(delayed.iter().map(Sent::lateness), 99), 0.306, 0.03);
    let slow = noisy("delay.lasts = { median = '5s', p99 = '1m' }");
    assert!(histories(&slow).all(|history| sent(&history).is_sorted_by_key(|row| row.true_time)));
}

#[test]
fn reordered_rows_are_overtaken() {
    let rows = rows(&noisy("reordering = { probability = 0.02, lasts.median = '15s' }"));
    let pairs: Vec<_> =
        rows.windows(2).filter(|pair| pair[0].device_id == pair[1].device_id).collect();
    assert_about(count(&pairs, |pair| pair[1].true_time < pair[0].true_time), READINGS * 0.02);
}

#[test]
fn lost_rows_never_arrive() {
    let fleet = noisy("loss.probability = 0.05");
    let lost = (rows(&noisy("")).len() - rows(&fleet).len()) as u64;
    assert_about(lost, READINGS * 0.05);
    assert_eq!(counts(&fleet).lost_rows, lost);
}

#[test]
fn counter_ids_restart_at_a_reboot() {
    let fleet = noisy("counter_ids.reboot_every = '20m'");
    let ids: Vec<u32> = rows(&fleet).iter().map(|row| row.event_id.parse().unwrap()).collect();
    assert!(ids.windows(2).all(|pair| pair[1] == 1 || pair[1] == pair[0] + 1));
    assert_about(count(&ids, |id| *id == 1) - 200, 600.0);
    assert_about(counts(&fleet).reboots, 600.0);
}

#[test]
fn switching_on_a_noise_leaves_the_other_rows_as_they_were() {
    let others =
        "flaps = {}\nclocks = {}\nloss = {}\ndirty_rows = {}\nreordering = {}\nalarms = {}";
    let before = rows(&noisy(others));
    for added in ["heartbeats = {}", "repeats = {}", "resends = {}"] {
        let after = rows(&noisy(&format!("{others}\n{added}")));
        assert!(after.len() > before.len());
        let mut rest = after.iter();
        assert!(before.iter().all(|row| rest.any(|other| other == row)), "{added}");
    }
    assert!(before == rows(&noisy(&format!("{others}\nresends.enabled = false"))));
}
