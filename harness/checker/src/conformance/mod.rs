//! Conformance: whether a target's outputs equal the rules applied to the delivered rows.

mod answers;
mod diff;
mod equipment;
mod equipment_outputs;
mod excused_changes;
mod excused_dwells;
mod excuses;
mod expected;
mod filled;
mod fold;
mod omissions;
mod outputs;
mod results;
mod tally;
mod tiles;
mod windows;

use std::cell::LazyCell;
use std::collections::BTreeMap;

use dwellbench_proto::{Counts, Fate, FleetTime, Pipeline, Span, pb};
use serde::{Deserialize, Serialize};

pub(crate) use answers::DeviceAnswers;
pub use answers::{Answers, AnswersByDevice, KeptEvent, Totals};
use diff::{Excuse, Output, no_excuse};
pub use equipment::{EquipmentAnswers, WiderBins};
use excused_changes::Excuses;
use omissions::OmissionCounts;
pub use omissions::Omissions;
use outputs::{Deduplicated, RetainedBin, Routed, Transitions};
pub use results::{KeptRow, Results};
pub use tally::{Difference, DifferenceKind, Excused, Layer, Tally, Verdict};
pub use tiles::{TileAnswer, TileChecker};

use crate::{Change, DeviceModel, Digest};

/// What the target was asked about one device.
#[derive(Clone, Copy, Debug)]
pub struct Question<'a> {
    /// The device's id.
    pub device: &'a str,
    /// Of the queries, and how far the feed was read.
    pub now: FleetTime,
    /// The device's dwell, in the changes query and in the feed.
    pub dwell: Span,
    /// Of the changes and transitions queries; none for everything.
    pub window: Option<Span>,
}

impl Question<'_> {
    /// Rows count if they are stamped after this.
    fn window_edge(&self) -> FleetTime {
        let window = self.window.filter(|window| *window != Span::UNLIMITED);
        window.map_or(FleetTime::MIN, |window| self.now - window)
    }
}

/// How a target's answers compare with the model, for any set of devices.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conformance {
    /// What the comparisons found, layer by layer.
    pub layers: BTreeMap<Layer, Tally>,
    /// The rows by fate, as the model has them.
    pub counts: Counts,
    /// Devices that delivered a row under their id.
    pub devices_with_rows: u64,
    /// Rows with an empty device id.
    pub rows_without_device: u64,
    /// Those of them that a policy failed. The others are malformed.
    pub failed_without_device: u64,
    /// Of the delivered rows.
    pub input_digest: Digest,
    strays: Strays,
    omissions: OmissionCounts,
}

/// By how many rows a target's counts differ from what was delivered, device by device. A loss in
/// one device and a double in another do not cancel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Strays {
    /// Delivered, and not there.
    pub lost: u64,
    /// There, and not delivered.
    pub unexpected: u64,
}

impl Strays {
    fn count(&mut self, delivered: u64, found: u64) {
        self.lost += delivered.saturating_sub(found);
        self.unexpected += found.saturating_sub(delivered);
    }
}

impl Default for Conformance {
    fn default() -> Self {
        Self {
            layers: Layer::ALL.map(|layer| (layer, Tally::default())).into(),
            counts: Counts::default(),
            devices_with_rows: 0,
            rows_without_device: 0,
            failed_without_device: 0,
            input_digest: Digest::default(),
            strays: Strays::default(),
            omissions: OmissionCounts::default(),
        }
    }
}

impl Conformance {
    /// For layers that only some pipelines have.
    pub(crate) fn of_no_layer() -> Self {
        Self { layers: BTreeMap::new(), ..Self::default() }
    }

    /// The worst verdict of any layer.
    pub fn verdict(&self) -> Verdict {
        self.layers.values().map(Tally::verdict).max().unwrap_or(Verdict::Inconclusive)
    }

    /// None unless the target's counts were checked for every device.
    pub fn strays(&self) -> Option<Strays> {
        let clean = self.layers.get(&Layer::Clean)?;
        (clean.devices > 0 && clean.devices_not_checked == 0).then_some(self.strays)
    }

    /// Adds what was found for other devices.
    pub fn merge(&mut self, other: Self) {
        for (layer, tally) in other.layers {
            self.tally(layer).merge(tally);
        }
        self.counts += other.counts;
        self.devices_with_rows += other.devices_with_rows;
        self.rows_without_device += other.rows_without_device;
        self.failed_without_device += other.failed_without_device;
        self.input_digest += other.input_digest;
        self.strays.lost += other.strays.lost;
        self.strays.unexpected += other.strays.unexpected;
        self.omissions.merge(other.omissions);
    }

    /// Takes one device's rows out of `answers`, and holds them against its model.
    pub fn compare(
        &mut self,
        model: &DeviceModel<'_>,
        asked: Question<'_>,
        answers: &mut AnswersByDevice<'_>,
    ) {
        let found = answers.take(asked.device);
        self.compare_filled(model, asked, &found, answers.omissions(), |_, _| ());
    }

