//! What really happens to a device: its episodes, and the values that follow them.

use dwellbench_proto::{Dictionaries, FleetTime, Span};

use crate::random::{self, Random};
use crate::{Group, Lengths, labels};

/// A group, with its names turned into positions and codes.
#[derive(Debug)]
pub struct GroupModel {
    pub settings: Group,
    pub states: Vec<StateModel>,
    pub sensors: Vec<SensorModel>,
    /// The standard deviation of each sensor, by its code.
    pub spreads: Vec<f64>,
    /// How often a device changes state in the long run.
    pub changes_per_second: f64,
    /// The weights of the first state, so that a fleet starts as it goes on.
    first: Vec<f64>,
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
    pub fn new(group: &Group, labels: &Dictionaries) -> Self {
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
        let first: Vec<_> = visits(&states)
            .iter()
            .zip(&states)
            .map(|(n, state)| n * state.lasts.mean_secs())
            .collect();
        let jitter = if group.interval == Span::UNLIMITED { 0.0 } else { group.jitter.0 };
        let slack = random::whole(group.interval.micros() as f64 * jitter);
        Self {
            settings: group.clone(),
            changes_per_second: if states.len() > 1 {
                1.0 / first.iter().sum::<f64>()
            } else {
                0.0
            },
            states,
            sensors: sensors.collect(),
            spreads: labels
                .sensors
                .iter()
                .map(|name| group.sensors.get(name).map_or(0.0, |sensor| sensor.spread))
                .collect(),
            first,
            interval: (
                Span::from_micros((group.interval.micros() - slack).max(1)),
                Span::from_micros(slack.saturating_mul(2)),
            ),
        }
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
    previous: usize,
    pub started_at: FleetTime,
    pub ends_at: FleetTime,
}

impl Life {
    pub fn new(group: &GroupModel, mut random: Random, start: FleetTime) -> Self {
        let state = random.pick(&group.first);
        let lasts = &group.states[state].lasts;
        // The first episode was under way before the start, so only a part of it is left.
        let left = random::part_of(lasts.draw(&mut random), random.bits()).max(lasts.shortest());
        let never_ends = group.states.len() == 1 || lasts.median == Span::UNLIMITED;
        let ends_at = if never_ends { FleetTime::MAX } else { start + left };
        Self { random, state, previous: state, started_at: start, ends_at }
    }

    pub fn next_episode(&mut self, group: &GroupModel) {
        self.previous = self.state;
        self.state = self.random.pick(&group.states[self.state].next);
        self.started_at = self.ends_at;
        self.ends_at = self.started_at + group.states[self.state].lasts.draw(&mut self.random);
    }

    /// What a perfect sensor would read.
    #[inline]
    pub fn level(&self, sensor: &SensorModel, now: FleetTime) -> f64 {
        let (level, elapsed) = (sensor.levels[self.state], now.since(self.started_at));
        if elapsed >= sensor.ramp {
            return level;
        }
        let left = 1.0 - elapsed.micros() as f64 / sensor.ramp.micros() as f64;
        level + (sensor.levels[self.previous] - level) * left
    }
}
