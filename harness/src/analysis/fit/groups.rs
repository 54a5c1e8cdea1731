//! Sorts the devices into groups that are named and report alike.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use dwellbench_proto::Span;

use crate::analysis::profile::{Cadence, Device, Moments, Survey, percentile};

/// More would make a scenario too long to read. The smallest are then joined.
const MAX_GROUPS: usize = 12;
/// A scenario's limits for states and for sensors, and for the bytes of a name.
const MAX_NAMES: usize = 64;
const MAX_NAME_BYTES: usize = 64;
/// A device is restless if it has so many runs, and a quarter of its time in runs shorter than this.
const RESTLESS_RUNS: usize = 100;
const RESTLESS_RUN: Span = Span::from_mins(2);

#[derive(Debug)]
pub struct Group<'a> {
    pub name: String,
    /// What the ids of its devices start with, up to the first digit. It may be empty.
    pub prefix: String,
    pub devices: Vec<&'a Device>,
    /// That of its middle device.
    pub cadence: Cadence,
    /// Most common first. A state is an index into these.
    pub statuses: Vec<&'a str>,
    /// Whether it has further statuses, which a scenario cannot hold.
    pub is_cut: bool,
}

/// Devices without a reading are in none.
pub fn groups(survey: &Survey) -> Vec<Group<'_>> {
    let devices = || survey.devices.iter().filter(|device| device.copies.originals > 0);
    // Some hexadecimal ids start with a letter by chance.
    let has_letter = |device: &Device| device.id.starts_with(char::is_alphabetic);
    let least_letters = if devices().all(has_letter) { 1 } else { 2 };
    let name_in = |id: &str| name_in(id, least_letters);
    let names: BTreeSet<_> = devices().map(|device| name_in(&device.id)).collect();
    // Such as press-1 and pump-2. Where all ids are alike, or none, behaviour has to tell.
    let by_name =
        names.len() > 1 && names.len() <= MAX_GROUPS && 2 * names.len() <= devices().count();
    let common = names.first().filter(|_| names.len() == 1).map_or("device", String::as_str);
    let mut sorted = BTreeMap::<_, Vec<_>>::new();
    for device in devices() {
        let key = if by_name {
            (name_in(&device.id), None)
        } else {
            (common.to_owned(), Some(habit(device)))
        };
        sorted.entry(key).or_default().push(device);
    }
    let mut sorted: Vec<_> = sorted.into_iter().collect();
    sorted.sort_by_key(|(_, devices)| Reverse(devices.len()));
    for (_, rest) in sorted.split_off(sorted.len().min(MAX_GROUPS)) {
        sorted[MAX_GROUPS - 1].1.extend(rest);
    }
    let numbered = !by_name && sorted.len() > 1;
    let group = |(((name, _), devices), nth): (((String, _), _), u32)| {
        Group::new(if numbered { format!("{name}{nth}") } else { name }, devices)
    };
    let mut groups: Vec<_> = sorted.into_iter().zip(1..).map(group).collect();
    // The longest prefix that fits an id wins, and that must be the prefix of the id's own group.
    let is_misleading = |group: &Group<'_>| {
        let others = groups.iter().filter(|other| other.prefix.len() < group.prefix.len());
        others.flat_map(|other| &other.devices).any(|other| other.id.starts_with(&group.prefix))
    };
    let misleading: Vec<_> = groups.iter().map(is_misleading).collect();
    for (group, _) in groups.iter_mut().zip(misleading).filter(|(_, misleading)| *misleading) {
        group.prefix.clear();
    }
    groups
}

fn common_prefix(devices: &[&Device]) -> String {
    let head = devices[0].id.chars().take_while(|c| !c.is_ascii_digit() && !c.is_control());
    let mut prefix: String = head.take(MAX_NAME_BYTES).collect();
    for device in devices {
        while prefix.len() > MAX_NAME_BYTES || !device.id.starts_with(&prefix) {
            prefix.pop();
        }
    }
    prefix
}

/// Whether a device has no steady state to flap from. Such is a traffic detector's real life.
pub fn is_restless(device: &Device) -> bool {
    let runs = &device.readings.runs;
    let seconds = |is_short: bool| -> f64 {
        let own = runs.iter().filter(|run| (run.length < RESTLESS_RUN) == is_short);
        own.map(|run| run.length.as_secs_f64()).sum()
    };
    runs.len() >= RESTLESS_RUNS && 3.0 * seconds(true) > seconds(false)
}

