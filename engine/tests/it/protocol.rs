//! Namespaces, producers' clocks, retries and paging.

use dwellbench_proto::{Fate, FleetTime, pb};
use futures::TryStreamExt;
use tonic::Code;
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};
use tonic_reflection::pb::v1 as reflection;

use crate::support::{Engine, SECOND, columns, envelope, row};

fn batch(sequence: u64, second: i64) -> pb::Batch {
    let rows = ["a", "b", "c", "d"].map(|device| row(device, second, "OK"));
    crate::support::batch(sequence, second, columns(&rows))
}

#[tokio::test]
async fn a_batch_retried_on_a_new_stream_is_acked_and_not_counted() {
    let mut engine = Engine::start().await;
    engine.ingest(vec![batch(1, 10), batch(2, 20)]).await.unwrap();
    let acks = engine.ingest(vec![batch(2, 20), batch(3, 30)]).await.unwrap();

    let acks: Vec<_> = acks.iter().map(|ack| (ack.sequence, ack.rows, ack.repeat)).collect();
    assert_eq!(acks, [(2, 4, true), (3, 4, false)]);
    let counts = engine.counts().await;
    assert_eq!((counts.rows(), counts[Fate::Kept]), (12, 12));
}

#[tokio::test]
async fn a_gap_in_the_sequence_is_refused() {
    let mut engine = Engine::start().await;
    let refusal = engine.ingest(vec![batch(1, 10), batch(3, 30)]).await.unwrap_err();
    assert_eq!(refusal.code(), Code::FailedPrecondition);
    assert!(refusal.message().contains("2 comes next"), "{refusal}");
    assert_eq!(engine.counts().await.rows(), 4);
}

#[tokio::test]
async fn now_is_the_least_clock_of_the_producers() {
    let mut engine = Engine::start().await;
    engine.send(envelope("slow", 1, 119), vec![row("a", 0, "ON")]).await;
    engine.send(envelope("fast", 1, 9000), vec![row("b", 0, "ON")]).await;
    assert_eq!(engine.changes().await, [""; 0]);

    engine.send(envelope("slow", 2, 120), vec![]).await;
    assert_eq!(engine.changes().await, ["a,0,,ON", "b,0,,ON"]);
    assert_eq!(engine.stats().await.raised_rows, 0);
}

#[tokio::test]
async fn a_row_that_breaks_its_producers_promise_is_raised_and_counted() {
    let mut engine = Engine::start().await;
    engine.push(1, 6 * 3600, vec![row("a", 0, "ON")]).await;
    engine.push(2, 7 * 3600, vec![row("a", 0, "ON")]).await;

    // Raised past the promise, the copy is a microsecond beyond the lookback.
    assert_eq!(engine.counts().await[Fate::Kept], 2);
    assert_eq!(engine.stats().await.raised_rows, 1);
}

#[tokio::test]
async fn rows_without_an_arrival_are_stamped_by_the_wall_clock() {
    let mut engine = Engine::start().await;
    let now = FleetTime::wall_clock().0 / SECOND;
    let live = |second| pb::Row { arrival_us: None, ..row("a", second, "ON") };
    engine.send(pb::Envelope::default(), vec![live(now - 600), live(now + 3600)]).await;

    assert_eq!(engine.counts().await[Fate::Quarantined], 1);
    assert_eq!(engine.changes().await, [format!("a,{},,ON", now - 600)]);
}

#[tokio::test]
async fn a_namespace_has_its_own_rows_until_it_is_dropped() {
    let mut engine = Engine::start().await;
    let named = || pb::NamespaceRequest { namespace: "mine".to_owned() };
    let mut create =
        async |shards| engine.try_create("mine", pb::Pipeline::default(), shards).await;
    assert_eq!([create(3).await.unwrap(), create(3).await.unwrap()], [3, 3]);
    assert_eq!(create(4).await.unwrap_err().code(), Code::AlreadyExists);

    let mine = pb::Envelope { namespace: named().namespace, ..envelope("p", 1, 0) };
    engine.send(mine, vec![row("a", 0, "ON")]).await;
    assert_eq!(engine.client.stats(named()).await.unwrap().get_ref().counts.unwrap().kept, 1);
    assert_eq!(engine.counts().await.rows(), 0);

    engine.client.drop_namespace(named()).await.unwrap();
    assert_eq!(engine.client.stats(named()).await.unwrap_err().code(), Code::NotFound);
}

#[tokio::test]
async fn an_answer_beyond_the_message_limit_comes_in_pages_with_each_device_together() {
    let mut engine = Engine::start().await;
    let devices = ["a", "b", "c", "d"].map(|letter| letter.repeat(4000));
    for device in &devices {
        let rows = (0..1200).map(|n| row(device, n * 200, if n % 2 == 0 { "ON" } else { "OFF" }));
        engine.send(pb::Envelope::default(), rows.collect()).await;
    }
    let request = pb::ChangesRequest { now_us: Some(i64::MAX), ..pb::ChangesRequest::default() };
    let pages = engine.client.changes(request).await.unwrap().into_inner();
    let rows = pages.map_ok(|page| page.rows).try_concat().await.unwrap();

    let by_device: Vec<_> = rows.chunk_by(|a, b| a.device_id == b.device_id).collect();
    assert_eq!(by_device.iter().map(|rows| rows.len()).collect::<Vec<_>>(), [1200; 4]);
    assert!(by_device.iter().all(|rows| rows.is_sorted_by_key(|row| row.changed_at_us)));
}

#[tokio::test]
async fn it_answers_health_checks_and_reflection() {
    use reflection::server_reflection_request::MessageRequest;
    use reflection::server_reflection_response::MessageResponse;

    let channel = Engine::start().await.endpoint.connect().await.unwrap();
    let service = "dwellbench.v1.Engine".to_owned();
    let health = HealthClient::new(channel.clone())
        .check(HealthCheckRequest { service: service.clone() })
        .await;
    assert_eq!(health.unwrap().get_ref().status(), ServingStatus::Serving);

    let message_request = Some(MessageRequest::FileContainingSymbol(service));
    let request = reflection::ServerReflectionRequest { host: String::new(), message_request };
    let mut client = reflection::server_reflection_client::ServerReflectionClient::new(channel);
    let mut answers =
        client.server_reflection_info(futures::stream::iter([request])).await.unwrap().into_inner();
    let answer = answers.message().await.unwrap().unwrap().message_response;
    assert!(matches!(answer, Some(MessageResponse::FileDescriptorResponse(_))), "{answer:?}");
}