    /// Counts as extra whatever is left in `answers` once every real device was compared.
    pub fn reject_rest(&mut self, answers: AnswersByDevice<'_>) {
        let (pipeline, now) = (Pipeline::default(), FleetTime::MAX);
        let no_rows = DeviceModel::new([], &pipeline, now);
        let mut rest = Self::default();
        for (device, found) in answers.into_rest() {
            let asked = Question { device, now, dwell: Span::ZERO, window: None };
            rest.compare_device(&no_rows, asked, &found);
        }
        for tally in rest.layers.values_mut() {
            (tally.devices, tally.devices_not_checked) = (0, 0);
        }
        self.merge(rest);
    }

    /// Notes rows without a device id that were sent, and are in no device's model.
    pub fn expect_without_device(&mut self, rows: u64) {
        self.counts[Fate::Malformed] += rows;
        self.rows_without_device += rows;
    }

    /// The last step, once every device was compared. It finds rows and devices that the target
    /// made up, which no query by device shows.
    pub fn compare_totals(&mut self, found: &Totals) {
        let mut without_device = Counts::default();
        without_device[Fate::Malformed] = self.rows_without_device - self.failed_without_device;
        without_device[Fate::PolicyFailed] = self.failed_without_device;
        let devices = self.devices_with_rows + u64::from(self.rows_without_device > 0);
        let counts = self.counts;
        self.strays.count(self.rows_without_device, found.without_device.rows());
        let of_known_devices = counts.rows() + self.strays.unexpected - self.strays.lost;
        self.strays.unexpected += found.counts.rows().saturating_sub(of_known_devices);

        let clean = self.tally(Layer::Clean);
        clean.diff("", &[Routed::new(without_device)], &[Routed::new(found.without_device)]);
        let (routed, found_routed) = (Routed::new(counts), Routed::new(found.counts));
        if routed != found_routed {
            clean.differ(None, Some(&routed), Some(&found_routed));
        }
        if devices != found.devices {
            let [expected, found] = [devices, found.devices].map(|n| format!("{n} devices"));
            clean.differ(None, Some(&expected), Some(&found));
        }
        let took_liberties = !self.tally(Layer::Dedup).excused.is_empty();
        if counts[Fate::Kept] != found.counts[Fate::Kept] && !took_liberties {
            let [expected, found] =
                [counts, found.counts].map(|n| format!("{} kept", n[Fate::Kept]));
            self.tally(Layer::Dedup).differ(None, Some(&expected), Some(&found));
        }
    }

    /// Where only some devices are compared, the fleet's count still shows a row lost or doubled.
    pub fn compare_rows(&mut self, acked: u64, counted: u64) {
        if acked != counted {
            let [expected, found] = [acked, counted].map(|rows| format!("{rows} rows"));
            self.tally(Layer::Clean).differ(None, Some(&expected), Some(&found));
        }
    }

    pub(crate) fn compare_device(
        &mut self,
        model: &DeviceModel<'_>,
        asked: Question<'_>,
        found: &DeviceAnswers<'_>,
    ) {
        let counts = model.counts();
        self.counts += counts;
        self.counts += model.without_device();
        self.failed_without_device += model.without_device()[Fate::PolicyFailed];
        self.devices_with_rows += u64::from(counts.rows() > 0);
        self.rows_without_device += model.rows_without_device();
        self.input_digest += Digest(model.input_digest());
        self.omissions.outruns_watermark |= model.outruns_watermark();

        self.compare_fates(model, counts, asked.device, found);
        self.compare_views(model, asked, found);
        self.compare_layer_3(model, asked, found);
    }

    pub(crate) fn tally(&mut self, layer: Layer) -> &mut Tally {
        self.layers.entry(layer).or_default()
    }

    /// Counts a device under a layer, and hands back what there is to compare.
    fn answered<T>(&mut self, layer: Layer, found: Option<T>) -> Option<(&mut Tally, T)> {
        let tally = self.tally(layer);
        tally.devices += u64::from(found.is_some());
        tally.devices_not_checked += u64::from(found.is_none());
        Some((tally, found?))
    }

