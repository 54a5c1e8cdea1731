//! A server that decodes, acks and discards. What a run measures against it is the floor that the
//! harness and the transport set.

use std::future::ready;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use dwellbench_proto::pb::{self, engine_server::SERVICE_NAME};
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use super::methods::{Methods, Replies};
use crate::{Error, Listener, process_stats};

/// A throttle makes up for this much idle time, or late timers would keep it below its rate.
const MADE_UP: Duration = Duration::from_millis(10);

/// With a `limit` it takes only so many rows in a second, which is what `capacity` is tested on.
pub async fn serve_discarding(
    listener: Listener,
    limit: Option<NonZeroU64>,
    shutdown: impl Future<Output = ()> + Send,
) -> Result<(), Error> {
    let throttle = limit.map(|per_s| Arc::new(Throttle { per_s, free_at: Instant::now().into() }));
    let routes = Methods::new(throttle)
        .ingest(ack)
        .unary("Engine/CreateNamespace", |_, (): ()| ready(Ok(pb::NamespaceInfo::default())))
        .unary("Engine/DropNamespace", |_, (): ()| ready(Ok(())))
        .unary("Engine/Stats", |_, (): ()| {
            ready(Ok(pb::NamespaceStats { process: Some(process_stats()), ..Default::default() }))
        })
        .or_else("the null target only acks batches");
    listener.serve(routes, &[SERVICE_NAME], shutdown).await
}

fn ack(throttle: Option<Arc<Throttle>>, batches: Replies<pb::Batch>) -> Replies<pb::Ack> {
    let acks = batches.map_ok(|batch| pb::Ack {
        sequence: batch.envelope.map_or(0, |envelope| envelope.sequence),
        rows: batch.columns.map_or(0, |columns| columns.rows),
        repeat: false,
    });
    let Some(throttle) = throttle else { return acks.boxed() };
    let in_time = acks.and_then(move |ack| {
        let through = throttle.admit(ack.rows);
        async move {
            // A timer would round even a time that has passed up to its next step.
            if through > Instant::now() {
                sleep_until(through).await;
            }
            Ok(ack)
        }
    });
    in_time.boxed()
}

/// Lets rows through at a known rate, however many streams they come on.
struct Throttle {
    per_s: NonZeroU64,
    free_at: Mutex<Instant>,
}

impl Throttle {
    /// Returns the time at which so many more rows are through.
    fn admit(&self, rows: u32) -> Instant {
        let mut free_at = self.free_at.lock();
        let takes = Duration::from_secs_f64(f64::from(rows) / self.per_s.get() as f64);
        *free_at = (*free_at + MADE_UP).max(Instant::now()) + takes - MADE_UP;
        *free_at
    }
}
