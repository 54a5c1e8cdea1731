//! The planner's answer: what a fleet needs.

use dwellbench_proto::Span;
use serde::{Deserialize, Serialize};

/// A question, and the figures that answer it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Needed {
    /// With the defaults filled in.
    pub question: Question,
    /// The same in words.
    pub asked: String,
    /// One that the measurements cannot carry is left out.
    pub estimates: Vec<Estimate>,
}

/// What is being planned for.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Question {
    /// It may be far more than can be simulated.
    pub devices: u64,
    /// How long some of them are cut off; zero for no outage.
    pub outage: Span,
    /// Which share of them.
    pub outage_share: f64,
    /// The share by which capacity and memory are to exceed the need.
    pub headroom: f64,
    /// Of one row, as it is sent.
    pub message_bytes: u64,
    /// How long rows stay in fast storage.
    pub hot: Span,
    /// How long they are kept in all.
    pub retention: Span,
    /// The memory of one node, if it is known.
    pub node_bytes: Option<u64>,
}

/// One figure of the answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Estimate {
    /// For programs. Its ending gives the unit: `_per_s`, `_bytes`, `_s`; otherwise it is a count.
    pub name: String,
    /// In that unit.
    pub value: f64,
    /// The name, for people.
    pub label: String,
    /// The value, for people.
    pub shown: String,
    /// How far it can be trusted.
    pub basis: Basis,
    /// Where it comes from, with the target that it was measured on.
    pub method: String,
}

/// How far a figure can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// It was seen on this very fleet.
    Measured,
    /// It was worked out from what was seen.
    Extrapolated,
    /// It rests on a figure from elsewhere.
    RuleOfThumb,
}

impl Basis {
    /// As people read it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Measured => "measured",
            Self::Extrapolated => "extrapolated",
            Self::RuleOfThumb => "rule of thumb",
        }
    }
}
