//! Finds the statuses that devices derive from a value, and the deadbands to try around its limit.
//!
//! A value that only tends to go with a status is left alone. The search would find it a perfect
//! witness in a simulated fleet, and nobody would take a machine's state from its temperature.

use std::collections::{BTreeMap, BTreeSet};

use dwellbench_checker::DeviceModel;
use dwellbench_proto::{FleetTime, Pipeline, Row, StatusFrom};

/// So many readings of each kind of device and each sensor are looked at.
const MOST_READINGS: usize = 200_000;
const MOST_SERIES: usize = 256;
const MOST_STATUSES: usize = 16;
/// A status follows a value if at most this share of its readings contradicts the limit.
const STRAY_SHARE: f64 = 0.02;
/// A reading is at the limit if it lies within this share of the way to the usual value.
const NEAR: f64 = 0.25;
/// A status chatters if it is entered, and left, at the limit so often and in this share of cases.
const LEAST_CROSSINGS: usize = 20;
const LEAST_CROSSING_SHARE: f64 = 0.3;
/// Each band reaches these shares of the way from the limit to the usual values beyond and within it.
const BANDS: [[f64; 2]; 7] = [
    [0.125, 0.125],
    [0.25, 0.25],
    [0.5, 0.5],
    [0.375, 0.0],
    [0.5, 0.125],
    [0.0, 0.375],
    [0.125, 0.5],
];

/// The readings of some devices, by the prefix of their ids and by sensor.
#[derive(Default)]
pub struct Survey(BTreeMap<(String, String), Series>);

#[derive(Default)]
struct Series {
    statuses: Vec<String>,
    /// Each has its value, its status and the status of its device's reading before.
    readings: Vec<(f64, usize, usize)>,
}

/// A limit at which some devices change between two statuses.
pub struct Threshold {
    pub prefix: String,
    sensor: String,
    /// The first holds beyond the limit, and the second within it.
    statuses: [String; 2],
    /// The devices have these statuses too, which a status from a value never gives.
    pub others: BTreeSet<String>,
    limit: f64,
    /// These lead from the limit to the usual values of the two statuses. One is negative.
    reach: [f64; 2],
    crossings: usize,
}

impl Survey {
    pub fn add(&mut self, prefix: &str, rows: &[Row<'_>], pipeline: &Pipeline, now: FleetTime) {
        let model = DeviceModel::new(rows.iter().copied(), pipeline, now);
        let mut by_sensor = BTreeMap::<&str, Vec<(f64, &str)>>::new();
        for (row, status) in model.readings() {
            let value = rows[row].value.filter(|value| value.is_finite());
            by_sensor.entry(rows[row].sensor).or_default().extend(value.map(|it| (it, status)));
        }
        for (sensor, readings) in by_sensor {
            let key = (prefix.to_owned(), sensor.to_owned());
            if self.0.len() < MOST_SERIES || self.0.contains_key(&key) {
                self.0.entry(key).or_default().extend(&readings);
            }
        }
    }

    /// Returns, for each prefix that has any, the limit at which its devices chatter most.
    pub fn thresholds(&self) -> Vec<Threshold> {
        let mut found = Vec::new();
        for (key, series) in &self.0 {
            let sides =
                (0..series.statuses.len()).flat_map(|status| [(status, 1.0), (status, -1.0)]);
            found.extend(sides.filter_map(|(status, sign)| series.threshold(key, status, sign)));
        }
        found.sort_by_key(|it| (it.prefix.clone(), std::cmp::Reverse(it.crossings)));
        found.dedup_by(|later, first| later.prefix == first.prefix);
        found
    }
}

impl Series {
    fn extend(&mut self, readings: &[(f64, &str)]) {
        let mut before = None;
        for &(value, status) in readings.iter().take(MOST_READINGS - self.readings.len()) {
            let known = self.statuses.iter().position(|known| known == status);
            if known.is_none() && self.statuses.len() < MOST_STATUSES {
                self.statuses.push(status.to_owned());
            }
            let own = known.unwrap_or(self.statuses.len() - 1);
            self.readings.push((value, own, before.replace(own).unwrap_or(own)));
        }
    }

