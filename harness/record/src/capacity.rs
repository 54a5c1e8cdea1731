//! The result of `capacity`: the trials, and the highest rate that they found sustainable.

use dwellbench_checker::{Conformance, Verdict};
use dwellbench_proto::Span;
use serde::{Deserialize, Serialize};

use crate::Needed;

/// The result of `capacity`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Capacity {
    /// It passes if every search confirmed a rate and the answers were right.
    pub verdict: Verdict,
    /// What cut the work short, or keeps it from passing.
    pub problems: Vec<String>,
    /// What else a reader should know.
    #[serde(flatten)]
    pub remarks: crate::Remarks,
    /// The scenario's name.
    pub name: String,
    /// As it was given to `--target`.
    pub target: String,
    /// The size of the scenario's fleet.
    pub devices: u32,
    /// The pipeline's lookback.
    pub lookback: Span,
    /// The limit on p99, from the schedule.
    pub p99_limit_us: f64,
    /// Growing fleets, each on an empty target. The trials used the last.
    pub fills: Vec<Fill>,
    /// Why that fleet is smaller than the scenario's. The rates are then extrapolated.
    pub shrunk_for: Option<Shortage>,
    /// One for each shard count.
    pub searches: Vec<Search>,
    /// What the checks of all trials found together.
    pub conformance: Conformance,
    /// What else the planner goes by.
    #[serde(default)]
    pub growth: crate::Growth,
    /// The planner's answer, if there was a fill to go by.
    pub plan: Option<Needed>,
    /// How long it all took.
    pub wall_s: f64,
    /// The whole scenario, with defaults and flags filled in.
    pub scenario: serde_json::Value,
}

/// What there was too little of for the whole fleet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shortage {
    /// Its state would not have fitted.
    Memory,
    /// Filling its state would have left no time for trials.
    Time,
}

/// A fleet's state, filled as fast as the target took it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Fill {
    /// The size of the fleet.
    pub devices: u32,
    /// The fleet time that was sent.
    pub duration: Span,
    /// The rows in that time.
    pub rows: u64,
    /// How long they took.
    pub wall_s: f64,
    /// The target's whole process afterwards, if it tells.
    pub resident_bytes: Option<u64>,
    /// What its layers say that they hold.
    pub state_bytes: Option<u64>,
    /// Of that, the rollup and the changes, which grow with their retention.
    pub view_bytes: Option<u64>,
}

/// The search for one shard count.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Search {
    /// As asked for, or else as the target tells.
    pub shards: Option<u32>,
    /// The highest rate that passed, in events per second.
    pub last_pass: Option<f64>,
    /// The lowest rate above it that failed.
    pub first_fail: Option<f64>,
    /// Whether the last pass held in the long trials.
    pub confirmed: bool,
    /// At the first fail. If it is the generator, the last pass is a lower bound.
    pub gave_way: Option<GaveWay>,
    /// The same in words.
    pub reason: Option<String>,
    /// In the order in which they ran.
    pub trials: Vec<Trial>,
    /// The last pass and the first fail, tried on the target that does nothing.
    pub null_trials: Vec<Trial>,
}

/// Why a trial failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GaveWay {
    /// The target kept up, but rows or dashboard queries took too long.
    Latency,
    /// The target fell further and further behind.
    Backlog,
    /// It refused, lost a connection, did not answer, or answered wrongly.
    Errors,
    /// It took more than a node has.
    Memory,
    /// The harness could not offer the rate.
    Generator,
}

/// One stretch of load at a fixed rate.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Trial {
    /// The rate of its schedule.
    pub events_per_s: f64,
    /// The length of its schedule.
    pub length_s: f64,
    /// Whether it is one of the long trials, which confirm.
    pub long: bool,
    /// None if it passed.
    pub gave_way: Option<GaveWay>,
    /// The same in words.
    pub reason: Option<String>,
    /// Rows that the target acked.
    pub rows_acked: u64,
    /// Those rows over the time until the last of them was through.
    pub achieved_per_s: f64,
    /// From when a row was due until queries could see it.
    pub p50_us: Option<f64>,
    /// The same. With too few rows for a p99, the slowest stands in.
    pub p99_us: Option<f64>,
    /// That of the dashboard's slowest tile.
    pub dashboard_p99_us: Option<f64>,
    /// Seconds of backlog gained in each second.
    pub backlog_growth: f64,
    /// The target's whole process afterwards, if it tells.
    pub resident_bytes: Option<u64>,
}

impl Capacity {
    /// The size of the fleet in the trials.
    pub fn devices_tried(&self) -> Option<u32> {
        self.fills.last().map(|fill| fill.devices)
    }

    /// The search with the highest passing rate.
    pub fn best(&self) -> Option<&Search> {
        let rates = self.searches.iter().filter_map(|search| Some((search.last_pass?, search)));
        rates.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, search)| search)
    }
}

impl Search {
    /// Whether the target may be able to take more than the first fail.
    pub fn is_lower_bound(&self) -> bool {
        matches!(self.gave_way, None | Some(GaveWay::Generator))
    }

    /// The p99 at the last pass, and that of the target that does nothing.
    pub fn p99_and_floor_us(&self) -> [Option<f64>; 2] {
        let at_pass = |trial: &&Trial| Some(trial.events_per_s) == self.last_pass;
        let passed = |trial: &&Trial| trial.gave_way.is_none();
        [&self.trials, &self.null_trials]
            .map(|trials| trials.iter().filter(at_pass).rfind(passed)?.p99_us)
    }
}

impl GaveWay {
    /// As it is written in every output.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Latency => "latency",
            Self::Backlog => "backlog",
            Self::Errors => "errors",
            Self::Memory => "memory",
            Self::Generator => "generator",
        }
    }
}

impl Shortage {
    /// What the whole fleet lacked, and the flag that gives it more.
    pub const fn explanation(self) -> &'static str {
        match self {
            Self::Memory => "its state would not fit in memory",
            Self::Time => "filling its state would take too long; --time allows more",
        }
    }
}
