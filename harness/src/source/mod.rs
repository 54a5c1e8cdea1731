//! Where the rows of a load come from: a simulated fleet, or a recording of a real one.

mod recorded;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use dwellbench_checker::{AnswersByDevice, Checker, Findings, Liberties};
use dwellbench_proto::{Batch, FleetTime, Span};
use dwellbench_simulator::{NoiseCounts, Stream};
use serde::{Deserialize, Serialize};

pub use self::recorded::RecordedLoad;
use self::recorded::RecordedStream;
use crate::scenario::{Scenario, Settings};

/// To count arrivals, a tenth of a fleet's rows are made beforehand, but within these bounds.
const ROWS_COUNTED: (f64, f64) = (20e6, 100e6);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum LoadSource {
    /// These devices of the scenario's fleet.
    Simulated(Box<Scenario>, Range<u32>),
    /// A recording stays in this process, and never goes to an agent.
    #[serde(skip)]
    Recorded(Arc<RecordedLoad>),
}

/// Judges the answers for some devices. A row of any other device is a difference.
pub type Judge = Arc<dyn Fn(Range<u32>, AnswersByDevice<'_>) -> Findings + Send + Sync>;

/// Gives rows in order of arrival. The methods are those of a simulated [`Stream`].
pub trait RowStream: Send + 'static {
    fn clock(&self) -> FleetTime;
    fn next_arrival(&self) -> Option<FleetTime>;
    fn next_batch(&mut self, until: FleetTime, most_rows: usize) -> Batch;
    fn noise_counts(&self) -> NoiseCounts;
}

impl RowStream for Stream {
    fn clock(&self) -> FleetTime {
        self.clock()
    }

    fn next_arrival(&self) -> Option<FleetTime> {
        self.next_arrival()
    }

    fn next_batch(&mut self, until: FleetTime, most_rows: usize) -> Batch {
        self.next_batch(until, most_rows)
    }

    fn noise_counts(&self) -> NoiseCounts {
        self.noise_counts()
    }
}

impl From<Scenario> for LoadSource {
    fn from(scenario: Scenario) -> Self {
        let devices = 0..scenario.fleet.devices();
        Self::Simulated(Box::new(scenario), devices)
    }
}

impl LoadSource {
    pub fn scenario(&self) -> Option<&Scenario> {
        match self {
            Self::Simulated(scenario, _) => Some(scenario),
            Self::Recorded(_) => None,
        }
    }

    pub fn settings(&self) -> &Settings {
        match self {
            Self::Simulated(scenario, _) => &scenario.settings,
            Self::Recorded(load) => &load.settings,
        }
    }

    /// Returns the indexes of the devices that are sent.
    pub fn devices(&self) -> Range<u32> {
        match self {
            Self::Simulated(_, devices) => devices.clone(),
            Self::Recorded(load) => 0..load.devices(),
        }
    }

    pub fn period(&self) -> Range<FleetTime> {
        match self {
            Self::Simulated(scenario, _) => scenario.fleet.start()..scenario.fleet.end(),
            Self::Recorded(load) => load.period.clone(),
        }
    }

    pub fn span(&self) -> Span {
        self.period().end.since(self.period().start)
    }

    /// Returns the load that ends at `now`, unless that is too short to be one.
    pub fn until(&self, now: FleetTime) -> Option<Self> {
        Some(match self {
            Self::Simulated(scenario, devices) => {
                let mut settings = scenario.settings.clone();
                settings.fleet.duration = now.since(scenario.fleet.start());
                Scenario::new(&scenario.name, settings).ok()?;
                Self::Simulated(Box::new(scenario.until(now)), devices.clone())
            }
            Self::Recorded(load) => Self::Recorded(load.until(now).into()),
        })
        .filter(|cut| !cut.devices().is_empty())
    }

    /// Returns the load of at most so many of its first devices.
    pub fn first(&self, count: u32) -> Self {
        match self {
            Self::Simulated(scenario, all) => {
                let end = all.end.min(all.start.saturating_add(count));
                Self::Simulated(scenario.clone(), all.start..end)
            }
            Self::Recorded(load) => Self::Recorded(load.first(count).into()),
        }
    }

    /// Returns those that its kept rows can have.
    pub fn statuses(&self) -> BTreeSet<String> {
        match self {
            Self::Simulated(scenario, _) => scenario.statuses(),
            Self::Recorded(load) => load.recording.statuses(&load.settings.pipeline),
        }
    }

    /// For a large simulated fleet this takes a while, and is an estimate.
    pub fn rows(&self) -> f64 {
        match self {
            Self::Simulated(scenario, devices) => {
                let Scenario { fleet, settings, .. } = &**scenario;
                let share = devices.len() as f64 / f64::from(fleet.devices());
                fleet.rows_per_second() * settings.fleet.duration.as_secs_f64() * share
            }
            Self::Recorded(load) => load.rows() as f64,
        }
    }

    /// Returns the rows that arrive in each of so many equal parts of the period. Only a scenario
    /// has stages, which need these.
    pub fn arrivals(&self, parts: usize) -> Vec<f64> {
        let (rows, scenario) = (self.rows(), self.scenario().expect("it has stages"));
        let counted = (rows / 10.0).clamp(ROWS_COUNTED.0, ROWS_COUNTED.1);
        scenario.fleet.arrivals(self.devices(), parts, counted / rows)
    }

    pub fn device_ids(&self, devices: Range<u32>) -> Vec<String> {
        let id = |index| match self {
            Self::Simulated(scenario, _) => scenario.fleet.device_id(index),
            Self::Recorded(load) => load.device_id(index),
        };
        devices.map(id).collect()
    }

    /// Returns `None` for a device that is not sent.
    pub fn index_of(&self, id: &str) -> Option<u32> {
        match self {
            Self::Simulated(scenario, devices) => {
                scenario.fleet.index_of(id).filter(|index| devices.contains(index))
            }
            Self::Recorded(load) => load.index_of(id),
        }
    }

    /// A recording has one worker, which sends all of it.
    pub fn stream(&self, share: Range<u32>) -> Box<dyn RowStream> {
        match self {
            Self::Simulated(scenario, _) => Box::new(scenario.fleet.stream(share)),
            Self::Recorded(load) => Box::new(RecordedStream::new(Arc::clone(load))),
        }
    }

    pub fn judge(&self, liberties: Liberties) -> Judge {
        match self {
            Self::Simulated(scenario, _) => {
                let Scenario { fleet, settings, .. } = &**scenario;
                let checker = Checker::new(fleet, &settings.pipeline, settings.score.margin);
                let checker = checker.allowing(liberties);
                Arc::new(move |devices, answers| checker.check_by_device(devices, answers))
            }
            Self::Recorded(load) => Arc::clone(load).judge(liberties),
        }
    }
}
