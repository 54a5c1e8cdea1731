//! What a run is aimed at: something that takes batches, and answers for some of the layers.

mod address;
mod child;
mod engine_host;
mod equipment;
mod grpc;
mod host;
pub mod options;
mod relay;
mod retry;
mod tables;
mod ticket;
mod views;

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use dwellbench_checker::{Answers, Layer, Liberties};
use dwellbench_proto::{Batch, Dwell, FleetTime, pb};
use futures::stream::{self, BoxStream, StreamExt};
use tokio::sync::mpsc::UnboundedReceiver;

pub use address::Address;
pub use child::ChildServer;
pub use equipment::EquipmentTarget;
pub use grpc::{GrpcTarget, replies};
pub use host::{FIRST_CONTACT_PATIENCE, Host};
pub use retry::{Retry, retrying};
pub use tables::{Arrivals, Tables};
pub use ticket::Ticket;
pub use views::Views;

/// A name that no other run has.
pub fn unique_name(prefix: &str) -> String {
    format!("{prefix}-{:016x}", RandomState::new().hash_one(()))
}

/// A batch as its producer sends it, and sends it again until it is acked.
#[derive(Clone, Debug)]
pub struct Parcel {
    /// Counts from 1. A target applies each number once.
    pub sequence: u64,
    /// With these rows, every arrival up to this time has been sent.
    pub clock: FleetTime,
    pub batch: Batch,
}

/// Why a target did not do what was asked.
#[derive(Clone, Debug, thiserror::Error)]
pub enum TargetError {
    /// Asking again may help.
    #[error("{0}")]
    Lost(String),
    /// Asking again would get the same answer.
    #[error("{0}")]
    Refused(String),
}

/// How finely rows are sent to a target, and how far ahead of its acks.
#[derive(Clone, Copy, Debug)]
pub struct Grain {
    /// On a schedule, a parcel that is not full spans at least this.
    pub time: Duration,
    pub unacked_rows: usize,
}

impl Default for Grain {
    /// The timer's step, and sixteen default batches: enough to keep every thread on the way busy.
    fn default() -> Self {
        Self { time: Duration::from_millis(1), unacked_rows: 65_536 }
    }
}

/// Replies as they come. Nothing is asked until the stream is polled, and an error ends it.
pub type Replies<T> = BoxStream<'static, Result<T, TargetError>>;

/// One run's own place on a pipeline, such as a namespace of an engine. A method makes one attempt
/// and may wait for ever: [`Retry`] adds the patience and its limit.
#[tonic::async_trait]
pub trait Target: Send + Sync {
    /// The layers that it answers for. The others are reported as not checked.
    fn layers(&self) -> &[Layer];

    /// Where it may rightly differ from the rules. Such differences are counted apart from faults.
    fn liberties(&self) -> Liberties {
        Liberties::default()
    }

    /// What a reader of the result must know, once the load is over.
    fn caveats(&self) -> Vec<String> {
        Vec::new()
    }

    /// False if its answers are what it has pushed, so that there is no query to time.
    fn takes_queries(&self) -> bool {
        true
    }

    fn grain(&self) -> Grain {
        Grain::default()
    }

    /// Sends the parcels, and replies to each in order with its sequence number.
    fn ingest(&self, producer: &str, parcels: UnboundedReceiver<Parcel>) -> Replies<u64>;

    /// For a target whose ack does not mean that queries see the rows: clocks, each of which says
    /// that they see all of this producer's arrivals up to it. After an error it is asked again.
    fn visible(&self, _producer: &str) -> Option<Replies<FleetTime>> {
        None
    }

    /// Follows a load's last ack, so that no row waits for further ones.
    async fn flush(&self) -> Result<(), TargetError> {
        Ok(())
    }

    /// The change feed for the pipeline's dwell, from the start or after a cursor.
    fn feed(&self, _resume: Option<pb::FeedCursor>) -> Replies<pb::FeedPage> {
        stream::empty().boxed()
    }

    /// The changes of the whole fleet, in pages.
    fn changes(&self, now: FleetTime, dwell: &Dwell) -> Replies<Vec<pb::Change>>;

    /// What it holds for these devices, but for the changes and the feed.
    async fn answers(&self, devices: &[String], now: FleetTime) -> Result<Answers, TargetError>;

    /// Its tables and replays, if it has such things.
    fn tables(&self) -> Option<Tables> {
        None
    }

    /// Its device table and what is watched by that, if it has such.
    fn equipment(&self) -> Option<&EquipmentTarget> {
        None
    }

    /// A new connection for a dashboard, served by the calling runtime, if it has tiles.
    fn views(&self) -> crate::error::Result<Option<Views>> {
        Ok(None)
    }

    /// With which agents can join it, if they can.
    fn ticket(&self) -> Option<Ticket> {
        None
    }

    /// What it has counted and timed itself.
    async fn stats(&self) -> Result<pb::NamespaceStats, TargetError> {
        Ok(pb::NamespaceStats::default())
    }

    /// How long closing may take. The user is waiting for a run that is over.
    fn closing_time(&self) -> Duration {
        Duration::from_secs(2)
    }

    /// Removes all that the run has left there.
    async fn close(&self) -> Result<(), TargetError> {
        Ok(())
    }
}
