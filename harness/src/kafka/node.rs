//! `dwellbench engine --kafka`: a consumer of some partitions, and a gateway to all.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::extract::Request;
use axum::middleware::{self, Next};
use axum::response::Response;
use dwellbench_engine::{Door, Embedded};
use dwellbench_proto::pb;
use futures::FutureExt;
use futures::future::OptionFuture;
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tonic::Status;
use tonic::codegen::Service;
use tonic::metadata::MetadataMap;

use super::consumer::{Consumer, Held};
use super::fan_out::{Note, Part};
use super::gateway::{Gateway, SERVICES};
use super::producer::Producer;
use super::topic::Topic;
use super::url::{checked_brokers, checked_name};
use super::{NodeArgs, Serving, merge};
use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::scenario::Count;

/// Nodes and brokers are often started together.
const FIRST_CONTACT_PATIENCE: Duration = Duration::from_secs(30);
/// The methods that one partition answers. Any other would change it behind the topic's back.
const READS: [&str; 18] = [
    "Fates",
    "Current",
    "Rollup",
    "Changes",
    "Transitions",
    "Subscribe",
    "Stats",
    "Devices",
    "Levels",
    "Bins",
    "Flapping",
    "Silent",
    "Outliers",
    "Alerts",
    "Digests",
    "Follow",
    "Visible",
    "ListNamespaces",
];

/// Serves until the process is asked to stop. It then leaves the group, so that its partitions
/// move at once.
pub async fn serve(args: &NodeArgs, serving: Serving<'_>) -> Result<()> {
    let flag = |text: &Option<String>| text.clone().unwrap_or_default();
    let brokers = checked_brokers(&flag(&args.kafka)).map_err(Error::Input)?;
    let name = checked_name("topic", &flag(&args.topic)).map_err(Error::Input)?;
    let group = checked_name("group", &flag(&args.group)).map_err(Error::Input)?;
    let topic = Topic::new(&brokers, &name, Some(&group))?;
    topic.prepare(args.partitions.map(Count::get), FIRST_CONTACT_PATIENCE).await?;
    let gateway = Gateway::new(topic.clone(), Producer::new(&topic)?);

    let Serving { listen, access, shards, max_devices, metrics } = serving;
    let interrupt = Interrupt::listen()?;
    let door = access.open(listen).await?;
    let address = own_address(args, &door, access.has_tls())?;
    let consumer =
        Consumer::join(&topic, &group, address, move || Embedded::new(shards, max_devices))?;
    let (held, leave) = (Arc::clone(&consumer.held), Arc::clone(&consumer.leave));
    let runtime = Handle::current();
    let consuming = tokio::task::spawn_blocking(move || runtime.block_on(consumer.run()));
    let consuming = consuming.map(|ended| ended.map_err(Error::inconclusive)?);

    let scrapes = OptionFuture::from(metrics.map(|listener| serve_metrics(listener, &held)));
    let for_a_partition = middleware::from_fn({
        let held = Arc::clone(&held);
        move |request, next| route(Arc::clone(&held), Arc::clone(&topic.name), request, next)
    });
    let routes = gateway.routes().into_axum_router().layer(for_a_partition).into();
    let shutdown = interrupt.raised().map(|()| leave.store(true, Relaxed));
    let serving =
        door.serve(routes, &SERVICES, shutdown).map(|ended| ended.map_err(Error::inconclusive));
    let outcome = tokio::select! {
        ended = futures::future::try_join(serving, consuming) => ended.map(drop),
        Some(ended) = scrapes => ended,
    };
    leave.store(true, Relaxed);
    outcome
}

fn own_address(args: &NodeArgs, door: &Door, has_tls: bool) -> Result<String> {
    let bound = door.address().map_err(Error::inconclusive)?;
    match &args.advertise {
        Some(peer) => Ok(peer.to_string()),
        None if bound.ip().is_unspecified() => Err(Error::Input(format!(
            "others cannot reach a node at {bound}; give --advertise grpc://HOST:{}",
            bound.port()
        ))),
        None => Ok(format!("grpc{}://{bound}", if has_tls { "s" } else { "" })),
    }
}

/// A call that names a partition goes to that partition's engine, and any other to the gateway.
async fn route(held: Held, topic: Arc<str>, request: Request, gateway: Next) -> Response {
    match Note::from(&MetadataMap::from_headers(request.headers().clone())) {
        Some(note) => answer(&held, &topic, note, request).await.unwrap_or_else(Status::into_http),
        None => gateway.run(request).await,
    }
}

async fn answer(
    held: &Held,
    topic: &str,
    mut note: Note,
    request: Request,
) -> Result<Response, Status> {
    let path = request.uri().path();
    let is_read = READS.contains(&path.rsplit('/').next().unwrap_or_default());
    if !is_read && !path.ends_with("Tables/Read") {
        return Err(Status::invalid_argument("a partition takes changes only from its topic"));
    }
    let moved = Status::unavailable(format!("partition {} is between two nodes", note.partition));
    let standing = held.lock().get(&note.partition).filter(|_| note.topic == topic).cloned();
    let mut standing = standing.ok_or_else(|| moved.clone())?;
    let mut routes = {
        let standing = standing.wait_for(|it| it.through >= note.end).await.map_err(|_| moved)?;
        note.flaw = standing.flaw(&note.namespace).map(str::to_owned);
        note.unreadable = standing.unreadable;
        standing.engine.routes()
    };
    let Ok(mut reply) = routes.call(request).await;
    let mut metadata = MetadataMap::new();
    note.add_to(&mut metadata);
    reply.headers_mut().extend(metadata.into_headers());
    Ok(reply.map(axum::body::Body::new))
}

/// A node's metrics are those of its own partitions.
async fn serve_metrics(listener: TcpListener, held: &Held) -> Result<()> {
    let held = Arc::clone(held);
    let served = dwellbench_engine::serve_stats(listener, move || own_stats(Arc::clone(&held)));
    served.await.map_err(Error::inconclusive)
}

async fn own_stats(held: Held) -> BTreeMap<String, pb::NamespaceStats> {
    let standings: Vec<_> = held.lock().values().cloned().collect();
    let mut parts = BTreeMap::<_, Vec<_>>::new();
    for standing in standings {
        let (engine, unreadable) = {
            let standing = standing.borrow();
            (standing.engine.clone(), standing.unreadable)
        };
        for (name, reply) in engine.stats().await {
            let note = Note { unreadable, ..Note::default() };
            parts.entry(name).or_default().push(Part { reply, note, owner: String::new() });
        }
    }
    parts.into_iter().map(|(name, parts)| (name, merge::stats(parts))).collect()
}