    /// Returns the limit beyond which the devices show a status. `sign` is -1 for a lower limit.
    fn threshold(&self, key: &(String, String), status: usize, sign: f64) -> Option<Threshold> {
        let sorted = |wanted: &dyn Fn(usize) -> bool| {
            let own = self.readings.iter().filter(|(_, status, _)| wanted(*status));
            let mut values: Vec<_> = own.map(|(value, ..)| sign * value).collect();
            values.sort_unstable_by(f64::total_cmp);
            values
        };
        let (beyond, within) = (sorted(&|it| it == status), sorted(&|it| it != status));
        // A value that was rounded to the limit may have either status.
        let strays = |limit: &f64| {
            beyond.partition_point(|value| value < limit) + within.len()
                - within.partition_point(|value| value <= limit)
        };
        let limit = *beyond[..beyond.len().div_ceil(2)].iter().min_by_key(|limit| strays(limit))?;
        if strays(&limit) as f64 > STRAY_SHARE * beyond.len() as f64 {
            return None;
        }
        let left =
            || self.readings.iter().filter(|(_, own, before)| *before == status && own != before);
        let follows = |other: &usize| left().filter(|(_, own, _)| own == other).count();
        let other =
            (0..self.statuses.len()).filter(|other| *other != status).max_by_key(follows)?;
        let usual = sorted(&|it| it == other);
        let reach =
            [beyond[beyond.len() * 99 / 100], *usual.get(usual.len() / 2)?].map(|it| it - limit);

        // A flap changes the status and leaves the value on its own side.
        let is_near = |value: f64, side: f64| {
            (0.0..=-NEAR * reach[1]).contains(&(side * (sign * value - limit)))
        };
        let entered =
            self.readings.iter().filter(|(_, own, before)| *own == status && own != before);
        let entered = entered.filter(|(value, ..)| is_near(*value, 1.0)).count();
        let crossings = entered.min(left().filter(|(value, ..)| is_near(*value, -1.0)).count());
        let is_frequent = crossings as f64 >= LEAST_CROSSING_SHARE * left().count() as f64;
        (crossings >= LEAST_CROSSINGS && is_frequent && reach[0] > 0.0 && reach[1] < 0.0).then(
            || {
                let statuses = [status, other].map(|at| self.statuses[at].clone());
                Threshold {
                    prefix: key.0.clone(),
                    sensor: key.1.clone(),
                    others: self
                        .statuses
                        .iter()
                        .filter(|it| !statuses.contains(it))
                        .cloned()
                        .collect(),
                    statuses,
                    limit: sign * limit,
                    reach: reach.map(|reach| sign * reach),
                    crossings,
                }
            },
        )
    }
}

impl Threshold {
    /// Returns the rule for one of the [`BANDS`], with limits that are round numbers.
    fn rule(&self, band: [f64; 2]) -> Option<StatusFrom> {
        let digits = -(self.reach[0].abs().min(self.reach[1].abs()) / 4.0).log10().floor();
        let scale = 10_f64.powf(digits.max(0.0));
        let [beyond, within] = [0, 1].map(|side| {
            let limit = self.limit + band[side] * self.reach[side];
            (self.statuses[side].as_str(), (limit * scale).round() / scale)
        });
        let (above, below) = if self.reach[0] > 0.0 { (beyond, within) } else { (within, beyond) };
        StatusFrom::new(Some(self.sensor.as_str()).filter(|it| !it.is_empty()), above, below).ok()
    }
}

/// Returns the pipeline with each of the bands that are tried, around all these limits at once.
pub fn pipelines(plain: &Pipeline, thresholds: &[Threshold]) -> Vec<Pipeline> {
    let with_band = |band| {
        let mut pipeline = plain.clone();
        for threshold in thresholds {
            let rules = match threshold.prefix.as_str() {
                "" => &mut pipeline.rules,
                prefix => pipeline.rules_by_prefix.entry(prefix.to_owned()).or_default(),
            };
            rules.status_from = threshold.rule(band);
        }
        pipeline
    };
    BANDS.into_iter().filter(|_| !thresholds.is_empty()).map(with_band).collect()
}