/// What stands before the first digit, as the name of a group.
fn name_in(id: &str, least_letters: usize) -> String {
    let letters = id.chars().take_while(|c| !c.is_ascii_digit()).take(MAX_NAME_BYTES / 5);
    let name: String = letters.map(|c| if c.is_alphanumeric() { c } else { '_' }).collect();
    Some(name.trim_matches('_'))
        .filter(|name| name.len() >= least_letters)
        .unwrap_or("device")
        .to_owned()
}

/// The interval to within a factor of about 1.5, and how many sensors there are. A restless device
/// also has the mean length of each status's runs, to within a factor of about 4.
#[expect(clippy::cast_possible_truncation, reason = "it is a small whole number")]
fn habit(device: &Device) -> (Option<i32>, usize, BTreeMap<&str, i32>) {
    let step = |interval: Span| (interval.as_secs_f64().ln() / 0.42).round() as i32;
    let (readings, mut lengths) = (&device.readings, BTreeMap::<&str, Moments>::new());
    for run in if is_restless(device) { &readings.runs[..] } else { &[] } {
        lengths.entry(&readings.statuses[run.status]).or_default().add(run.length.as_secs_f64());
    }
    let paces = lengths.into_iter().map(|(status, own)| (status, own.mean.log(4.0).floor() as i32));
    (readings.cadence.interval.map(step), readings.values.len(), paces.collect())
}

/// Whether a scenario takes it as the name of a state or a sensor.
fn is_name(text: &str) -> bool {
    text.len() <= MAX_NAME_BYTES && !text.contains(char::is_control)
}

impl<'a> Group<'a> {
    fn new(name: String, devices: Vec<&'a Device>) -> Self {
        let cadences = || devices.iter().map(|device| device.readings.cadence);
        let mut by_interval: Vec<_> = cadences().map(|own| own.interval).zip(0..).collect();
        let middle = percentile(&mut by_interval, 50).map_or(0, |(_, place)| place);
        // Only a device that changes shows whether it reports on change.
        let changing = devices.iter().filter(|device| device.transitions > 0);
        let eager = changing.clone().filter(|device| device.readings.cadence.on_change).count();
        let mut cadence = devices[middle].readings.cadence;
        cadence.on_change = cadence.interval.is_none() || 2 * eager > changing.count();

        let mut runs = BTreeMap::<&str, u64>::new();
        for readings in devices.iter().map(|device| &device.readings) {
            for run in &readings.runs {
                *runs.entry(&readings.statuses[run.status]).or_default() += 1;
            }
        }
        let mut statuses: Vec<_> = runs.keys().copied().filter(|status| is_name(status)).collect();
        statuses.sort_by_key(|status| Reverse(runs[status]));
        statuses.truncate(MAX_NAMES);
        Self {
            name,
            prefix: common_prefix(&devices),
            devices,
            cadence,
            is_cut: statuses.len() < runs.len(),
            statuses,
        }
    }

    /// The state that each of a device's statuses stands for.
    pub fn states_of(&self, device: &Device) -> Vec<Option<usize>> {
        let state = |status: &String| self.statuses.iter().position(|own| own == status);
        device.readings.statuses.iter().map(state).collect()
    }

    /// The values of each sensor that most of its devices have, by state.
    pub fn sensors(&self) -> Vec<(&'a str, BTreeMap<Option<usize>, Moments>)> {
        let mut sensors = BTreeMap::<&str, (usize, BTreeMap<_, Moments>)>::new();
        for &device in &self.devices {
            let states = self.states_of(device);
            for (sensor, by_status) in &device.readings.values {
                let name = if sensor.is_empty() { "value" } else { sensor };
                let (devices, by_state) = sensors.entry(name).or_default();
                *devices += 1;
                for (status, values) in by_status {
                    by_state.entry(states[*status]).or_default().merge(*values);
                }
            }
        }
        sensors.retain(|name, (devices, _)| is_name(name) && 2 * *devices >= self.devices.len());
        sensors.into_iter().map(|(name, (_, by_state))| (name, by_state)).take(MAX_NAMES).collect()
    }
}
