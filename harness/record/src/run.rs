//! The result of `run`.

use std::collections::BTreeMap;

use dwellbench_checker::{Digest, Fidelity, Tally, Verdict};
use dwellbench_proto::{Counts, FleetTime, Span};
use dwellbench_simulator::NoiseCounts;
use serde::{Deserialize, Serialize};

use crate::{
    Agent, Distribution, Equipment, Faults, LimitResult, Load, Percentiles, Policies, Throughput,
    Timeline,
};

/// A fleet was sent to a target, and the target's answers were checked.
///
/// Of several repeats this is the one with the worst verdict, or else the median throughput.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    /// Whether the pipeline is right. What could not be checked never passes.
    pub verdict: Verdict,
    /// What cut the run short or spoilt it, other than differences from the model.
    pub problems: Vec<String>,
    /// A command that shows the first difference again, on that device alone.
    pub reproduce: Option<String>,
    /// The end of the scenario, at which the queries were asked.
    pub now: FleetTime,
    /// The fleet's seed.
    pub seed: u64,
    /// The main settings.
    pub setup: Setup,
    /// Rows by fate, as the target counted them.
    pub counts: Counts,
    /// What the sender measured.
    #[serde(flatten)]
    pub load: Load,
    /// In the order of the pipeline.
    pub layers: Vec<LayerResult>,
    /// The change feed, if it was read to its end.
    pub feed: Option<Feed>,
    /// Queries over the whole fleet, timed after the load.
    pub queries: Vec<Query>,
    /// What the settings cost, if the changes were checked.
    pub fidelity: Option<Fidelity>,
    /// A few devices that show what went wrong.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timelines: Vec<Timeline>,
    /// What was made to fail, and what was derived again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policies: Option<Policies>,
    /// What was done to the target's processes, if anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub faults: Option<Faults>,
    /// Alerts and the queries about equipment, if the pipeline watches it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub equipment: Option<Equipment>,
    /// How long rows were held back, if the pipeline has batching or materialization.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub freshness: Option<crate::Freshness>,
    /// The queries that ran beside the load, if the scenario has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dashboard: Option<crate::Dashboard>,
    /// Of the `input` and of each checked layer's output, whatever the order of their rows.
    pub digests: BTreeMap<String, Digest>,
    /// What the simulator made, if it got to the end.
    pub noise: Option<NoiseCounts>,
    /// What the run took.
    pub resources: Resources,
    /// The scenario's limits, which count in the verdict.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub limits: Vec<LimitResult>,
    /// One for each repeat.
    pub samples: Vec<Sample>,
    /// The scenario with every default and flag filled in. It is kept as plain data, so that one
    /// with keys from a later version still opens.
    pub scenario: serde_json::Value,
}

/// What was run, in brief.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    /// The scenario's name.
    pub scenario: String,
    /// As `--target` takes it.
    pub target: String,
    /// How many devices were sent.
    pub devices: u32,
    /// The one device that was sent, if `--device` named it.
    pub device: Option<String>,
    /// Whether `play` took the rows from a file, which `scenario` then names.
    #[serde(default)]
    pub from_file: bool,
    /// Of fleet time.
    pub duration: Span,
    /// The pipeline's lookback.
    pub lookback: Span,
    /// The pipeline's dwell, for devices that have none of their own.
    pub min_dwell: Span,
    /// The mean rate that was asked for; none for `max`.
    pub events_per_s: Option<f64>,
    /// The most rows in a batch.
    pub batch_rows: usize,
}

/// One layer's speed and correctness.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LayerResult {
    /// Such as `dedup`.
    pub name: String,
    /// Inconclusive if it was not checked.
    pub verdict: Verdict,
    /// Its work during ingest, if the target times it.
    #[serde(flatten)]
    pub work: Option<LayerWork>,
    /// How its answers compare with the model.
    pub check: Tally,
}

/// A layer's passes over the batches.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LayerWork {
    /// Rows that reached it.
    pub rows_in: u64,
    /// Rows that it passed on, or that it holds.
    pub rows_out: u64,
    /// Summed over the shards.
    pub busy_s: f64,
    /// Busy time over rows in.
    pub busy_ns_per_row: Option<f64>,
    /// Rows in over busy time: what one core would reach that did nothing else.
    pub events_per_s: Option<f64>,
    /// One sample for each pass over a shard's part of a batch.
    pub service_us: Distribution,
    /// What it held at the end.
    pub state_bytes: u64,
}

/// The change feed as the harness heard it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Feed {
    /// Per message, from when its instant of fleet time was due until it was heard. Waiting out
    /// the dwell is fleet time, and no part of this.
    pub latency_us: Distribution,
    /// How often the subscription was resumed after a cut.
    pub resumed: u64,
    /// How often it was gone, as after a restart of the target, and began again from the answer as
    /// it stood. Then only its fold is checked, and no figure rests on its times.
    #[serde(default)]
    pub started_over: u64,
}

/// A query that was asked several times.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Query {
    /// Such as `changes`.
    pub name: String,
    /// The dwell that it asked for.
    pub min_dwell: Span,
    /// The rows of its answer.
    pub rows: u64,
    /// From the request to the last row.
    pub latency_us: Distribution,
}

/// CPU, memory and how the work was spread.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Resources {
    /// The target's whole process, if it tells.
    pub target: Option<Usage>,
    /// The generator, the sender and the checker.
    pub harness: Usage,
    /// With agents, they generate, send and check, and the harness only coordinates.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub agents: Vec<Agent>,
    /// The target's shards.
    pub shards: Vec<Shard>,
    /// How long a shard's part of a batch waited for the shard.
    pub queue_wait_us: Option<Distribution>,
    /// Event ids held for the lookback at the end.
    pub ids_held: u64,
    /// Records of a Kafka topic that the nodes skipped.
    #[serde(default)]
    pub unreadable_records: u64,
}

/// What a process took.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    /// During the load.
    pub cpu_s: f64,
    /// From the start of the process to the end of the check.
    pub peak_resident_bytes: u64,
}

/// One shard's part of the work.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Shard {
    /// Rows that it was handed.
    pub rows: u64,
    /// Devices that it owns.
    pub devices: u64,
    /// Wall time that it worked.
    pub busy_s: f64,
}

/// The timings of one repeat.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sample {
    /// Of this repeat alone.
    pub verdict: Verdict,
    /// From the first send to the last ack.
    #[serde(flatten)]
    pub throughput: Throughput,
    /// From when a row was due until its ack.
    pub ack_us: Percentiles,
    /// By layer.
    pub busy_ns_per_row: BTreeMap<String, f64>,
    /// The target's process, if it tells.
    pub target: Option<Usage>,
}

impl From<&Run> for Sample {
    fn from(run: &Run) -> Self {
        let busy =
            |layer: &LayerResult| Some((layer.name.clone(), layer.work.as_ref()?.busy_ns_per_row?));
        Self {
            verdict: run.verdict,
            throughput: run.load.throughput,
            ack_us: run.load.latency.ack_us.percentiles,
            busy_ns_per_row: run.layers.iter().filter_map(busy).collect(),
            target: run.resources.target,
        }
    }
}
