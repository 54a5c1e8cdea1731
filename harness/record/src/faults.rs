//! What was done to a run's processes, and how the pipeline came through it.

use std::fmt;

use dwellbench_proto::Span;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// There is one in a run whose scenario has faults.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Faults {
    /// In the order in which they were made.
    pub made: Vec<Fault>,
    /// The longest time that one of them took to recover, in seconds.
    pub longest_recovery_s: Option<f64>,
    /// Rows that the target acked.
    pub rows_acked: u64,
    /// Acked rows that the healed target lacks, counted by device. None if it was not checked.
    pub rows_lost: Option<u64>,
    /// Rows that it has beyond those sent, as when a retry counts twice.
    pub rows_unexpected: Option<u64>,
}

/// One fault. All but `at` is wall time.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Fault {
    /// What was done.
    pub kind: FaultKind,
    /// When it was due, in fleet time from the start.
    pub at: Span,
    /// When it was made, from the start of the load.
    pub began_s: f64,
    /// How long it was left before it was undone.
    pub down_s: f64,
    /// From then until the target answered a query again.
    pub answers_after_s: Option<f64>,
    /// From then until its answers had caught up with the schedule.
    pub recovered_after_s: Option<f64>,
}

/// What can be done to the processes of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FaultKind {
    /// The engine is killed, and started again on its data folder.
    Kill,
    /// The engine's process is stopped, and continued.
    Freeze,
    /// Its connections are closed, and new ones too.
    Cut,
    /// One more engine node joins the consumer group.
    AddNode,
    /// An engine node is killed, and the others take its partitions.
    KillNode,
    /// A Kafka broker is killed, and stays down.
    KillBroker,
}

/// It is written as in a scenario.
impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
