//! State expires with lookback and retention.

use dwellbench_proto::{Fate, Pipeline, Retention, Span, pb};

use crate::support::{Engine, row};

const HOUR: i64 = 3600;

async fn engine_that_keeps_an_hour() -> Engine {
    let hour = Span::from_hours(1);
    let retention = Retention::of(hour);
    Engine::with(Pipeline { lookback: hour, retention, ..Pipeline::default() }).await
}

async fn state_bytes(engine: &mut Engine) -> u64 {
    engine.stats().await.layers.iter().map(|layer| layer.state_bytes).sum()
}

#[tokio::test]
async fn memory_goes_flat_once_lookback_and_retention_are_full() {
    let mut engine = engine_that_keeps_an_hour().await;
    let _feed = engine.client.subscribe(pb::SubscribeRequest::default()).await.unwrap();
    let mut held = Vec::new();
    for hour in 0..60 {
        let rows = (hour * HOUR..(hour + 1) * HOUR).step_by(10).flat_map(|second| {
            let status = if second / 300 % 2 == 0 { "ON" } else { "OFF" };
            ["a", "b", "c", "d"]
                .map(|device| pb::Row { value: Some(1.0), ..row(device, second, status) })
        });
        engine.push(0, (hour + 1) * HOUR - 1, rows.collect()).await;
        held.push(state_bytes(&mut engine).await);
    }
    let (early, late) = (held[..12].iter().max().unwrap(), held[48..].iter().max().unwrap());
    assert!(*late < early + early / 4, "{held:?}");
}

#[tokio::test]
async fn counts_and_the_last_settled_change_outlive_retention() {
    let mut engine = engine_that_keeps_an_hour().await;
    let statuses =
        [(0, "OFF"), (600, "ON"), (1200, "FAULT"), (1205, "ON"), (1800, "FAULT"), (1805, "ON")];
    engine.push(1, HOUR, statuses.map(|(second, status)| row("a", second, status)).into()).await;
    engine.push(2, 100 * HOUR, vec![]).await;

    assert_eq!(engine.changes().await, ["a,600,OFF,ON"]);
    assert_eq!(engine.counts().await[Fate::Kept], 6);
    assert_eq!(engine.stats().await.ids_held, 0);
}
