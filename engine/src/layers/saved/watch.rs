//! The watch on a device's equipment, as a checkpoint stores it.

use prost::Message;

use super::{Bin, Change, Runs};

#[derive(Message)]
pub(crate) struct Watch {
    /// Nothing fires before this without a further row.
    #[prost(sint64, tag = "1")]
    pub due_us: i64,
    #[prost(message, repeated, tag = "2")]
    pub fired: Vec<Alert>,
    #[prost(sint64, tag = "3")]
    pub last_heard_us: i64,
    #[prost(bool, tag = "4")]
    pub silence_alerted: bool,
    #[prost(message, repeated, tag = "5")]
    pub sensors: Vec<Sensor>,
    #[prost(message, repeated, tag = "6")]
    pub closing: Vec<Closing>,
    #[prost(sint64, tag = "7")]
    pub next_digest_us: i64,
    #[prost(sint64, tag = "8")]
    pub newest_status_us: i64,
    #[prost(bool, tag = "9")]
    pub flapping: bool,
    /// Rows have come since `flapping` was decided.
    #[prost(bool, tag = "10")]
    pub count_again: bool,
    #[prost(message, required, tag = "11")]
    pub runs: Runs,
    #[prost(message, required, tag = "12")]
    pub feed: Feed,
    #[prost(message, optional, tag = "13")]
    pub expired_through: Option<Position>,
}

/// A place in a namespace's input.
#[derive(Clone, Copy, Message)]
pub(crate) struct Position {
    #[prost(uint64, tag = "1")]
    pub ingested: u64,
    #[prost(uint64, tag = "2")]
    pub step: u64,
}

#[derive(Message)]
pub(crate) struct Alert {
    #[prost(sint64, tag = "1")]
    pub at_us: i64,
    /// The protocol's `AlertKind`.
    #[prost(int32, tag = "2")]
    pub kind: i32,
    #[prost(uint32, tag = "3")]
    pub subject: u32,
    #[prost(sint64, tag = "4")]
    pub since_us: i64,
    #[prost(double, optional, tag = "5")]
    pub value: Option<f64>,
    #[prost(message, optional, tag = "6")]
    pub position: Option<Position>,
    #[prost(sint64, optional, tag = "7")]
    pub kept_from_us: Option<i64>,
}

#[derive(Message)]
pub(crate) struct Sensor {
    #[prost(uint32, tag = "1")]
    pub name: u32,
    #[prost(message, repeated, tag = "2")]
    pub bins: Vec<Bin>,
    /// For each bin, the sum of its values' squared distances from their mean.
    #[prost(double, repeated, tag = "3")]
    pub squares: Vec<f64>,
    #[prost(sint64, optional, tag = "4")]
    pub judged_bin: Option<i64>,
    #[prost(bool, tag = "5")]
    pub was_critical: bool,
}

/// A bin that has yet to be judged.
#[derive(Message)]
pub(crate) struct Closing {
    #[prost(sint64, tag = "1")]
    pub at_us: i64,
    #[prost(sint64, tag = "2")]
    pub bin: i64,
    #[prost(uint32, tag = "3")]
    pub sensor: u32,
}

/// How far the changes of some [`Runs`] have been sent.
#[derive(Message)]
pub(crate) struct Feed {
    /// For each run, whether it has outlasted the dwell.
    #[prost(bool, repeated, tag = "1")]
    pub lasting: Vec<bool>,
    #[prost(uint32, tag = "2")]
    pub expired_status: u32,
    #[prost(sint64, optional, tag = "3")]
    pub open_instant_us: Option<i64>,
    #[prost(message, repeated, tag = "4")]
    pub differences: Vec<Difference>,
}

/// A row that the answer has gained (1) or lost (-1) in the open instant.
#[derive(Message)]
pub(crate) struct Difference {
    #[prost(message, required, tag = "1")]
    pub change: Change,
    #[prost(sint32, tag = "2")]
    pub gain: i32,
}
