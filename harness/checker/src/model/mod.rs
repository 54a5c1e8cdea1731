//! The rules of the layers, applied to one device by sorting and looping.

mod alerts;
mod changes;
mod clean;
mod equipment;
mod feed;
mod milliseconds;
mod permitted;
mod retention;
mod rollup;
mod windows;

use std::hash::Hash;

use dwellbench_proto::{
    Counts, DedupKey, DeviceDwell, Fate, FleetTime, Pipeline, Row, Span, kept_digest,
};
use rustc_hash::{FxBuildHasher, FxHashMap};

pub use changes::Change;
use clean::Cleaned;
pub(crate) use clean::{CleanRow, NO_STATUS, clean_kind, is_among};
pub use equipment::Watched;
pub use feed::FeedMessage;
pub(crate) use milliseconds::whole_millis;
pub(crate) use permitted::{Candidate, Permitted};
pub use rollup::Bin;

use crate::Liberties;

/// What every layer must answer for one device.
#[derive(Debug)]
pub struct DeviceModel<'a> {
    pipeline: &'a Pipeline,
    cleaned: Cleaned<'a>,
    /// A query names the dwell, and the pipeline gives the dwells by status and the damping.
    further: DeviceDwell,
    fates: Vec<Fate>,
    /// The kept rows with a status, in reading order.
    states: Vec<State>,
    permitted: Vec<Permitted<'a>>,
    /// These are the liberties and the fleet's lead from which `permitted` was made.
    allowed: (Liberties, Span),
}

/// A device's last row in reading order.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "named after the fields of a row")]
pub struct Current<'a> {
    pub timestamp: FleetTime,
    pub status: &'a str,
    pub sensor: &'a str,
    pub value: Option<f64>,
}

/// A kept row with a status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct State {
    pub timestamp: FleetTime,
    pub arrival: FleetTime,
    /// An index into [`DeviceModel::statuses`].
    pub status: usize,
    /// Its place in the order of delivery.
    pub row: usize,
}

impl<'a> DeviceModel<'a> {
    /// Takes one device's rows in order of delivery. A row without an arrival arrives at `now`.
    ///
    /// Rows that lost their device id may be among them: they are malformed, and move no clock.
    pub fn new(
        rows: impl IntoIterator<Item = Row<'a>>,
        pipeline: &'a Pipeline,
        now: FleetTime,
    ) -> Self {
        Self::of_cleaned(Cleaned::new(rows.into_iter(), pipeline, now), pipeline)
    }

    fn of_cleaned(cleaned: Cleaned<'a>, pipeline: &'a Pipeline) -> Self {
        let fates = match cleaned.rules.dedup_key {
            DedupKey::Id => deduplicate(&cleaned.rows, pipeline.lookback, |row| row.event_id),
            key => deduplicate(&cleaned.rows, pipeline.lookback, |row| row.key(key)),
        };
        let further = pipeline.dwell_of(cleaned.device_id);
        let states = reading_order(&cleaned.rows, |row| fates[row] == Fate::Kept);
        let allowed = (Liberties::default(), Span::ZERO);
        Self { pipeline, cleaned, further, fates, states, permitted: Vec::new(), allowed }
    }

    /// Has queries take their dwells by status and their damping from here, not from the pipeline.
    #[must_use]
    pub fn with_further_rules(self, further: DeviceDwell) -> Self {
        Self { further, ..self }
    }

    /// The fate of each row, in order of delivery.
    pub fn fates(&self) -> &[Fate] {
        &self.fates
    }

