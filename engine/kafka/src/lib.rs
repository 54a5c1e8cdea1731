//! The engine on Kafka. It is plumbing for the `dwellbench` command, and has no stable interface.
//!
//! The topic is the raw log, and the state of a partition is a function of its records alone. So
//! any node can take any partition, and Kafka's consumer group decides which does. A `checkpoint` in
//! a second topic stands for the records before its offset.
//!
//! The producing side (`client`, `topic`, `records`, `producer`, `direct`) knows nothing of
//! engines. A `node` keeps a `partition` for each that its `consumer` is given. A `gateway` answers
//! for the whole topic by asking the nodes. Every node has a gateway, and so has a run.

#![cfg(feature = "kafka")]
#![doc(hidden)]

mod checkpoint;
mod checkpoint_topic;
pub mod client;
mod consumer;
pub mod direct;
mod error;
mod event_hubs;
mod events;
pub mod gateway;
pub mod node;
mod partition;
pub mod producer;
pub mod records;
#[cfg(test)]
mod tests;
pub mod topic;

pub use error::Error;
