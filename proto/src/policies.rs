//! The settings of the update policies: named tables, injected failures and views added later.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{FleetTime, Pipeline, PipelineError, Span, pb};

/// The names of the tables that every pipeline has.
pub mod table {
    /// Every row, as it was sent.
    pub const RAW: &str = "raw";
    /// The rows that go on to deduplication, cleaned and enriched.
    pub const TELEMETRY: &str = "telemetry";
    /// Alarm messages.
    pub const ALARMS: &str = "alarms";
    /// Rows that are stamped too far in the future.
    pub const QUARANTINE: &str = "quarantine";
    /// Malformed rows, and those of a kind that has no route.
    pub const ERRORS: &str = "errors";
}

const MAX_TABLES: usize = 64;
const MAX_TABLE_NAME_BYTES: usize = 64;
const MAX_FAILURES: usize = 1024;

/// One `[pipeline.tables.NAME]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TableSettings {
    /// The kinds of message that are routed here. A route does not change a row's fate.
    pub kinds: Vec<String>,
    /// In place of `retention.tables`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retention: Option<Span>,
}

/// A stretch of fleet time in which the policy that cleans and routes fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    /// The first arrival that fails.
    pub from: FleetTime,
    /// The first arrival after that which does not.
    pub to: FleetTime,
    /// The rows land nowhere, and arrive again at `to`. Otherwise only raw gets them.
    pub transactional: bool,
}

/// A view over the kept rows.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum View {
    /// The current state.
    Current,
    /// The bins.
    Rollup,
    /// The runs behind changes, transitions and the feed.
    Changes,
}

impl View {
    /// As it is written everywhere.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Current => "current",
            Self::Rollup => "rollup",
            Self::Changes => "changes",
        }
    }
}

impl fmt::Display for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for View {
    type Err = PipelineError;

    fn from_str(text: &str) -> Result<Self, PipelineError> {
        let known = [Self::Current, Self::Rollup, Self::Changes];
        let problem = "must be current, rollup or changes";
        known.into_iter().find(|view| view.name() == text).ok_or(refuse("view", problem))
    }
}

const fn refuse(key: &'static str, problem: &'static str) -> PipelineError {
    PipelineError { key, problem }
}

impl Pipeline {
    /// The tables beside raw and telemetry.
    pub fn side_tables(&self) -> BTreeSet<&str> {
        let named = self.tables.keys().map(String::as_str).filter(|name| *name != table::TELEMETRY);
        named.chain([table::ALARMS, table::QUARANTINE, table::ERRORS]).collect()
    }

    /// How long one of the [`side_tables`](Self::side_tables) keeps a row.
    pub fn table_retention(&self, name: &str) -> Span {
        self.tables.get(name).and_then(|table| table.retention).unwrap_or(self.retention.tables)
    }

    /// How long raw keeps a row. Unless that is set, raw is kept only where it is `durable` or a
    /// failure will have to be mended, and then for as long as the longest view.
    pub fn raw_retention(&self, durable: bool) -> Span {
        let needed = durable || self.failures.iter().any(|failure| !failure.transactional);
        let longest = self.retention.rollup.max(self.retention.changes);
        self.retention.raw.unwrap_or(if needed { longest } else { Span::ZERO })
    }

    /// How long the telemetry table keeps a row: as long as raw, unless it has a setting of its own.
    pub fn telemetry_retention(&self, durable: bool) -> Span {
        let own = self.tables.get(table::TELEMETRY).and_then(|table| table.retention);
        own.unwrap_or(self.raw_retention(durable))
    }

    /// The first arrival that a view takes: [`FleetTime::MAX`] for one that is yet to be added.
    #[inline]
    pub fn view_from(&self, view: View) -> FleetTime {
        self.views_from.get(&view).copied().unwrap_or(FleetTime::MIN)
    }

    /// Takes the arrivals from `from` and before `to` out of the failures that left a gap.
    pub fn mend(&mut self, from: FleetTime, to: FleetTime) {
        let rest = |failure: &Failure| {
            if failure.transactional {
                return [Some(*failure), None];
            }
            let before = Failure { to: failure.to.min(from), ..*failure };
            let after = Failure { from: failure.from.max(to), ..*failure };
            [before, after].map(|part| (part.from < part.to).then_some(part))
        };
        self.failures = self.failures.iter().flat_map(rest).flatten().collect();
    }

    pub(crate) fn validate_policies(&self) -> Result<(), PipelineError> {
        self.validate_tables().map_err(|problem| refuse("tables", problem))?;
        let edges = self.failures.iter().flat_map(|failure| [failure.from, failure.to]);
        if self.failures.len() > MAX_FAILURES || !edges.is_sorted_by(|a, b| a < b) {
            let problem = "must be at most 1,024 stretches of time, in order and apart";
            return Err(refuse("failures", problem));
        }
        let leaves_gap = self.failures.iter().any(|failure| !failure.transactional);
        if leaves_gap && self.raw_retention(false) == Span::ZERO {
            let problem = "of 0 for raw needs every failure to be transactional, or rows are lost";
            return Err(refuse("retention", problem));
        }
        Ok(())
    }

    fn validate_tables(&self) -> Result<(), &'static str> {
        let is_plain = |name: &String| {
            (1..=MAX_TABLE_NAME_BYTES).contains(&name.len())
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
        };
        if self.tables.len() > MAX_TABLES || !self.tables.keys().all(is_plain) {
            return Err("must be at most 64, each named by up to 64 letters, digits, _ and -");
        }
        if self.tables.contains_key(table::RAW) {
            return Err("cannot name raw, which takes every row; set raw in [pipeline.retention]");
        }
        if self.tables.get(table::TELEMETRY).is_some_and(|table| !table.kinds.is_empty()) {
            return Err("cannot route to telemetry; list the kinds in telemetry_kinds");
        }
        let plain = |kind: &String| kind.trim().to_lowercase();
        let mut routed: HashSet<_> = self.telemetry_kinds.iter().map(plain).collect();
        let mut kinds = self.tables.values().flat_map(|table| &table.kinds).map(plain);
        if !kinds.all(|kind| !kind.is_empty() && routed.insert(kind)) {
            return Err("must name a kind once, and none that is telemetry");
        }
        Ok(())
    }
}

pub(crate) fn tables_from_wire(
    tables: BTreeMap<String, pb::TableSettings>,
) -> Result<BTreeMap<String, TableSettings>, PipelineError> {
    let read = |(name, table): (String, pb::TableSettings)| {
        let retention = table.retention_us.map(|micros| Span::from_wire("tables", micros));
        Ok((name, TableSettings { kinds: table.kinds, retention: retention.transpose()? }))
    };
    tables.into_iter().map(read).collect()
}

impl From<TableSettings> for pb::TableSettings {
    fn from(table: TableSettings) -> Self {
        Self { kinds: table.kinds, retention_us: table.retention.map(Span::micros) }
    }
}

impl From<pb::Failure> for Failure {
    fn from(pb::Failure { from_us, to_us, transactional }: pb::Failure) -> Self {
        Self { from: FleetTime(from_us), to: FleetTime(to_us), transactional }
    }
}

impl From<Failure> for pb::Failure {
    fn from(Failure { from, to, transactional }: Failure) -> Self {
        Self { from_us: from.0, to_us: to.0, transactional }
    }
}
