//! A server that decodes, acks and discards. What a run measures against it is the floor that the
//! harness and the transport set.

use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use dwellbench_engine::Door;
use dwellbench_proto::pb::engine_server::{Engine, EngineServer, SERVICE_NAME};
use dwellbench_proto::{MAX_BATCH_BYTES, pb};
use futures::stream::{BoxStream, Empty};
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};
use tonic::service::Routes;
use tonic::{Request, Response, Status, Streaming};

use crate::error::{Error, Result};

/// A valve makes up for this much idle time, or late timers would keep it below its rate.
const MADE_UP: Duration = Duration::from_millis(10);

/// With a `limit` it takes only so many rows in a second, which is what `capacity` is tested on.
pub async fn serve(
    door: Door,
    limit: Option<NonZeroU64>,
    shutdown: impl Future<Output = ()> + Send,
) -> Result<()> {
    let valve = limit.map(|per_s| Arc::new(Valve { per_s, free_at: Mutex::new(Instant::now()) }));
    let service = EngineServer::new(Discard(valve)).max_decoding_message_size(MAX_BATCH_BYTES);
    door.serve(Routes::new(service), &[SERVICE_NAME], shutdown).await.map_err(Error::inconclusive)
}

struct Discard(Option<Arc<Valve>>);

/// Lets rows through at a known rate, however many streams they come on.
struct Valve {
    per_s: NonZeroU64,
    free_at: Mutex<Instant>,
}

impl Valve {
    /// When so many more rows are through.
    fn admit(&self, rows: u32) -> Instant {
        let mut free_at = self.free_at.lock();
        let takes = Duration::from_secs_f64(f64::from(rows) / self.per_s.get() as f64);
        *free_at = (*free_at + MADE_UP).max(Instant::now()) + takes - MADE_UP;
        *free_at
    }
}

type Reply<T> = Result<Response<T>, Status>;
type NoPages<T> = Empty<Result<T, Status>>;

fn unsupported<T>() -> Reply<T> {
    Err(Status::unimplemented("the null target only acks batches"))
}

#[tonic::async_trait]
impl Engine for Discard {
    type IngestStream = BoxStream<'static, Result<pb::Ack, Status>>;
    type FatesStream = NoPages<pb::FatesPage>;
    type CurrentStream = NoPages<pb::CurrentPage>;
    type RollupStream = NoPages<pb::RollupPage>;
    type ChangesStream = NoPages<pb::ChangesPage>;
    type TransitionsStream = NoPages<pb::TransitionsPage>;
    type SubscribeStream = NoPages<pb::FeedPage>;

    async fn create_namespace(
        &self,
        _: Request<pb::CreateNamespaceRequest>,
    ) -> Reply<pb::NamespaceInfo> {
        Ok(Response::new(pb::NamespaceInfo::default()))
    }

    async fn drop_namespace(&self, _: Request<pb::NamespaceRequest>) -> Reply<pb::Empty> {
        Ok(Response::new(pb::Empty {}))
    }

    async fn ingest(&self, batches: Request<Streaming<pb::Batch>>) -> Reply<Self::IngestStream> {
        let acks = batches.into_inner().map_ok(|batch| pb::Ack {
            sequence: batch.envelope.map_or(0, |envelope| envelope.sequence),
            rows: batch.columns.map_or(0, |columns| columns.rows),
            repeat: false,
        });
        let Some(valve) = self.0.clone() else { return Ok(Response::new(acks.boxed())) };
        let in_time = acks.and_then(move |ack| {
            let through = valve.admit(ack.rows);
            async move {
                // A timer would round even a time that has passed up to its next step.
                if through > Instant::now() {
                    sleep_until(through).await;
                }
                Ok(ack)
            }
        });
        Ok(Response::new(in_time.boxed()))
    }

    async fn stats(&self, _: Request<pb::NamespaceRequest>) -> Reply<pb::NamespaceStats> {
        let process = Some(dwellbench_engine::process_stats());
        Ok(Response::new(pb::NamespaceStats { process, ..pb::NamespaceStats::default() }))
    }

    async fn send(&self, _: Request<pb::Rows>) -> Reply<pb::Ack> {
        unsupported()
    }

    async fn fates(&self, _: Request<pb::Selection>) -> Reply<Self::FatesStream> {
        unsupported()
    }

    async fn current(&self, _: Request<pb::Selection>) -> Reply<Self::CurrentStream> {
        unsupported()
    }

    async fn rollup(&self, _: Request<pb::Selection>) -> Reply<Self::RollupStream> {
        unsupported()
    }

    async fn changes(&self, _: Request<pb::ChangesRequest>) -> Reply<Self::ChangesStream> {
        unsupported()
    }

    async fn transitions(
        &self,
        _: Request<pb::TransitionsRequest>,
    ) -> Reply<Self::TransitionsStream> {
        unsupported()
    }

    async fn subscribe(&self, _: Request<pb::SubscribeRequest>) -> Reply<Self::SubscribeStream> {
        unsupported()
    }
}
