//! What is wrong with a setting, and where in the scenario it stands.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;

use dwellbench_proto::Span;

/// Whatever recurs takes at least this long, so that fleet time always moves on.
pub(crate) const SHORTEST_PERIOD: Span = Span::from_millis(1);

/// One step from a table or array to what is in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Segment {
    /// A key of a table.
    Key(String),
    /// A position in an array, from 0.
    Index(usize),
}

/// A setting that no fleet can have.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct SettingError {
    /// From the root of the scenario. Its last keys may be defaults that the file leaves out.
    pub path: Vec<Segment>,
    /// What is wrong, and how to mend it.
    pub message: String,
}

impl Display for SettingError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, segment) in self.path.iter().enumerate() {
            match segment {
                Segment::Key(key) if depth == 0 => write!(f, "{key}")?,
                Segment::Key(key) => write!(f, ".{key}")?,
                Segment::Index(index) => write!(f, "[{index}]")?,
            }
        }
        write!(f, ": {}", self.message)
    }
}

/// A place in the scenario, which checks the value that stands there.
#[derive(Clone, Debug, Default)]
pub(crate) struct Place(Vec<Segment>);

impl Place {
    pub fn key(&self, key: &str) -> Self {
        self.then(Segment::Key(key.to_owned()))
    }

    pub fn index(&self, index: usize) -> Self {
        self.then(Segment::Index(index))
    }

    fn then(&self, segment: Segment) -> Self {
        Self(self.0.iter().cloned().chain([segment]).collect())
    }

    pub fn require(&self, holds: bool, message: impl Display) -> Result<(), SettingError> {
        if holds {
            return Ok(());
        }
        Err(SettingError { path: self.0.clone(), message: message.to_string() })
    }

    pub fn within<T: PartialOrd + Display + Copy>(
        &self,
        value: T,
        range: RangeInclusive<T>,
    ) -> Result<(), SettingError> {
        let (least, most) = (range.start(), range.end());
        self.require(
            range.contains(&value),
            format_args!("{value} is out of range; write a value from {least} to {most}"),
        )
    }

    pub fn period(&self, period: Span) -> Result<(), SettingError> {
        self.require(
            period >= SHORTEST_PERIOD,
            format_args!(
                "{period} is too short; write at least \"{SHORTEST_PERIOD}\", or \"unlimited\" for never"
            ),
        )
    }

    pub fn at_most(&self, count: usize, limit: usize, things: &str) -> Result<(), SettingError> {
        self.require(
            count <= limit,
            format_args!("there are {count} {things}; use at most {limit}"),
        )
    }
}
