//! What really happens to a device: its episodes, and the values that follow them.

use dwellbench_proto::{Dictionaries, FleetTime, Span};

use crate::behaviour::BehaviourModel;
use crate::ids::Stem;
use crate::noise::{Flaps, StateFlaps};
use crate::random::{self, Random};
use crate::threshold::ThresholdModel;
use crate::{Behaviour, Group, Lengths, labels};

/// A group, with its names turned into positions and codes.
#[derive(Debug)]
pub struct GroupModel {
    pub settings: Group,
    /// What stands before the hyphen and the index in the ids of its devices.
    pub id_stem: Stem,
    pub behaviour: Option<Box<BehaviourModel>>,
    pub threshold: Option<Box<ThresholdModel>>,
    /// By state. It is empty unless the group has flaps of its own.
    pub flaps: Vec<StateFlaps>,
    pub states: Vec<StateModel>,
    pub sensors: Vec<SensorModel>,
    /// The standard deviation of each sensor, by its code.
    pub spreads: Vec<f64>,
    /// How often a device changes state in the long run, in the variant that does so most.
    pub changes_per_second: f64,
    /// By variant: the weights of the first state, so that a fleet starts as it goes on.
    first: Vec<Vec<f64>>,
    /// The shortest time between periodic readings, and how much longer it can be.
    pub interval: (Span, Span),
}

#[derive(Debug)]
pub struct StateModel {
    pub status: u16,
    lasts: Lengths,
    next: Vec<f64>,
}

#[derive(Debug)]
pub struct SensorModel {
    pub code: u16,
    levels: Vec<f64>,
    ramp: Span,
}

impl GroupModel {
    pub fn new(
        group: &Group,
        behaviour: Option<&Behaviour>,
        labels: &Dictionaries,
        start: FleetTime,
    ) -> Self {
        let threshold = behaviour.and_then(|own| own.threshold.as_ref());
        // A sensor that is compared with a limit brings its own noise.
        let is_white = |name: &String| threshold.is_none_or(|own| own.sensor != *name);
        let states = group.states.iter().map(|(name, state)| {
            let weight = |other| match state.next.get(other) {
                None if state.next.is_empty() && other != name => 1.0,
                weight => weight.copied().unwrap_or(0.0),
            };
            let next = group.states.keys().map(weight).collect();
            StateModel { status: labels::code(&labels.statuses, name), lasts: state.lasts, next }
        });
        let sensors = group.sensors.iter().map(|(name, sensor)| {
            let level = |state| sensor.levels.get(state).copied().unwrap_or(sensor.level);
            SensorModel {
                code: labels::code(&labels.sensors, name),
                levels: group.states.keys().map(level).collect(),

                ramp: sensor.ramp,
            }
        });
        let states: Vec<_> = states.collect();
        let prefix = behaviour.and_then(|own| own.prefix.as_ref());
        let patterns = behaviour.and_then(|own| own.flaps.as_ref());
        let behaviour = behaviour.map(|own| Box::new(BehaviourModel::new(own, group)));
        let mean_secs = |variant, state: usize| match &behaviour {
            Some(behaviour) => behaviour.mean_secs(variant, state).iter().sum(),
            None => states[state].lasts.mean_secs(),
        };
        let visits = visits(&states);
        let first = |variant| -> Vec<f64> {
            visits.iter().enumerate().map(|(state, n)| n * mean_secs(variant, state)).collect()
        };
        let first: Vec<_> =
            (0..behaviour.as_ref().map_or(1, |own| own.variants())).map(first).collect();
        let jitter = if group.interval == Span::UNLIMITED { 0.0 } else { group.jitter.0 };
        let slack = random::whole(group.interval.micros() as f64 * jitter);
        Self {
            settings: group.clone(),
            id_stem: Stem::new(
                &prefix.map_or_else(|| group.name.clone(), |prefix| format!("{prefix}sim")),
            ),
            behaviour,
            threshold: threshold
                .map(|own| Box::new(ThresholdModel::new(own, group, labels, start))),
            flaps: patterns.map(|own| StateFlaps::by_state(own, group)).unwrap_or_default(),
            changes_per_second: if states.len() > 1 {
                first.iter().map(|weights| 1.0 / weights.iter().sum::<f64>()).fold(0.0, f64::max)
            } else {
                0.0
            },
            states,
            sensors: sensors.collect(),
            spreads: labels
                .sensors
                .iter()
                .map(|name| {
                    group
                        .sensors
                        .get(name)
                        .filter(|_| is_white(name))
                        .map_or(0.0, |sensor| sensor.spread)
                })
                .collect(),
            first,
            interval: (
                Span::from_micros((group.interval.micros() - slack).max(1)),
                Span::from_micros(slack.saturating_mul(2)),
            ),
        }
    }

