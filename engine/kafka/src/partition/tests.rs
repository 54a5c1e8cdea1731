//! A partition is fed records that no broker has seen.

use dwellbench_engine::methods::path;
use dwellbench_proto::{Equipment, Pipeline, Retention, Span};
use futures::TryStreamExt;
use rdkafka::message::{OwnedHeaders, OwnedMessage, Timestamp};
use tonic::Request;
use tonic::client::Grpc;
use tonic_prost::ProstCodec;

use super::*;

/// The start of 2026.
const START_S: i64 = 1_767_225_600;

fn partition() -> Partition {
    Partition::new(0, Embedded::new(2, 5))
}

fn record(offset: i64, second: i64, headers: Option<OwnedHeaders>, value: Vec<u8>) -> OwnedMessage {
    let sent = Timestamp::CreateTime((START_S + second) * 1000);
    OwnedMessage::new(Some(value), None, String::new(), sent, 0, offset, headers)
}

async fn command(partition: &mut Partition, command: Command) {
    let (headers, value) = command.encode();
    partition.read(&record(partition.next(), 0, Some(headers), value)).await;
}

async fn create(partition: &mut Partition, pipeline: Pipeline) {
    let request =
        pb::CreateNamespaceRequest { pipeline: Some(pipeline.into()), ..Default::default() };
    command(partition, Command::Create(Box::new(request))).await;
}

/// Each device changes its status every ten minutes, and each seventh event is a copy.
async fn events(partition: &mut Partition, minutes: std::ops::Range<i64>, devices: i64) {
    for (minute, device) in minutes.flat_map(|minute| (0..devices).map(move |it| (minute, it))) {
        let (id, status) = (
            minute - i64::from(minute % 7 == 0),
            ["ON", "FAULT"][usize::from(minute / 10 % 2 == 1)],
        );
        let json = format!(
            r#"{{"event_id":{id},"device_id":"d{device}","timestamp":{},"status":"{status}","value":{minute}}}"#,
            START_S + 60 * minute
        );
        partition.read(&record(partition.next(), 60 * minute, None, json.into())).await;
    }
}

async fn ask<Page: prost::Message + Default + 'static>(
    partition: &mut Partition,
    method: &str,
    request: impl prost::Message + 'static,
) -> Vec<Page> {
    partition.flush().await;
    partition.settle().await.unwrap();
    let mut client = Grpc::new(partition.progress().borrow().routes.clone());
    let path = path(method).try_into().unwrap();
    let reply = client.server_streaming(Request::new(request), path, ProstCodec::default()).await;
    reply.unwrap().into_inner().try_collect().await.unwrap()
}

/// Returns the fates, bins and changes, as sorted lines.
async fn answers(partition: &mut Partition) -> Vec<String> {
    let mut lines = Vec::new();
    macro_rules! add {
        ($page:ident, $method:literal, $request:expr) => {
            let pages: Vec<pb::$page> = ask(partition, $method, $request).await;
            lines.extend(pages.iter().flat_map(|page| &page.rows).map(|row| format!("{row:?}")));
        };
    }
    let now_us = Some((START_S + 86_400) * 1_000_000);
    add!(FatesPage, "Engine/Fates", ());
    add!(RollupPage, "Engine/Rollup", ());
    add!(ChangesPage, "Engine/Changes", pb::ChangesRequest { now_us, ..Default::default() });
    lines.sort();
    lines
}

async fn handed_on(partition: &mut Partition) -> Partition {
    let mut successor = Partition::new(0, Embedded::new(1, 5));
    successor.restore(partition.checkpoint().await.unwrap()).unwrap();
    successor
}

#[tokio::test]
async fn a_checkpoint_and_the_tail_give_the_answers_of_the_whole_partition() {
    for raw in [None, Some(Span::from_hours(1))] {
        let retention = Retention { raw, ..Retention::default() };
        let [mut whole, mut moved] = [partition(), partition()];
        for partition in [&mut whole, &mut moved] {
            create(partition, Pipeline { retention, ..Pipeline::default() }).await;
        }
        events(&mut whole, 0..70, 3).await;
        for start in (0..70).step_by(14) {
            moved = handed_on(&mut moved).await;
            events(&mut moved, start..start + 14, 3).await;
        }
        let expected = answers(&mut whole).await;
        assert_eq!(expected.len(), 3 * (1 + 61 + 7));
        assert_eq!((moved.next(), answers(&mut moved).await), (whole.next(), expected));
    }
}

