//! A pipeline's settings: the `[pipeline]` table of a scenario, and what a namespace is created with.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::policies::tables_from_wire;
use crate::{Batching, Materialization};
use crate::{Equipment, Failure, FleetTime, Rules, Span, TableSettings, View, Windows, pb};

/// How rows are shaped. Names in the lists match whatever their case and padding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Pipeline {
    /// How long after a kept row a copy of it is a duplicate.
    pub lookback: Span,
    /// How long a state must last to be reported, unless a query says otherwise.
    pub min_dwell: Span,
    /// Other dwells, by the start of the device id.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub min_dwell_by_prefix: BTreeMap<String, Span>,
    /// How far a timestamp may be ahead of its arrival.
    pub future_limit: Span,
    /// The width of a rollup's bins.
    pub bin: Span,
    /// Rows with these statuses are ignored.
    pub ignored_statuses: Vec<String>,
    /// Rows of these kinds are ignored.
    pub ignored_kinds: Vec<String>,
    /// Rows of these kinds are alarms.
    pub alarm_kinds: Vec<String>,
    /// Rows of these kinds are telemetry. An empty kind is read as `telemetry`.
    pub telemetry_kinds: Vec<String>,
    /// Dwells by status, damping, a status from a value, the dedup key and decimals.
    #[serde(skip_serializing_if = "Rules::is_empty")]
    pub rules: Rules,
    /// Other rules, by the start of the device id. Each is taken from the longest prefix that sets it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub rules_by_prefix: BTreeMap<String, Rules>,
    /// How long the views keep what they hold.
    pub retention: Retention,
    /// Switches on alerts, digests, silent devices and outliers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub equipment: Option<Equipment>,
    /// The hopping and session windows. A run checks them only if this is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub windows: Option<Windows>,
    /// Without it, rows are visible when they are acked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batching: Option<Batching>,
    /// Without it, visible rows are in the views.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub materialization: Option<Materialization>,
    /// Named tables, and the settings of those that every pipeline has.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tables: BTreeMap<String, TableSettings>,
    /// In order, and apart. A scenario has them in a table of their own, timed from its start.
    #[serde(skip)]
    pub failures: Vec<Failure>,
    /// See [`view_from`](Self::view_from).
    #[serde(skip)]
    pub views_from: BTreeMap<View, FleetTime>,
}

/// How long each table and view keeps a row, counted from its arrival.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    /// Of the rollup's bins.
    pub rollup: Span,
    /// Of the runs behind changes and transitions.
    pub changes: Span,
    /// See [`Pipeline::raw_retention`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw: Option<Span>,
    /// Of the tables beside raw and telemetry.
    pub tables: Span,
}

/// The minimum dwell of every device.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dwell {
    /// For a device that no prefix fits.
    pub min_dwell: Span,
    /// By the start of the device id; the longest prefix that fits wins.
    pub by_prefix: BTreeMap<String, Span>,
}

/// A setting that no pipeline can have.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{key} {problem}")]
pub struct PipelineError {
    /// The setting's key in the `[pipeline]` table.
    pub key: &'static str,
    /// What is wrong with it.
    pub problem: &'static str,
}

impl Default for Pipeline {
    fn default() -> Self {
        Self {
            lookback: Span::from_hours(6),
            min_dwell: Span::from_mins(2),
            min_dwell_by_prefix: BTreeMap::new(),
            future_limit: Span::from_mins(5),
            bin: Span::from_mins(1),
            ignored_statuses: vec!["HEARTBEAT".to_owned()],
            ignored_kinds: vec!["calibration".to_owned()],
            alarm_kinds: vec!["alarm".to_owned()],
            telemetry_kinds: vec!["telemetry".to_owned()],
            rules: Rules::default(),
            rules_by_prefix: BTreeMap::new(),
            retention: Retention::default(),
            equipment: None,
            windows: None,
            batching: None,
            materialization: None,
            tables: BTreeMap::new(),
            failures: Vec::new(),
            views_from: BTreeMap::new(),
        }
    }
}

/// Unlimited, as in `run`, `shape` and `sweep`.
impl Default for Retention {
    fn default() -> Self {
        Self::of(Span::UNLIMITED)
    }
}

impl Retention {
    /// What a namespace gets that names no retention.
    const STANDALONE: Span = Span::from_hours(30 * 24);

    /// The same for every view and side table.
    pub const fn of(span: Span) -> Self {
        Self { rollup: span, changes: span, raw: None, tables: span }
    }
}

impl Pipeline {
    /// Refuses what no pipeline can do.
    pub fn validate(&self) -> Result<(), PipelineError> {
        if self.bin == Span::ZERO {
            return Err(PipelineError { key: "bin", problem: "must be longer than 0; try \"1m\"" });
        }
        self.validate_rules()?;
        self.validate_policies()?;
        self.validate_freshness()?;
        self.windows.map_or(Ok(()), |windows| windows.check_hopping(self.bin))?;
        self.equipment.as_ref().map_or(Ok(()), |equipment| equipment.validate(self))
    }

    /// The dwell that a query gets if it names none. [`dwells`](Self::dwells) adds the further rules.
    pub fn dwell(&self) -> Dwell {
        Dwell { min_dwell: self.min_dwell, by_prefix: self.min_dwell_by_prefix.clone() }
    }
}

impl Dwell {
    /// The dwell of one device.
    #[inline]
    pub fn of(&self, device_id: &str) -> Span {
        // A prefix sorts before whatever extends it, so the last that fits is the longest.
        let fitting = self.by_prefix.iter().rfind(|(prefix, _)| device_id.starts_with(*prefix));
        fitting.map_or(self.min_dwell, |(_, dwell)| *dwell)
    }
}

