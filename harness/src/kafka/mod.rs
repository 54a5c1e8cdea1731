//! The engine on Kafka, and Kafka as a target.
//!
//! The topic is the raw log, and the state of a partition is a function of its records alone. So
//! any node can take any partition, and Kafka's consumer group decides which does.
//!
//! The producing side (`client`, `topic`, `records`, `producer`) knows nothing of engines. A `node`
//! keeps a `partition` for each that it is given. A `gateway` answers for the whole topic, by a
//! `fan_out` to the nodes; every node has one, and so has a run's `target`.
//! An `outside` pipeline reads the topic in place of nodes, and is judged by its `output`.

#[cfg(not(feature = "kafka"))]
mod absent;
mod args;
#[cfg(feature = "kafka")]
mod brokers;
#[cfg(feature = "kafka")]
mod client;
#[cfg(feature = "kafka")]
mod consumer;
#[cfg(feature = "kafka")]
mod events;
#[cfg(feature = "kafka")]
mod fan_out;
#[cfg(feature = "kafka")]
mod gateway;
#[cfg(feature = "kafka")]
mod host;
#[cfg(feature = "kafka")]
mod merge;
#[cfg(feature = "kafka")]
mod node;
#[cfg(feature = "kafka")]
mod output;
#[cfg(feature = "kafka")]
mod outside;
#[cfg(feature = "kafka")]
mod partition;
#[cfg(feature = "kafka")]
mod producer;
#[cfg(feature = "kafka")]
mod records;
#[cfg(feature = "kafka")]
mod target;
#[cfg(feature = "kafka")]
mod topic;
#[cfg(feature = "kafka")]
mod url;

#[cfg(not(feature = "kafka"))]
pub use absent::{Host, Url, join, serve};
pub use args::{ClientArgs, NodeArgs, Serving};
#[cfg(feature = "kafka")]
pub use {host::Host, node::serve, target::join, url::Url};
