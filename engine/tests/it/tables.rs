//! Tables, failures, replays, views that are added later, and restarts.

use std::path::Path;
use std::time::Duration;

use dwellbench_engine::{Error, Server, ServerOptions};
use dwellbench_proto::pb::{self, equipment_client::EquipmentClient, tables_client::TablesClient};
use dwellbench_proto::{Fate, Pipeline, Span, TableRows};
use futures::TryStreamExt;
use prost::Message;
use tempfile::TempDir;
use tonic::codegen::http;
use tonic::transport::Channel;
use tonic::{Code, Status};

use crate::support::{Engine, SECOND, row};

impl Engine {
    /// Waits for an engine that is stopping to let go of the folder.
    async fn durable(folder: &Path, shards: usize) -> Self {
        let server = loop {
            match Server::open(&ServerOptions { shards }, Some(folder)) {
                Err(Error::FolderInUse(_)) => tokio::task::yield_now().await,
                opened => break opened.expect("a sound folder"),
            }
        };
        let (stop, stopped) = tokio::sync::oneshot::channel();
        let serve = |listener| server.serve(listener, async { stopped.await.unwrap_or(()) });
        Self { stop: Some(stop), ..Self::served_by(serve).await }
    }

    fn stop(self) {
        drop(self.stop);
    }

    fn tables(&self) -> TablesClient<Channel> {
        TablesClient::new(self.endpoint.connect_lazy())
    }

    fn equipment(&self) -> EquipmentClient<Channel> {
        EquipmentClient::new(self.endpoint.connect_lazy())
    }

    async fn pages(&self, request: pb::ReadRequest) -> Result<Vec<TableRows>, Status> {
        let pages = self.tables().read(request).await?.into_inner();
        pages.map_ok(|page| TableRows::try_from(page).expect("a sound page")).try_collect().await
    }

    /// Each row's status, the second of its arrival, and its fate.
    async fn read(&self, table: &str) -> Vec<String> {
        let pages = self.pages(reading(table)).await.expect("a table");
        let rows = pages.iter().flat_map(TableRows::iter);
        rows.map(|(row, fate)| {
            format!("{} {} {}", row.status, row.arrival.map_or(0, |at| at.0 / SECOND), fate.name())
        })
        .collect()
    }

    async fn bins(&mut self) -> Result<Vec<pb::Bin>, Status> {
        let pages = self.client.rollup(pb::Selection::default()).await?.into_inner();
        let mut bins = pages.map_ok(|page| page.rows).try_concat().await?;
        bins.sort_by(|a, b| a.device_id.cmp(&b.device_id));
        Ok(bins)
    }
}

fn reading(table: &str) -> pb::ReadRequest {
    pb::ReadRequest { table: table.to_owned(), ..Default::default() }
}

fn holding_raw() -> pb::Pipeline {
    let retention = pb::Retention { raw_us: Some(i64::MAX), ..Default::default() };
    pb::Pipeline { retention: Some(retention), ..Default::default() }
}

fn failing(transactional: bool) -> pb::Pipeline {
    let failure = pb::Failure { from_us: 10 * SECOND, to_us: 20 * SECOND, transactional };
    pb::Pipeline { failures: vec![failure], ..holding_raw() }
}

fn of_kind(kind: &str, second: i64) -> pb::Row {
    pb::Row { kind: kind.to_owned(), ..row("a", second, " x") }
}

fn listed(critical: f64) -> impl futures::Stream<Item = pb::SetDevicesRequest> {
    let thresholds =
        [(String::new(), pb::Thresholds { warning: None, critical: Some(critical) })].into();
    let device = pb::DeviceInfo {
        device_id: "a".into(),
        name: "Press".into(),
        facility: "Hall 1".into(),
        thresholds,
    };
    futures::stream::iter([pb::SetDevicesRequest { devices: vec![device], ..Default::default() }])
}

