//! A `[[group]]` table: devices that live and report alike.

use std::collections::BTreeMap;

use dwellbench_proto::Span;
use serde::{Deserialize, Serialize};

use super::{Lengths, Place, Probability, SettingError};
use crate::{Deaths, Overheating};

const MAX_GROUPS: usize = 64;
const MAX_STATES: usize = 64;
const MAX_SENSORS: usize = 64;
const MAX_NAME_BYTES: usize = 64;
const MAX_WEIGHT: f64 = 1e12;
/// Below this, a value with three decimals is exact as text.
const MAX_LEVEL: f64 = 1e11;

/// Devices that live and report alike.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Group {
    /// Its devices are called `NAME-000007`.
    pub name: String,
    /// Its part of the fleet, relative to the other groups' shares.
    pub share: f64,
    /// The time between periodic readings; unlimited for none after the first.
    pub interval: Span,
    /// Each interval is longer or shorter by up to this part of it.
    pub jitter: Probability,
    /// Whether a device also reports at the moment that its status changes.
    pub on_change: bool,
    /// By status.
    pub states: BTreeMap<String, State>,
    /// By name. With none, a reading is one row without a value.
    pub sensors: BTreeMap<String, Sensor>,
    /// Stretches in which a sensor really reads high.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overheating: Option<Overheating>,
    /// Stretches in which a device says nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deaths: Option<Deaths>,
}

/// One state of a device's real life.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct State {
    /// How long its episodes are.
    pub lasts: Lengths,
    /// The weights of the states that can follow. Empty means all others alike.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub next: BTreeMap<String, f64>,
}

/// A value that follows the device's real state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sensor {
    /// What it reads in a state that `levels` does not name.
    pub level: f64,
    /// What it reads, by state.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub levels: BTreeMap<String, f64>,
    /// The standard deviation of a reading around the level.
    pub spread: f64,
    /// How long it takes to get from one state's level to the next one's.
    pub ramp: Span,
}

impl Default for Group {
    fn default() -> Self {
        let state = |name: &str, median, p99| {
            let lasts = Lengths::new(Span::from_mins(median), Span::from_mins(p99));
            (name.to_owned(), State { lasts, next: BTreeMap::new() })
        };
        Self {
            name: "device".to_owned(),
            share: 1.0,
            interval: Span::from_secs(10),
            jitter: Probability(0.05),
            on_change: false,
            states: [state("RUNNING", 40, 240), state("IDLE", 10, 60), state("FAULT", 3, 45)]
                .into(),
            sensors: [("temperature".to_owned(), Sensor::default())].into(),
            overheating: None,
            deaths: None,
        }
    }
}

impl Default for Sensor {
    fn default() -> Self {
        Self { level: 20.0, levels: BTreeMap::new(), spread: 0.5, ramp: Span::from_mins(1) }
    }
}

impl Group {
    pub(crate) fn check_all(groups: &[Self], place: &Place) -> Result<(), SettingError> {
        place.at_most(groups.len(), MAX_GROUPS, "groups")?;
        for (index, group) in groups.iter().enumerate() {
            let place = place.index(index);
            group.check(&place)?;
            place.key("name").require(
                groups[..index].iter().all(|earlier| earlier.name != group.name),
                format_args!("two groups are called {:?}; give each its own name", group.name),
            )?;
        }
        place.index(0).key("share").require(
            groups.iter().any(|group| group.share > 0.0),
            "no group has any devices; give one a share above 0",
        )
    }

    fn check(&self, place: &Place) -> Result<(), SettingError> {
        check_name(&self.name, &place.key("name"))?;
        // With a hyphen, one group's prefix could fit another group's ids.
        place.key("name").require(
            self.name.chars().all(|c| c.is_alphanumeric() || c == '_'),
            "a group's name takes only letters, digits and _; write it like \"air_handler\"",
        )?;
        place.key("share").within(self.share, 0.0..=MAX_WEIGHT)?;
        place.key("interval").period(self.interval)?;
        let (states, sensors) = (place.key("states"), place.key("sensors"));
        states.require(
            !self.states.is_empty(),
            "a group needs a state; add one, or leave out the table",
        )?;
        states.at_most(self.states.len(), MAX_STATES, "states")?;
        sensors.at_most(self.sensors.len(), MAX_SENSORS, "sensors")?;
        for (name, state) in &self.states {
            self.check_state(name, state, &states.key(name))?;
        }
        for (name, sensor) in &self.sensors {
            check_name(name, &sensors.key(name))?;
            self.check_sensor(sensor, &sensors.key(name))?;
        }
        if let Some(overheating) = &self.overheating {
            overheating.check(self, &place.key("overheating"))?;
        }
        self.deaths.as_ref().map_or(Ok(()), |deaths| deaths.check(&place.key("deaths")))
    }

    fn check_state(&self, name: &str, state: &State, place: &Place) -> Result<(), SettingError> {
        check_name(name, place)?;
        // Otherwise no row that the pipeline keeps could ever match the truth.
        let cleaned = name.trim().to_uppercase();
        place.require(
            name == cleaned,
            format_args!("the pipeline trims and upper-cases a status; write {cleaned:?}"),
        )?;
        state.lasts.check(&place.key("lasts"))?;
        for (next, weight) in &state.next {
            let place = place.key("next").key(next);
            self.check_known(next, &place)?;
            place.require(
                next != name,
                "a state cannot follow itself; make it last longer instead",
            )?;
            place.within(*weight, 0.0..=MAX_WEIGHT)?;
        }
        place.key("next").require(
            state.next.is_empty() || state.next.values().any(|weight| *weight > 0.0),
            "no state can follow; give one a weight above 0",
        )
    }

    fn check_sensor(&self, sensor: &Sensor, place: &Place) -> Result<(), SettingError> {
        place.key("level").within(sensor.level, -MAX_LEVEL..=MAX_LEVEL)?;
        place.key("spread").within(sensor.spread, 0.0..=MAX_LEVEL)?;
        for (state, level) in &sensor.levels {
            let place = place.key("levels").key(state);
            self.check_known(state, &place)?;
            place.within(*level, -MAX_LEVEL..=MAX_LEVEL)?;
        }
        Ok(())
    }

    pub(crate) fn check_known(&self, state: &str, place: &Place) -> Result<(), SettingError> {
        if self.states.contains_key(state) {
            return Ok(());
        }
        check_name(state, place)?;
        let likeness = |known: &str| strsim::jaro(&state.to_uppercase(), known);
        let known: Vec<&str> = self.states.keys().map(String::as_str).collect();
        let fix = match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
            Some(nearest) if likeness(nearest) > 0.75 => format!("did you mean {nearest}?"),
            _ => format!("add it to the group's states, or use one of {}", known.join(", ")),
        };
        place.require(false, format_args!("unknown state {state}; {fix}"))
    }
}

fn check_name(name: &str, place: &Place) -> Result<(), SettingError> {
    place.require(
        (1..=MAX_NAME_BYTES).contains(&name.len()),
        format_args!("this name has {} bytes; write one of 1 to {MAX_NAME_BYTES}", name.len()),
    )
}
