//! Why the engine refuses a call.

use dwellbench_proto::{BatchError, DeviceInfoError, PipelineError, Span};
use tonic::{Code, Status};

/// Why the engine refuses a call. A refused call changes nothing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error(transparent)]
    Batch(#[from] BatchError),
    #[error(transparent)]
    Pipeline(#[from] PipelineError),
    #[error("there is no namespace {0:?}; create it first")]
    NoNamespace(String),
    #[error("the namespace {0:?} exists with other settings; drop it, or choose another name")]
    NamespaceExists(String),
    #[error("the producer {producer:?} sent sequence number {found}, but {expected} comes next")]
    SequenceGap { producer: String, expected: u64, found: u64 },
    #[error("the limit of {limit} {what} is reached")]
    Limit { what: &'static str, limit: usize },
    #[error(
        "the subscriber fell behind, and what it missed is gone; subscribe again without a cursor \
         to get the answer as it stands, and the messages from there"
    )]
    FellBehind,
    #[error(transparent)]
    Device(#[from] DeviceInfoError),
    #[error("the pipeline's bin is {bin}, and {asked} is no multiple of it; ask for one that is")]
    UnevenBin { asked: Span, bin: Span },
    #[error(
        "this namespace does not watch equipment; create one whose pipeline has `equipment` \
         ([pipeline.equipment] in a scenario)"
    )]
    NotWatching,
    #[error(
        "the reader fell behind; follow again, and query the alerts and digests that it missed"
    )]
    MissedAlerts,
    #[error("the namespace has stopped")]
    Stopped,
    #[error("cannot start a shard's thread: {0}")]
    Thread(std::io::Error),
    #[error("cannot serve: {0}")]
    Serve(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// Refuses `count` of `what` if that is more than `limit`.
    pub(crate) fn check_limit(count: usize, limit: usize, what: &'static str) -> Result<(), Self> {
        if count > limit { Err(Self::Limit { what, limit }) } else { Ok(()) }
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::Batch(_) | Error::Pipeline(_) | Error::Device(_) | Error::UnevenBin { .. } => {
                Code::InvalidArgument
            }
            Error::NoNamespace(_) => Code::NotFound,
            Error::NamespaceExists(_) => Code::AlreadyExists,
            Error::SequenceGap { .. } | Error::NotWatching => Code::FailedPrecondition,
            Error::Limit { .. } | Error::Thread(_) => Code::ResourceExhausted,
            Error::FellBehind | Error::MissedAlerts => Code::OutOfRange,
            Error::Stopped => Code::Unavailable,
            Error::Serve(_) => Code::Internal,
        };
        Self::new(code, error.to_string())
    }
}
