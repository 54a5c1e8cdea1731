//! A sharded engine that cleans, deduplicates and debounces device status streams.
//!
//! [`layers`] holds the rules, as plain state for one device. A [`Namespace`] runs them on shard
//! threads, and [`serve`] puts namespaces behind gRPC.
//!
//! ```
//! use dwellbench_engine::Namespace;
//! use dwellbench_proto::{BatchBuilder, FleetTime, Pipeline, Row, pb};
//! use futures::TryStreamExt;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), dwellbench_engine::Error> {
//! let namespace = Namespace::start(Pipeline::default(), 2)?;
//! let mut rows = BatchBuilder::default();
//! let at = Some(FleetTime(0));
//! let row = Row { event_id: "1", device_id: "pump", timestamp: at, arrival: at, ..Row::default() };
//! rows.push(&Row { status: " running", ..row });
//! let envelope = pb::Envelope { clock_us: Some(300_000_000), ..pb::Envelope::default() };
//! namespace.ingest(&envelope, rows.finish()).await?.ack().await?;
//!
//! let pages: Vec<_> = namespace.changes(pb::ChangesRequest::default())?.try_collect().await?;
//! assert_eq!(pages[0].rows[0].status, "RUNNING");
//! # Ok(())
//! # }
//! ```

mod door;
mod embedded;
mod error;
mod gate;
pub mod layers;
mod metrics;
mod namespace;
mod notices;
mod paging;
mod prefetch;
mod process;
mod producers;
mod raw;
mod server;
mod service;
mod shard;
mod shards;
mod subscription;
mod threads;

pub use door::{Door, Token};
pub use embedded::Embedded;
pub use error::Error;
pub use metrics::{serve_metrics, serve_stats};
pub use namespace::{MAX_SHARDS, Namespace, Receipt};
pub use notices::take_digests;
pub use paging::Pages;
pub use process::process_stats;
pub use server::{DEFAULT_MAX_DEVICES, Server, ServerOptions, serve};
