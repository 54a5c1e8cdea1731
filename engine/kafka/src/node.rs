//! A node consumes some partitions of a topic, and is a gateway to all of them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use axum::extract::Request;
use axum::middleware::{self, Next};
use axum::response::Response;
use dwellbench_engine::methods::SERVICES;
use dwellbench_engine::{Embedded, Listener};
use dwellbench_proto::{Span, pb};
use futures::future::{OptionFuture, try_join};
use futures::{FutureExt, TryFutureExt};
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tonic::Status;
use tonic::codegen::Service;
use tonic::metadata::MetadataMap;

use crate::checkpoint_topic::CheckpointTopic;
use crate::consumer::{Consumer, Held};
use crate::error::{Error, Result};
use crate::gateway::{Gateway, Part, PartitionHeader, merge};
use crate::partition::Progress;
use crate::producer::Producer;
use crate::topic::{PartitionInfo, Topic};

/// A query that has waited so long for a partition fails, if the consumer has an error to show.
const READ_ERROR_TIMEOUT: Duration = Duration::from_secs(5);
/// Without brokers, librdkafka would try to leave the group for ever.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Node {
    /// The topic must exist, and must have been opened with the group.
    pub topic: Topic,
    pub partitions: usize,
    pub group: String,
    /// The URL at which other nodes and runs reach this node.
    pub address: String,
    /// The shards of a namespace in each partition.
    pub shards: usize,
    pub max_devices: usize,
    /// In resident bytes.
    pub max_memory: u64,
    pub producer_timeout: Span,
    pub metrics: Option<TcpListener>,
}

impl Node {
    /// Serves until `shutdown` completes. It then leaves the group, so that its partitions move at
    /// once.
    pub async fn serve(
        self,
        listener: Listener,
        shutdown: impl Future<Output = ()> + Send,
    ) -> Result<()> {
        let Self { topic, group, address, shards, max_devices, producer_timeout, metrics, .. } =
            self;
        let gateway = Gateway::new(topic.clone(), Producer::new(&topic)?);
        let checkpoints = match CheckpointTopic::open(&topic, self.partitions, &group).await {
            Err(Error::Refused(cause) | Error::Input(cause)) => {
                tracing::warn!(
                    cause,
                    "there are no checkpoints, so the topic must keep every record"
                );
                None
            }
            opened => Some(opened?),
        };
        let new_engine =
            move || Embedded::new(shards, max_devices).with_producer_timeout(producer_timeout);
        let mut consumer = Consumer::join(&topic, &group, address, checkpoints, new_engine)?;
        consumer.max_memory = self.max_memory;
        let (held, leave) = (Arc::clone(&consumer.held), LeaveOnDrop(Arc::clone(&consumer.leave)));
        let runtime = Handle::current();
        let consuming = tokio::task::spawn_blocking(move || runtime.block_on(consumer.run()));
        let consuming = consuming.map(|ended| ended.map_err(Error::unavailable)?);

        let scrapes = OptionFuture::from(
            metrics.map(|listener| serve_metrics(listener, topic.clone(), &held)),
        );
        let for_a_partition = middleware::from_fn({
            let held = Arc::clone(&held);
            move |request, next| route(Arc::clone(&held), Arc::clone(&topic.name), request, next)
        });
        let routes = gateway.routes().into_axum_router().layer(for_a_partition).into();
        let shutdown = shutdown.shared();
        let overdue = shutdown.clone().then(|()| tokio::time::sleep(LEAVE_TIMEOUT));
        let shutdown = shutdown.map(|()| drop(leave));
        let serving = listener.serve(routes, &SERVICES, shutdown).map_err(Error::unavailable);
        tokio::select! {
            ended = try_join(serving, consuming) => ended.map(drop),
            Some(ended) = scrapes => ended,
            () = overdue => {
                tracing::warn!("the brokers do not answer, so the node ends without leaving its group");
                Ok(())
            }
        }
    }
}

/// Makes the consumer leave the group, however the serving ends.
struct LeaveOnDrop(Arc<AtomicBool>);

impl Drop for LeaveOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

/// A call that names a partition goes to that partition's engine, and any other to the gateway.
async fn route(held: Held, topic: Arc<str>, request: Request, gateway: Next) -> Response {
    match PartitionHeader::from(&MetadataMap::from_headers(request.headers().clone())) {
        Some(header) => {
            answer(&held, &topic, header, request).await.unwrap_or_else(Status::into_http)
        }
        None => gateway.run(request).await,
    }
}

async fn answer(
    held: &Held,
    topic: &str,
    mut header: PartitionHeader,
    request: Request,
) -> Result<Response, Status> {
    let unavailable =
        |why: &str| Status::unavailable(format!("partition {} {why}", header.partition));
    let progress = held.lock().get(&header.partition).filter(|_| header.topic == topic).cloned();
    let mut progress = progress.ok_or_else(|| unavailable("is between two nodes"))?;
    let reached = Progress::reach(&mut progress, header.end, READ_ERROR_TIMEOUT).await;
    reached.map_err(|why| unavailable(&why))?;
    let mut routes = {
        let progress = progress.borrow();
        header.incomplete = progress.why_incomplete(&header.namespace).map(str::to_owned);
        header.unreadable = progress.unreadable;
        progress.routes.clone()
    };
    let Ok(mut reply) = routes.call(request).await;
    let mut metadata = MetadataMap::new();
    header.add_to(&mut metadata);
    reply.headers_mut().extend(metadata.into_headers());
    Ok(reply.map(axum::body::Body::new))
}

/// A node's metrics are those of its own partitions.
async fn serve_metrics(listener: TcpListener, topic: Topic, held: &Held) -> Result<()> {
    let held = Arc::clone(held);
    let gather = move || {
        let (held, topic) = (Arc::clone(&held), topic.clone());
        async move { (own_stats(Arc::clone(&held)).await, lags(&topic, &held).await) }
    };
    let served = dwellbench_engine::serve_stats_and_lags(listener, gather);
    served.await.map_err(Error::unavailable)
}

/// Returns the records that queries do not see yet, by partition. Without the brokers it is unknown.
async fn lags(topic: &Topic, held: &Held) -> BTreeMap<i32, i64> {
    let (partitions, held) = (topic.partitions().await.unwrap_or_default(), held.lock());
    let lag = |PartitionInfo { partition, end, .. }| {
        Some((partition, (end - held.get(&partition)?.borrow().through).max(0)))
    };
    partitions.into_iter().filter_map(lag).collect()
}

async fn own_stats(held: Held) -> BTreeMap<String, pb::NamespaceStats> {
    let all: Vec<_> = held.lock().values().cloned().collect();
    let mut parts = BTreeMap::<_, Vec<_>>::new();
    for progress in all {
        let (engine, unreadable) = {
            let progress = progress.borrow();
            (progress.engine.clone(), progress.unreadable)
        };
        for (name, reply) in engine.stats().await {
            let header = PartitionHeader { unreadable, ..PartitionHeader::default() };
            parts.entry(name).or_default().push(Part { reply, header, owner: String::new() });
        }
    }
    parts.into_iter().map(|(name, parts)| (name, merge::stats(parts))).collect()
}
