//! Tokens, limits on what a server holds, and shutting down.

use std::future::pending;

use dwellbench_engine::{Listener, Server, ServerOptions, Token};
use dwellbench_proto::pb::{self, engine_client::EngineClient};
use dwellbench_proto::{Fate, MAX_BATCH_ROWS};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use tokio::sync::oneshot;
use tonic::{Code, Request};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use crate::support::{Engine, batch, columns, envelope, row};

fn server() -> Server {
    Server::open(&ServerOptions { shards: 2 }, None).expect("an engine")
}

#[tokio::test]
async fn only_health_checks_pass_without_the_token() {
    let guarded = |listener| {
        server().serve(Listener::from(listener).with_token(Token::new("s3cret")), pending())
    };
    let mut engine = Engine::served_by(guarded).await;
    let attempts = [
        (None, Code::Unauthenticated),
        (Some("Bearer s3cre"), Code::Unauthenticated),
        (Some("Bearer s3cret2"), Code::Unauthenticated),
        (Some("Basic s3cret"), Code::Unauthenticated),
        (Some("Bearer s3cret"), Code::Ok),
        (Some("bearer s3cret"), Code::Ok),
    ];
    for (header, expected) in attempts {
        let mut request = Request::new(pb::NamespaceRequest::default());
        if let Some(header) = header {
            request.metadata_mut().insert("authorization", header.parse().unwrap());
        }
        let code =
            engine.client.stats(request).await.map_or_else(|refusal| refusal.code(), |_| Code::Ok);
        assert_eq!(code, expected, "{header:?}");
    }
    let mut health = HealthClient::new(engine.endpoint.connect().await.unwrap());
    health.check(HealthCheckRequest::default()).await.unwrap();
    assert_eq!(format!("{:?}", Token::new("s3cret").unwrap()), "Token(..)");
}

#[tokio::test]
async fn a_batch_with_a_device_too_many_is_refused_whole_and_known_devices_go_on() {
    let mut engine =
        Engine::served_by(|listener| server().with_max_devices(3).serve(listener, pending())).await;
    let rows = |devices: &str, second| {
        devices.chars().map(|id| row(&id.to_string(), second, "ON")).collect()
    };
    engine.push(1, 0, rows("aabb", 0)).await;

    let refusal = engine.try_send(envelope("p", 2, 1), rows("acd", 1)).await.unwrap_err();
    assert_eq!(refusal.code(), Code::ResourceExhausted);
    assert!(refusal.message().contains("3 devices"), "{refusal}");

    engine.push(2, 1, rows("acc", 1)).await;
    engine.push(3, 2, rows("abc", 2)).await;
    assert_eq!(engine.counts().await.rows(), 10);
}

#[tokio::test]
async fn ever_new_statuses_are_refused_and_known_ones_go_on() {
    let mut engine = Engine::start().await;
    let distinct =
        |batch| (0..MAX_BATCH_ROWS).map(|n| row("a", 0, &format!("{batch}-{n}"))).collect();
    for batch in 0..3 {
        engine.send(pb::Envelope::default(), distinct(batch)).await;
    }
    let refusal = engine.try_send(pb::Envelope::default(), distinct(3)).await.unwrap_err();
    assert!(refusal.message().contains("distinct statuses"), "{refusal}");

    engine.send(pb::Envelope::default(), distinct(0)).await;
    assert_eq!(engine.counts().await[Fate::Duplicate], MAX_BATCH_ROWS as u64);
}

#[tokio::test]
async fn calls_beyond_the_limit_are_refused_until_one_ends() {
    let mut engine = Engine::start().await;
    let mut open = Vec::new();
    for _ in 0..16 {
        let mut client = EngineClient::new(engine.endpoint.connect().await.unwrap());
        for _ in 0..64 {
            let (end, ended) = oneshot::channel::<()>();
            let batches = stream::pending::<pb::Batch>().take_until(ended);
            open.push((end, client.ingest(batches).await.unwrap().into_inner()));
        }
    }
    let refusal = engine.client.stats(pb::NamespaceRequest::default()).await.unwrap_err();
    assert!(refusal.message().contains("1024 calls at once"), "{refusal}");

    let (end, mut acks) = open.pop().unwrap();
    drop(end);
    assert!(acks.message().await.unwrap().is_none());
    assert_eq!(engine.counts().await.rows(), 0);
}

#[tokio::test]
async fn shutting_down_ends_an_open_stream_cleanly_after_its_acks() {
    let (stop, stopped) = oneshot::channel::<()>();
    let mut engine =
        Engine::served_by(|listener| server().serve(listener, stopped.map(drop))).await;
    let batches = stream::iter([batch(1, 0, columns(&[row("a", 0, "ON")]))]);
    let acks = engine.client.ingest(batches.chain(stream::pending())).await;
    let mut acks = acks.unwrap().into_inner();
    assert_eq!(acks.try_next().await.unwrap().map(|ack| ack.rows), Some(1));

    drop(stop);
    assert!(acks.try_next().await.unwrap().is_none());
}
