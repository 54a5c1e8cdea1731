//! What the comparisons found, in a form that merges and is stored.

use std::collections::BTreeMap;
use std::fmt;

pub use dwellbench_proto::Layer;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Digest, Liberty};

/// How many differences of a layer are kept to be shown.
const SHOWN: usize = 5;

/// A row on one side of a difference, or `None` if that side lacks it.
type Shown<'a> = Option<&'a dyn fmt::Display>;

/// The outcome of a check. Of several, the greatest stands for all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Everything was compared, and nothing differs.
    Pass,
    /// Nothing differs, but something could not be compared.
    #[default]
    Inconclusive,
    /// Something differs.
    Fail,
}

/// How an answer departs from the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DifferenceKind {
    /// The target lacks a row.
    Missing,
    /// The target has a row too many.
    Extra,
    /// The target has the row, but not as the model does.
    Different,
}

/// One place where an answer departs from the model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Difference {
    /// None for a total of the whole fleet.
    pub device: Option<String>,
    /// How it departs.
    pub kind: DifferenceKind,
    /// What the model has, in words.
    pub expected: String,
    /// What the target answered, in words.
    pub found: String,
}

/// The differences that one liberty explains.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Excused {
    /// How many there are.
    pub differences: u64,
    /// The first, by device.
    #[schemars(skip)]
    pub example: Difference,
}

/// What the comparisons of one layer found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Tally {
    /// Devices that were compared.
    pub devices: u64,
    /// Devices for which the target did not answer this layer.
    pub devices_not_checked: u64,
    /// Devices with a row so late that the retention guarantees no answer.
    pub devices_beyond_retention: u64,
    /// Rows that were compared, as the model counts them.
    pub rows: u64,
    /// How many differences there are.
    pub differences: u64,
    /// Of those, the rows that the target lacks.
    pub missing: u64,
    /// Of those, the rows that it has too many. The rest it has otherwise.
    pub extra: u64,
    /// The first few, by device.
    #[schemars(skip)]
    pub first_differences: Vec<Difference>,
    /// Further differences, which are no faults, by the liberty that explains them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Excused>")]
    pub excused: BTreeMap<Liberty, Excused>,
    /// Of the rows that the target answered, less the means.
    #[schemars(with = "String")]
    pub digest: Digest,
}

impl Verdict {
    /// As it is written in every output.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Inconclusive => "inconclusive",
            Self::Fail => "fail",
        }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.device {
            Some(device) => write!(f, "device {device:?}: ")?,
            None => f.write_str("the whole fleet: ")?,
        }
        let Self { expected, found, .. } = self;
        match self.kind {
            DifferenceKind::Missing => write!(f, "missing {expected}"),
            DifferenceKind::Extra => write!(f, "extra {found}"),
            DifferenceKind::Different => write!(f, "expected {expected}, found {found}"),
        }
    }
}

impl Tally {
    /// A layer passes only if it was answered for every device, and some device was compared.
    pub fn verdict(&self) -> Verdict {
        if self.differences > 0 {
            Verdict::Fail
        } else if self.devices == 0 || self.devices_not_checked > 0 {
            Verdict::Inconclusive
        } else {
            Verdict::Pass
        }
    }

    /// The differences that are no faults.
    pub fn excused_differences(&self) -> u64 {
        self.excused.values().map(|excused| excused.differences).sum()
    }

    /// What several layers found for the same devices, as one.
    pub fn of_all(layers: impl Iterator<Item = Self>) -> Self {
        let mut all = Self::default();
        for layer in layers {
            let devices = all.devices.max(layer.devices);
            all.merge(layer);
            all.devices = devices;
        }
        all
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.devices += other.devices;
        self.devices_not_checked += other.devices_not_checked;
        self.devices_beyond_retention += other.devices_beyond_retention;
        self.rows += other.rows;
        self.differences += other.differences;
        self.missing += other.missing;
        self.extra += other.extra;
        other.excused.into_iter().for_each(|(liberty, excused)| self.add_excused(liberty, excused));
        self.digest += other.digest;
        self.first_differences.extend(other.first_differences);
        self.first_differences.sort_by(|a, b| {
            shown_order(a.device.as_deref()).cmp(&shown_order(b.device.as_deref()))
        });
        self.first_differences.truncate(SHOWN);
    }

    /// Counts a difference. It is put into words only if it is among the first.
    pub(crate) fn differ(&mut self, device: Option<&str>, expected: Shown, found: Shown) {
        self.differences += 1;
        self.missing += u64::from(found.is_none());
        self.extra += u64::from(expected.is_none());
        let earlier =
            |other: &Difference| shown_order(other.device.as_deref()) <= shown_order(device);
        let place = self.first_differences.partition_point(earlier);
        if place >= SHOWN {
            return;
        }
        self.first_differences.insert(place, Difference::new(device, expected, found));
        self.first_differences.truncate(SHOWN);
    }

    /// Counts a difference that is no fault.
    pub(super) fn excuse(&mut self, liberty: Liberty, device: &str, expected: Shown, found: Shown) {
        let is_earlier = |so_far: &&mut Excused| so_far.example.device.as_deref() <= Some(device);
        if let Some(so_far) = self.excused.get_mut(&liberty).filter(is_earlier) {
            so_far.differences += 1;
        } else {
            let example = Difference::new(Some(device), expected, found);
            self.add_excused(liberty, Excused { differences: 1, example });
        }
    }

    fn add_excused(&mut self, liberty: Liberty, mut more: Excused) {
        if let Some(so_far) = self.excused.remove(&liberty) {
            more.differences += so_far.differences;
            if so_far.example.device <= more.example.device {
                more.example = so_far.example;
            }
        }
        self.excused.insert(liberty, more);
    }
}

impl Difference {
    fn new(device: Option<&str>, expected: Shown, found: Shown) -> Self {
        let kind = match (expected, found) {
            (_, None) => DifferenceKind::Missing,
            (None, _) => DifferenceKind::Extra,
            _ => DifferenceKind::Different,
        };
        let [expected, found] = [expected, found]
            .map(|row| row.map_or_else(|| "nothing".to_owned(), ToString::to_string));
        Self { device: device.map(str::to_owned), kind, expected, found }
    }
}

/// Devices come before the fleet's totals, since a device can be run again alone.
fn shown_order(device: Option<&str>) -> (bool, Option<&str>) {
    (device.is_none_or(str::is_empty), device)
}
