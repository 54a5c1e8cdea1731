//! One process's part in a load: it sends messages, and follows when they are visible.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use dwellbench_proto::{Batch, FleetTime, Span};
use dwellbench_target::{Batches, Error, Replies, Result, TargetError, Visibility};
use futures::{StreamExt, TryFutureExt, stream};
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::encoder::Encoder;
use super::probes::Probes;
use super::route::{Ack, Route};
use crate::acks::{self, Acked};
#[cfg(feature = "kafka")]
use crate::kafka::offsets::GroupOffsets;

/// How a sender learns that the pipeline has done its rows.
pub enum Watch {
    Nothing,
    Probes(Arc<Probes>),
    #[cfg(feature = "kafka")]
    Group(Arc<GroupOffsets>),
}

pub struct Sender {
    pub route: Arc<dyn Route>,
    pub watch: Watch,
    encoder: Arc<Mutex<Encoder>>,
    pub acked: Acked,
    /// The clock of the last batch that went out.
    sent: Acked,
    /// An agent follows the topic of its probes here.
    pub following: JoinSet<String>,
}

impl Sender {
    pub fn new(route: Arc<dyn Route>, encoder: Encoder) -> Self {
        let (encoder, acked, sent) =
            (Arc::new(Mutex::new(encoder)), Acked::default(), Acked::default());
        Self { route, watch: Watch::Nothing, encoder, acked, sent, following: JoinSet::new() }
    }

    pub fn ingest(&self, batches: Batches) -> Replies<u64> {
        let (route, encoder, probes) =
            (Arc::clone(&self.route), Arc::clone(&self.encoder), self.probes().cloned());
        let (sent, acked) = (self.sent.clone(), self.acked.clone());
        acks::in_order(batches, move |batch| {
            let probe = probes.as_ref().and_then(|probes| probes.next(batch.clock, false));
            let ack = route.send(encoder.lock().encode(&batch.rows, batch.clock, probe.as_ref()));
            let (sequence, clock, acked) = (batch.sequence, batch.clock, acked.clone());
            sent.set(clock);
            ack.map_ok(move |()| {
                acked.set(clock);
                sequence
            })
        })
    }

    /// Sends rows of devices that are not the fleet's.
    pub fn send_probes(&self, rows: &Batch) -> Ack {
        self.route.send(self.encoder.lock().encode(&Batch::default(), FleetTime::MIN, Some(rows)))
    }

    /// The last rows get a probe of their own.
    pub async fn flush(&self) -> Result<(), TargetError> {
        match self.probes().and_then(|probes| probes.next(self.acked.get(), true)) {
            Some(probe) => self.send_probes(&probe).await,
            None => Ok(()),
        }
    }

    /// Sends one probe before the load, and returns why it did not show, if it did not.
    pub async fn try_probe(
        &self,
        probes: &Probes,
        clock: FleetTime,
        patience: Duration,
    ) -> Result<Option<String>> {
        let rows = probes.next(clock, true).expect("it is the first");
        let waited = Span::from_secs_f64(patience.as_secs_f64());
        match timeout(patience, self.send_probes(&rows)).await {
            Ok(Ok(())) => {}
            Ok(Err(refusal)) => return Ok(Some(format!("a probe was refused ({refusal})"))),
            Err(_) => {
                let cause = self.route.held_up_by().unwrap_or_default();
                return Err(Error::Unavailable(format!(
                    "a first message had no ack for {waited}: {cause}"
                )));
            }
        }
        let seeing = async {
            while probes.look().await? < clock {}
            Ok::<_, TargetError>(None)
        };
        let unseen =
            || Ok(Some(format!("a probe did not show in [{}] within {waited}", probes.plan.key)));
        timeout(patience, seeing).await.unwrap_or_else(|_| unseen()).map_err(Error::unavailable)
    }

    /// Waits until the pipeline's group has committed all that was sent. Without a group it is false.
    pub async fn wait_for_group(&self) -> Result<bool, TargetError> {
        match &self.watch {
            #[cfg(feature = "kafka")]
            Watch::Group(offsets) => offsets.catch_up().await.map(|()| true),
            _ => std::future::ready(Ok(false)).await,
        }
    }

    fn probes(&self) -> Option<&Arc<Probes>> {
        if let Watch::Probes(probes) = &self.watch { Some(probes) } else { None }
    }

    pub fn is_watching(&self) -> bool {
        !matches!(self.watch, Watch::Nothing)
    }

    pub fn held_up_by(&self) -> Option<String> {
        if self.acked.get() < self.sent.get() {
            return self.route.held_up_by();
        }
        match &self.watch {
            Watch::Nothing => None,
            Watch::Probes(probes) => Some(probes.held_up_by()),
            #[cfg(feature = "kafka")]
            Watch::Group(offsets) => offsets.held_up_by(),
        }
    }

    pub fn notes(&self) -> Vec<String> {
        let withheld = Arc::clone(&self.encoder.lock().withheld);
        let counted = [
            (
                &withheld.from_the_future,
                "rows stamped ahead of fleet time were not sent, since only \"$arrival\" would show that",
            ),
            (
                &withheld.without_device,
                "rows without a device were not sent, since they have no way in",
            ),
        ];
        let counted = counted.map(|(count, what)| (count.load(Ordering::Relaxed), what));
        let happened = counted.into_iter().filter(|(count, _)| *count > 0);
        let happened = happened.map(|(count, what)| format!("{what} ({count} in all)"));
        self.probes()
            .map(|it| it.note())
            .into_iter()
            .chain(happened)
            .chain(self.route.notes())
            .collect()
    }
}

impl Visibility for Sender {
    /// A probe on one connection may overtake rows on another, so none counts before their ack.
    fn visible(&self, _: &str) -> Replies<FleetTime> {
        match &self.watch {
            Watch::Nothing => stream::empty().boxed(),
            Watch::Probes(probes) => {
                let next = |(probes, acked, last): (Arc<Probes>, Acked, FleetTime)| async move {
                    loop {
                        let clock = probes.look().await?.min(acked.get());
                        if clock > last {
                            return Ok(Some((clock, (probes, acked, clock))));
                        }
                    }
                };
                stream::try_unfold((Arc::clone(probes), self.acked.clone(), FleetTime::MIN), next)
                    .boxed()
            }
            #[cfg(feature = "kafka")]
            Watch::Group(offsets) => Arc::clone(offsets).visible(self.acked.clone()),
        }
    }
}
