//! The `[[failure]]` and `[replay]` tables: what goes wrong during a run, and what is mended after.

use std::collections::BTreeSet;

use dwellbench_proto::{Failure, FleetTime, Pipeline, Span, View};
use dwellbench_simulator::{Segment, SettingError};
use serde::{Deserialize, Serialize};

use super::Scenario;

/// One `[[failure]]`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FailureSettings {
    /// From the start of the run.
    pub(super) at: Span,
    /// Fleet time.
    lasts: Span,
    /// The rows arrive again when it ends. Otherwise they leave a gap until a replay.
    #[serde(default)]
    transactional: bool,
}

/// The `[replay]` table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReplaySettings {
    /// Whether a gap is mended once it has been measured.
    pub mend: bool,
    /// Views that are left out during the load, and then filled from raw.
    pub backfill: BTreeSet<View>,
}

impl Default for ReplaySettings {
    fn default() -> Self {
        Self { mend: true, backfill: BTreeSet::new() }
    }
}

impl ReplaySettings {
    pub(super) fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

pub(super) fn refuse(path: Vec<Segment>, message: &str) -> Result<(), SettingError> {
    Err(SettingError { path, message: message.to_owned() })
}

pub(super) fn key(name: &str) -> Segment {
    Segment::Key(name.to_owned())
}

impl Scenario {
    /// The same, with a pipeline that fails as the scenario says. A failure ends with the run.
    pub fn failing(&self) -> Self {
        let (start, end) = (self.fleet.start(), self.fleet.end());
        let place = |&FailureSettings { at, lasts, transactional }| {
            let from = start + at;
            (from < end).then(|| Failure { from, to: end.min(from + lasts), transactional })
        };
        let mut failing = self.clone();
        let pipeline = &mut failing.settings.pipeline;
        pipeline.failures = self.settings.failure.iter().filter_map(place).collect();
        pipeline.failures.sort_by_key(|failure| failure.from);
        if !self.settings.replay.backfill.is_empty() {
            pipeline.retention.raw.get_or_insert(Span::UNLIMITED);
        }
        failing
    }

    /// Returns the pipeline that a run's namespace is created with.
    pub fn first_pipeline(&self) -> Pipeline {
        let absent = self.settings.replay.backfill.iter().map(|view| (*view, FleetTime::MAX));
        Pipeline { views_from: absent.collect(), ..self.failing().settings.pipeline }
    }

    /// Says whether a run derives any view again from raw.
    pub fn replays(&self) -> bool {
        let ReplaySettings { mend, backfill } = &self.settings.replay;
        let has_gap = self.first_pipeline().failures.iter().any(|failure| !failure.transactional);
        has_gap && *mend || !backfill.is_empty()
    }

    /// The same, after a replay has mended every gap.
    pub fn mended(&self) -> Self {
        let mut mended = self.failing();
        mended.settings.pipeline.mend(FleetTime::MIN, FleetTime::MAX);
        mended
    }

    /// The same, with the gaps that are left at the end of a run.
    pub fn as_it_ends(&self) -> Self {
        if self.settings.replay.mend { self.mended() } else { self.failing() }
    }

    pub(super) fn validate_policies(&self) -> Result<(), SettingError> {
        let settings = &self.settings;
        let (pipeline, duration) = (self.failing().settings.pipeline, settings.fleet.duration);
        if let Some(place) = settings.failure.iter().position(|failure| failure.lasts == Span::ZERO)
        {
            let path = vec![key("failure"), Segment::Index(place), key("lasts")];
            return refuse(path, "must be longer than 0");
        }
        if let Err(error) = pipeline.validate() {
            return refuse(vec![key("failure")], &error.to_string());
        }
        if settings.replay.backfill.contains(&View::Changes) {
            let message = "cannot have changes, since a run reads their feed during the load";
            return refuse(vec![key("replay"), key("backfill")], message);
        }
        let gap = pipeline.failures.iter().find(|failure| !failure.transactional);
        let to_mend =
            gap.filter(|_| settings.replay.mend).map(|gap| self.fleet.end().since(gap.from));
        let needed = if settings.replay.backfill.is_empty() { to_mend } else { Some(duration) };
        match needed.filter(|needed| pipeline.raw_retention(false) < *needed) {
            Some(needed) => refuse(
                vec![key("pipeline"), key("retention")],
                &format!("must keep raw for at least {needed}, to replay it at the end of the run"),
            ),
            None => Ok(()),
        }
    }
}
