//! An engine in the test's own process, with its feed read from the start.

use std::collections::BTreeMap;
use std::time::Duration;

use dwellbench_checker::{Answers, Conformance, DeviceModel, Question, Totals};
use dwellbench_engine::{Namespace, Pages};
use dwellbench_proto::{Batch, BatchBuilder, Counts, Dwell, FleetTime, Pipeline, Row, Span, pb};
use futures::TryStreamExt;

pub struct DirectEngine {
    namespace: Namespace,
    pipeline: Pipeline,
    feed: Pages<pb::FeedPage>,
    messages: Vec<pb::FeedMessage>,
    complete_through: Option<i64>,
}

/// The arguments of the changes and transitions queries.
#[derive(Clone, Debug)]
pub struct Query {
    pub now: FleetTime,
    pub dwell: Dwell,
    pub window: Option<Span>,
}

impl DirectEngine {
    pub fn start(pipeline: &Pipeline, shards: usize) -> Self {
        let namespace = Namespace::start(pipeline.clone(), shards).expect("valid settings");
        let feed = namespace.subscribe(pb::SubscribeRequest::default()).expect("a subscription");
        Self {
            namespace,
            pipeline: pipeline.clone(),
            feed,
            messages: Vec::new(),
            complete_through: None,
        }
    }

    pub async fn send(&self, envelope: &pb::Envelope, batch: Batch) -> pb::Ack {
        let receipt = self.namespace.ingest(envelope, batch).await.expect("a valid batch");
        receipt.ack().await.expect("an ack")
    }

    /// Sends one batch that names no producer and no clock.
    pub async fn send_rows(&self, rows: &[pb::Row]) {
        let mut batch = BatchBuilder::default();
        for row in rows {
            batch.push(&row.into());
        }
        self.send(&pb::Envelope::default(), batch.finish()).await;
    }

    /// Every message so far. All producers must have announced `now`.
    pub async fn feed_through(&mut self, now: FleetTime) -> Vec<pb::FeedMessage> {
        while self.complete_through < Some(now.0) {
            let next = tokio::time::timeout(Duration::from_secs(30), self.feed.try_next());
            let page = next.await.expect("the feed catches up").expect("no error").expect("a page");
            self.messages.extend(page.messages);
            self.complete_through = self.complete_through.max(page.complete_through_us);
        }
        self.messages.clone()
    }

    /// Of every layer but the feed, for every device.
    pub async fn answers(&self, query: &Query) -> Answers {
        self.answers_under(query, &self.pipeline).await
    }

    /// Does the same with the dwells by status and the damping of another pipeline.
    pub async fn answers_under(&self, query: &Query, rules: &Pipeline) -> Answers {
        let (engine, all) = (&self.namespace, pb::Selection::default);
        let (now_us, window_us) = (Some(query.now.0), query.window.map(Span::micros));
        let dwell = Some(rules.asking(query.dwell.clone()));
        let changes = pb::ChangesRequest { selection: None, now_us, window_us, dwell };
        let transitions = pb::TransitionsRequest { selection: None, now_us, window_us, above: 0 };
        let changes = engine.changes(changes).expect("a valid query");
        let transitions = engine.transitions(transitions).expect("a valid query");
        Answers {
            fates: Some(rows(engine.fates(all()), |page| page.rows).await),
            current: Some(rows(engine.current(all()), |page| page.rows).await),
            rollup: Some(rows(engine.rollup(all()), |page| page.rows).await),
            changes: Some(rows(changes, |page| page.rows).await),
            transitions: Some(rows(transitions, |page| page.rows).await),
            feed: None,
        }
    }

    pub async fn totals(&self) -> Totals {
        let stats = self.namespace.stats().await.expect("stats");
        let nameless = pb::Selection { devices: vec![String::new()], ..pb::Selection::default() };
        let nameless = rows(self.namespace.fates(nameless), |page| page.rows).await;
        Totals {
            counts: stats.counts.unwrap_or_default().into(),
            devices: stats.shards.iter().map(|shard| shard.devices).sum(),
            without_device: nameless.iter().filter_map(|row| row.counts).map(Counts::from).sum(),
        }
    }
}

pub async fn rows<P, R>(pages: Pages<P>, rows: fn(P) -> Vec<R>) -> Vec<R> {
    pages.map_ok(rows).try_concat().await.expect("every page")
}

/// Calls `each` with the model of every device in `rows`, and with what `query` asks of it.
pub fn for_each_model(
    rows: &[pb::Row],
    pipeline: &Pipeline,
    query: &Query,
    mut each: impl FnMut(&DeviceModel<'_>, Question<'_>),
) {
    let mut devices = BTreeMap::<&str, Vec<Row<'_>>>::new();
    for row in rows {
        devices.entry(&row.device_id).or_default().push(row.into());
    }
    let &Query { now, ref dwell, window } = query;
    for (device, rows) in devices {
        let asked = Question { device, now, dwell: dwell.of(device), window };
        each(&DeviceModel::new(rows, pipeline, now), asked);
    }
}

/// Holds the answers against the model of every device in `rows`. Any other answer is extra.
pub fn compare(rows: &[pb::Row], rules: &Pipeline, query: &Query, found: &Answers) -> Conformance {
    let (mut conformance, mut found) = (Conformance::default(), found.by_device());
    for_each_model(rows, rules, query, |model, asked| {
        conformance.compare(model, asked, &mut found);
    });
    conformance.reject_rest(found);
    conformance
}

/// Every difference that the checker kept to be shown, one to a line.
pub fn differences(conformance: &Conformance) -> String {
    let lines = conformance.layers.iter().flat_map(|(layer, tally)| {
        tally.first_differences.iter().map(|difference| format!("{}: {difference}\n", layer.name()))
    });
    lines.collect()
}
