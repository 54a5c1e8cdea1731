//! The gRPC protocol of dwellbench, its columnar batches and its fleet time.
//!
//! The `.proto` files are the stable interface. This crate is shared plumbing for the other
//! dwellbench crates, and holds no rule of any layer.

mod batch;
mod builder;
mod carried;
mod ends;
mod equipment;
mod fate;
mod freshness;
pub mod histogram;
mod layer;
mod pipeline;
mod policies;
#[doc(hidden)]
pub mod prefetch;
mod rules;
mod table_rows;
mod time;
pub mod transport;
mod windows;

pub use batch::{Batch, BatchError, LabelColumn, Row, TextColumn};
pub use batch::{MAX_BATCH_BYTES, MAX_BATCH_ROWS, MAX_TEXT_BYTES};
pub use builder::{BatchBuilder, CodedRow, Dictionaries};
pub use carried::Carried;
#[doc(hidden)]
pub use ends::Ends;
pub use equipment::{DeviceInfoError, Equipment};
pub use fate::{Counts, Fate, id_hash, kept_digest};
pub use freshness::{Batching, Materialization, MaxAge};
pub use layer::{Layer, ParseLayerError};
pub use pipeline::{Dwell, Pipeline, PipelineError, Retention};
pub use policies::{Failure, TableSettings, View, table};
pub use rules::{ByPrefix, Damping, Decimals, DedupKey, DeviceDwell, RowRules, Rules, StatusFrom};
pub use table_rows::TableRows;
pub use time::{FleetTime, ParseTimeError, Span};
pub use windows::Windows;

/// The generated messages, clients and servers.
#[allow(missing_docs, clippy::pedantic)]
pub mod pb {
    include!("../generated/dwellbench.v1.rs");

    /// The encoded descriptors, for gRPC reflection.
    pub const DESCRIPTORS: &[u8] = include_bytes!("../generated/descriptors.bin");
}
