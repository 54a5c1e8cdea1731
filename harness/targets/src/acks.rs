//! Acks of batches that are under way together.

use std::sync::Arc;

use dwellbench_proto::FleetTime;
use dwellbench_target::{Batches, Replies, SequencedBatch, TargetError};
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::mpsc::unbounded_channel;
use tokio_stream::wrappers::UnboundedReceiverStream;

/// The clock of the last batch that was acked. Its clones share it.
#[derive(Clone, Debug)]
pub struct Acked(Arc<Mutex<FleetTime>>);

impl Default for Acked {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(FleetTime::MIN)))
    }
}

impl Acked {
    pub fn get(&self) -> FleetTime {
        *self.0.lock()
    }

    pub fn set(&self, clock: FleetTime) {
        *self.0.lock() = clock;
    }
}

/// Calls `send` for a batch when it comes, and not when the reader next looks for an ack.
pub fn in_order<T: Send + 'static, F>(
    batches: Batches,
    mut send: impl FnMut(SequencedBatch) -> F + Send + 'static,
) -> Replies<T>
where
    F: Future<Output = Result<T, TargetError>> + Send + 'static,
{
    let (tell, under_way) = unbounded_channel();
    tokio::spawn(batches.for_each(move |batch| {
        tell.send(send(batch)).ok();
        std::future::ready(())
    }));
    UnboundedReceiverStream::new(under_way).flat_map(stream::once).boxed()
}
