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

#[doc(hidden)]
pub mod client;
mod error;
pub mod layers;
mod namespace;
#[doc(hidden)]
pub mod plausible;
mod raw;
mod server;
mod shard;
#[doc(hidden)]
pub mod simulated;

pub use error::Error;
pub use namespace::{MAX_SHARDS, Namespace, Receipt, process_stats, take_digests};
pub use server::embedded::Embedded;
pub use server::listener::{Listener, Token};
pub use server::metrics::{serve_metrics, serve_stats};
pub use server::{DEFAULT_MAX_DEVICES, DEFAULT_PRODUCER_TIMEOUT, Server, ServerOptions, serve};
#[doc(hidden)]
pub use server::{discard::serve_discarding, methods, metrics::serve_stats_and_lags, queries};
pub use shard::paging::Pages;

/// The former name of [`Listener`].
#[deprecated(note = "it is now called `Listener`")]
pub type Door = Listener;
