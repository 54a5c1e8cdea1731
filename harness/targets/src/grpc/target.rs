//! A namespace of an engine as a run's target.

use dwellbench_engine::client::Peer;
use dwellbench_proto::{Dwell, FleetTime, Pipeline, pb};
use dwellbench_target::{Answers, Batches, Description, EngineNamespace, Error, Feed, Layer};
use dwellbench_target::{Queries, Replies, Request, Result, Retry, Target, TargetError, Ticket};
use dwellbench_target::{Visibility, async_trait, pages, retrying, rows};
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use tonic::Code;

#[derive(Debug)]
pub struct GrpcTarget {
    namespace: EngineNamespace,
    pub(crate) pipeline: Pipeline,
    pub(crate) layers: Vec<Layer>,
    /// The server and all that it holds go when the run ends, so there is nothing to drop.
    pub(crate) ends_with_run: bool,
}

impl GrpcTarget {
    /// Sends nothing. The namespace has this pipeline, or will be created with it.
    pub fn new(namespace: EngineNamespace, pipeline: Pipeline) -> Self {
        Self { namespace, pipeline, layers: Layer::VARIANTS.into(), ends_with_run: false }
    }

    /// Creates a namespace that no other run has.
    pub(super) async fn create(peer: &Peer, request: &Request) -> Result<Self> {
        let Request { pipeline, shards, timeout, .. } = request;
        let namespace = EngineNamespace::new(peer, &request.namespace(), *timeout)?;
        retrying(Retry::FIRST_CONTACT.min(*timeout), || namespace.create(pipeline, *shards))
            .await
            .map_err(|error| Error::Unavailable(peer.unreachable("engine", error)))?;
        Ok(Self::new(namespace, pipeline.clone()))
    }
}

#[async_trait]
impl Target for GrpcTarget {
    fn describe(&self) -> Description {
        let EngineNamespace { peer, name, .. } = &self.namespace;
        let mut description = Description::answering(&self.layers);
        description.ticket = Some(Ticket::new(peer, &(name, &self.pipeline)));
        description
    }

    fn ingest(&self, producer: &str, batches: Batches) -> Replies<u64> {
        let (namespace, producer) = (self.namespace.name.clone(), producer.to_owned());
        let batches = batches.map(move |next| pb::Batch {
            envelope: Some(pb::Envelope {
                namespace: namespace.clone(),
                producer: producer.clone(),
                sequence: next.sequence,
                clock_us: Some(next.clock.0),
            }),
            columns: Some(next.rows.into()),
        });
        pages!(self.namespace.engine(), ingest, batches).map_ok(|ack| ack.sequence).boxed()
    }

    async fn stats(&self) -> Result<pb::NamespaceStats, TargetError> {
        Ok(self.namespace.engine().stats(self.namespace.request()).await?.into_inner())
    }

    async fn close(&self) -> Result<(), TargetError> {
        if self.ends_with_run {
            return Ok(());
        }
        match self.namespace.engine().drop_namespace(self.namespace.request()).await {
            // It is gone if an earlier attempt lost only its reply.
            Err(status) if status.code() != Code::NotFound => Err(status.into()),
            _ => Ok(()),
        }
    }

    fn queries(&self) -> Option<&dyn Queries> {
        Some(self)
    }

    fn feed(&self) -> Option<&dyn Feed> {
        Some(self)
    }

    fn visibility(&self) -> Option<&dyn Visibility> {
        self.pipeline.batching.map(|_| self as &dyn Visibility)
    }

    async fn flush(&self) -> Result<(), TargetError> {
        if self.pipeline.holds_rows_back() {
            self.namespace.views().flush(self.namespace.request()).await?;
        }
        Ok(())
    }

    fn engine(&self) -> Option<&EngineNamespace> {
        (!self.layers.is_empty()).then_some(&self.namespace)
    }
}

#[async_trait]
impl Queries for GrpcTarget {
    fn changes(&self, now: FleetTime, dwell: &Dwell) -> Replies<Vec<pb::Change>> {
        let (selection, dwell) =
            (Some(self.namespace.selection(&[])), Some(self.pipeline.asking(dwell.clone())));
        let request = pb::ChangesRequest { selection, now_us: Some(now.0), window_us: None, dwell };
        pages!(self.namespace.engine(), changes, request).map_ok(|page| page.rows).boxed()
    }

    async fn answers(&self, devices: &[String], now: FleetTime) -> Result<Answers, TargetError> {
        let (engine, selection) =
            (|| self.namespace.engine(), || self.namespace.selection(devices));
        let until_now = pb::TransitionsRequest {
            selection: Some(selection()),
            now_us: Some(now.0),
            ..pb::TransitionsRequest::default()
        };
        let (fates, current, rollup, transitions) = tokio::try_join!(
            rows!(engine(), fates, selection()).map_ok(Some),
            rows!(engine(), current, selection()).map_ok(Some),
            rows!(engine(), rollup, selection()).map_ok(Some),
            rows!(engine(), transitions, until_now).map_ok(Some),
        )?;
        Ok(Answers { fates, current, rollup, transitions, ..Answers::default() })
    }
}

impl Feed for GrpcTarget {
    fn subscribe(&self, resume: Option<pb::FeedCursor>) -> Replies<pb::FeedPage> {
        let (namespace, dwell) =
            (self.namespace.name.clone(), Some(self.pipeline.asking(self.pipeline.dwell())));
        let request = pb::SubscribeRequest { namespace, dwell, resume, ..Default::default() };
        pages!(self.namespace.engine(), subscribe, request)
    }
}

impl Visibility for GrpcTarget {
    fn visible(&self, producer: &str) -> Replies<FleetTime> {
        let (namespace, producer) = (self.namespace.name.clone(), producer.to_owned());
        let clocks =
            pages!(self.namespace.views(), visible, pb::VisibleRequest { namespace, producer });
        clocks.map_ok(|seen| FleetTime(seen.clock_us)).boxed()
    }
}
