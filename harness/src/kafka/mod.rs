//! Kafka as a target, and the flags that start an engine node.
//!
//! A run's `target` writes to the topic and asks the engine nodes through a gateway of its own.
//! An `outside` pipeline reads the topic in place of nodes, and is judged by its `output`.

#[cfg(not(feature = "kafka"))]
mod absent;
mod args;
#[cfg(feature = "kafka")]
mod brokers;
#[cfg(feature = "kafka")]
mod client;
#[cfg(feature = "kafka")]
mod host;
#[cfg(feature = "kafka")]
mod node;
#[cfg(feature = "kafka")]
mod output;
#[cfg(feature = "kafka")]
mod outside;
#[cfg(feature = "kafka")]
mod target;
#[cfg(feature = "kafka")]
mod url;
#[cfg(feature = "kafka")]
mod writer;

#[cfg(not(feature = "kafka"))]
pub use absent::{Host, Url, join, serve};
pub use args::{ClientArgs, NodeArgs, Serving};
#[cfg(feature = "kafka")]
pub use {host::Host, node::serve, target::join, url::Url};
