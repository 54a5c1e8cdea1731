//! An engine on loopback, and short ways to talk to it.

use dwellbench_engine::{ServerOptions, serve};
use dwellbench_proto::pb::{self, engine_client::EngineClient};
use dwellbench_proto::{BatchBuilder, Counts, Row};
use futures::TryStreamExt;
use tokio::net::TcpListener;
use tonic::Status;
use tonic::transport::{Channel, Endpoint};

pub const SECOND: i64 = 1_000_000;

pub struct Engine {
    pub endpoint: Endpoint,
    pub client: EngineClient<Channel>,
    /// For an engine that stops when this is dropped.
    pub stop: Option<tokio::sync::oneshot::Sender<()>>,
}

/// A row that arrives when it is stamped, with an id of its own.
pub fn row(device: &str, second: i64, status: &str) -> pb::Row {
    pb::Row {
        event_id: format!("{second}/{status}"),
        device_id: device.to_owned(),
        timestamp_us: Some(second * SECOND),
        arrival_us: Some(second * SECOND),
        status: status.to_owned(),
        ..pb::Row::default()
    }
}

pub fn envelope(producer: &str, sequence: u64, clock_second: i64) -> pb::Envelope {
    let (producer, clock_us) = (producer.to_owned(), Some(clock_second * SECOND));
    pb::Envelope { namespace: String::new(), producer, sequence, clock_us }
}

pub fn columns(rows: &[pb::Row]) -> pb::Columns {
    let mut builder = BatchBuilder::default();
    for row in rows {
        builder.push(&Row::from(row));
    }
    builder.finish().into()
}

/// A batch of the producer "p".
pub fn batch(sequence: u64, clock_second: i64, columns: pb::Columns) -> pb::Batch {
    pb::Batch { envelope: Some(envelope("p", sequence, clock_second)), columns: Some(columns) }
}

pub fn describe(change: &pb::Change) -> String {
    let pb::Change { device_id, changed_at_us, previous_status, status } = change;
    format!("{device_id},{},{previous_status},{status}", changed_at_us / SECOND)
}

impl Engine {
    /// It stops with the test's runtime.
    pub async fn start() -> Self {
        Self::served_by(|listener| {
            serve(listener, ServerOptions { shards: 2 }, std::future::pending())
        })
        .await
    }

    pub async fn served_by<Serving>(serve: impl FnOnce(TcpListener) -> Serving) -> Self
    where
        Serving: Future<Output: Send> + Send + 'static,
    {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let address = listener.local_addr().expect("an address");
        tokio::spawn(serve(listener));
        let endpoint = Endpoint::from_shared(format!("http://{address}")).expect("a URL");
        let client = EngineClient::new(endpoint.connect().await.expect("a connection"));
        Self { endpoint, client, stop: None }
    }

    pub async fn with(pipeline: impl Into<pb::Pipeline>) -> Self {
        let mut engine = Self::start().await;
        engine.create("", pipeline).await;
        engine
    }

    pub async fn create(&mut self, namespace: &str, pipeline: impl Into<pb::Pipeline>) {
        self.try_create(namespace, pipeline.into(), 0).await.expect("a namespace");
    }

    /// Returns how many shards the namespace has.
    pub async fn try_create(
        &mut self,
        namespace: &str,
        pipeline: pb::Pipeline,
        shards: u32,
    ) -> Result<u32, Status> {
        let (namespace, pipeline) = (namespace.to_owned(), Some(pipeline));
        let request = pb::CreateNamespaceRequest { namespace, pipeline, shards };
        Ok(self.client.create_namespace(request).await?.into_inner().shards)
    }

    pub async fn try_send(
        &mut self,
        envelope: pb::Envelope,
        rows: Vec<pb::Row>,
    ) -> Result<pb::Ack, Status> {
        Ok(self.client.send(pb::Rows { envelope: Some(envelope), rows }).await?.into_inner())
    }

    pub async fn send(&mut self, envelope: pb::Envelope, rows: Vec<pb::Row>) -> pb::Ack {
        self.try_send(envelope, rows).await.expect("an ack")
    }

    /// Sends rows as the producer "p".
    pub async fn push(&mut self, sequence: u64, clock: i64, rows: Vec<pb::Row>) -> pb::Ack {
        self.send(envelope("p", sequence, clock), rows).await
    }

    pub async fn ingest(&mut self, batches: Vec<pb::Batch>) -> Result<Vec<pb::Ack>, Status> {
        self.client.ingest(futures::stream::iter(batches)).await?.into_inner().try_collect().await
    }

    pub async fn stats(&mut self) -> pb::NamespaceStats {
        self.client.stats(pb::NamespaceRequest::default()).await.expect("stats").into_inner()
    }

    pub async fn counts(&mut self) -> Counts {
        self.stats().await.counts.expect("counts").into()
    }

    /// Ordered by device.
    pub async fn changes(&mut self) -> Vec<String> {
        let request = pb::ChangesRequest::default();
        let pages = self.client.changes(request).await.expect("an answer").into_inner();
        let mut rows = pages.map_ok(|page| page.rows).try_concat().await.expect("pages");
        rows.sort_by(|a, b| a.device_id.cmp(&b.device_id));
        rows.iter().map(describe).collect()
    }
}
