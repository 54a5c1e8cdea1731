//! `dwellbench engine --kafka`: checks the flags, and starts a node.

use std::time::Duration;

use dwellbench_engine::Listener;
use dwellbench_kafka::node::Node;
use dwellbench_kafka::topic::Topic;
use dwellbench_targets::kafka::{checked_brokers, checked_name, fatal};
use tokio::net::TcpListener;

use super::engine::Args;
use super::kafka::NodeArgs;
use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::scenario::Count;

/// Nodes and brokers are often started together.
const FIRST_CONTACT_TIMEOUT: Duration = Duration::from_secs(30);

/// Serves until the process is asked to stop.
pub async fn serve(engine: &Args, metrics: Option<TcpListener>) -> Result<()> {
    let Args { node: args, listen, serving: access, shards, max_devices, .. } = engine;
    let flag = |text: &Option<String>| text.clone().unwrap_or_default();
    let brokers = checked_brokers(&flag(&args.kafka)).map_err(Error::Input)?;
    let name = checked_name("topic", &flag(&args.topic)).map_err(Error::Input)?;
    let group = checked_name("group", &flag(&args.group)).map_err(Error::Input)?;
    let topic = Topic::new(&brokers, &name, Some(&group)).map_err(fatal)?;
    let partitions = topic.prepare(args.partitions.map(Count::get), FIRST_CONTACT_TIMEOUT);
    let partitions = partitions.await.map_err(fatal)?;
    topic.refuse_compaction().await.map_err(fatal)?;

    let (shards, max_devices) = (shards.map_or(1, Count::get), max_devices.get());
    let interrupt = Interrupt::listen();
    let listener = access.open(listen).await?;
    let address = own_address(args, &listener, access.has_tls())?;
    let (max_memory, producer_timeout) = (engine.max_memory(), engine.producer_timeout);
    let node = Node {
        topic,
        partitions,
        group,
        address,
        shards,
        max_devices,
        max_memory,
        producer_timeout,
        metrics,
    };
    Ok(node.serve(listener, interrupt.raised()).await.map_err(fatal)?)
}

fn own_address(args: &NodeArgs, listener: &Listener, has_tls: bool) -> Result<String> {
    let bound = listener.address().map_err(Error::inconclusive)?;
    match &args.advertise {
        Some(peer) => Ok(peer.to_string()),
        None if bound.ip().is_unspecified() => Err(Error::Input(format!(
            "others cannot reach a node at {bound}; give --advertise grpc://HOST:{}",
            bound.port()
        ))),
        None => Ok(format!("grpc{}://{bound}", if has_tls { "s" } else { "" })),
    }
}
