//! The scenario as trials use it: at a steady rate, with state that stops growing, and long.

use dwellbench_checker::Layer;
use dwellbench_proto::{FleetTime, Pipeline, Span, pb};
use dwellbench_simulator::{Fleet, FleetSettings, SettingError, Start};

use crate::driver::memory::{RESIDENT_PER_HELD, final_state};
use crate::error::{Error, Result};
use crate::output;
use crate::scenario::Scenario;

/// With less, late rows would often fall among expired ones, where no answer is guaranteed.
const LEAST_HELD: Span = Span::from_hours(1);
/// Expiry comes round some time after the lookback ends, and only then is memory flat.
const FILL_IN_LOOKBACKS: f64 = 1.25;
/// A check makes a device's whole history again, so this bounds its time and memory.
const ROWS_PER_DEVICE: f64 = 2e6;
/// The growth of the views is measured over this time, on a number of rows within these bounds.
const GROWTH_OVER: Span = Span::from_hours(7 * 24);
const ROWS_FOR_GROWTH: (f64, f64) = (2e5, 2e6);
/// The longest that a fleet can run.
const LONGEST: Span = Span::from_hours(3650 * 24);

#[derive(Debug)]
pub struct Steady {
    scenario: Scenario,
    /// The fleet time after which the state is full.
    pub fill: Span,
    /// A first guess, from a sample of the devices.
    pub rows_per_device_s: f64,
}

impl Steady {
    pub fn new(given: &Scenario) -> Result<Self> {
        let mut scenario = given.clone();
        scenario.remove_disturbances();
        // A trial spans hours or weeks, so it would meet any mix of work and rest.
        if scenario.remove_shifts() {
            output::note("The fleet is tried and planned as if it were always on shift.");
        }
        let (noise, pipeline) = (&mut scenario.settings.noise, &mut scenario.settings.pipeline);
        // A burst would decide whichever trial it fell in. The planner adds the storm.
        (noise.storms, noise.outages) = (None, None);
        let (lookback, held) = (pipeline.lookback, held(pipeline));
        // Trials send weeks of fleet time. Views that kept it all would make each one harder.
        let retention = &mut pipeline.retention;
        let tables = pipeline.tables.values_mut().filter_map(|table| table.retention.as_mut());
        let views = [&mut retention.rollup, &mut retention.changes, &mut retention.tables];
        for kept in tables.chain(views).chain(retention.raw.as_mut()) {
            *kept = held.min(*kept);
        }

        let too_long = |_| {
            Error::Input(format!(
                "a trial needs the state of a full lookback, and {lookback} is more than can be \
                 simulated; give a shorter --lookback"
            ))
        };
        let fill = Span::from_secs_f64(held.as_secs_f64() * FILL_IN_LOOKBACKS);
        let devices = scenario.fleet.devices();
        let least = Span::from_secs_f64(2.0 * fill.as_secs_f64());
        let rows_per_s = fleet(&scenario, devices, least).map_err(too_long)?.rows_per_second();
        let rows_per_device_s = rows_per_s / f64::from(devices);
        // One group may send far more than the mean, and meet the simulator's limit sooner.
        let mut duration = Span::from_secs_f64(ROWS_PER_DEVICE / rows_per_device_s).min(LONGEST);
        while duration > least && fleet(&scenario, devices, duration).is_err() {
            duration = Span::from_micros(duration.micros() / 2);
        }
        scenario.settings.fleet.duration = duration.max(least);
        Ok(Self { scenario, fill, rows_per_device_s })
    }

    /// The first so many devices, which are the same as in the whole fleet.
    pub fn of(&self, devices: u32, start: Option<FleetTime>) -> Scenario {
        let mut scenario = self.scenario.clone();
        scenario.settings.fleet.start = start.map_or(scenario.settings.fleet.start, Start::At);
        let fleet = fleet(&scenario, devices, scenario.settings.fleet.duration);
        scenario.fleet = fleet.expect("a larger fleet was accepted");
        scenario.settings.fleet.devices = devices;
        scenario.device_table.retain(|row| scenario.fleet.index_of(&row.device_id).is_some());
        scenario
    }

    /// Returns what the rollup and the changes of dwellbench's engine gain while nothing expires. A
    /// few devices are shaped for some days, in no more than about so many `rows`.
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it saturates")]
    pub fn view_bytes_per_device_day(&self, rows: u64) -> Result<f64> {
        let rows = (rows as f64).clamp(ROWS_FOR_GROWTH.0, ROWS_FOR_GROWTH.1);
        let whole = &self.scenario.fleet;
        let span = GROWTH_OVER.min(self.scenario.settings.fleet.duration);
        let devices = (rows / self.rows_per_device_s / span.as_secs_f64()) as u32;
        let mut sample =
            self.of(devices.clamp(1, whole.devices()), None).until(whole.start() + span);
        let retention = &mut sample.settings.pipeline.retention;
        (retention.rollup, retention.changes) = (Span::UNLIMITED, Span::UNLIMITED);
        let (devices, (stats, _)) = (sample.fleet.devices(), final_state(&sample.into())?);
        let days = span.as_secs_f64() / Span::from_hours(24).as_secs_f64();
        Ok(RESIDENT_PER_HELD * view_bytes(&stats) as f64 / f64::from(devices) / days)
    }

    /// The fleet time that is left for trials after a fill.
    pub fn for_trials(&self) -> Span {
        Span::from_micros(self.scenario.settings.fleet.duration.micros() - self.fill.micros())
    }
}

/// Returns how long the views keep their rows in a trial.
pub fn held(pipeline: &Pipeline) -> Span {
    pipeline.lookback.max(LEAST_HELD)
}

/// Returns what the rollup and the changes say that they hold.
pub fn view_bytes(stats: &pb::NamespaceStats) -> u64 {
    let views = [Layer::Rollup, Layer::Changes].map(Layer::name);
    let layers = stats.layers.iter().filter(|layer| views.contains(&&*layer.name));
    layers.map(|layer| layer.state_bytes).sum()
}

fn fleet(scenario: &Scenario, devices: u32, duration: Span) -> Result<Fleet, SettingError> {
    let settings = &scenario.settings;
    let resized = FleetSettings { devices, duration, ..settings.fleet.clone() };
    Fleet::new(&resized, &settings.group, &settings.noise)
}
