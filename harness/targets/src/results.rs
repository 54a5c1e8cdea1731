//! The tables of a pipeline's results, as they are read from a topic or a query.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use dwellbench_proto::pb;
use dwellbench_target::{Answers, KeptEvent, Layer};

/// One row of any table.
#[derive(Debug)]
pub enum Entry {
    Change(pb::Change),
    Retraction(pb::Change),
    Current(pb::CurrentState),
    Bin(pb::Bin),
    Kept(KeptEvent),
}

/// The results of the run's devices.
#[derive(Debug, Default)]
pub struct Results(BTreeMap<String, Device>);

#[derive(Debug, Default)]
struct Device {
    /// By time, and those of one time as they came.
    changes: BTreeMap<i64, Vec<pb::Change>>,
    current: Vec<pb::CurrentState>,
    bins: BTreeMap<(String, i64), Vec<pb::Bin>>,
    kept: Vec<KeptEvent>,
}

impl Results {
    /// Adds a row of a table. One that is there twice counts twice.
    pub fn insert(&mut self, id: String, entry: Entry) {
        let device = self.0.entry(id).or_default();
        match entry {
            Entry::Change(change) => {
                device.changes.entry(change.changed_at_us).or_default().push(change);
            }
            Entry::Retraction(change) => device.remove(&change),
            Entry::Current(state) => device.current.push(state),
            Entry::Bin(bin) => {
                device.bins.entry((bin.sensor.clone(), bin.bin_us)).or_default().push(bin);
            }
            Entry::Kept(event) => device.kept.push(event),
        }
    }

    /// Adds a record of a topic, which replaces what it repeats or amends. A kept row replaces
    /// nothing, since a second one is the very mistake that is looked for.
    pub fn update(&mut self, id: String, entry: Entry) {
        if let Some(device) = self.0.get_mut(&id) {
            match &entry {
                Entry::Change(change) if device.has(change) => return,
                Entry::Current(_) => device.current.clear(),
                Entry::Bin(bin) => drop(device.bins.remove(&(bin.sensor.clone(), bin.bin_us))),
                _ => {}
            }
        }
        self.insert(id, entry);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn changes(&self) -> Vec<pb::Change> {
        self.0.values().flat_map(|device| device.changes.values()).flatten().cloned().collect()
    }

    pub fn answers(&self, ids: &[String], layers: &[Layer]) -> Answers {
        let current = || self.of(ids).flat_map(|device| &device.current).cloned().collect();
        let rollup =
            || self.of(ids).flat_map(|device| device.bins.values()).flatten().cloned().collect();
        Answers {
            current: layers.contains(&Layer::Current).then(current),
            rollup: layers.contains(&Layer::Rollup).then(rollup),
            ..Answers::default()
        }
    }

    pub fn kept(&self, ids: &[String]) -> Vec<KeptEvent> {
        self.of(ids).flat_map(|device| &device.kept).cloned().collect()
    }

    /// It changes when the results do, but not with the order in which a database adds values up
    /// or breaks a tie.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for (id, Device { changes, current, bins, kept }) in &self.0 {
            (id, kept.len()).hash(&mut hasher);
            for (time, tied) in changes {
                (time, tied.len()).hash(&mut hasher);
            }
            current.iter().map(|state| state.timestamp_us).max().hash(&mut hasher);
            for (key, all) in bins {
                (key, all.iter().map(|bin| bin.count).max()).hash(&mut hasher);
            }
        }
        hasher.finish()
    }

    fn of(&self, ids: &[String]) -> impl Iterator<Item = &Device> {
        ids.iter().filter_map(|id| self.0.get(id))
    }
}

impl Device {
    fn has(&self, change: &pb::Change) -> bool {
        self.changes.get(&change.changed_at_us).is_some_and(|tied| tied.contains(change))
    }

    fn remove(&mut self, change: &pb::Change) {
        self.changes.entry(change.changed_at_us).or_default().retain(|other| other != change);
    }
}