    /// The device's rows by fate, less those without a device id.
    pub fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        self.fates.iter().for_each(|fate| counts[*fate] += 1);
        for (fate, rows) in self.cleaned.without_device.iter() {
            counts[fate] -= rows;
        }
        counts
    }

    /// How many rows have an empty device id. A target counts them under that id.
    pub fn rows_without_device(&self) -> u64 {
        self.cleaned.without_device.rows()
    }

    /// Those rows by fate: malformed, unless a policy failed.
    pub(crate) fn without_device(&self) -> Counts {
        self.cleaned.without_device
    }

    /// The protocol's digest of which copies were kept.
    pub fn kept_digest(&self) -> u64 {
        let hash = |row: &CleanRow<'_>| match self.cleaned.rules.dedup_key {
            DedupKey::Id => row.id_hash,
            key => key.hash(row.event_id.as_bytes(), row.sensor, row.timestamp),
        };
        let digests = self.kept().map(|row| kept_digest(hash(row), row.timestamp, row.arrival));
        digests.fold(0, u64::wrapping_add)
    }

    /// The current state, if any row was kept.
    pub fn current(&self) -> Option<Current<'_>> {
        // Of equal timestamps `max_by_key` takes the last, as the reading order does.
        self.kept().max_by_key(|row| row.timestamp).map(|row| self.state_after(row))
    }

    /// Returns the current state if this row is the last.
    pub(crate) fn state_after(&self, row: &CleanRow<'a>) -> Current<'_> {
        let &CleanRow { timestamp, status, sensor, value, .. } = row;
        Current { timestamp, status: &self.cleaned.statuses[status], sensor, value }
    }

    /// The kept rows with a status, in reading order: each one's place in the order of delivery,
    /// and its status after cleaning.
    pub fn readings(&self) -> impl Iterator<Item = (usize, &str)> {
        self.states.iter().map(|state| (state.row, self.cleaned.statuses[state.status].as_str()))
    }

    /// Returns whether the statuses follow the values, whatever the rows said.
    pub(crate) fn replaces_statuses(&self) -> bool {
        self.cleaned.rules.status_from.is_some()
    }

    pub(crate) fn bin(&self) -> Span {
        self.pipeline.bin
    }

    pub(crate) fn input_digest(&self) -> u64 {
        self.cleaned.digest
    }

    pub(crate) fn rows(&self) -> &[CleanRow<'a>] {
        &self.cleaned.rows
    }

    /// The distinct statuses after cleaning. The first is the empty one.
    pub(crate) fn statuses(&self) -> &[String] {
        &self.cleaned.statuses
    }

    /// For each of [`Self::statuses`], whether a setting names it.
    fn among_statuses(&self, names: &[String]) -> Vec<bool> {
        self.statuses().iter().map(|status| is_among(status, names)).collect()
    }

    pub(crate) fn states(&self) -> &[State] {
        &self.states
    }

    pub(crate) fn kept(&self) -> impl Iterator<Item = &CleanRow<'a>> {
        let rows = self.cleaned.rows.iter().zip(&self.fates);
        rows.filter(|(_, fate)| **fate == Fate::Kept).map(|(row, _)| row)
    }
}

fn deduplicate<'a, Key: Hash + Eq>(
    rows: &[CleanRow<'a>],
    lookback: Span,
    key: impl Fn(&CleanRow<'a>) -> Key,
) -> Vec<Fate> {
    let mut kept_at = FxHashMap::with_capacity_and_hasher(rows.len(), FxBuildHasher);
    let decide = |row: &CleanRow<'a>| {
        let &CleanRow { routed, arrival, .. } = row;
        routed.unwrap_or_else(|| {
            let kept_at = kept_at.entry(key(row)).or_insert(None);
            if kept_at.is_some_and(|kept_at| elapsed(kept_at, arrival) <= length(lookback)) {
                return Fate::Duplicate;
            }
            *kept_at = Some(arrival);
            Fate::Kept
        })
    };
    rows.iter().map(decide).collect()
}

/// The telemetry rows with a status that are `kept`, by timestamp and then in order of delivery.
pub(crate) fn reading_order(rows: &[CleanRow<'_>], kept: impl Fn(usize) -> bool) -> Vec<State> {
    let mut states = Vec::with_capacity(rows.len());
    for (row, &CleanRow { routed, timestamp, arrival, status, .. }) in rows.iter().enumerate() {
        if routed.is_none() && status != NO_STATUS && kept(row) {
            states.push(State { timestamp, arrival, status, row });
        }
    }
    states.sort_by_key(|state| state.timestamp);
    states
}

/// Exact for any two times, and negative if `to` is the earlier.
pub(crate) fn elapsed(from: FleetTime, to: FleetTime) -> i128 {
    i128::from(to.0) - i128::from(from.0)
}

/// A span to compare with [`elapsed`]. An unlimited one is longer than any.
pub(crate) fn length(span: Span) -> i128 {
    if span == Span::UNLIMITED { i128::MAX } else { span.micros().into() }
}
