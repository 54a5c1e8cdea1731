//! A pipeline's tables by device, whether they come from files or from a target.

use std::collections::{BTreeSet, HashMap};

use dwellbench_checker::{
    Answers, Change, Conformance, KeptEvent, KeptRow, Layer, Omissions, Results,
};

/// A pipeline's tables, by device.
#[derive(Default)]
pub struct Handed<'a> {
    /// The tables that were handed in.
    pub(super) layers: BTreeSet<Layer>,
    devices: HashMap<&'a str, Results<'a>>,
    pub(super) omissions: Omissions,
}

impl<'a> Handed<'a> {
    /// Takes what a target has answered.
    pub fn answered(
        Answers { changes, current, rollup, .. }: &'a Answers,
        kept: Option<&'a [KeptEvent]>,
        omissions: Omissions,
    ) -> Self {
        let mut handed = Self { omissions, ..Self::default() };
        handed.layers.extend(kept.map(|_| Layer::Dedup));
        handed.layers.extend(changes.as_ref().map(|_| Layer::Changes));
        handed.layers.extend(current.as_ref().map(|_| Layer::Current));
        handed.layers.extend(rollup.as_ref().map(|_| Layer::Rollup));
        for row in changes.iter().flatten() {
            handed.entry(&row.device_id).changes.get_or_insert_default().push(row.into());
        }
        for row in current.iter().flatten() {
            handed.entry(&row.device_id).current.get_or_insert_default().push(row.into());
        }
        for row in rollup.iter().flatten() {
            handed.entry(&row.device_id).rollup.get_or_insert_default().push(row.into());
        }
        for KeptEvent { device_id, event_id, timestamp, .. } in kept.into_iter().flatten() {
            let row = KeptRow { timestamp: *timestamp, event_id };
            handed.entry(device_id).kept.get_or_insert_default().push(row);
        }
        handed
    }

    /// Finds what the tables leave out throughout, given how some devices compare as they are.
    pub(super) fn find_omissions(&mut self, sample: &Conformance) {
        let all = || self.devices.values();
        self.omissions = Omissions::find(
            all().flat_map(|it| it.changes.iter().flatten().copied()),
            all().flat_map(|it| it.current.iter().flatten().map(|row| row.timestamp)),
            all().flat_map(|it| it.kept.iter().flatten().map(|row| row.timestamp)),
            sample,
        );
    }

    pub fn layers(&self) -> Vec<Layer> {
        Results::LAYERS.into_iter().filter(|layer| self.layers.contains(layer)).collect()
    }

    pub fn devices(&self) -> BTreeSet<&'a str> {
        self.devices.keys().copied().collect()
    }

    /// Returns one device's rows, in order. A file has no order for changes at one time, so those
    /// take the order that they have in `like`.
    pub fn of(&self, device: &str, like: &[Change<'_>]) -> Results<'a> {
        fn sorted<T, Key: Ord>(rows: Option<Vec<T>>, key: impl Fn(&T) -> Key) -> Vec<T> {
            let mut rows = rows.unwrap_or_default();
            rows.sort_by_key(key);
            rows
        }
        let own = self.devices.get(device).cloned().unwrap_or_default();
        let mut changes = sorted(own.changes, |change| change.changed_at);
        let instants = changes.chunk_by_mut(|a, b| a.changed_at == b.changed_at);
        for tied in instants.filter(|tied| tied.len() > 1) {
            let time = tied[0].changed_at;
            let from = like.partition_point(|change| change.changed_at < time);
            let mut placed = 0;
            for wanted in like[from..].iter().take_while(|change| change.changed_at == time) {
                if let Some(ahead) = tied[placed..].iter().position(|change| change == wanted) {
                    tied.swap(placed, placed + ahead);
                    placed += 1;
                }
            }
        }
        let has = |layer| self.layers.contains(&layer);
        Results {
            kept: has(Layer::Dedup).then(|| sorted(own.kept, |row| *row)),
            current: has(Layer::Current).then(|| sorted(own.current, |row| row.timestamp)),
            rollup: has(Layer::Rollup).then(|| sorted(own.rollup, |bin| (bin.sensor, bin.start))),
            changes: has(Layer::Changes).then_some(changes),
        }
    }

    pub(super) fn entry(&mut self, device: &'a str) -> &mut Results<'a> {
        self.devices.entry(device).or_default()
    }
}
