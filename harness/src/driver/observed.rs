//! What the driver has seen of a target.

use std::time::Duration;

use dwellbench_checker::{Answers, Findings, KeptEvent, Liberties, Omissions};
use dwellbench_engine::process_stats;
use dwellbench_proto::pb;
use dwellbench_record::{
    Agent, Dashboard, Equipment, Faults, Feed, Load, Policies, Query, Stage, UntilVisible,
};
use dwellbench_simulator::NoiseCounts;
use dwellbench_target::{Target, retrying};

use super::Scope;
use super::verify::SpotChecks;
use crate::error::{Error, Result};
use crate::source::LoadSource;

/// A phase that was not reached leaves its part empty.
#[derive(Debug, Default)]
pub struct Observed {
    pub scope: Scope,
    /// The figures of the last part of the load, as are those of the dashboard.
    pub load: Load,
    pub until_visible: UntilVisible,
    /// The mean rate of a whole load's schedule.
    pub asked_per_s: Option<f64>,
    pub stages: Vec<Stage>,
    pub spot_checks: SpotChecks,
    pub dashboard: Option<Dashboard>,
    pub noise: Option<NoiseCounts>,
    pub agents: Vec<Agent>,
    pub before_load: Snapshot,
    pub after_load: Snapshot,
    pub at_end: Snapshot,
    pub feed: Option<Feed>,
    pub queries: Vec<Query>,
    pub policies: Option<Policies>,
    pub faults: Option<Faults>,
    pub findings: Option<Findings>,
    pub equipment: Option<Equipment>,
    pub changes: Option<Vec<pb::Change>>,
    /// It is gathered only if an answer was wrong.
    pub evidence: Option<Evidence>,
    pub omissions: Omissions,
    pub liberties: Liberties,
    /// What the target says that a reader must know. It does not change the verdict.
    pub notes: Vec<String>,
    /// What went wrong without ending the run.
    pub problems: Vec<String>,
    pub stopped_by: Option<Error>,
    /// The place among the scenario's limits of one that stopped the load.
    pub broken_limit: Option<usize>,
    /// The part of a stopped load that was sent, if that was checked.
    pub sent: Option<LoadSource>,
}

/// Some devices' answers in the tables that are wrong, from which to find the cause.
#[derive(Debug)]
pub struct Evidence {
    pub ids: Vec<String>,
    pub answers: Answers,
    pub kept: Option<Vec<KeptEvent>>,
}

/// Both processes' figures at one moment.
#[derive(Debug, Default)]
pub struct Snapshot {
    pub target: Option<pb::NamespaceStats>,
    pub harness: pb::ProcessStats,
}

impl Snapshot {
    pub async fn take(target: &dyn Target, timeout: Duration) -> Result<Self> {
        let harness = process_stats();
        Ok(Self { target: Some(retrying(timeout, || target.stats()).await?), harness })
    }
}
