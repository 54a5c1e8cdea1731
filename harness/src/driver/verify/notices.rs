//! Listens to a target's alerts while the load runs.

use std::time::Duration;

use dwellbench_proto::{FleetTime, histogram, pb};
use dwellbench_record::Distribution;
use futures::{StreamExt, TryStreamExt};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::error::{Error, Result};
use crate::target::{EquipmentTarget, Retry, TargetError, retrying};
use crate::workers::Due;
use crate::workers::load::nanos;

/// A stream of alerts that is being read. Dropping it ends the reading.
pub struct Listener {
    heard: UnboundedReceiver<(Instant, Result<pb::Notice, TargetError>)>,
    _reading: JoinSet<()>,
    patience: Duration,
}

/// What tells one alert of a run from another.
fn key(alert: &pb::Alert) -> (String, i64, i32, String, i64) {
    (alert.device_id.clone(), alert.at_us, alert.kind, alert.subject.clone(), alert.since_us)
}

impl Listener {
    /// Returns once the stream stands.
    pub async fn start(target: &EquipmentTarget, patience: Duration) -> Result<Self> {
        let open = || async {
            let mut notices = target.follow();
            notices.try_next().await?;
            Ok(notices)
        };
        let notices = retrying(patience, open).await?;
        let ((tell, heard), mut reading) = (unbounded_channel(), JoinSet::new());
        reading.spawn(notices.for_each(move |notice| {
            tell.send((Instant::now(), notice)).ok();
            std::future::ready(())
        }));
        Ok(Self { heard, _reading: reading, patience })
    }

    /// Waits until each alert that has `fired` was heard, and gives how long they took.
    pub async fn finish(mut self, fired: &[pb::Alert], due_times: &Due) -> Result<Distribution> {
        let mut awaited: std::collections::HashSet<_> = fired.iter().map(key).collect();
        let (mut latencies, retry) = (histogram::new(), Retry::new(self.patience));
        while !awaited.is_empty() {
            let next = retry.within(self.heard.recv()).await?;
            let (heard_at, notice) = next.ok_or(Error::inconclusive("the target closed it"))?;
            for alert in notice.map_err(Error::inconclusive)?.alerts {
                awaited.remove(&key(&alert));
                if let Some(due) = due_times.of(&alert.device_id, FleetTime(alert.at_us)) {
                    let late = heard_at.saturating_duration_since(due);
                    histogram::record(&mut latencies, nanos(late), 1);
                }
            }
        }
        Ok(latencies.into())
    }
}
