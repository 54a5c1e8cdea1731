//! Listens to a target's alerts while the load runs.

use std::collections::HashSet;
use std::time::Duration;

use dwellbench_proto::{FleetTime, histogram, pb};
use dwellbench_record::Distribution;
use dwellbench_target::{EngineNamespace, Replies, Retry, retrying};
use futures::TryStreamExt;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::driver::spool::Spool;
use crate::error::{Error, Result};
use crate::workers::Due;
use crate::workers::load::nanos;

/// A stream of alerts that is being read. Dropping it ends the reading.
pub struct AlertSubscription {
    /// Until it is told to stop, it spools what it hears. It then hands the stream back.
    reading: JoinSet<Result<(Spool<pb::Notice>, Replies<pb::Notice>)>>,
    stop: oneshot::Sender<()>,
    timeout: Duration,
}

/// What tells one alert of a run from another.
fn key(alert: &pb::Alert) -> (String, i64, i32, String, i64) {
    (alert.device_id.clone(), alert.at_us, alert.kind, alert.subject.clone(), alert.since_us)
}

async fn next(notices: &mut Replies<pb::Notice>) -> Result<pb::Notice> {
    let notice = notices.try_next().await.map_err(Error::inconclusive)?;
    notice.ok_or(Error::inconclusive("the target closed it"))
}

impl AlertSubscription {
    /// Returns once the stream is open.
    pub async fn start(target: &EngineNamespace, timeout: Duration) -> Result<Self> {
        let open = || async {
            let mut notices = target.follow();
            notices.try_next().await?;
            Ok(notices)
        };
        let (mut notices, mut heard) = (retrying(timeout, open).await?, Spool::new()?);
        let ((stop, mut stopped), mut reading) = (oneshot::channel(), JoinSet::new());
        reading.spawn(async move {
            loop {
                tokio::select! {
                    notice = next(&mut notices) => heard.push(&notice?)?,
                    _ = &mut stopped => return Ok((heard, notices)),
                }
            }
        });
        Ok(Self { reading, stop, timeout })
    }

    /// Waits until each alert that has `fired` was received, and gives how long they took.
    pub async fn finish(mut self, fired: &[pb::Alert], due_times: &Due) -> Result<Distribution> {
        drop(self.stop);
        let ended = self.reading.join_next().await.expect("the task was spawned");
        let (heard, mut notices) = ended.map_err(Error::inconclusive)??;
        let mut heard = heard.read()?.into_iter();
        let mut awaited: HashSet<_> = fired.iter().map(key).collect();
        let (mut latencies, retry) = (histogram::new(), Retry::new(self.timeout));
        while !awaited.is_empty() {
            let (received_at, notice) = if let Some(earlier) = heard.next() {
                earlier
            } else {
                let notice = retry.within(next(&mut notices)).await??;
                (Instant::now(), notice)
            };
            for alert in notice.alerts {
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