#[tokio::test]
async fn what_a_partition_lacks_outlives_a_checkpoint() {
    let mut partition = partition();
    partition.jump(2, 0);
    assert_eq!(partition.progress().borrow().why_incomplete(""), None);
    partition.jump(9, 9);
    partition.read(&record(9, 0, None, b"{".into())).await;
    let request = pb::CreateNamespaceRequest { namespace: "later".into(), ..Default::default() };
    command(&mut partition, Command::Create(Box::new(request))).await;

    let successor = handed_on(&mut partition).await.progress();
    let progress = successor.borrow();
    assert_eq!(
        progress.why_incomplete(""),
        Some("partition 0 is truncated: offsets 2 to 8 are gone")
    );
    assert_eq!((progress.why_incomplete("later"), progress.unreadable), (None, 1));
}

#[tokio::test]
async fn rows_that_met_a_limit_are_not_written_off() {
    let mut partition = partition();
    partition.tail.bytes = u64::MAX / 2;
    events(&mut partition, 0..1, 5).await;
    partition.flush().await;
    assert!(partition.wants_checkpoint());
    events(&mut partition, 1..2, 6).await;
    partition.flush().await;
    assert!(partition.progress().borrow().why_incomplete("").unwrap().contains("--max-devices"));
    assert!(!partition.wants_checkpoint());
    command(&mut partition, Command::Drop(pb::NamespaceRequest::default())).await;
    assert!(partition.wants_checkpoint());
}

#[tokio::test]
async fn a_time_in_the_wrong_unit_costs_only_its_own_record() {
    let [mut sound, mut harmed] = [partition(), partition()];
    events(&mut sound, 0..40, 2).await;
    events(&mut harmed, 0..20, 2).await;
    let json =
        r#"{"event_id":"x","device_id":"d0","timestamp":1,"arrival":"2096-01-01T00:00:00Z"}"#;
    harmed.read(&record(harmed.next(), 1200, None, json.into())).await;
    for (sequence, clock_us) in [(1, Some(START_S * 1_000_000_000)), (2, None)] {
        let envelope = Some(pb::Envelope { sequence, clock_us, ..Default::default() });
        command(&mut harmed, Command::Batch(Box::new(pb::Batch { envelope, columns: None }))).await;
    }
    events(&mut harmed, 20..40, 2).await;
    assert_eq!(answers(&mut harmed).await, answers(&mut sound).await);
    let progress = harmed.progress();
    assert_eq!((progress.borrow().unreadable, progress.borrow().why_incomplete("")), (2, None));
}

#[tokio::test]
async fn a_cursor_misses_no_alert_when_its_partition_moves() {
    let (mut partition, mut cursor, mut minutes) = (partition(), None, Vec::new());
    let equipment = Some(Equipment { alert_statuses: vec!["FAULT".into()], ..Default::default() });
    create(&mut partition, Pipeline { equipment, ..Pipeline::default() }).await;
    for start in (0..90).step_by(15) {
        events(&mut partition, start..start + 15, 1).await;
        partition = handed_on(&mut partition).await;
        let request = pb::AlertLogRequest { cursor: cursor.take(), ..Default::default() };
        for page in ask::<pb::AlertLogPage>(&mut partition, "Partition/AlertLog", request).await {
            minutes.extend(page.rows.iter().map(|it| (it.since_us / 1_000_000 - START_S) / 60));
            cursor = page.cursor;
        }
    }
    // The row of minute 70 has the id of the one before.
    assert_eq!(minutes, [10, 30, 50, 71]);
}

#[tokio::test]
async fn a_query_that_waits_in_vain_names_the_consumers_error() {
    let mut partition = partition();
    let (mut progress, timeout) = (partition.progress(), Duration::from_millis(1));
    partition.report("no right to read");
    let refusal = Progress::reach(&mut progress, 1, timeout).await;
    assert_eq!(refusal.unwrap_err(), "cannot be read: no right to read");

    partition.jump(1, 0);
    partition.settle().await.unwrap();
    assert_eq!(Progress::reach(&mut progress, 1, timeout).await, Ok(()));
    assert_eq!(progress.borrow().read_error, None);
}