    /// At most about how often the group's own flaps flip a device's status in a second.
    pub fn flips_per_second(&self, flaps: &Flaps) -> f64 {
        let variants = self.behaviour.iter().flat_map(|own| &own.settings.variants);
        let factor = variants.map(|variant| variant.flaps).fold(0.0, f64::max);
        let mean = |weights: &Vec<f64>| {
            let states = self.flaps.iter().zip(weights);
            let each = states.map(|(own, time)| time * own.edges_per_second(flaps, factor));
            each.sum::<f64>() / weights.iter().sum::<f64>()
        };
        self.first.iter().map(mean).fold(0.0, f64::max)
    }

    /// About how many rows a device reads in a second, noise aside.
    pub fn rows_per_second(&self) -> f64 {
        let changes = if self.settings.on_change { self.changes_per_second } else { 0.0 };
        (1.0 / self.settings.interval.as_secs_f64() + changes) * self.sensors.len().max(1) as f64
    }
}

/// Each state's share of the episodes in the long run.
fn visits(states: &[StateModel]) -> Vec<f64> {
    let mut shares = vec![1.0 / states.len() as f64; states.len()];
    // Only half moves on in each round, so that a cycle of states settles too.
    for _ in 0..100 {
        let before = shares.clone();
        for (from, state) in states.iter().enumerate() {
            let total: f64 = state.next.iter().sum();
            for (to, weight) in state.next.iter().enumerate().filter(|(_, weight)| **weight > 0.0) {
                let moved = before[from] / 2.0 * (weight / total);
                shares[from] -= moved;
                shares[to] += moved;
            }
        }
    }
    shares
}

/// A device's present episode.
#[derive(Debug)]
pub struct Life {
    random: Random,
    pub state: usize,
    /// A group has at most 64 states, so a byte holds one.
    previous: u8,
    pub variant: u8,
    pub started_at: FleetTime,
    pub ends_at: FleetTime,
}

impl Life {
    pub fn new(group: &GroupModel, variant: u8, mut random: Random, start: FleetTime) -> Self {
        let mut state = random.pick(&group.first[usize::from(variant)]);
        // The first episode was under way before the start, so only a part of it is left.
        let ends_at = if group.states.len() == 1 {
            FleetTime::MAX
        } else if let Some(behaviour) = &group.behaviour {
            state = behaviour.rest_at(start).unwrap_or(state);
            behaviour.end(state, start, behaviour.first_length(variant.into(), state, &mut random))
        } else {
            let lasts = &group.states[state].lasts;
            let left =
                random::part_of(lasts.draw(&mut random), random.bits()).max(lasts.shortest());
            if lasts.median == Span::UNLIMITED { FleetTime::MAX } else { start + left }
        };
        Self {
            random,
            state,
            previous: state.to_le_bytes()[0],
            variant,
            started_at: start,
            ends_at,
        }
    }

    pub fn next_episode(&mut self, group: &GroupModel) {
        self.previous = self.state.to_le_bytes()[0];
        self.state = self.random.pick(&group.states[self.state].next);
        self.started_at = self.ends_at;
        self.ends_at = if let Some(behaviour) = &group.behaviour {
            self.state = behaviour.rest_at(self.started_at).unwrap_or(self.state);
            let length = behaviour.length(self.variant.into(), self.state, &mut self.random);
            behaviour.end(self.state, self.started_at, length)
        } else {
            self.started_at + group.states[self.state].lasts.draw(&mut self.random)
        };
    }

    /// What a perfect sensor would read.
    #[inline]
    pub fn level(&self, sensor: &SensorModel, now: FleetTime) -> f64 {
        let (level, elapsed) = (sensor.levels[self.state], now.since(self.started_at));
        if elapsed >= sensor.ramp {
            return level;
        }
        let left = 1.0 - elapsed.micros() as f64 / sensor.ramp.micros() as f64;
        level + (sensor.levels[usize::from(self.previous)] - level) * left
    }
}
