//! A pipeline that is open for one run, and what it can do beside taking rows.

use std::time::Duration;

use dwellbench_proto::{Batch, Dwell, FleetTime, pb};
use futures::stream::BoxStream;
use tokio_stream::wrappers::UnboundedReceiverStream;

use crate::{
    Answers, EngineNamespace, KeptEvent, Layer, Liberties, TargetError, Ticket, async_trait,
};

/// Replies as they come. Nothing is asked until the stream is polled, and an error ends it.
pub type Replies<T> = BoxStream<'static, Result<T, TargetError>>;

/// A stream of one producer's batches, in order.
pub type Batches = UnboundedReceiverStream<SequencedBatch>;

/// One run's own place on a pipeline, such as a namespace of an engine.
///
/// Every method makes one attempt and may wait for ever. The harness adds retries and the timeout.
#[async_trait]
pub trait Target: Send + Sync {
    /// Says what the target answers. It is asked again after the load, when it may know more.
    fn describe(&self) -> Description;

    /// Sends the batches, and acks each in order with its sequence number once its rows are safe.
    /// After a [`TargetError::Lost`] it is called again, with the batches that were not acked.
    fn ingest(&self, producer: &str, batches: Batches) -> Replies<u64>;

    /// Follows a load's last ack, so that no row waits for further ones.
    async fn flush(&self) -> Result<(), TargetError> {
        Ok(())
    }

    /// Returns what the target has counted and timed itself.
    async fn stats(&self) -> Result<pb::NamespaceStats, TargetError> {
        Ok(pb::NamespaceStats::default())
    }

    /// Removes what the run has created there, and nothing else.
    async fn close(&self) -> Result<(), TargetError> {
        Ok(())
    }

    /// Says what is holding it up, if it knows. A run that times out gives this as the cause.
    fn held_up_by(&self) -> Option<String> {
        None
    }

    /// A target that answers any layer returns itself.
    fn queries(&self) -> Option<&dyn Queries> {
        None
    }

    /// A target that answers [`Layer::Feed`] returns itself.
    fn feed(&self) -> Option<&dyn Feed> {
        None
    }

    /// A target returns itself if its ack does not mean that queries see the rows.
    fn visibility(&self) -> Option<&dyn Visibility> {
        None
    }

    /// dwellbench's own engine also has tables, replays, equipment and dashboard tiles.
    #[doc(hidden)]
    fn engine(&self) -> Option<&EngineNamespace> {
        None
    }
}

/// Gives a pipeline's results as of `now`. An answer is whole, or else it is an error.
#[async_trait]
pub trait Queries: Send + Sync {
    /// Returns the changes of the whole fleet in pages, each device's in reading order.
    ///
    /// They may leave out every first state or every `previous_status`, and the times of any table
    /// may be cut to milliseconds.
    fn changes(&self, now: FleetTime, dwell: &Dwell) -> Replies<Vec<pb::Change>>;

    /// Returns the other tables for these devices.
    async fn answers(&self, _devices: &[String], _now: FleetTime) -> Result<Answers, TargetError> {
        Ok(Answers::default())
    }

    /// Returns the rows of these devices that deduplication kept, in any order. A target that has
    /// no fates to give answers [`Layer::Dedup`] with these.
    async fn kept(&self, _devices: &[String]) -> Result<Option<Vec<KeptEvent>>, TargetError> {
        Ok(None)
    }
}

/// Pushes changes as they settle.
pub trait Feed: Send + Sync {
    /// Returns the feed for the pipeline's dwell, from its start or after a cursor.
    fn subscribe(&self, resume: Option<pb::FeedCursor>) -> Replies<pb::FeedPage>;
}

/// Tells how far behind its acks a pipeline is.
pub trait Visibility: Send + Sync {
    /// Returns clocks, each of which says that queries see this producer's arrivals up to it.
    fn visible(&self, producer: &str) -> Replies<FleetTime>;
}

/// A batch as its producer sends it, and sends it again until it is acked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SequencedBatch {
    /// It counts from 1. A target applies each number once.
    pub sequence: u64,
    /// With these rows, every arrival up to this time has been sent.
    pub clock: FleetTime,
    /// The rows, in order of arrival.
    pub rows: Batch,
}

impl SequencedBatch {
    /// Numbers a batch.
    pub fn new(sequence: u64, clock: FleetTime, rows: Batch) -> Self {
        Self { sequence, clock, rows }
    }
}

/// What a target says about itself.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Description {
    /// These layers decide the verdict. The others are listed as not judged.
    pub layers: Vec<Layer>,
    /// Where it may rightly differ from the rules. Such differences are counted apart from faults.
    pub liberties: Liberties,
    /// What a reader of the result must know. A note does not change the verdict.
    pub notes: Vec<String>,
    /// Whether its answers are results that it has written elsewhere, so that no query is timed.
    pub pushes_results: bool,
    /// How it wants its rows.
    pub limits: SendLimits,
    /// How long closing may take after a run that broke off, if that is more than a moment.
    pub close_timeout: Option<Duration>,
    /// What agents need to send to it too, or `None` if they cannot.
    pub ticket: Option<Ticket>,
}

impl Description {
    /// Describes a target that answers these layers exactly as the rules say.
    pub fn answering(layers: &[Layer]) -> Self {
        Self { layers: layers.to_vec(), ..Self::default() }
    }
}

/// How finely rows are sent to a target, and how far ahead of its acks.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SendLimits {
    /// On a schedule, a batch that is not full spans at least this much wall time.
    pub interval: Duration,
    /// The sender waits while so many rows have no ack.
    pub unacked_rows: usize,
}

impl SendLimits {
    /// A target whose requests are dear asks for more of both.
    pub const fn new(interval: Duration, unacked_rows: usize) -> Self {
        Self { interval, unacked_rows }
    }
}

impl Default for SendLimits {
    /// The timer's step, and sixteen default batches, which keep every thread on the way busy.
    fn default() -> Self {
        Self::new(Duration::from_millis(1), 65_536)
    }
}
