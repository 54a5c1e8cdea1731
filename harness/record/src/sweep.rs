//! The result of `sweep`: what each lookback and dwell costs.

use std::collections::BTreeMap;

use dwellbench_checker::{Example, Fidelity};
use dwellbench_proto::{FleetTime, Span};
use serde::{Deserialize, Serialize};

use crate::{Interval, Recommendation, Scores, Standing, Throughput, Timeline};

/// The result of `sweep`. Counts are summed over the seeds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sweep {
    /// Of the scenario or the file.
    pub name: String,
    /// Each gave a whole fleet. A file has none.
    pub seeds: Vec<u64>,
    /// None for a scenario.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<SweptFile>,
    /// The key of the scenario setting that was varied, such as `noise.outages.every`.
    pub varied: Option<String>,
    /// None unless goals were stated.
    pub recommendation: Option<Recommendation>,
    /// The lookback at which dwells are compared: the pick's, else the nearest to the scenario's.
    pub focus_lookback: Span,
    /// The dwell at which lookbacks are compared, chosen likewise.
    pub focus_dwell: Span,
    /// Rising.
    pub lookbacks: Vec<Span>,
    /// Rising.
    pub dwells: Vec<Span>,
    /// One for each value of the varied setting, or just one.
    pub grids: Vec<Grid>,
    /// Of the examples of the first grid.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timelines: Vec<Timeline>,
    /// Each row counts once, however many cells it went through.
    pub throughput: Throughput,
}

/// What a sweep of a file had to go by.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SweptFile {
    /// If not, all lookbacks are alike, and retractions, ids held and memory mean nothing.
    pub has_arrivals: bool,
}

/// Every lookback by every dwell, on one fleet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grid {
    /// Of the varied setting, as it was typed.
    pub value: Option<String>,
    /// With one seed.
    pub devices: u64,
    /// With one seed.
    pub duration: Span,
    /// The time at which the queries were asked.
    pub now: FleetTime,
    /// All rows, whatever their fate.
    pub rows: u64,
    /// None for a file.
    pub resends: Option<Resends>,
    /// The Pareto front at the focus lookback: the dwells that no other beats on both false
    /// changes and miss rate.
    pub front: Vec<Span>,
    /// Devices worth a timeline, under the focus lookback and dwell and the first seed.
    pub examples: Examples,
    /// By lookback, then by dwell.
    pub cells: Vec<Cell>,
    /// The resolved scenario, with the first seed. Null for a file.
    pub scenario: serde_json::Value,
}

/// How many resends there were, and the lookback that catches so many of them.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Resends {
    /// Rows that repeat a reading.
    pub count: u64,
    /// 99%; none below 100 resends.
    pub p99: Option<Span>,
    /// 99.9%; none below 1,000 resends.
    pub p999: Option<Span>,
    /// All of them.
    pub all: Option<Span>,
}

/// Places that show what goes wrong.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Examples {
    /// The false change that was shown longest.
    pub worst_false_change: Option<Example>,
    /// The longest episode that was missed or unseen.
    pub worst_miss: Option<Example>,
    /// Of the devices without any change, the transitions and the id of the one with the most.
    pub worst_flapper: Option<(u64, String)>,
    /// Of all devices, the transitions that were no change and the id of the one with the most.
    #[serde(default)]
    pub most_flaps: Option<(u64, String)>,
}

/// One lookback with one dwell.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cell {
    /// The lookback used.
    pub lookback: Span,
    /// The dwell used.
    pub min_dwell: Span,
    /// The lookback is beyond half the run, so too few late copies could arrive to test it.
    pub untested: bool,
    /// Against all goals together, over the whole fleet. None without goals.
    pub standing: Option<Standing>,
    /// Rows that deduplication kept.
    pub kept: u64,
    /// Rows that it dropped.
    pub duplicates: u64,
    /// Result rows, less each device's first.
    pub changes: u64,
    /// Messages of the feed that took a row back.
    pub retractions: u64,
    /// Devices that have a status, but none that lasts the dwell.
    #[serde(default)]
    pub vanished: u64,
    /// The ids within the lookback at the end, in the mean over the seeds.
    pub ids_held: u64,
    /// The engine's memory for deduplication at the end, in the mean over the seeds.
    pub dedup_bytes: u64,
    /// Of all devices. Empty for a file without a truth.
    pub fidelity: ScoresByStatus,
    /// Of each device group.
    pub by_group: BTreeMap<String, ScoresByStatus>,
    /// By the name of a figure: the 95% interval of its mean per seed. Empty with one seed.
    pub across_seeds: BTreeMap<String, Interval>,
}

/// The figures of some devices, and the same by status.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ScoresByStatus {
    /// Of every status together.
    pub all: Scores,
    /// A row counts under the status that it reports, and an episode under the true one.
    pub by_status: BTreeMap<String, Scores>,
}

impl Sweep {
    /// The cells of `grid` with the focus lookback, by dwell.
    pub fn row<'a>(&self, grid: &'a Grid) -> impl Iterator<Item = &'a Cell> + use<'a> {
        let lookback = self.focus_lookback;
        grid.cells.iter().filter(move |cell| cell.lookback == lookback)
    }

    /// The cells of `grid` with the focus dwell, by lookback.
    pub fn column<'a>(&self, grid: &'a Grid) -> impl Iterator<Item = &'a Cell> + use<'a> {
        let dwell = self.focus_dwell;
        grid.cells.iter().filter(move |cell| cell.min_dwell == dwell)
    }
}

impl From<&Fidelity> for Examples {
    fn from(fidelity: &Fidelity) -> Self {
        Self {
            worst_false_change: fidelity.worst_false_change.clone(),
            worst_miss: fidelity.worst_miss.clone(),
            worst_flapper: fidelity.worst_flapper.clone(),
            most_flaps: fidelity.most_flaps.clone(),
        }
    }
}

impl Grid {
    /// The cell with these settings.
    pub fn cell(&self, lookback: Span, min_dwell: Span) -> Option<&Cell> {
        self.cells.iter().find(|cell| (cell.lookback, cell.min_dwell) == (lookback, min_dwell))
    }
}

impl Cell {
    /// The reduction from readings to changes; none without a change.
    pub fn readings_per_change(&self) -> Option<f64> {
        (self.changes > 0).then(|| self.kept as f64 / self.changes as f64)
    }
}
