//! The two kinds of failure: that of one attempt, and that which ends a run.

use std::error::Error as _;
use std::fmt::Display;
use std::path::Path;

use dwellbench_engine::client::root_cause;
use tonic::{Code, Status};

/// Why one attempt failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TargetError {
    /// Asking again may help.
    #[error("{0}")]
    Lost(String),
    /// The target refused the request, and would do so again.
    #[error("{0}")]
    Refused(String),
    /// The pipeline shows no sign of having run, so there is nothing to judge.
    #[error("{0}")]
    NoAnswer(String),
}

/// Why a target cannot be used. The message names the cause and, if it can, the fix.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The user can mend it, and the exit status is 2.
    #[error("{0}")]
    Input(String),
    /// The target or the machine is at fault, and the exit status is 3.
    #[error("{0}")]
    Unavailable(String),
}

/// Its error is [`Error`] unless another is named.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Makes an [`Input`](Self::Input) error.
    pub fn input(message: impl Display) -> Self {
        Self::Input(message.to_string())
    }

    /// Makes an [`Unavailable`](Self::Unavailable) error.
    pub fn unavailable(message: impl Display) -> Self {
        Self::Unavailable(message.to_string())
    }

    /// Refuses `--keep` on a target that cannot honour it.
    pub fn nothing_to_keep() -> Self {
        Self::input("--keep needs --data-dir, or a running engine as --target")
    }

    /// Makes an input error that reads "cannot ACTION PATH: CAUSE".
    pub fn file(action: &str, path: &Path, cause: impl Display) -> Self {
        Self::Input(format!("cannot {action} {}: {cause}", path.display()))
    }
}

impl From<Status> for TargetError {
    fn from(status: Status) -> Self {
        // Only a status that was made on this side, from a broken connection, has a cause.
        match (status.source().map(root_cause), status.code()) {
            (Some(cause), _) => Self::Lost(cause.to_string()),
            (None, Code::Unavailable | Code::Unknown | Code::Cancelled | Code::Aborted) => {
                Self::Lost(status.message().to_owned())
            }
            (None, code) if status.message().is_empty() => Self::Refused(code.to_string()),
            (None, _) => Self::Refused(status.message().to_owned()),
        }
    }
}
