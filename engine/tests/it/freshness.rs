//! Batching and materialization: when rows show, and to which reads.

use dwellbench_proto::pb::{self, views_client::ViewsClient};
use dwellbench_proto::{Batching, Layer, Materialization, MaxAge, Pipeline, Span, histogram};
use futures::TryStreamExt;
use tonic::Code;
use tonic::transport::Channel;

use crate::support::{Engine, SECOND, row};

/// One device, whose row at each second has that second for its timestamp.
struct Pump {
    engine: Engine,
    views: ViewsClient<Channel>,
}

impl Pump {
    async fn start(batching: Option<Batching>, every_s: Option<i64>) -> Self {
        let materialization = every_s
            .map(|every| Materialization { every: Span::from_secs(every), reads: MaxAge::FRESH });
        let engine =
            Engine::with(Pipeline { batching, materialization, ..Default::default() }).await;
        let views = ViewsClient::new(engine.endpoint.connect().await.expect("a connection"));
        Self { engine, views }
    }

    async fn send(&mut self, second: i64) {
        self.engine.push(0, second, vec![row("pump", second, "ON")]).await;
    }

    /// The second of the newest row that the read sees, and whether it took the slow path.
    async fn sees(&mut self, MaxAge(age): MaxAge) -> (Option<i64>, bool) {
        let request = pb::TileRequest { max_age_us: Some(age.micros()), ..Default::default() };
        let pages = self.views.read(request).await.expect("an answer").into_inner();
        let pages: Vec<_> = pages.try_collect().await.expect("pages");
        let source = pages.last().and_then(|page| page.source).expect("a source");
        let seen = pages.iter().find_map(|page| page.current.first()).map(|row| row.timestamp_us);
        assert!(seen.is_none_or(|seen| seen == source.through_us()), "{source:?}");
        (seen.map(|micros| micros / SECOND), source.slow_path)
    }
}

#[tokio::test]
async fn a_batch_closes_at_the_first_of_its_limits() {
    let never = Batching { time: Span::UNLIMITED, rows: None, bytes: None };
    for (batching, cause, last) in [
        (Batching { time: Span::from_secs(250), ..never }, "time", 400),
        (Batching { rows: Some(2), bytes: Some(9999), ..never }, "rows", 200),
        (Batching { rows: Some(2), bytes: Some(1), ..never }, "bytes", 100),
    ] {
        let mut pump = Pump::start(Some(batching), None).await;
        for second in (100..=last).step_by(100) {
            assert_eq!(pump.sees(MaxAge::FRESH).await, (None, false), "{cause}");
            pump.send(second).await;
        }
        assert_eq!(pump.sees(MaxAge::MATERIALIZED).await, (Some(last), false), "{cause}");
        let stats = pump.engine.stats().await.freshness.unwrap();
        assert_eq!(stats.batches, [(cause.to_owned(), 1)].into());
        let longest = histogram::decode(&stats.until_visible_ns).unwrap().max() / 1_000_000_000;
        assert_eq!(longest, (last - 100).unsigned_abs(), "{cause}");
    }
}

#[tokio::test]
async fn a_read_is_as_fresh_as_its_maximum_age_asks_and_materializes_nothing() {
    let mut pump = Pump::start(None, Some(600)).await;
    for second in [1, 700, 900] {
        pump.send(second).await;
    }
    let age = |seconds| MaxAge(Span::from_secs(seconds));
    assert_eq!(pump.sees(MaxAge::FRESH).await, (Some(900), true));
    assert_eq!(pump.sees(age(200)).await, (Some(900), true));
    assert_eq!(pump.sees(age(201)).await, (Some(700), false));
    assert_eq!(pump.sees(MaxAge::MATERIALIZED).await, (Some(700), false));
    pump.send(1300).await;
    assert_eq!(pump.sees(MaxAge::FRESH).await, (Some(1300), false));
}

#[tokio::test]
async fn a_flush_shows_every_acked_row_and_says_so() {
    let mut pump = Pump::start(Some(Batching::default()), Some(600)).await;
    pump.send(10).await;
    let request = pb::VisibleRequest { producer: "p".to_owned(), ..Default::default() };
    let mut visible = pump.views.visible(request).await.unwrap().into_inner();
    assert!(visible.message().await.unwrap().unwrap().clock_us < 10 * SECOND);
    pump.views.flush(pb::NamespaceRequest::default()).await.unwrap();
    assert_eq!(visible.message().await.unwrap().unwrap().clock_us, 10 * SECOND);
    assert_eq!(pump.sees(MaxAge::MATERIALIZED).await, (Some(10), false));
}

#[tokio::test]
async fn a_pipeline_that_holds_nothing_back_is_always_fresh_and_has_no_such_layers() {
    let mut pump = Pump::start(None, None).await;
    pump.send(10).await;
    assert_eq!(pump.sees(MaxAge::MATERIALIZED).await, (Some(10), false));
    let stats = pump.engine.stats().await;
    assert!(stats.freshness.is_none() && stats.layer(Layer::Batching).is_none());
    let unknown = pump.views.read(pb::TileRequest { tile: 9, ..Default::default() }).await;
    assert_eq!(unknown.unwrap_err().code(), Code::InvalidArgument);
}
