//! The result of `run`.

use std::collections::BTreeMap;

use dwellbench_checker::{Digest, Fidelity, Layer, Tally, Verdict};
use dwellbench_proto::{Counts, Fate, FleetTime, Span};
use dwellbench_simulator::NoiseCounts;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};
use serde_json::Value;

use crate::{
    Agent, Distribution, Equipment, Faults, LimitResult, Load, Percentiles, Policies, Throughput,
    Timeline, UntilVisible,
};

/// A fleet was sent to a target, and the target's answers were checked.
///
/// Of several repeats this is the one with the worst verdict, or else the median throughput.
/// Serialized, it lacks the counts and figures that were not observed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Self")]
pub struct Run {
    /// Whether the judged layers are right. One that could not be checked never passes.
    #[schemars(with = "String")]
    pub verdict: Verdict,
    /// What cut the run short or spoilt it, other than differences from the model.
    pub problems: Vec<String>,
    /// What else a reader should know.
    #[serde(flatten)]
    pub remarks: crate::Remarks,
    /// A command that shows the first difference again, on that device alone.
    pub reproduce: Option<String>,
    /// The end of the scenario, at which the queries were asked.
    pub now: FleetTime,
    /// The fleet's seed.
    pub seed: u64,
    /// The main settings.
    pub setup: Setup,
    /// Rows by fate, as the target counted them.
    #[schemars(schema_with = "counts_schema")]
    pub counts: Counts,
    /// What the sender measured.
    #[serde(flatten)]
    pub load: Load,
    /// Latency until visible over time and in each repeat, if an ack does not mean visible.
    #[serde(default, skip_serializing_if = "UntilVisible::is_empty")]
    #[schemars(skip)]
    pub until_visible: UntilVisible,
    /// Those that the load reached, if its rate changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<crate::Stage>,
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
    #[schemars(skip)]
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
    #[schemars(with = "BTreeMap<String, String>")]
    pub digests: BTreeMap<String, Digest>,
    /// What the simulator made, if it got to the end.
    pub noise: Option<NoiseCounts>,
    /// What the run took.
    pub resources: Resources,
    /// The scenario's limits, which count in the verdict.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pub limits: Vec<LimitResult>,
    /// One for each repeat.
    #[schemars(skip)]
    pub samples: Vec<Sample>,
    /// The scenario with every default and flag filled in. It is kept as plain data, so that one
    /// with keys from a later version still opens.
    pub scenario: Value,
}

impl Run {
    /// Returns the layers that count in the verdict.
    pub fn judged_layers(&self) -> impl Iterator<Item = &LayerResult> {
        self.layers.iter().filter(|layer| self.remarks.judges(&layer.name))
    }

    /// Says whether the target showed which copies it kept. If not, leaked duplicates and lost
    /// readings are unknown.
    pub fn observed_dedup(&self) -> bool {
        self.layers.iter().any(|it| it.name == Layer::Dedup.name() && it.check.devices > 0)
    }

    /// Returns the percentiles of the latency until visible, if an ack does not mean visible.
    pub fn visible_us(&self) -> Option<Percentiles> {
        self.load.latency.visible_us.as_ref().map(|times| times.percentiles)
    }

    /// Says whether any answer differs from the rules in a permitted way.
    pub fn took_liberties(&self) -> bool {
        self.layers.iter().any(|layer| !layer.check.excused.is_empty())
    }
}

pub(crate) fn counts_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    let keys =
        ["rows"].into_iter().chain(Fate::ALL.map(Fate::name)).chain([Fate::PolicyFailed.name()]);
    let count = |key: &str| (key.to_owned(), serde_json::json!({ "type": "integer" }));
    schemars::json_schema!({ "properties": keys.map(count).collect::<serde_json::Map<_, _>>() })
}

impl Serialize for Run {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        fn remove_dedup_figures(tree: &mut Value) {
            let Some(table) = tree.as_object_mut() else { return };
            table.retain(|key, _| key != "leaked_duplicates" && key != "lost_readings");
            table.values_mut().for_each(remove_dedup_figures);
        }
        let mut tree =
            Self::serialize(self, serde_json::value::Serializer).map_err(ser::Error::custom)?;
        if !self.observed_dedup() {
            remove_dedup_figures(&mut tree["fidelity"]);
        }
        if self.counts.rows() == 0 && self.load.delivery.rows_sent > 0 {
            tree["counts"] = serde_json::Map::new().into();
        }
        tree.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Run {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::deserialize(deserializer)
    }
}

/// What was run, in brief.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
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
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LayerResult {
    /// Such as `dedup`.
    pub name: String,
    /// Inconclusive if it was not checked.
    #[schemars(with = "String")]
    pub verdict: Verdict,
    /// Its work during ingest, if the target times it.
    #[serde(flatten)]
    pub work: Option<LayerWork>,
    /// How its answers compare with the model.
    pub check: Tally,
}

/// A layer's passes over the batches.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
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
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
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
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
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
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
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
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// During the load.
    pub cpu_s: f64,
    /// From the start of the process to the end of the check.
    pub peak_resident_bytes: u64,
}

/// One shard's part of the work.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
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
