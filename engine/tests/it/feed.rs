//! Subscriptions: timers, late subscribers, slow ones and resuming.

use dwellbench_proto::pb::{self, engine_client::EngineClient};
use dwellbench_proto::{FleetTime, Span};
use tonic::{Code, Status, Streaming};

use crate::support::{Engine, SECOND, describe, envelope, row};

struct Subscriber {
    pages: Streaming<pb::FeedPage>,
    cursor: Option<pb::FeedCursor>,
}

impl Subscriber {
    /// On a connection of its own.
    async fn start(engine: &Engine, request: pb::SubscribeRequest) -> Result<Self, Status> {
        let mut client = EngineClient::new(engine.endpoint.connect().await.expect("a connection"));
        Ok(Self { cursor: request.resume, pages: client.subscribe(request).await?.into_inner() })
    }

    async fn resume(engine: &Engine, resume: Option<pb::FeedCursor>) -> Result<Self, Status> {
        Self::start(engine, pb::SubscribeRequest { resume, ..pb::SubscribeRequest::default() })
            .await
    }

    async fn read_into(&mut self, messages: &mut Vec<String>, second: i64) -> Result<(), Status> {
        loop {
            let page = self.pages.message().await?.expect("the feed has no end");
            self.cursor = page.cursor;
            messages.extend(page.messages.iter().map(|message| {
                let change = describe(message.change.as_ref().expect("a row"));
                let sign = if message.retracted { '-' } else { '+' };
                format!("{} {sign}{change}", message.at_us / SECOND)
            }));
            if page.complete_through_us >= Some(second * SECOND) {
                return Ok(());
            }
        }
    }

    async fn read_through(&mut self, second: i64) -> Result<Vec<String>, Status> {
        let mut messages = Vec::new();
        self.read_into(&mut messages, second).await.map(|()| messages)
    }
}

async fn subscribed() -> (Engine, Subscriber) {
    let engine = Engine::start().await;
    let subscriber = Subscriber::resume(&engine, None).await.expect("a subscription");
    (engine, subscriber)
}

#[tokio::test]
async fn time_alone_settles_a_change_and_a_late_row_takes_it_back() {
    let (mut engine, mut feed) = subscribed().await;
    engine.push(1, 419, vec![row("a", 0, "RUNNING"), row("a", 300, "FAULT")]).await;
    assert_eq!(feed.read_through(419).await.unwrap(), ["120 +a,0,,RUNNING"]);

    engine.push(2, 420, vec![]).await;
    assert_eq!(feed.read_through(420).await.unwrap(), ["420 +a,300,RUNNING,FAULT"]);

    let buffered = pb::Row { arrival_us: Some(800 * SECOND), ..row("a", 305, "RUNNING") };
    engine.push(3, 9000, vec![buffered]).await;
    assert_eq!(feed.read_through(9000).await.unwrap(), ["800 -a,300,RUNNING,FAULT"]);
}

#[tokio::test]
async fn a_timer_follows_its_device_to_a_new_producer() {
    let (mut engine, mut feed) = subscribed().await;
    engine.send(envelope("old", 1, 10), vec![row("a", 0, "ON")]).await;
    engine.send(envelope("new", 1, 60), vec![row("a", 50, "ON")]).await;
    engine.send(envelope("old", 2, 9000), vec![]).await;
    engine.send(envelope("new", 2, 9000), vec![row("a", 100, "OFF")]).await;
    assert_eq!(feed.read_through(9000).await.unwrap(), ["220 +a,100,,OFF"]);
}

#[tokio::test]
async fn a_live_clients_change_settles_by_the_wall_clock() {
    let mut engine = Engine::start().await;
    let dwell =
        Some(pb::Dwell { min_dwell_us: Span::from_millis(100).micros(), ..pb::Dwell::default() });
    let mut feed = Subscriber::start(&engine, pb::SubscribeRequest { dwell, ..Default::default() })
        .await
        .unwrap();
    let next_second = FleetTime::wall_clock().0 / SECOND + 1;
    let live = pb::Row { arrival_us: None, ..row("a", next_second, "ON") };
    engine.send(pb::Envelope::default(), vec![live]).await;

    let messages = feed.read_through(next_second + 1).await.unwrap();
    assert!(
        matches!(&messages[..], [only] if only.ends_with(&format!("+a,{next_second},,ON"))),
        "{messages:?}"
    );
}

#[tokio::test]
async fn a_cut_subscriber_resumes_after_its_cursor() {
    let (mut engine, mut feed) = subscribed().await;
    engine.push(1, 200, vec![row("a", 0, "ON")]).await;
    feed.read_through(200).await.unwrap();
    engine.push(2, 500, vec![row("a", 300, "OFF")]).await;
    let cursor = feed.cursor;
    drop(feed);
    engine.push(3, 800, vec![row("a", 600, "ON")]).await;

    let mut feed = Subscriber::resume(&engine, cursor).await.unwrap();
    assert_eq!(feed.read_through(800).await.unwrap(), ["420 +a,300,ON,OFF", "720 +a,600,OFF,ON"]);
}

#[tokio::test]
async fn a_subscriber_that_falls_behind_is_told_and_starts_again_from_the_whole_answer() {
    let mut engine = Engine::start().await;
    let small = || pb::SubscribeRequest { buffer: 2, ..pb::SubscribeRequest::default() };
    let mut feed = Subscriber::start(&engine, small()).await.unwrap();
    engine.push(1, 800, vec![row("a", 0, "A"), row("a", 300, "B"), row("a", 600, "C")]).await;
    assert_eq!(feed.read_through(800).await.unwrap_err().code(), Code::OutOfRange);

    let mut feed = Subscriber::start(&engine, small()).await.unwrap();
    assert_eq!(
        feed.read_through(800).await.unwrap(),
        ["800 +a,0,,A", "800 +a,300,A,B", "800 +a,600,B,C"]
    );
}

#[tokio::test]
async fn a_stalled_reader_stalls_no_ingest_and_loses_no_message() {
    const CHANGES: u32 = 3000;
    let (mut engine, mut feed) = subscribed().await;
    for n in 0..CHANGES {
        let (second, status) = (i64::from(n) * 200, if n % 2 == 0 { "ON" } else { "OFF" });
        engine.push(u64::from(n) + 1, second + 199, vec![row("a", second, status)]).await;
    }

    // HTTP/2 may close a connection on which so many small frames lay unread.
    let (mut messages, end) = (Vec::new(), i64::from(CHANGES) * 200 - 1);
    if feed.read_into(&mut messages, end).await.is_err() {
        feed = Subscriber::resume(&engine, feed.cursor).await.unwrap();
        feed.read_into(&mut messages, end).await.unwrap();
    }
    let instants =
        messages.iter().map(|message| message.split(' ').next().unwrap().parse::<u32>().unwrap());
    assert!(instants.eq((0..CHANGES).map(|n| n * 200 + 120)));
}

#[tokio::test]
async fn dropping_a_namespace_ends_its_feed() {
    let (mut engine, mut feed) = subscribed().await;
    engine.client.drop_namespace(pb::NamespaceRequest::default()).await.unwrap();
    assert_eq!(feed.read_through(1).await.unwrap_err().code(), Code::Unavailable);
}
