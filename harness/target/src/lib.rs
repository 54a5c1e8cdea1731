//! What a pipeline implements to be loaded and judged by dwellbench.
//!
//! A [`Connector`] is a parsed `--target` URL, and opens a [`Target`] for each run. A target only
//! has to take rows. [`Queries`], [`Feed`], [`Visibility`] and [`Host`] are for those that can do more.

mod connector;
mod dialect;
mod engine;
mod error;
mod options;
mod retry;
mod rows;
mod sender;
mod target;

pub use dwellbench_checker::{Answers, KeptEvent, Layer, Liberties};
pub use dwellbench_proto as proto;
pub use dwellbench_record::FaultKind;
pub use tonic::async_trait;

pub use connector::{Connector, Host, Opened, Request, Scheme, Ticket, unique_name};
pub use dialect::{Dialect, FieldNames};
#[doc(hidden)]
pub use engine::{Arrivals, EngineNamespace, replies};
pub use error::{Error, Result, TargetError};
pub use options::{Options, escaped, parse_rate, unescaped};
pub use retry::{Retry, retrying};
pub use rows::{Object, RowReader};
#[doc(hidden)]
pub use sender::{Sender, Sent};
pub use target::{
    Batches, Description, Feed, Queries, Replies, SendLimits, SequencedBatch, Target, Visibility,
};
