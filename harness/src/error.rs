//! How a command ends.

use std::fmt::Display;
use std::path::Path;

use dwellbench_checker::Verdict;
use dwellbench_engine::client::ChannelError;
use dwellbench_target::TargetError;
use serde::{Deserialize, Serialize};

/// The exit statuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Pass = 0,
    /// A check or a gate failed.
    Fail = 1,
    BadInput = 2,
    /// Also when the target cannot be reached.
    Inconclusive = 3,
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Pass,
            Verdict::Fail => Self::Fail,
            Verdict::Inconclusive => Self::Inconclusive,
        }
    }
}

/// Why a command could not do its job. The message names the cause and, if it can, the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum Error {
    /// The user can mend it: a flag, a scenario, a file, a path to write to.
    #[error("{0}")]
    Input(String),
    /// The target or the machine let us down.
    #[error("{0}")]
    Inconclusive(String),
    /// The load was stopped, since the run could no longer pass.
    #[error("stopped early: {0}")]
    Failed(String),
    #[error("interrupted")]
    Interrupted,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<ChannelError> for Error {
    fn from(error: ChannelError) -> Self {
        Self::input(error)
    }
}

impl From<dwellbench_files::FileError> for Error {
    fn from(error: dwellbench_files::FileError) -> Self {
        Self::input(error)
    }
}

impl From<dwellbench_target::Error> for Error {
    fn from(error: dwellbench_target::Error) -> Self {
        match error {
            dwellbench_target::Error::Input(message) => Self::Input(message),
            other => Self::inconclusive(other),
        }
    }
}

/// A command that asks an engine only once ends with this. The user can mend what it refuses.
impl From<TargetError> for Error {
    fn from(error: TargetError) -> Self {
        match error {
            TargetError::Refused(cause) => Self::Input(cause),
            lost => Self::Inconclusive(format!("the engine was lost: {lost}")),
        }
    }
}

impl Error {
    pub fn input(message: impl Display) -> Self {
        Self::Input(message.to_string())
    }

    pub fn inconclusive(message: impl Display) -> Self {
        Self::Inconclusive(message.to_string())
    }

    /// Reads "cannot ACTION PATH: CAUSE".
    pub fn file(action: &str, path: &Path, cause: impl Display) -> Self {
        Self::Input(format!("cannot {action} {}: {cause}", path.display()))
    }

    pub fn exit(&self) -> Exit {
        match self {
            Self::Input(_) => Exit::BadInput,
            Self::Failed(_) => Exit::Fail,
            Self::Inconclusive(_) | Self::Interrupted => Exit::Inconclusive,
        }
    }
}