#[tokio::test]
async fn rows_land_in_their_tables_and_only_telemetry_is_cleaned_and_enriched() {
    let doors = pb::TableSettings { kinds: vec!["Door".into()], retention_us: None };
    let mut engine =
        Engine::with(pb::Pipeline { tables: [("doors".into(), doors)].into(), ..holding_raw() })
            .await;
    let early = pb::Row { timestamp_us: Some(1000 * SECOND), ..row("a", 5, " x") };
    let kinds = [("", 1), ("", 1), ("alarm", 2), (" DOOR", 3), ("ping", 4)];
    let rows = kinds.map(|(kind, second)| of_kind(kind, second)).into_iter().chain([early]);
    engine.push(1, 5, rows.collect()).await;
    engine.equipment().set_devices(listed(1.0)).await.unwrap();

    assert_eq!(engine.read("telemetry").await, ["X 1 kept", "X 1 duplicates"]);
    assert_eq!(engine.read("alarms").await, [" x 2 alarms"]);
    assert_eq!(engine.read("doors").await, [" x 3 unrecognised"]);
    assert_eq!(engine.read("errors").await, [" x 4 unrecognised"]);
    assert_eq!(engine.read("quarantine").await, [" x 5 quarantined"]);
    assert_eq!(engine.read("raw").await.len(), 6);
    let telemetry = engine.pages(reading("telemetry")).await.unwrap();
    assert_eq!(telemetry[0].devices["a"].facility, "Hall 1");
}

#[tokio::test]
async fn a_change_of_the_device_table_that_is_cancelled_changes_nothing() {
    let mut engine = Engine::with(holding_raw()).await;
    engine.push(1, 5, vec![row("a", 1, "ON")]).await;
    engine.equipment().set_devices(listed(1.0)).await.unwrap();

    // tonic's client cannot cancel a call whose request has not ended.
    let uri = engine.endpoint.uri();
    let socket = tokio::net::TcpStream::connect(uri.authority().unwrap().as_str()).await.unwrap();
    let (client, connection) = h2::client::handshake(socket).await.unwrap();
    tokio::spawn(connection);
    let call = http::Request::post(format!("{uri}dwellbench.v1.Equipment/SetDevices"));
    let call = call.header("content-type", "application/grpc").body(()).unwrap();
    let (_reply, mut request) = client.ready().await.unwrap().send_request(call, false).unwrap();
    let part = pb::SetDevicesRequest { replace: true, ..Default::default() }.encode_to_vec();
    let length = u32::try_from(part.len()).unwrap().to_be_bytes();
    request.send_data([&[0][..], &length, &part].concat().into(), false).unwrap();
    tokio::time::sleep(Duration::from_millis(100)).await;
    request.send_reset(h2::Reason::CANCEL);
    tokio::time::sleep(Duration::from_millis(100)).await;

    let telemetry = engine.pages(reading("telemetry")).await.unwrap();
    assert_eq!(telemetry[0].devices["a"].facility, "Hall 1");
}

#[tokio::test]
async fn side_tables_expire_and_raw_is_not_held_unasked() {
    let retention = pb::Retention { tables_us: Some(10 * SECOND), ..Default::default() };
    let mut engine =
        Engine::with(pb::Pipeline { retention: Some(retention), ..Default::default() }).await;
    engine.push(1, 30, [1, 20, 30].map(|at| of_kind("alarm", at)).into()).await;
    assert_eq!(engine.read("alarms").await, [" x 20 alarms", " x 30 alarms"]);
    engine.push(2, 100, vec![]).await;
    engine.push(3, 200, vec![]).await;
    assert!(engine.read("alarms").await.is_empty());
    assert_eq!(engine.pages(reading("raw")).await.unwrap_err().code(), Code::FailedPrecondition);
}

