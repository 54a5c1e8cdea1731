//! The `result.json` format of dwellbench.
//!
//! Summaries, reports and comparisons are functions of a [`Record`]. Keys may be added within a
//! format, so a reader skips those that it does not know, and a new key needs a default.

mod agent;
mod capacity;
mod check;
mod dashboard;
mod distribution;
mod equipment;
mod faults;
mod growth;
mod held_out;
mod limit;
mod load;
mod mistakes;
mod needed;
mod policies;
mod profile;
mod remarks;
mod rule_search;
mod run;
mod stage;
mod sweep;
mod sweep_estimates;
mod sweep_recommendation;
mod sweep_scores;
mod timeline;

use dwellbench_proto::{Counts, FleetTime, Span};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use agent::Agent;
pub use capacity::{Capacity, Fill, GaveWay, Search, Shortage, Trial};
pub use check::{Cause, Check};
pub use dashboard::{Dashboard, Freshness, Tile};
pub use distribution::{Distribution, Percentiles};
pub use equipment::{Equipment, Outliers, TimedQuery};
pub use faults::{Fault, FaultKind, Faults};
pub use growth::Growth;
pub use held_out::{FitVerdict, HeldOut, HeldOutChanges};
pub use limit::LimitResult;
pub use load::{Delivery, Latency, Lateness, Load, Point, UntilVisible};
pub use mistakes::{Cost, FleetSort, Mistake, MistakeResult, Mistakes};
pub use needed::{Basis, Estimate, Needed, Question};
pub use policies::{Gap, Policies};
pub use profile::{
    ChangesAtDwell, Copies, DeviceProfile, Fit, Likeness, Profile, StateProfile, Timing,
};
pub use remarks::Remarks;
pub use rule_search::{KeyCost, RuleSearch, RuleStep};
pub use run::{Feed, LayerResult, LayerWork, Query, Resources, Run, Sample, Setup, Shard, Usage};
pub use stage::Stage;
pub use sweep::{Cell, Examples, Grid, Resends, ScoresByStatus, Sweep, SweptFile};
pub use sweep_estimates::{Bounded, Estimates, LookbackCost, RealShareByLength, StatusEstimate};
pub use sweep_recommendation::{Choice, Confirmation, Finding, Needs, Recommendation, Standing};
pub use sweep_scores::{Figure, Interval, Scores};
pub use timeline::{Readings, SettledChange, Stretch, Subject, Timeline, TrueEpisode};

/// The name of the file in a folder of results.
pub const RESULT_FILE: &str = "result.json";
/// Rises only when a key changes its meaning or goes away.
const FORMAT: u64 = 1;

/// All that a `result.json` holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    format: u64,
    /// Of the dwellbench that wrote it.
    pub version: String,
    /// For `run`, `play` and `capacity`: when it was written, as RFC 3339 in UTC, to the millisecond.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub written_at: Option<String>,
    /// What was done, and what came of it.
    #[serde(flatten)]
    pub command: Command,
    /// For `profile` and `fit`: close-ups of some of the file's own devices.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub file_timelines: Vec<Timeline>,
    /// For `fit`: how it did on days that it did not see.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_out: Option<HeldOut>,
    /// Where the harness ran.
    pub machine: Machine,
    /// For a sweep of a file: its false and missed changes, as far as they can be told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimates: Option<Estimates>,
    /// For a sweep: the size of the fleet that totals are given for, if the user stated one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan_devices: Option<u64>,
    /// The further rules that the pipeline had beside its lookback and dwell, in sentences.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub further_rules: Vec<String>,
    /// For `sweep --rules`: the rules that were found, and what each part of them buys.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule_search: Option<RuleSearch>,
    /// For `check`: what a reader must know beside the verdict.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub check_notes: Vec<String>,
}

/// The result of one command. The key `command` says which.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "command", rename_all = "snake_case")]
pub enum Command {
    /// A simulated fleet went through a target.
    Run(Box<Run>),
    /// The highest sustainable rate was sought.
    Capacity(Box<Capacity>),
    /// A file went through the layers.
    Shape(Shape),
    /// The usual mistakes were measured.
    Mistakes(Box<Mistakes>),
    /// Lookbacks and dwells were tried.
    Sweep(Box<Sweep>),
    /// `dwellbench profile`
    Profile(Box<Profile>),
    /// `dwellbench fit`
    Fit(Box<Fit>),
    /// `dwellbench check`
    Check(Box<Check>),
}

/// The result of `shape`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shape {
    /// The time at which the queries were asked.
    pub now: FleetTime,
    /// Rows by fate.
    pub counts: Counts,
    /// From the first read.
    pub throughput: Throughput,
    /// The lookback used.
    pub lookback: Span,
    /// The dwell used.
    pub min_dwell: Span,
    /// The window used.
    pub window: Span,
    /// Rows of the file that could not be read. They are among the malformed.
    pub unreadable_rows: u64,
    /// Values that could not be read, and count as missing.
    pub unreadable_values: u64,
}

/// Rows over the wall time until the last of them was through every layer.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Throughput {
    /// Rows per second of wall time.
    pub events_per_s: f64,
    /// That wall time, in seconds.
    pub wall_s: f64,
}

/// Enough to tell whether two results' timings can be compared.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Machine {
    /// Such as `linux`.
    pub os: String,
    /// Such as `x86_64`.
    pub arch: String,
    /// The processor's brand.
    pub cpu: String,
    /// How many threads could run at once.
    pub cores: usize,
    /// Installed memory.
    pub memory_bytes: u64,
}

/// Why some text is not a record that this version can read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// A later version wrote it.
    #[error(
        "it has format {0}, and this dwellbench reads up to format {FORMAT}; upgrade dwellbench"
    )]
    Newer(u64),
    /// It is damaged, or something else.
    #[error("it is not a dwellbench result: {0}")]
    Invalid(#[from] serde_json::Error),
}

impl Record {
    /// A record in the current format.
    pub fn new(machine: Machine, command: Command) -> Self {
        let version = env!("CARGO_PKG_VERSION").to_owned();
        Self {
            format: FORMAT,
            version,
            written_at: None,
            command,
            file_timelines: Vec::new(),
            held_out: None,
            machine,
            estimates: None,
            plan_devices: None,
            further_rules: Vec::new(),
            rule_search: None,
            check_notes: Vec::new(),
        }
    }

    /// Reads the text of a `result.json`.
    pub fn from_json(text: &str) -> Result<Self, ReadError> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u64,
        }
        let text = text.trim_start_matches('\u{feff}');
        match serde_json::from_str(text)? {
            Versioned { format } if format > FORMAT => Err(ReadError::Newer(format)),
            Versioned { .. } => Ok(serde_json::from_str(text)?),
        }
    }

    /// The text of a `result.json`.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key is text") + "\n"
    }
}

impl Throughput {
    /// So many rows in so much wall time.
    pub fn new(rows: u64, wall: std::time::Duration) -> Self {
        let wall_s = wall.as_secs_f64();
        Self { events_per_s: if wall.is_zero() { 0.0 } else { rows as f64 / wall_s }, wall_s }
    }
}
