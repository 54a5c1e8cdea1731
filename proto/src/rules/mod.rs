//! The further rules: dwell by status, damping, status from a value, the dedup key and decimals.

mod by_prefix;
mod row;
mod wire;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::by_prefix::ByPrefix;
pub use self::row::{Decimals, DedupKey, StatusFrom};
use crate::{Pipeline, PipelineError, Span};

/// So many groups, and so many statuses in each, may have a rule of their own.
const MAX_NAMES: usize = 256;

/// The further rules of all devices, or of one group. A rule that is not set is off.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Rules {
    /// What makes two rows of a device copies of each other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dedup_key: Option<DedupKey>,
    /// Values are rounded to so many decimals, or not at all with "none".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimals: Option<Decimals>,
    /// Replaces the status by one that follows the value, such as "HOT>200,OK<198".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status_from: Option<StatusFrom>,
    /// The dwell of each of these statuses.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub status_dwell: BTreeMap<String, Span>,
    /// A longer dwell for a device that has been changing often.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub damping: Option<Damping>,
}

/// A longer dwell for a device that has been changing often.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Damping {
    /// A run is damped if more than so many earlier runs began within the window before it.
    pub above: u16,
    /// How far back runs are counted.
    pub window: Span,
    /// A damped run must last at least this long.
    pub dwell: Span,
}

/// How long the runs of one device must last.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceDwell {
    /// This holds for a status that has no dwell of its own.
    pub min_dwell: Span,
    /// The statuses are trimmed and in upper case.
    pub by_status: BTreeMap<String, Span>,
    /// This holds for every status.
    pub damping: Option<Damping>,
}

/// How the rows of one device are cleaned and deduplicated.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "they are the fields of `Rules`")]
pub struct RowRules {
    pub dedup_key: DedupKey,
    pub decimals: Decimals,
    pub status_from: Option<StatusFrom>,
}

impl Damping {
    /// The engine looks this far back for each run, so the count is limited.
    pub const MAX_ABOVE: u16 = 1000;

    /// After more than `above` runs in the `window`, a run must last for `dwell`.
    pub const fn new(above: u16, window: Span, dwell: Span) -> Self {
        Self { above, window, dwell }
    }
}

impl DeviceDwell {
    /// Returns whether every run needs the same dwell.
    pub fn is_plain(&self) -> bool {
        self.by_status.is_empty() && self.damping.is_none()
    }

    /// Returns the dwell of a clean status, in a run that is not damped.
    pub fn of_status(&self, status: &str) -> Span {
        self.by_status.get(status).copied().unwrap_or(self.min_dwell)
    }

    /// Returns the shortest dwell that any run can need.
    pub fn shortest(&self) -> Span {
        self.by_status.values().copied().fold(self.min_dwell, Span::min)
    }

    /// Returns the longest dwell that any run can need.
    pub fn longest(&self) -> Span {
        let damped = self.damping.map(|damping| damping.dwell);
        self.by_status.values().copied().chain(damped).fold(self.min_dwell, Span::max)
    }
}

impl From<Span> for DeviceDwell {
    fn from(min_dwell: Span) -> Self {
        Self { min_dwell, ..Self::default() }
    }
}

impl Rules {
    /// Returns whether no rule is set.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Sets the dwell of a status, however that status was spelt before.
    pub fn set_status_dwell(&mut self, status: &str, dwell: Span) {
        let status = clean(status);
        self.status_dwell.retain(|known, _| clean(known) != status);
        self.status_dwell.insert(status, dwell);
    }

    fn clean_dwells(&self) -> impl Iterator<Item = (String, Span)> {
        self.status_dwell.iter().map(|(status, dwell)| (clean(status), *dwell))
    }

    fn problem(&self) -> Option<&'static str> {
        let dwells: BTreeMap<_, _> = self.clean_dwells().collect();
        let problems = [
            (dwells.len() > MAX_NAMES, "may give at most 256 statuses a dwell"),
            (dwells.contains_key(""), "has a dwell for the empty status, which is no state"),
            (dwells.len() < self.status_dwell.len(), "has two dwells for one status; keep one"),
            (
                self.damping.is_some_and(|damping| damping.above > Damping::MAX_ABOVE),
                "may count at most 1000 runs for damping",
            ),
        ];
        problems.into_iter().find_map(|(applies, problem)| applies.then_some(problem))
    }
}

/// A status in a setting matches whatever its case and padding.
fn clean(status: &str) -> String {
    status.trim().to_uppercase()
}

impl Pipeline {
    pub(crate) fn validate_rules(&self) -> Result<(), PipelineError> {
        let too_many =
            (self.rules_by_prefix.len() > MAX_NAMES).then_some("may have at most 256 prefixes");
        let of_groups = too_many.or_else(|| self.rules_by_prefix.values().find_map(Rules::problem));
        match (self.rules.problem(), of_groups) {
            (Some(problem), _) => Err(PipelineError { key: "rules", problem }),
            (_, Some(problem)) => Err(PipelineError { key: "rules_by_prefix", problem }),
            _ => Ok(()),
        }
    }

    /// Returns the rules of the groups that a device is in, the longest prefix first.
    fn rules_of_groups<'a>(&'a self, id: &'a str) -> impl Iterator<Item = &'a Rules> {
        // A prefix sorts before whatever extends it.
        let groups = self.rules_by_prefix.iter().rev();
        groups.filter(move |(prefix, _)| id.starts_with(*prefix)).map(|(_, rules)| rules)
    }

    /// Returns how long the runs of a device must last. A run's dwell is the first that is set:
    /// that of its group and status, of its group, of its status, or `min_dwell`.
    pub fn dwell_of(&self, id: &str) -> DeviceDwell {
        let of_group = self.min_dwell_by_prefix.iter().rfind(|(prefix, _)| id.starts_with(*prefix));
        let mut by_status = BTreeMap::new();
        for rules in self.rules_of_groups(id).chain(of_group.is_none().then_some(&self.rules)) {
            for (status, dwell) in rules.clean_dwells() {
                by_status.entry(status).or_insert(dwell);
            }
        }
        DeviceDwell {
            min_dwell: of_group.map_or(self.min_dwell, |(_, dwell)| *dwell),
            by_status,
            damping: self.rules_of_groups(id).chain([&self.rules]).find_map(|it| it.damping),
        }
    }

    /// Returns how the rows of a device are cleaned and deduplicated.
    pub fn row_rules_of(&self, id: &str) -> RowRules {
        let all = || self.rules_of_groups(id).chain([&self.rules]);
        RowRules {
            dedup_key: all().find_map(|rules| rules.dedup_key).unwrap_or_default(),
            decimals: all().find_map(|rules| rules.decimals).unwrap_or_default(),
            status_from: all().find_map(|rules| rules.status_from.clone()),
        }
    }

    /// Returns [`dwell_of`](Self::dwell_of) for every device.
    pub fn dwells(&self) -> ByPrefix<DeviceDwell> {
        let prefixes = self.min_dwell_by_prefix.keys().chain(self.rules_by_prefix.keys());
        ByPrefix::new(prefixes, |prefix| self.dwell_of(prefix))
    }

    /// Returns [`row_rules_of`](Self::row_rules_of) for every device.
    pub fn row_rules(&self) -> ByPrefix<RowRules> {
        ByPrefix::new(self.rules_by_prefix.keys(), |prefix| self.row_rules_of(prefix))
    }

    /// Returns whether the rows of any device are cleaned or deduplicated by a further rule.
    pub fn has_row_rules(&self) -> bool {
        self.row_rules().iter().any(|(_, rules)| *rules != RowRules::default())
    }
}
