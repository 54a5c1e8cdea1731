//! What a sweep makes of the user's goals.

use std::collections::BTreeMap;
use std::fmt;

use dwellbench_proto::Span;
use serde::{Deserialize, Serialize};

/// How some settings stand against a goal. The worst is the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// The 95% upper bound is within the limit.
    Met,
    /// The evidence cannot tell.
    Inconclusive,
    /// The 95% lower bound is beyond the limit.
    Broken,
}

/// The answer to the goals.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recommendation {
    /// Met: the pick is recommended. Broken: every setting breaks a goal.
    pub standing: Standing,
    /// The answer in a line, such as "Use a lookback of 6h and a dwell of 2m."
    pub headline: String,
    /// Why, in plain sentences.
    pub reason: String,
    /// What is recommended or, if the answer is inconclusive, most promising.
    pub pick: Option<Choice>,
    /// The pick again, on seeds that played no part in choosing it.
    pub confirmation: Option<Confirmation>,
    /// What would probably settle an inconclusive answer.
    pub needs: Option<Needs>,
    /// If every setting breaks a goal: those that no other beats on all goals.
    pub front: Vec<Choice>,
}

/// Some settings, and how they stand.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Choice {
    /// For every device.
    pub lookback: Span,
    /// For devices without a dwell of their own.
    pub min_dwell: Span,
    /// By the name of the group. Empty unless a dwell per group was asked for.
    pub min_dwell_by_group: BTreeMap<String, Span>,
    /// For each goal, each group that is judged alone, and each value of the varied setting.
    pub findings: Vec<Finding>,
}

/// A pick's trial on fresh seeds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Confirmation {
    /// As many as it was chosen on. A file has none, and holds back some days or devices instead.
    pub seeds: Vec<u64>,
    /// In the order of the pick's own.
    pub findings: Vec<Finding>,
}

/// The size of a sweep.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Needs {
    /// For `--devices`.
    pub devices: u64,
    /// For `--duration`.
    pub duration: Span,
}

/// One goal under some settings. The limit, the estimate and the bounds have the same unit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    /// In words, such as "at most 1% of FAULT changes missed".
    pub goal: String,
    /// The group, if each is judged alone.
    pub group: Option<String>,
    /// Of the varied setting.
    pub value: Option<String>,
    /// How it stands.
    pub standing: Standing,
    /// Whether the numbers are shares of 1. For a percentile, it is the share that is too late.
    pub is_share: bool,
    /// What follows each number, such as "later" or "per run". It may be empty.
    pub unit: String,
    /// What the goal allows.
    pub limit: f64,
    /// What was seen; none if there was nothing to judge.
    pub estimate: Option<f64>,
    /// The one-sided 95% lower bound; none with too few independent devices or gateways.
    pub lower: Option<f64>,
    /// The one-sided 95% upper bound, likewise.
    pub upper: Option<f64>,
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Met => "met",
            Self::Inconclusive => "inconclusive",
            Self::Broken => "broken",
        })
    }
}
