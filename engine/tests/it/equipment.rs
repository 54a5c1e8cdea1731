//! Worked examples of the rules for watching equipment, with their default settings.

use dwellbench_engine::{Namespace, Pages};
use dwellbench_proto::{Batch, Equipment, Layer, Pipeline, Retention, Span, pb};
use futures::TryStreamExt;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::support::{SECOND, columns, envelope, row};

struct Plant(Namespace);

async fn all<Page>(pages: Result<Pages<Page>, dwellbench_engine::Error>) -> Vec<Page> {
    pages.expect("a valid query").try_collect().await.expect("every page")
}

fn reading(device: &str, second: i64, value: f64) -> pb::Row {
    pb::Row { sensor: "t".to_owned(), value: Some(value), ..row(device, second, "") }
}

fn arriving(second: i64, row: pb::Row) -> pb::Row {
    pb::Row { arrival_us: Some(second * SECOND), ..row }
}

impl Plant {
    /// The device `a` is critical above 80.
    async fn new(retention: Retention) -> Self {
        let alert_statuses = vec!["fault".to_owned()];
        let equipment =
            Some(Equipment { alert_statuses, flapping_above: 3, ..Equipment::default() });
        let pipeline = Pipeline { equipment, retention, ..Pipeline::default() };
        let plant = Self(Namespace::start(pipeline, 2).expect("sound settings"));
        plant.set_critical(80.0).await;
        plant
    }

    async fn set_critical(&self, critical: f64) {
        let limits = pb::Thresholds { warning: None, critical: Some(critical) };
        let thresholds = [(String::new(), limits)].into();
        let devices =
            vec![pb::DeviceInfo { device_id: "a".into(), thresholds, ..Default::default() }];
        let change = pb::SetDevicesRequest { devices, ..Default::default() };
        self.0.set_devices(change).await.expect("a sound table");
    }

    async fn send_as(&self, producer: &str, rows: &[pb::Row], clock: i64) {
        let batch = Batch::try_from(columns(rows)).expect("a valid batch");
        let receipt = self.0.ingest(&envelope(producer, 0, clock), batch).await;
        receipt.expect("room").ack().await.expect("an ack");
    }

    async fn send(&self, rows: &[pb::Row], clock: i64) {
        self.send_as("", rows, clock).await;
    }

    /// The seconds at which each fired, and since which it held.
    async fn alerts(&self, kind: pb::AlertKind) -> Vec<(i64, i64)> {
        let pages = all(self.0.alerts(pb::AlertsRequest::default())).await;
        let alerts = pages.into_iter().flat_map(|page| page.rows).filter(|a| a.kind() == kind);
        alerts.map(|alert| (alert.at_us / SECOND, alert.since_us / SECOND)).collect()
    }
}

async fn plant() -> Plant {
    Plant::new(Retention::default()).await
}

#[tokio::test]
async fn a_level_weighs_its_bins_by_their_counts() {
    let plant = plant().await;
    let mut rows = vec![reading("a", 0, 500.0), reading("a", 60, 160.0)];
    rows.extend((120..129).map(|second| reading("a", second, 60.0)));
    plant.send(&rows, 300).await;
    let level = &all(plant.0.levels(pb::WindowRequest::default())).await[0].rows[0];
    assert_eq!((level.count, level.mean, level.level()), (10, 70.0, pb::Level::Normal));
}

#[tokio::test]
async fn a_critical_alert_is_armed_again_by_a_cool_bin_and_not_by_a_gap() {
    let plant = plant().await;
    let values = [(0, 90.0), (60, 90.0), (600, 90.0), (660, 80.0), (720, 80.1)];
    plant.send(&values.map(|(second, value)| reading("a", second, value)), 809).await;
    assert_eq!(plant.alerts(pb::AlertKind::Critical).await, [(90, 0)]);
    plant.send(&[], 810).await;
    assert_eq!(plant.alerts(pb::AlertKind::Critical).await, [(90, 0), (810, 720)]);
}

#[tokio::test]
async fn a_late_bin_gets_its_grace_unless_a_later_one_has_closed() {
    let plant = plant().await;
    let late = [
        (1000, 60, 10.0),
        (1030, 61, 170.0),
        (1031, 62, -900.0),
        (2000, 0, 10.0),
        (2100, 120, 90.0),
    ];
    plant
        .send(&late.map(|(at, second, value)| arriving(at, reading("a", second, value))), 3000)
        .await;
    assert_eq!(plant.alerts(pb::AlertKind::Critical).await, [(1030, 60)]);
}