    fn compare_fates(
        &mut self,
        model: &DeviceModel<'_>,
        counts: Counts,
        device: &str,
        DeviceAnswers { fates, kept, .. }: &DeviceAnswers<'_>,
    ) {
        // A device without rows may be left out or answered with zeros.
        let has_rows = |(counts, _): &(Counts, u64)| *counts != Counts::default();
        let read =
            |row: &&pb::DeviceFates| (row.counts.unwrap_or_default().into(), row.kept_digest);
        let found =
            fates.as_ref().map(|rows| rows.iter().map(read).filter(has_rows).collect::<Vec<_>>());
        if let Some(found) = &found {
            self.strays.count(counts.rows(), found.iter().map(|(counts, _)| counts.rows()).sum());
        }
        let expected = Some((counts, model.kept_digest())).filter(has_rows);
        if let Some((tally, found)) = self.answered(Layer::Clean, found.as_deref()) {
            let routed = |&(counts, _): &(Counts, u64)| Routed::new(counts);
            let found: Vec<_> = found.iter().map(routed).collect();
            tally.rows += counts.rows() + model.rows_without_device();
            tally.diff(device, expected.as_ref().map(routed).as_slice(), &found);
        }
        if kept.is_some() {
            self.compare_kept(model, device, kept.as_deref());
        } else if let Some((tally, found)) = self.answered(Layer::Dedup, found.as_deref()) {
            let deduplicated =
                |&(counts, digest): &(Counts, u64)| Deduplicated::new(counts, digest);
            let found: Vec<_> = found.iter().map(deduplicated).collect();
            tally.rows += counts[Fate::Kept] + counts[Fate::Duplicate];
            let expected = expected.as_ref().map(deduplicated);
            tally.diff_unless(device, expected.as_slice(), &found, &|_, found| {
                excuses::kept_count(model, found)
            });
        }
    }

    fn compare_views(
        &mut self,
        model: &DeviceModel<'_>,
        Question { device, now, .. }: Question<'_>,
        found: &DeviceAnswers<'_>,
    ) {
        if let Some((tally, found)) = self.answered(Layer::Current, found.current.as_deref()) {
            tally.compare_unless(device, model.current().as_slice(), found, &|_, found| {
                excuses::current(model, found)
            });
        }
        if let Some((tally, found)) = self.answered(Layer::Rollup, found.rollup.as_deref()) {
            let retained =
                |(bin, arrival)| RetainedBin { bin, whole: model.rollup_retains(arrival, now) };
            let expected: Vec<_> = model.rollup_with_arrivals().into_iter().map(retained).collect();
            let found: Vec<_> = found.iter().copied().map(RetainedBin::whole).collect();
            tally.compare_unless(device, &expected, &found, &|key, found| {
                excuses::bin(model, &key.bin, found)
            });
        }
    }

    fn compare_layer_3(
        &mut self,
        model: &DeviceModel<'_>,
        asked: Question<'_>,
        found: &DeviceAnswers<'_>,
    ) {
        let Question { device, now, dwell, window } = asked;
        if model.outruns_retention() {
            for layer in [Layer::Changes, Layer::Transitions, Layer::Feed] {
                self.tally(layer).devices_beyond_retention += 1;
            }
            return;
        }
        if let Some((tally, found)) = self.answered(Layer::Changes, found.changes.as_deref()) {
            let all = model.changes(now, dwell, window);
            let expected = suffix(&all, model.changes_retained_from(now), found.len());
            let excuses = LazyCell::new(|| Excuses::new(model, asked, expected, found));
            tally.compare_unless(device, expected, found, &|key, _| excuses.excuse(key.changed_at));
            self.omissions.observe(&all, found);
        }
        if let Some((tally, found)) =
            self.answered(Layer::Transitions, found.transitions.as_deref())
        {
            let (least, most) =
                (model.retained_transitions(now, window), model.transitions(now, window));
            let expected = (most > 0).then_some(Transitions { least, most });
            let found = found.iter().filter(|count| **count > 0);
            let found: Vec<_> = found.map(|&most| Transitions { least: most, most }).collect();
            tally.compare_unless(device, expected.as_slice(), &found, &|_, found| {
                excuses::transitions(model, asked.window_edge(), found)
            });
        }
        if let Some((tally, found)) = self.answered(Layer::Feed, found.feed.as_deref()) {
            tally.compare(device, &model.feed(now, dwell), found);
        }
    }
}

impl Tally {
    fn compare<T: Output>(&mut self, device: &str, expected: &[T], found: &[T]) {
        self.compare_unless(device, expected, found, &no_excuse);
    }

    fn compare_unless<T: Output>(
        &mut self,
        device: &str,
        expected: &[T],
        found: &[T],
        excuse: Excuse<'_, T>,
    ) {
        self.rows += expected.len() as u64;
        self.diff_unless(device, expected, found, excuse);
    }
}

/// The changes that a target which answered `answered` of them must have: the newest, at least
/// the last one, and at least those that retention guarantees.
fn suffix<'c, 'a>(
    all: &'c [Change<'a>],
    retained_from: Option<FleetTime>,
    answered: usize,
) -> &'c [Change<'a>] {
    let retained = |row: &&Change<'_>| retained_from.is_some_and(|from| row.changed_at >= from);
    let length = all.iter().filter(retained).count().max(answered).max(1);
    &all[all.len().saturating_sub(length)..]
}