#[tokio::test]
async fn transactional_rows_land_nowhere_until_the_stretch_ends() {
    let mut engine = Engine::with(failing(true)).await;
    // The third runs backwards, and is raised into the stretch.
    engine.push(1, 19, vec![row("a", 9, "A"), row("a", 10, "B"), row("a", 3, "C")]).await;
    assert_eq!(engine.read("raw").await, ["A 9 kept"]);
    assert_eq!(engine.counts().await.rows(), 1);
    engine.push(2, 20, vec![]).await;
    assert_eq!(engine.read("raw").await, ["A 9 kept", "B 20 kept", "C 20 kept"]);
    assert_eq!(engine.counts().await[Fate::Kept], 3);
}

#[tokio::test]
async fn a_replay_mends_its_range_and_tells_subscribers() {
    let mut engine = Engine::with(failing(false)).await;
    let mut feed =
        engine.client.subscribe(pb::SubscribeRequest::default()).await.unwrap().into_inner();
    engine.push(1, 30, vec![row("a", 10, "A"), row("a", 15, "B"), row("a", 20, "C")]).await;
    assert_eq!(engine.read("raw").await, ["A 10 policy_failed", "B 15 policy_failed", "C 20 kept"]);

    let range = pb::ReplayRequest { from_us: Some(15 * SECOND), ..Default::default() };
    assert_eq!(engine.tables().replay(range).await.unwrap().into_inner().rows, 3);
    assert_eq!(engine.read("raw").await, ["A 10 policy_failed", "B 15 kept", "C 20 kept"]);
    let counts = engine.counts().await;
    assert_eq!([counts[Fate::PolicyFailed], counts[Fate::Kept]], [1, 2]);
    let ended = loop {
        if let Err(status) = feed.message().await {
            break status;
        }
    };
    assert_eq!(ended.code(), Code::OutOfRange);
    assert!(engine.push(1, 30, vec![]).await.repeat);
}

#[tokio::test]
async fn a_view_added_later_is_backfilled_or_starts_empty_also_after_a_restart() {
    for (backfill, values) in [(true, 2), (false, 1)] {
        let folder = TempDir::new().unwrap();
        let mut engine = Engine::durable(folder.path(), 2).await;
        let views_from_us = [("rollup".into(), i64::MAX)].into();
        engine.create("", pb::Pipeline { views_from_us, ..Default::default() }).await;
        let valued = |second| vec![pb::Row { value: Some(1.0), ..row("a", second, "A") }];
        engine.push(1, 1, valued(1)).await;
        assert_eq!(engine.bins().await.unwrap_err().code(), Code::FailedPrecondition);

        let request = pb::AddViewRequest { view: "rollup".into(), backfill, ..Default::default() };
        engine.tables().add_view(request.clone()).await.unwrap();
        let again = engine.tables().add_view(request).await;
        assert_eq!(again.unwrap_err().code(), Code::AlreadyExists);
        engine.push(2, 2, valued(2)).await;
        assert_eq!(engine.bins().await.unwrap()[0].count, values);
        engine.stop();
        assert_eq!(Engine::durable(folder.path(), 1).await.bins().await.unwrap()[0].count, values);
    }
}

#[tokio::test]
async fn stamped_rows_and_odd_names_come_back_and_a_dropped_namespace_does_not() {
    let folder = TempDir::new().unwrap();
    let data = folder.path().join("data");
    let mut engine = Engine::durable(&data, 2).await;
    for name in ["../out", "gone"] {
        engine.create(name, pb::Pipeline::default()).await;
    }
    engine.client.drop_namespace(pb::NamespaceRequest { namespace: "gone".into() }).await.unwrap();
    let live = |sequence| pb::Envelope { sequence, ..Default::default() };
    engine.send(live(1), vec![pb::Row { arrival_us: None, ..row("a", 1, "A") }]).await;
    tokio::time::sleep(std::time::Duration::from_millis(150)).await;
    // Its arrival is raised past a clock that only ticks have moved.
    engine.send(live(2), vec![row("a", 2, "B")]).await;
    let fates = async |engine: &mut Engine| {
        let mut pages = engine.client.fates(pb::Selection::default()).await.unwrap().into_inner();
        pages.message().await.unwrap()
    };
    let before = fates(&mut engine).await;
    engine.stop();

    let mut engine = Engine::durable(&data, 3).await;
    assert_eq!(fates(&mut engine).await, before);
    assert!(engine.send(live(2), vec![]).await.repeat);
    let namespaces =
        engine.tables().list_namespaces(pb::Empty {}).await.unwrap().into_inner().namespaces;
    assert_eq!(namespaces.iter().map(|it| &it.name).collect::<Vec<_>>(), ["../out", "default"]);
    assert_eq!([folder.path(), &data].map(|path| path.read_dir().unwrap().count()), [1, 3]);
}

