//! Devices that derive their status from a value, and so chatter when it is near their limit.

use dwellbench_proto::{Dictionaries, FleetTime, Span};
use serde::{Deserialize, Serialize};

use crate::life::Life;
use crate::random::{self, mix};
use crate::settings::Place;
use crate::{Group, Probability, SettingError, labels};

/// A limit on one sensor that parts two states. The true value crosses it exactly when the state
/// changes. The devices compare what they read with it, and the sensor's `spread` is then that of
/// noise which is correlated in time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Threshold {
    /// The sensor that is compared.
    pub sensor: String,
    /// The devices report one status above this value, and the other at or below it.
    pub limit: f64,
    /// The state in which the true value is above the limit.
    pub above: String,
    /// The state in which it is below.
    pub below: String,
    /// Two readings this far apart have unrelated noise.
    #[serde(default = "default_correlation")]
    pub correlation: Span,
    /// The true value drifts towards the limit and back, and takes about this long each way.
    #[serde(default = "default_wander")]
    pub wander: Span,
    /// At its closest, it keeps this share of its level's distance from the limit.
    #[serde(default = "default_closest")]
    pub closest: Probability,
}

fn default_correlation() -> Span {
    Span::from_mins(1)
}

fn default_wander() -> Span {
    Span::from_mins(30)
}

fn default_closest() -> Probability {
    Probability(0.1)
}

impl Threshold {
    pub(crate) fn check(&self, group: &Group, place: &Place) -> Result<(), SettingError> {
        let Some(sensor) = group.sensors.get(&self.sensor) else {
            let problem =
                format!("the group has no sensor {:?}; add it to its sensors", self.sensor);
            return place.key("sensor").require(false, problem);
        };
        place.key("correlation").period(self.correlation)?;
        place.key("wander").period(self.wander)?;
        for (side, state, sign) in [("above", &self.above, 1.0), ("below", &self.below, -1.0)] {
            group.check_known(state, &place.key(side))?;
            let level = sensor.levels.get(state).copied().unwrap_or(sensor.level);
            place.key(side).require(
                self.limit.is_finite() && sign * (level - self.limit) > 0.0,
                format_args!(
                    "the sensor's level in {state} is {level}, which is not {side} the limit"
                ),
            )?;
        }
        Ok(())
    }
}

/// A threshold, with its names turned into positions.
#[derive(Debug)]
pub struct ThresholdModel {
    settings: Threshold,
    pub sensor: u16,
    /// These are the states above and below the limit, each with its level.
    sides: [(usize, f64); 2],
    spread: f64,
    ramp: Span,
    start: FleetTime,
}

impl ThresholdModel {
    pub fn new(
        settings: &Threshold,
        group: &Group,
        codes: &Dictionaries,
        start: FleetTime,
    ) -> Self {
        let sensor = &group.sensors[&settings.sensor];
        let side = |name: &String| {
            let state = group.states.keys().position(|state| state == name).unwrap_or_default();
            (state, sensor.levels.get(name).copied().unwrap_or(sensor.level))
        };
        Self {
            settings: settings.clone(),
            sensor: labels::code(&codes.sensors, &settings.sensor),
            sides: [&settings.above, &settings.below].map(side),
            spread: sensor.spread,
            ramp: sensor.ramp,
            start,
        }
    }

    /// Returns the state that a device reports. In any third state it reports the truth.
    #[inline(never)]
    pub fn reported(&self, identity: u64, life: &Life, now: FleetTime) -> usize {
        let Some(level) = self.true_value(identity, life, now) else { return life.state };
        self.sides[usize::from(level + self.noise(identity, now) <= self.settings.limit)].0
    }

    /// Returns what the sensor reads. `level` is the true value in any third state.
    #[inline(never)]
    pub fn read(&self, identity: u64, life: &Life, level: f64, now: FleetTime) -> f64 {
        self.true_value(identity, life, now).unwrap_or(level) + self.noise(identity, now)
    }

    fn true_value(&self, identity: u64, life: &Life, now: FleetTime) -> Option<f64> {
        let Threshold { limit, wander, closest, .. } = self.settings;
        let (_, level) = self.sides.iter().find(|(state, _)| *state == life.state)?;
        let begun = if life.started_at > self.start { life.started_at } else { FleetTime::MIN };
        let from_an_end = now.since(begun).min(life.ends_at.since(now));
        let ramped = (from_an_end.as_secs_f64() / self.ramp.as_secs_f64()).min(1.0);
        let (knots, along) = self.knots(identity, wander, now);
        let [from, to] = knots.map(|bits| (2.0 * random::fraction(bits) - 0.5).clamp(0.0, 1.0));
        let distance = closest.0 + (1.0 - closest.0) * (from + (to - from) * along);
        Some(limit + (level - limit) * distance * ramped)
    }

    /// It is a function of the time alone, so no reading depends on which others were taken. A slow
    /// and a fast part each go from one normal draw to the next, and keep their variance on the way.
    fn noise(&self, identity: u64, now: FleetTime) -> f64 {
        let part = |salt: u64, spacing: Span| {
            let (knots, along) = self.knots(identity ^ salt, spacing, now);
            let [from, to] = knots.map(|bits| random::draw(random::normal_quantiles(), bits));
            (from * (1.0 - along) + to * along) / ((1.0 - along).powi(2) + along.powi(2)).sqrt()
        };
        let slow = Span::from_micros(self.settings.correlation.micros() / 2);
        self.spread * (0.8 * part(1, slow) + 0.6 * part(2, Span::from_micros(slow.micros() / 4)))
    }

    /// Returns the random bits of the two knots around a time, and how far between them it lies.
    fn knots(&self, identity: u64, spacing: Span, now: FleetTime) -> ([u64; 2], f64) {
        let (since, spacing) = (now.since(self.start).micros(), spacing.micros().max(1));
        let bits = |knot: i64| mix(mix(identity).wrapping_add_signed(knot));
        ([0, 1].map(|next| bits(since / spacing + next)), (since % spacing) as f64 / spacing as f64)
    }
}
