//! What a server checks of a batch before any shard or file has it.

use std::sync::atomic::Ordering::Relaxed;

use dwellbench_proto::{Batch, FleetTime, pb};

use super::{Namespace, Receipt};
use crate::Error;
use crate::plausible::Plausible;

/// When a batch comes, by the wall clock.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Arrival {
    pub wall: FleetTime,
    /// On Kafka this is the time of its record, so that reading that again refuses the same.
    pub sent: FleetTime,
}

impl Arrival {
    pub fn at(wall: FleetTime) -> Self {
        Self { wall, sent: wall }
    }
}

impl Namespace {
    /// Queues a batch, unless its times are implausible or it passes a limit.
    pub(crate) async fn admit(
        &self,
        envelope: &pb::Envelope,
        batch: Batch,
        arrival: Arrival,
        max_devices: usize,
    ) -> Result<Receipt, Error> {
        let admitted = Some(self.latest_time.load(Relaxed)).filter(|time| *time > i64::MIN);
        let recovered = || self.shards.producers.lock().greatest();
        let known = admitted.map(FleetTime).or_else(recovered).map(|it| it.max(arrival.sent));
        let plausible = Plausible::of(&self.pipeline());
        let latest = plausible.check(envelope.clock_us.map(FleetTime), &batch, known)?;
        self.check_quota(&batch, max_devices).await?;
        // Rows without an arrival are stamped now.
        let stamped = (!batch.is_empty()).then_some(arrival.sent);
        self.latest_time
            .fetch_max(known.max(stamped).map_or(latest, |it| it.max(latest)).0, Relaxed);
        self.ingest_at(envelope, batch, arrival.wall).await
    }
}