impl From<Span> for Dwell {
    fn from(min_dwell: Span) -> Self {
        Self { min_dwell, by_prefix: BTreeMap::new() }
    }
}

impl Span {
    /// Reads the duration that a message has for `key`.
    pub fn from_wire(key: &'static str, micros: i64) -> Result<Self, PipelineError> {
        if micros < 0 {
            return Err(PipelineError { key, problem: "must not be negative" });
        }
        Ok(Self::from_micros(micros))
    }

    /// Reads the duration that a message has for `key`, or returns `self` if it has none.
    #[doc(hidden)]
    pub fn or_wire(self, key: &'static str, micros: Option<i64>) -> Result<Self, PipelineError> {
        micros.map_or(Ok(self), |micros| Self::from_wire(key, micros))
    }
}

impl TryFrom<pb::Dwell> for Dwell {
    type Error = PipelineError;

    fn try_from(dwell: pb::Dwell) -> Result<Self, PipelineError> {
        let read = |(prefix, micros)| Ok((prefix, Span::from_wire("min_dwell_by_prefix", micros)?));
        Ok(Self {
            min_dwell: Span::from_wire("min_dwell", dwell.min_dwell_us)?,
            by_prefix: dwell.by_prefix_us.into_iter().map(read).collect::<Result<_, _>>()?,
        })
    }
}

impl From<Dwell> for pb::Dwell {
    fn from(dwell: Dwell) -> Self {
        let by_prefix = dwell.by_prefix.into_iter().map(|(prefix, span)| (prefix, span.micros()));
        Self {
            min_dwell_us: dwell.min_dwell.micros(),
            by_prefix_us: by_prefix.collect(),
            ..Self::default()
        }
    }
}

impl TryFrom<pb::Pipeline> for Pipeline {
    type Error = PipelineError;

    fn try_from(given: pb::Pipeline) -> Result<Self, PipelineError> {
        let names = |list: Option<pb::Names>, default| list.map_or(default, |list| list.names);
        let mut default = given.dwell.into_iter().try_fold(Self::default(), Self::asked)?;
        default.set_row_rules(given.row_rules, given.row_rules_by_prefix)?;
        let retention = given.retention.unwrap_or_default();
        let raw = retention.raw_us.map(|micros| Span::from_wire("retention.raw", micros));
        let view = |(name, from): (String, i64)| Ok((name.parse()?, FleetTime(from)));
        let pipeline = Self {
            lookback: default.lookback.or_wire("lookback", given.lookback_us)?,
            future_limit: default.future_limit.or_wire("future_limit", given.future_limit_us)?,
            bin: default.bin.or_wire("bin", given.bin_us)?,
            ignored_statuses: names(given.ignored_statuses, default.ignored_statuses),
            ignored_kinds: names(given.ignored_kinds, default.ignored_kinds),
            alarm_kinds: names(given.alarm_kinds, default.alarm_kinds),
            telemetry_kinds: names(given.telemetry_kinds, default.telemetry_kinds),
            equipment: given.equipment.map(Equipment::try_from).transpose()?,
            windows: given.windows.map(|given| Windows::default().with(given)).transpose()?,
            batching: given.batching.map(Batching::try_from).transpose()?,
            materialization: given.materialization.map(Materialization::try_from).transpose()?,
            retention: Retention {
                rollup: Retention::STANDALONE.or_wire("retention.rollup", retention.rollup_us)?,
                changes: Retention::STANDALONE
                    .or_wire("retention.changes", retention.changes_us)?,
                raw: raw.transpose()?,
                tables: Retention::STANDALONE.or_wire("retention.tables", retention.tables_us)?,
            },
            tables: tables_from_wire(given.tables)?,
            failures: given.failures.into_iter().map(Failure::from).collect(),
            views_from: given.views_from_us.into_iter().map(view).collect::<Result<_, _>>()?,
            ..default
        };
        pipeline.validate()?;
        Ok(pipeline)
    }
}

impl From<Pipeline> for pb::Pipeline {
    fn from(pipeline: Pipeline) -> Self {
        let names = |names| Some(pb::Names { names });
        let views = pipeline.views_from.iter().map(|(view, from)| (view.to_string(), from.0));
        Self {
            lookback_us: Some(pipeline.lookback.micros()),
            future_limit_us: Some(pipeline.future_limit.micros()),
            bin_us: Some(pipeline.bin.micros()),
            dwell: Some(pipeline.asking(pipeline.dwell())),
            row_rules: pipeline.rules.row_rules(),
            row_rules_by_prefix: pipeline.of_each_group(Rules::row_rules),
            ignored_statuses: names(pipeline.ignored_statuses),
            ignored_kinds: names(pipeline.ignored_kinds),
            alarm_kinds: names(pipeline.alarm_kinds),
            telemetry_kinds: names(pipeline.telemetry_kinds),
            equipment: pipeline.equipment.map(Into::into),
            windows: pipeline.windows.map(Into::into),
            batching: pipeline.batching.map(Into::into),
            materialization: pipeline.materialization.map(Into::into),
            retention: Some(pb::Retention {
                rollup_us: Some(pipeline.retention.rollup.micros()),
                changes_us: Some(pipeline.retention.changes.micros()),
                raw_us: pipeline.retention.raw.map(Span::micros),
                tables_us: Some(pipeline.retention.tables.micros()),
            }),
            tables: pipeline.tables.into_iter().map(|(name, table)| (name, table.into())).collect(),
            failures: pipeline.failures.into_iter().map(pb::Failure::from).collect(),
            views_from_us: views.collect(),
        }
    }
}
