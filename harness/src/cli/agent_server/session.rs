//! Does one coordinator's jobs, and stops the moment that it is gone.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use dwellbench_engine::process_stats;
use dwellbench_record::Usage;
use futures::FutureExt;
use tokio::time::{interval, sleep};

use super::metrics::Metrics;
use crate::analysis::sweep::TallyJob;
use crate::driver::verify::{EquipmentJob, PagesJob, TablesJob, WindowsJob};
use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::machine;
use crate::workers::load::Publisher;
use crate::workers::wire::{self, Finished, Inbox, Message, Outbox, Status};
use crate::workers::{Job, JobMonitor, Join, Prepare, SendLoad, WorkerState};

/// At shutdown, long enough for a load to wind up, and within what the server allows.
const GRACE: Duration = Duration::from_secs(3);

pub struct Session<'a> {
    pub orders: Inbox,
    pub reports: Outbox,
    pub shutdown: &'a Interrupt,
    pub metrics: &'a Metrics,
}

impl Session<'_> {
    /// Takes orders until the session ends, and returns why it did.
    pub async fn run(mut self, mut state: WorkerState) -> Result<Infallible> {
        self.reports.send(Message::write(wire::WELCOME, &machine::describe())?);
        loop {
            let order = self.shutdown.guard(self.orders.next()).await?;
            // It can cross the report of the load that it was meant for.
            if order.kind != wire::STOP {
                tracing::debug!(job = ?order.kind, "working");
                let monitor = JobMonitor::default();
                let work = Box::pin(dispatch(order, &mut state, &monitor));
                let report = self.attend(&monitor, work).await?;
                self.reports.send(report);
            }
        }
    }

    /// Waits for the work, while it tells the coordinator how far that is and listens to it.
    async fn attend(
        &mut self,
        monitor: &JobMonitor,
        mut work: impl Future<Output = Result<Message>> + Unpin,
    ) -> Result<Message> {
        let mut given_up = pin!(self.shutdown.clone().raised().then(|()| {
            monitor.stop();
            sleep(GRACE)
        }));
        let (mut ticks, mut counted) = (interval(wire::STATUS_EVERY), 0);
        let publisher = Publisher::start();
        loop {
            let report = tokio::select! {
                report = &mut work => Some(report?),
                () = &mut given_up => return Err(Error::Interrupted),
                order = self.orders.next() => {
                    if order?.kind != wire::STOP {
                        return Err(Error::inconclusive("it gave a second job during the first"));
                    }
                    monitor.stop();
                    continue;
                }
                _ = ticks.tick() => None,
            };
            let (devices, reached) = (monitor.progress.done(), monitor.reached.lock().clone());
            let reached_now = reached.as_ref().inspect(|reached| publisher.publish(reached));
            let rows_acked = reached_now.map_or(0, |reached| reached.rows_acked);
            self.metrics.rows_acked.inc_by(rows_acked - counted);
            counted = rows_acked;
            self.reports.send(Message::write(wire::STATUS, &Status { devices, reached })?);
            if let Some(report) = report {
                return Ok(report);
            }
        }
    }
}

async fn dispatch(
    order: Message,
    state: &mut WorkerState,
    monitor: &JobMonitor,
) -> Result<Message> {
    match order.kind.as_str() {
        Join::KIND => work::<Join>(order, state, monitor).await,
        Prepare::KIND => work::<Prepare>(order, state, monitor).await,
        SendLoad::KIND => work::<SendLoad>(order, state, monitor).await,
        PagesJob::KIND => work::<PagesJob>(order, state, monitor).await,
        EquipmentJob::KIND => work::<EquipmentJob>(order, state, monitor).await,
        TablesJob::KIND => work::<TablesJob>(order, state, monitor).await,
        WindowsJob::KIND => work::<WindowsJob>(order, state, monitor).await,
        TallyJob::KIND => work::<TallyJob>(order, state, monitor).await,
        _ => Err(Error::inconclusive("it gave a job of an unknown kind")),
    }
}

async fn work<J: Job>(
    order: Message,
    state: &mut WorkerState,
    monitor: &JobMonitor,
) -> Result<Message> {
    let before = process_stats();
    let done = async { order.read::<J>().await?.work(state, monitor).await }.await;
    let after = process_stats();
    let usage = Usage {
        cpu_s: after.cpu_ms.saturating_sub(before.cpu_ms) as f64 / 1e3,
        peak_resident_bytes: after.peak_resident_bytes,
    };
    let write = move |_| {
        let finished = |done| Message::write(wire::FINISHED, &Finished { done, usage });
        finished(done).or_else(|error| finished(Err(error)))
    };
    crate::runtime::blocking(write).await?
}
