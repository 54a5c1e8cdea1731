//! Overheating and deaths change what they should, and no other row.

use dwellbench_simulator::{Fleet, IncidentKind};

use crate::scenario::Scenario;
use crate::support::{assert_about, fleet, histories, sent};

const FLEET: &str = r#"
fleet = { devices = 40, duration = "4h" }
noise = { heartbeats = {}, flaps = {}, clocks = {}, delay = {} }
[[group]]
interval = "30s"
sensors = { temperature = {}, pressure = {} }
"#;

fn with(table: &str) -> Fleet {
    fleet(&format!("{FLEET}{table}"))
}

#[test]
fn overheating_raises_one_sensor_along_its_ramps() {
    let hot = with(r#"overheating = { every = "1h", lasts.median = "20m", rise = 30 }"#);
    let mut incidents = 0;
    for (index, (plain, heated)) in (0..).zip(histories(&with("")).zip(histories(&hot))) {
        let truth = hot.incidents(index);
        assert!(truth.iter().all(|one| one.kind == IncidentKind::Overheating("temperature")));
        assert_eq!(plain.len(), heated.len());
        incidents += truth.len() as u64;
        for (plain, mut heated) in sent(&plain).into_iter().zip(sent(&heated)) {
            let at = plain.true_time;
            let during = truth.iter().map(|one| &one.during).find(|during| during.contains(&at));
            let rise = during.filter(|_| plain.sensor == "temperature").map_or(0.0, |during| {
                let from_edge = at.since(during.start).min(during.end.since(at));
                30.0 * (from_edge.as_secs_f64() / 120.0).min(1.0)
            });
            let found = heated.value.unwrap_or(0.0) - plain.value.unwrap_or(0.0);
            assert!((found - rise).abs() < 0.002, "{found} is not {rise}");
            heated.value = plain.value;
            assert_eq!(heated, plain);
        }
    }
    assert_about(incidents, 40.0 * 3.0);
}

#[test]
fn a_dead_device_makes_no_message_until_it_is_repaired() {
    let mortal = with(r#"deaths = { every = "3h", lasts.median = "1h" }"#);
    let mut deaths = 0;
    for (index, (plain, dying)) in (0..).zip(histories(&with("")).zip(histories(&mortal))) {
        let truth = mortal.incidents(index);
        deaths += truth.len() as u64;
        let made = |rows: Vec<crate::support::Sent>| {
            let mut ids: Vec<_> = rows.into_iter().map(|row| row.event_id).collect();
            ids.sort();
            ids
        };
        let mut alive = sent(&plain);
        alive.retain(|row| !truth.iter().any(|death| death.during.contains(&row.true_time)));
        assert_eq!(made(sent(&dying)), made(alive));
    }
    assert_about(deaths, 40.0);
}

#[test]
fn an_unlimited_death_is_the_last() {
    let mortal = with(r#"deaths = { every = "1m", lasts.median = "unlimited" }"#);
    assert!((0..40).all(|index| mortal.incidents(index).len() == 1));
    assert!(histories(&mortal).all(|history| history.len() < 100));
}

#[test]
fn overheating_of_a_sensor_that_the_group_lacks_is_refused() {
    let text = format!("{FLEET}overheating.sensor = \"oil\"");
    let error = toml::from_str::<Scenario>(&text).unwrap().fleet().unwrap_err().to_string();
    assert!(error.starts_with("group[0].overheating.sensor: the group has no sensor"), "{error}");
}