/// A minute of two devices that flap, overheat, resend and come late, and one of which dies.
fn minute(number: i64) -> Vec<pb::Row> {
    let rows = (number * 60 + 1..=number * 60 + 60).flat_map(|second| {
        let status = ["ON", "FAULT"]
            [usize::from(second / 200 % 2 == 1 || second % 1500 < 40 && second % 2 == 0)];
        let late = if second % 97 == 0 { 250 } else { 0 };
        let reading = move |device| pb::Row {
            event_id: format!("{:036}", if second % 50 == 0 { second - 170 } else { second }),
            timestamp_us: Some((second - late) * SECOND),
            kind: if second % 300 == 0 { "alarm" } else { "" }.into(),
            value: Some((second % 900) as f64),
            ..row(device, second, status)
        };
        [Some(reading("a")), (second < 3000).then(|| reading("b"))]
    });
    rows.flatten().collect()
}

#[tokio::test]
async fn restarts_after_raw_has_expired_change_no_answer_or_alert() {
    let mut pipeline = Pipeline { lookback: Span::from_mins(5), ..Pipeline::default() };
    pipeline.retention.raw = Some(Span::from_mins(2));
    pipeline.equipment = Some(dwellbench_proto::Equipment {
        alert_statuses: vec!["FAULT".into()],
        ..Default::default()
    });
    let folder = TempDir::new().unwrap();
    let mut engines = [Engine::start().await, Engine::durable(folder.path(), 2).await];
    for engine in &mut engines {
        engine.create("", pipeline.clone()).await;
        engine.equipment().set_devices(listed(600.0)).await.unwrap();
    }
    for (sequence, number) in (1..).zip(0..120) {
        for engine in &mut engines {
            // The clock stays just short of the last row, whose instant is thus left open.
            engine.push(sequence, number * 60 + 59, minute(number)).await;
        }
        if number % 7 == 0 {
            let [calm, durable] = engines;
            durable.stop();
            engines =
                [calm, Engine::durable(folder.path(), 1 + usize::from(number % 2 == 0)).await];
        }
    }
    let mut answers = Vec::new();
    for engine in &mut engines {
        let alerts =
            engine.equipment().alerts(pb::AlertsRequest::default()).await.unwrap().into_inner();
        let mut alerts = alerts.map_ok(|page| page.rows).try_concat().await.unwrap();
        alerts.sort_by(|a, b| a.device_id.cmp(&b.device_id));
        let mut alarms = engine.read("alarms").await;
        alarms.sort();
        let recent = pb::ReadRequest { from_us: Some(7100 * SECOND), ..reading("raw") };
        let fates: Vec<_> =
            engine.pages(recent).await.unwrap().into_iter().flat_map(|page| page.fates).collect();
        let changes = engine.changes().await;
        let (bins, counts) = (engine.bins().await.unwrap(), engine.counts().await);
        answers.push((alerts, alarms, fates, changes, bins, counts));
    }
    assert_eq!(answers[0], answers[1]);
    let (alerts, _, fates, ..) = &answers[0];
    assert!((1..=4).all(|kind| alerts.iter().any(|alert| alert.kind == kind)));
    assert!(fates.len() == 101 && fates.contains(&Fate::Duplicate));
    let refused = engines[1].tables().replay(pb::ReplayRequest::default()).await.unwrap_err();
    assert!(refused.message().contains("no longer reaches back"), "{refused}");
}
