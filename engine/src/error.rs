//! Why the engine refuses a call.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use dwellbench_proto::{BatchError, DeviceInfoError, FleetTime, PipelineError, Span, View};
use tonic::{Code, Status};

/// Why the engine refuses a call. A refused call changes nothing.
#[derive(Clone, Debug, thiserror::Error)]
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
    #[error(
        "alerts have expired that the cursor had not passed; read without a cursor to get those \
         that are held"
    )]
    AlertsExpired,
    #[error("the cursor is of another namespace, or of one that is gone; read without a cursor")]
    ForeignCursor,
    #[error(
        "a replay has changed the pipeline, so there may be other alerts before the cursor; read \
         without a cursor"
    )]
    ReplayedSinceCursor,
    #[error(
        "the {what} {micros} lies centuries ahead; times are in microseconds since 1970, and this \
         one seems to have another unit"
    )]
    WrongUnit { what: &'static str, micros: i64 },
    #[error(
        "the {what} {time} is more than 30 days after {last}, the latest time before it, and would \
         expire what the namespace holds; if it is meant, announce clocks in between"
    )]
    TimeLeaps { what: &'static str, time: FleetTime, last: FleetTime },
    #[error("this namespace has no producer {0:?}")]
    NoProducer(String),
    #[error(
        "the limit of {0} namespaces is reached; `dwellbench namespaces` lists them, and with \
         --drop removes one that a run has left"
    )]
    TooManyNamespaces(usize),
    #[error(
        "the engine would take {} MB of memory, and --max-memory allows {} MB; drop a namespace, \
         ask for fewer shards, or shorten a lookback or retention",
        needed / 1_000_000, limit / 1_000_000
    )]
    OutOfMemory { needed: u64, limit: u64 },
    #[error("the namespace has stopped")]
    Stopped,
    #[error("there is no table {name:?}; this namespace has {known}")]
    NoTable { name: String, known: String },
    #[error("the view {0} has not been added to this namespace")]
    NoView(View),
    #[error("this namespace has the view {0} already")]
    ViewExists(View),
    #[error(
        "this namespace holds no raw rows; start the engine with --data-dir, or give the pipeline \
         a retention for raw that is above 0"
    )]
    NoRaw,
    #[error(
        "raw no longer reaches back far enough: it is whole only from {0} on; ask for a range \
         that begins then or later"
    )]
    RawExpired(FleetTime),
    #[error("the width of the bins cannot change once raw rows have expired")]
    BinIsFixed,
    #[error("raw rows expired while they were being read; ask again")]
    ExpiredMeanwhile,
    #[error("cannot {action} {}: {cause}", path.display())]
    Storage { action: &'static str, path: PathBuf, cause: Arc<io::Error> },
    #[error(
        "{} is damaged at byte {offset}: {problem}; restore its folder from a copy, or move that \
         folder away to do without its namespace",
        path.display()
    )]
    Damaged { path: PathBuf, offset: u64, problem: &'static str },
    #[error("{} has format {format}, and this version reads 1; use a newer one", path.display())]
    UnknownFormat { path: PathBuf, format: u16 },
    #[error("the data folder {} is in use by another process", .0.display())]
    FolderInUse(PathBuf),
    #[error("cannot start a thread: {0}")]
    Thread(Arc<io::Error>),
    #[error("cannot serve: {0}")]
    Serve(#[source] Arc<dyn std::error::Error + Send + Sync>),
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
            Error::Batch(_)
            | Error::Pipeline(_)
            | Error::Device(_)
            | Error::UnevenBin { .. }
            | Error::WrongUnit { .. }
            | Error::TimeLeaps { .. } => Code::InvalidArgument,
            Error::NoNamespace(_) | Error::NoProducer(_) | Error::NoTable { .. } => Code::NotFound,
            Error::NamespaceExists(_) | Error::ViewExists(_) => Code::AlreadyExists,
            Error::SequenceGap { .. }
            | Error::NotWatching
            | Error::NoView(_)
            | Error::NoRaw
            | Error::RawExpired(_)
            | Error::BinIsFixed
            | Error::UnknownFormat { .. }
            | Error::FolderInUse(_) => Code::FailedPrecondition,
            Error::Limit { .. }
            | Error::TooManyNamespaces(_)
            | Error::OutOfMemory { .. }
            | Error::Thread(_)
            | Error::Storage { .. } => Code::ResourceExhausted,
            Error::FellBehind
            | Error::MissedAlerts
            | Error::AlertsExpired
            | Error::ForeignCursor
            | Error::ReplayedSinceCursor => Code::OutOfRange,
            Error::Damaged { .. } => Code::DataLoss,
            Error::ExpiredMeanwhile => Code::Aborted,
            Error::Stopped => Code::Unavailable,
            Error::Serve(_) => Code::Internal,
        };
        Self::new(code, error.to_string())
    }
}
