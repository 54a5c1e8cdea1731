//! What a target answered, and the same sorted by device.

use dwellbench_proto::{Counts, FleetTime, pb};
use rustc_hash::FxHashMap;

use super::{KeptRow, Omissions};
use crate::{Bin, Change, Current, FeedMessage};

/// What a target answered for some devices. A layer that is `None` is not checked.
///
/// Devices may be mixed, but each one's rows are in the protocol's order.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs, reason = "named after the queries")]
pub struct Answers {
    pub fates: Option<Vec<pb::DeviceFates>>,
    pub current: Option<Vec<pb::CurrentState>>,
    pub rollup: Option<Vec<pb::Bin>>,
    pub changes: Option<Vec<pb::Change>>,
    pub transitions: Option<Vec<pb::DeviceTransitions>>,
    /// Of a subscription from before the first row, up to and including `now`.
    pub feed: Option<Vec<pb::FeedMessage>>,
}

/// A row that a target's deduplication kept.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "named after the fields of a row")]
pub struct KeptEvent {
    pub device_id: String,
    pub event_id: String,
    pub timestamp: FleetTime,
}

impl KeptEvent {
    /// Names a kept row.
    pub fn new(device_id: String, event_id: String, timestamp: FleetTime) -> Self {
        Self { device_id, event_id, timestamp }
    }
}

/// What a target says of all its devices together.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    /// Every row by fate.
    pub counts: Counts,
    /// The devices that it has rows of, the empty id included.
    pub devices: u64,
    /// The fates that it answers for the empty device id.
    pub without_device: Counts,
}

/// One device's part of [`Answers`].
#[derive(Clone, Debug, Default)]
pub(crate) struct DeviceAnswers<'a> {
    pub fates: Option<Vec<&'a pb::DeviceFates>>,
    /// Sorted. Where they are answered, they stand for the deduplication in place of the fates.
    pub kept: Option<Vec<KeptRow<'a>>>,
    pub current: Option<Vec<Current<'a>>>,
    pub rollup: Option<Vec<Bin<'a>>>,
    pub changes: Option<Vec<Change<'a>>>,
    pub transitions: Option<Vec<u64>>,
    pub feed: Option<Vec<FeedMessage<'a>>>,
}

/// [`Answers`] by device, from which each device's are taken as it is compared.
#[derive(Debug)]
pub struct AnswersByDevice<'a> {
    /// What a device has that the target does not mention.
    blank: DeviceAnswers<'a>,
    devices: FxHashMap<&'a str, DeviceAnswers<'a>>,
    omissions: Omissions,
}

impl Answers {
    /// Sorts the rows by device, for [`Conformance::compare`](crate::Conformance::compare).
    pub fn by_device(&self) -> AnswersByDevice<'_> {
        let blank = DeviceAnswers {
            fates: self.fates.as_ref().map(|_| vec![]),
            kept: None,
            current: self.current.as_ref().map(|_| vec![]),
            rollup: self.rollup.as_ref().map(|_| vec![]),
            changes: self.changes.as_ref().map(|_| vec![]),
            transitions: self.transitions.as_ref().map(|_| vec![]),
            feed: self.feed.as_ref().map(|_| vec![]),
        };
        let mut sorted = AnswersByDevice {
            blank,
            devices: FxHashMap::default(),
            omissions: Omissions::default(),
        };
        // The fates of the empty id are a sum over the fleet, and are compared with its totals.
        for row in self.fates.iter().flatten().filter(|row| !row.device_id.is_empty()) {
            sorted.of(&row.device_id).fates.get_or_insert_default().push(row);
        }
        for row in self.current.iter().flatten() {
            sorted.of(&row.device_id).current.get_or_insert_default().push(row.into());
        }
        for row in self.rollup.iter().flatten() {
            sorted.of(&row.device_id).rollup.get_or_insert_default().push(row.into());
        }
        for row in self.changes.iter().flatten() {
            sorted.of(&row.device_id).changes.get_or_insert_default().push(row.into());
        }
        for row in self.transitions.iter().flatten() {
            sorted.of(&row.device_id).transitions.get_or_insert_default().push(row.transitions);
        }
        for row in self.feed.iter().flatten() {
            let device = row.change.as_ref().map_or("", |change| &change.device_id);
            sorted.of(device).feed.get_or_insert_default().push(row.into());
        }
        sorted
    }
}

impl<'a> AnswersByDevice<'a> {
    /// Adds the target's kept rows, in any order, if it answers them.
    #[must_use]
    pub fn with_kept(mut self, kept: Option<&'a [KeptEvent]>) -> Self {
        let Some(kept) = kept else { return self };
        for KeptEvent { device_id, event_id, timestamp } in kept {
            let row = KeptRow { timestamp: *timestamp, event_id };
            self.of(device_id).kept.get_or_insert_default().push(row);
        }
        for device in self.devices.values_mut().chain([&mut self.blank]) {
            device.kept.get_or_insert_default().sort();
        }
        self
    }

    /// Has the answers judged as those of a pipeline with these omissions.
    #[must_use]
    pub fn with_omissions(self, omissions: Omissions) -> Self {
        Self { omissions, ..self }
    }

    pub(crate) fn omissions(&self) -> Omissions {
        self.omissions
    }

    fn of(&mut self, device: &'a str) -> &mut DeviceAnswers<'a> {
        self.devices.entry(device).or_insert_with(|| self.blank.clone())
    }

    pub(crate) fn take(&mut self, device: &str) -> DeviceAnswers<'a> {
        self.devices.remove(device).unwrap_or_else(|| self.blank.clone())
    }

    pub(super) fn into_rest(self) -> impl Iterator<Item = (&'a str, DeviceAnswers<'a>)> {
        self.devices.into_iter()
    }
}

impl<'a> From<&'a pb::CurrentState> for Current<'a> {
    fn from(row: &'a pb::CurrentState) -> Self {
        let pb::CurrentState { timestamp_us, status, sensor, value, .. } = row;
        Self { timestamp: FleetTime(*timestamp_us), status, sensor, value: *value }
    }
}

impl<'a> From<&'a pb::Bin> for Bin<'a> {
    fn from(&pb::Bin { ref sensor, bin_us, count, mean, min, max, .. }: &'a pb::Bin) -> Self {
        Self { sensor, start: FleetTime(bin_us), count, mean, min, max }
    }
}
