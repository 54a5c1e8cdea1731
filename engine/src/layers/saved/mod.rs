//! A device's state as a checkpoint stores it: what the layers know, not how they hold it.
//!
//! These are protobuf messages. A field's number and meaning never change; new ones may be added.

mod watch;

use std::collections::HashMap;

use dwellbench_proto::{FleetTime, pb};
use prost::Message;

pub(crate) use self::watch::{Alert, Closing, Difference, Feed, Position, Sensor, Watch};
use super::{Label, Labels};

#[derive(Message)]
pub(crate) struct Device {
    #[prost(string, tag = "1")]
    pub id: String,
    /// The place of its producer in the checkpoint's list.
    #[prost(uint32, tag = "2")]
    pub producer: u32,
    #[prost(sint64, tag = "3")]
    pub latest_arrival_us: i64,
    #[prost(message, optional, tag = "4")]
    pub counts: Option<pb::FateCounts>,
    #[prost(fixed64, tag = "5")]
    pub kept_digest: u64,
    /// The statuses and sensors, which the fields below name by their place here.
    #[prost(string, repeated, tag = "6")]
    pub words: Vec<String>,
    /// The protocol's hashes of the dedup keys within the lookback.
    #[prost(fixed64, repeated, tag = "7")]
    pub ids: Vec<u64>,
    #[prost(sint64, repeated, tag = "8")]
    pub id_arrival_steps: Vec<i64>,
    #[prost(message, optional, tag = "9")]
    pub current: Option<Reading>,
    #[prost(message, repeated, tag = "10")]
    pub rollup: Vec<Series>,
    #[prost(message, optional, tag = "11")]
    pub runs: Option<Runs>,
    #[prost(message, repeated, tag = "12")]
    pub tables: Vec<Table>,
    #[prost(message, optional, tag = "13")]
    pub watch: Option<Watch>,
}

#[derive(Message)]
pub(crate) struct Reading {
    #[prost(sint64, tag = "1")]
    pub timestamp_us: i64,
    #[prost(uint32, tag = "2")]
    pub status: u32,
    #[prost(uint32, tag = "3")]
    pub sensor: u32,
    /// NaN if it is missing.
    #[prost(double, tag = "4")]
    pub value: f64,
}

#[derive(Message)]
pub(crate) struct Series {
    #[prost(uint32, tag = "1")]
    pub sensor: u32,
    #[prost(message, repeated, tag = "2")]
    pub bins: Vec<Bin>,
}

#[derive(Message)]
pub(crate) struct Bin {
    /// Counted from 1970, in the pipeline's width.
    #[prost(sint64, tag = "1")]
    pub number: i64,
    /// No row of it arrived later.
    #[prost(sint64, tag = "2")]
    pub touched_us: i64,
    #[prost(uint64, tag = "3")]
    pub count: u64,
    #[prost(double, tag = "4")]
    pub min: f64,
    #[prost(double, tag = "5")]
    pub max: f64,
    /// The sum, over 2^32.
    #[prost(double, tag = "6")]
    pub scaled_sum: f64,
}

#[derive(Message)]
pub(crate) struct Runs {
    /// In reading order.
    #[prost(message, repeated, tag = "1")]
    pub held: Vec<Run>,
    /// The distinct timestamps of the rows in them.
    #[prost(sint64, repeated, tag = "2")]
    pub timestamp_steps: Vec<i64>,
    /// For each of those, a time after which no row with it arrived.
    #[prost(sint64, repeated, tag = "3")]
    pub touched_steps: Vec<i64>,
    /// Longest dwell first.
    #[prost(message, repeated, tag = "4")]
    pub expired: Vec<LastChange>,
    #[prost(message, optional, tag = "5")]
    pub expired_under_rules: Option<UnderRules>,
}

/// What the expired runs come to under the further rules that have this fingerprint.
#[derive(Message)]
pub(crate) struct UnderRules {
    #[prost(fixed64, tag = "1")]
    pub fingerprint: u64,
    #[prost(message, optional, tag = "2")]
    pub last_change: Option<Change>,
    /// The starts of the runs that damping still counts, the latest first.
    #[prost(sint64, repeated, tag = "3")]
    pub start_steps: Vec<i64>,
}

#[derive(Message)]
pub(crate) struct Run {
    #[prost(sint64, tag = "1")]
    pub first_us: i64,
    #[prost(sint64, tag = "2")]
    pub last_us: i64,
    #[prost(uint32, tag = "3")]
    pub status: u32,
}

/// The last settled change among the expired runs, for dwells up to one.
#[derive(Message)]
pub(crate) struct LastChange {
    #[prost(int64, tag = "1")]
    pub longest_dwell_us: i64,
    #[prost(message, required, tag = "2")]
    pub change: Change,
}

#[derive(Message)]
pub(crate) struct Change {
    #[prost(sint64, tag = "1")]
    changed_at_us: i64,
    #[prost(uint32, tag = "2")]
    previous_status: u32,
    #[prost(uint32, tag = "3")]
    status: u32,
}

/// The device's rows in one side table.
#[derive(Message)]
pub(crate) struct Table {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, repeated, tag = "2")]
    pub rows: Vec<SideRow>,
}

#[derive(Message)]
pub(crate) struct SideRow {
    #[prost(message, required, tag = "1")]
    pub row: pb::Row,
    /// A [`pb::RowFate`].
    #[prost(int32, tag = "2")]
    pub fate: i32,
}

/// Collects the [`Device::words`] of a device that is being saved.
pub(crate) struct LabelEncoder<'a> {
    labels: &'a Labels,
    codes: HashMap<Label, u32>,
    pub words: Vec<String>,
}

impl<'a> LabelEncoder<'a> {
    pub fn new(labels: &'a Labels) -> Self {
        Self { labels, codes: HashMap::new(), words: Vec::new() }
    }

    pub fn change(&mut self, change: super::Change) -> Change {
        let [previous_status, status] =
            [change.previous_status, change.status].map(|it| self.code(it));
        Change { changed_at_us: change.changed_at.0, previous_status, status }
    }

    pub fn code(&mut self, label: Label) -> u32 {
        *self.codes.entry(label).or_insert_with(|| {
            self.words.push(self.labels.text(label).to_owned());
            u32::try_from(self.words.len() - 1).expect("there are no more words than labels")
        })
    }
}

/// The labels of a saved device's words.
#[derive(Default)]
pub(crate) struct LabelDecoder(Vec<Label>);

impl LabelDecoder {
    pub fn new(words: &[String], labels: &mut Labels) -> Self {
        Self(words.iter().map(|word| labels.label(word)).collect())
    }

    pub fn change(&self, saved: &Change) -> super::Change {
        let [previous_status, status] =
            [saved.previous_status, saved.status].map(|it| self.label(it));
        super::Change { changed_at: FleetTime(saved.changed_at_us), previous_status, status }
    }

    pub fn label(&self, code: u32) -> Label {
        self.0.get(code as usize).copied().unwrap_or_default()
    }
}

/// Each time less the one before, which takes few bytes.
pub(crate) fn to_steps(times: impl Iterator<Item = FleetTime>) -> Vec<i64> {
    times.scan(0, |last, time| Some(time.0.wrapping_sub(std::mem::replace(last, time.0)))).collect()
}

pub(crate) fn from_steps(steps: &[i64]) -> impl Iterator<Item = FleetTime> {
    steps.iter().scan(0_i64, |time, step| {
        *time = time.wrapping_add(*step);
        Some(FleetTime(*time))
    })
}
