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
use crate::driver::verify::{EquipmentJob, PagesJob, TablesJob};
use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::machine;
use crate::workers::load::REPORT_EVERY;
use crate::workers::wire::{self, Finished, Inbox, Letter, Outbox, Status};
use crate::workers::{Job, Join, Prepare, Station, Stretch, Watch};

/// At shutdown, long enough for a load to wind up, and within what the door allows.
const GRACE: Duration = Duration::from_secs(3);

pub struct Session<'a> {
    pub orders: Inbox,
    pub reports: Outbox,
    pub shutdown: &'a Interrupt,
    pub metrics: &'a Metrics,
}

impl Session<'_> {
    /// Says why it ended.
    pub async fn run(mut self, mut station: Station) -> Error {
        let Err(why) = self.take_orders(&mut station).await;
        why
    }

    async fn take_orders(&mut self, station: &mut Station) -> Result<Infallible> {
        self.reports.send(Letter::write(wire::WELCOME, &machine::describe())?);
        loop {
            let order = self.shutdown.guard(self.orders.next()).await?;
            // It can cross the report of the load that it was meant for.
            if order.kind != wire::STOP {
                tracing::debug!(job = ?order.kind, "working");
                let watch = Watch::default();
                let report =
                    self.attend(&watch, Box::pin(dispatch(order, station, &watch))).await?;
                self.reports.send(report);
            }
        }
    }

    /// Waits for the work, while it tells the coordinator how far that is and listens to it.
    async fn attend(
        &mut self,
        watch: &Watch,
        mut work: impl Future<Output = Result<Letter>> + Unpin,
    ) -> Result<Letter> {
        let mut given_up = pin!(self.shutdown.clone().raised().then(|()| {
            watch.stop();
            sleep(GRACE)
        }));
        let (mut ticks, mut counted) = (interval(REPORT_EVERY), 0);
        loop {
            let report = tokio::select! {
                report = &mut work => Some(report?),
                () = &mut given_up => return Err(Error::Interrupted),
                order = self.orders.next() => {
                    if order?.kind != wire::STOP {
                        return Err(Error::inconclusive("it gave a second job during the first"));
                    }
                    watch.stop();
                    continue;
                }
                _ = ticks.tick() => None,
            };
            let (devices, reached) = (watch.progress.done(), *watch.reached.lock());
            let rows_acked = reached.map_or(0, |reached| reached.rows_acked);
            self.metrics.rows_acked.inc_by(rows_acked - counted);
            counted = rows_acked;
            self.reports.send(Letter::write(wire::STATUS, &Status { devices, reached })?);
            if let Some(report) = report {
                return Ok(report);
            }
        }
    }
}

async fn dispatch(order: Letter, station: &mut Station, watch: &Watch) -> Result<Letter> {
    match order.kind.as_str() {
        Join::KIND => work::<Join>(order, station, watch).await,
        Prepare::KIND => work::<Prepare>(order, station, watch).await,
        Stretch::KIND => work::<Stretch>(order, station, watch).await,
        PagesJob::KIND => work::<PagesJob>(order, station, watch).await,
        EquipmentJob::KIND => work::<EquipmentJob>(order, station, watch).await,
        TablesJob::KIND => work::<TablesJob>(order, station, watch).await,
        TallyJob::KIND => work::<TallyJob>(order, station, watch).await,
        _ => Err(Error::inconclusive("it gave a job of an unknown kind")),
    }
}

async fn work<J: Job>(order: Letter, station: &mut Station, watch: &Watch) -> Result<Letter> {
    let before = process_stats();
    let done = async { order.read::<J>().await?.work(station, watch).await }.await;
    let after = process_stats();
    let usage = Usage {
        cpu_s: after.cpu_ms.saturating_sub(before.cpu_ms) as f64 / 1e3,
        peak_resident_bytes: after.peak_resident_bytes,
    };
    let write = move || {
        let finished = |done| Letter::write(wire::FINISHED, &Finished { done, usage });
        finished(done).or_else(|error| finished(Err(error)))
    };
    tokio::task::spawn_blocking(write).await.map_err(Error::inconclusive)?
}