#[tokio::test]
async fn a_changed_threshold_decides_the_bins_that_close_after_it() {
    let plant = plant().await;
    plant.send(&[reading("a", 0, 70.0), reading("a", 60, 70.0)], 100).await;
    plant.set_critical(65.0).await;
    plant.send(&[], 200).await;
    assert_eq!(plant.alerts(pb::AlertKind::Critical).await, [(150, 60)]);
}

#[tokio::test]
async fn a_change_that_a_late_row_moves_is_not_told_twice() {
    let plant = plant().await;
    let late = arriving(500, row("a", 190, "FAULT"));
    plant.send(&[row("a", 0, "ON"), row("a", 200, "FAULT"), late, row("b", 0, "FAULT")], 550).await;
    assert_eq!(plant.alerts(pb::AlertKind::Status).await, [(320, 200)]);
}

#[tokio::test]
async fn flapping_is_told_once_until_a_row_finds_the_device_calm() {
    let plant = plant().await;
    let burst =
        |from: i64| (from..).zip(["ON", "OFF"].repeat(4)).map(|(at, status)| row("a", at, status));
    plant.send(&burst(1000).chain(burst(5000)).collect::<Vec<_>>(), 6000).await;
    assert_eq!(plant.alerts(pb::AlertKind::Flapping).await, [(1004, 404), (5004, 4404)]);
}

#[tokio::test]
async fn silence_follows_heartbeats_and_the_clock_of_the_own_producer() {
    let plant = plant().await;
    plant.send_as("own", &[row("a", 0, "ON"), row("a", 500, "HEARTBEAT")], 1100).await;
    plant.send_as("other", &[], 9000).await;
    assert_eq!(plant.alerts(pb::AlertKind::Silent).await, []);
    plant.send_as("own", &[], 9000).await;
    assert_eq!(plant.alerts(pb::AlertKind::Silent).await, [(1100, 500)]);
}

#[tokio::test]
async fn a_digest_comes_only_when_something_is_critical() {
    let plant = plant().await;
    plant
        .send(&[reading("a", 850, 90.0), reading("a", 1750, 20.0), reading("a", 2700, 90.0)], 9000)
        .await;
    let digests = all(plant.0.digests(pb::AlertsRequest::default())).await;
    let instants: Vec<_> = digests.iter().map(|digest| digest.at_us / SECOND).collect();
    assert_eq!(instants, [900, 2700]);
}

#[tokio::test]
async fn pure_noise_gives_about_as_many_outliers_as_expected_by_chance() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut normal = || {
        let (radius, turn): (f64, f64) = (random.random(), random.random());
        100.0 * (-2.0 * radius.ln()).sqrt() * (turn * std::f64::consts::TAU).cos()
    };
    for (values, above) in [(8, 2.0), (60, 3.0), (300, 3.0)] {
        let plant = plant().await;
        for second in 0..values {
            let rows: Vec<_> =
                (0..1000).map(|n| reading(&n.to_string(), second, normal())).collect();
            plant.send(&rows, second).await;
        }
        let request = pb::OutliersRequest { above: Some(above), ..Default::default() };
        let pages = all(plant.0.outliers(request)).await;
        let found = pages.iter().map(|page| page.rows.len()).sum::<usize>() as f64;
        let expected: f64 = pages.iter().map(|page| page.expected_by_chance).sum();
        assert!((found - expected).abs() < 3.0 * expected.sqrt(), "{found}, {expected}");
    }
}

#[tokio::test]
async fn a_watch_stops_growing_once_its_retention_has_passed() {
    let plant = Plant::new(Retention::of(Span::from_hours(1))).await;
    let mut sizes = Vec::new();
    for hour in 0..60 {
        let minute = |minute: i64| pb::Row {
            status: ["ON", "FAULT"][usize::from(minute % 10 < 5)].to_owned(),
            ..reading("a", (hour * 60 + minute) * 60, 90.0)
        };
        plant.send(&(0..60).map(minute).collect::<Vec<_>>(), hour * 3600 + 3599).await;
        sizes.push(plant.0.stats().await.unwrap().layer(Layer::Alerts).unwrap().state_bytes);
    }
    assert!(sizes[59] <= *sizes[..12].iter().max().unwrap() * 5 / 4, "{sizes:?}");
    assert!(plant.alerts(pb::AlertKind::Status).await.len() <= 12);
}
