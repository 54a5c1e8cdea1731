//! `[[load.stage]]` and `[load.daily]`: a rate that changes over wall time.

use std::iter;

use dwellbench_proto::Span;
use dwellbench_simulator::{Segment, SettingError};
use serde::{Deserialize, Serialize};

use super::policies::{key, refuse};
use super::{LoadSettings, Rate};

/// A ramp is sent as so many flat steps.
const STEPS_IN_RAMP: u32 = 32;
/// Each stage has histograms of its own, and a line in the report.
const MOST_STAGES: usize = 200;
const SHORTEST: Span = Span::from_micros(10_000);
const LONGEST: Span = Span::from_hours(365 * 24);

/// One `[[load.stage]]`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StageSettings {
    /// Rows per second.
    rate: Rate,
    /// Wall time.
    #[serde(rename = "for")]
    lasts: Span,
    /// Whether the rate is reached in a straight line from that of the stage before, or from 0.
    #[serde(default)]
    ramp: bool,
}

/// The `[load.daily]` table.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DailySettings {
    /// The rate at even steps through the day, from midnight and in any unit.
    shape: Vec<f64>,
    /// The wall time of one day.
    #[serde(default = "a_day")]
    day: Span,
}

fn a_day() -> Span {
    Span::from_hours(24)
}

/// A stretch of wall time in which the rate goes from one value to another in a straight line.
#[derive(Clone, Debug)]
struct Stage {
    name: String,
    from_per_s: f64,
    to_per_s: f64,
    wall_s: f64,
}

/// A stretch of wall time at one rate.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub per_s: f64,
    pub wall_s: f64,
    /// The index of its stage.
    pub stage: usize,
}

/// Stages that never end: they come round again, or else the last lasts for ever.
#[derive(Clone, Debug)]
pub struct Stages(Vec<Stage>);

impl Stages {
    /// Returns `None` if the load has neither stages nor a daily curve.
    pub(super) fn of(load: &LoadSettings) -> Option<Self> {
        if let Some((daily, mean)) = load.daily.as_ref().zip(load.rate.per_second()) {
            return Some(Self::of_day(daily, mean));
        }
        let (mut stages, mut before) = (Vec::new(), 0.0);
        for (StageSettings { rate, lasts, ramp }, number) in load.stage.iter().zip(1..) {
            let (to_per_s, wall_s) = (rate.per_second()?, lasts.as_secs_f64());
            let from_per_s = if *ramp { before } else { to_per_s };
            stages.push(Stage { name: format!("{number}"), from_per_s, to_per_s, wall_s });
            before = to_per_s;
        }
        let (name, last) = ("rest".to_owned(), stages.last()?.to_per_s);
        stages.push(Stage { name, from_per_s: last, to_per_s: last, wall_s: f64::INFINITY });
        Some(Self(stages))
    }

    fn of_day(DailySettings { shape, day }: &DailySettings, mean_per_s: f64) -> Self {
        let points = shape.len();
        let scale = mean_per_s * points as f64 / shape.iter().sum::<f64>();
        let stage = |point: usize| {
            let minutes = point * 24 * 60 / points;
            Stage {
                name: format!("{:02}:{:02}", minutes / 60, minutes % 60),
                from_per_s: scale * shape[point],
                to_per_s: scale * shape[(point + 1) % points],
                wall_s: day.as_secs_f64() / points as f64,
            }
        };
        Self((0..points).map(stage).collect())
    }

    /// Returns each stage's name, and whether it is a ramp.
    pub fn names(&self) -> impl Iterator<Item = (&str, bool)> {
        self.0.iter().map(|stage| (&*stage.name, stage.is_ramp()))
    }

    /// Returns the wall time of the stages that were listed, or of one day.
    pub fn listed_s(&self) -> f64 {
        self.0.iter().map(|stage| stage.wall_s).filter(|wall_s| wall_s.is_finite()).sum()
    }

    pub fn steps(&self) -> impl Iterator<Item = Step> {
        iter::repeat(&self.0).flat_map(|all| all.iter().enumerate()).flat_map(|(stage, own)| {
            let steps = if own.is_ramp() { STEPS_IN_RAMP } else { 1 };
            (0..steps).map(move |step| {
                let share = (f64::from(step) + 0.5) / f64::from(steps);
                let per_s = own.from_per_s + share * (own.to_per_s - own.from_per_s);
                Step { per_s, wall_s: own.wall_s / f64::from(steps), stage }
            })
        })
    }
}

impl Stage {
    fn is_ramp(&self) -> bool {
        self.from_per_s.to_bits() != self.to_per_s.to_bits()
    }
}

/// Refuses a load whose keys give it two paces, or none that can be kept.
pub(super) fn validate(load: &LoadSettings) -> Result<(), SettingError> {
    let path = |keys: &[&str]| iter::once("load").chain(keys.iter().copied()).map(key).collect();
    let (has_mean, has_stages) = (load.rate != Rate::Max, !load.stage.is_empty());
    if load.speed.is_some() && (has_mean || has_stages) {
        return refuse(path(&["speed"]), "sets the pace, so there can be no rate and no stage");
    }
    if has_stages && has_mean {
        return refuse(path(&["rate"]), "cannot stand beside stages, which each have their own");
    }
    if load.stage.len() > MOST_STAGES {
        return refuse(path(&["stage"]), &format!("can be given at most {MOST_STAGES} times"));
    }
    let bounds = format!("is wall time, and must be from {SHORTEST} to {LONGEST}");
    for (place, stage) in load.stage.iter().enumerate() {
        let path = |name| vec![key("load"), key("stage"), Segment::Index(place), key(name)];
        if stage.rate == Rate::Max {
            return refuse(path("rate"), "must be a number of rows per second, such as \"250k\"");
        }
        if !(SHORTEST..=LONGEST).contains(&stage.lasts) {
            return refuse(path("for"), &bounds);
        }
    }
    let Some(DailySettings { shape, day }) = &load.daily else { return Ok(()) };
    if !has_mean {
        return refuse(path(&["daily"]), "needs the day's mean as rate in [load], and no stage");
    }
    let is_sound = shape.iter().all(|value| (1e-9..=1e12).contains(value));
    if !is_sound || !(2..=MOST_STAGES).contains(&shape.len()) {
        let advice = format!("needs from 2 to {MOST_STAGES} numbers above 0, such as [1, 4, 6, 2]");
        return refuse(path(&["daily", "shape"]), &advice);
    }
    if !(SHORTEST..=LONGEST).contains(day) {
        return refuse(path(&["daily", "day"]), &bounds);
    }
    Ok(())
}
