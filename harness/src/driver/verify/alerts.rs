//! Listens to a target's alerts while the load runs.

use std::time::Duration;

use dwellbench_proto::{FleetTime, histogram, pb};
use dwellbench_record::Distribution;
use dwellbench_target::{EngineNamespace, Retry, TargetError, retrying};
use futures::{StreamExt, TryStreamExt};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::error::{Error, Result};
use crate::workers::Due;
use crate::workers::load::nanos;

/// A stream of alerts that is being read. Dropping it ends the reading.
pub struct AlertSubscription {
    received: UnboundedReceiver<(Instant, Result<pb::Notice, TargetError>)>,
    _reading: JoinSet<()>,
    timeout: Duration,
}

/// What tells one alert of a run from another.
fn key(alert: &pb::Alert) -> (String, i64, i32, String, i64) {
    (alert.device_id.clone(), alert.at_us, alert.kind, alert.subject.clone(), alert.since_us)
}

impl AlertSubscription {
    /// Returns once the stream is open.
    pub async fn start(target: &EngineNamespace, timeout: Duration) -> Result<Self> {
        let open = || async {
            let mut notices = target.follow();
            notices.try_next().await?;
            Ok(notices)
        };
        let notices = retrying(timeout, open).await?;
        let ((tell, received), mut reading) = (unbounded_channel(), JoinSet::new());
        reading.spawn(notices.for_each(move |notice| {
            tell.send((Instant::now(), notice)).ok();
            std::future::ready(())
        }));
        Ok(Self { received, _reading: reading, timeout })
    }

    /// Waits until each alert that has `fired` was received, and gives how long they took.
    pub async fn finish(mut self, fired: &[pb::Alert], due_times: &Due) -> Result<Distribution> {
        let mut awaited: std::collections::HashSet<_> = fired.iter().map(key).collect();
        let (mut latencies, retry) = (histogram::new(), Retry::new(self.timeout));
        while !awaited.is_empty() {
            let next = retry.within(self.received.recv()).await?;
            let (received_at, notice) = next.ok_or(Error::inconclusive("the target closed it"))?;
            for alert in notice.map_err(Error::inconclusive)?.alerts {
                awaited.remove(&key(&alert));
                if let Some(due) = due_times.of(&alert.device_id, FleetTime(alert.at_us)) {
                    let late = received_at.saturating_duration_since(due);
                    histogram::record(&mut latencies, nanos(late), 1);
                }
            }
        }
        Ok(latencies.into())
    }
}
