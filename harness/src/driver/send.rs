//! Sends one part of a load, with the feed, the dashboard and the faults beside it.

use std::future::pending;

use dwellbench_checker::Layer;
use dwellbench_proto::FleetTime;
use dwellbench_target::retrying;
use tokio::sync::watch;

use super::dashboard::Dashboard;
use super::fail_fast::LimitWatch;
use super::faults::FaultSchedule;
use super::status::Status;
use super::verify::{AlertSubscription, SpotChecker, SpotChecks, Subscription};
use super::{Coverage, Driver, Snapshot, journal, pacing};
use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::runtime;
use crate::scenario::LoadShape;
use crate::workers::WorkerPool;
use crate::workers::load::{Pace, Plan, Reached};

/// Each answer of a tile is checked for so many devices, and the next answer for others.
const TILE_DEVICES: u32 = 64;
/// In a sample each device has a long history, which the check generates again.
const TILE_DEVICES_IN_SAMPLE: u32 = 2;

impl Driver {
    /// Sends every row of the source.
    pub(super) async fn send_whole(&mut self, shape: &LoadShape) -> Result<()> {
        let (source, own, span) = (self.source.clone(), shape.clone(), self.source.span());
        let pacing = runtime::blocking(move |_| {
            let asked_per_s = match own {
                LoadShape::Mean(rate) => Some(rate),
                LoadShape::Speed(times) => Some(times * source.rows() / span.as_secs_f64()),
                LoadShape::Max | LoadShape::Stages(_) => None,
            };
            (pacing::pace(&own, &source), asked_per_s)
        });
        let pace;
        (pace, self.seen.asked_per_s) = self.interrupt.guard(pacing).await?;
        let pace = pace?;
        let scheduled_s = pace.as_ref().map_or(0.0, |pace| pace.wall_s(span));
        journal::expect(self.seen.asked_per_s.map_or_else(|| shape.clone(), LoadShape::Mean));
        let sent = self.send(self.source.period().end, pace).await;
        if let LoadShape::Stages(stages) = shape {
            let times = [scheduled_s, self.seen.load.throughput.wall_s];
            self.seen.stages = pacing::reached(stages, times, std::mem::take(&mut self.stages));
        }
        sent
    }

    /// Sends the rows that arrive up to `until`. Without a pace they go as fast as they can. What
    /// was measured is in [`seen`](Self::seen) even after an error.
    pub async fn send(&mut self, until: FleetTime, pace: Option<Pace>) -> Result<()> {
        let interrupt = self.interrupt.clone();
        let limits = interrupt.guard(Box::pin(self.prepare(until))).await?;
        let (plan, is_sample) =
            (Plan { pace, ..self.plan(until) }, self.coverage == Coverage::Sample);
        // A fill builds up state for the trials, and viewers would only slow it.
        let engine = self.target.engine().filter(|_| !is_sample || plan.pace.is_some());
        let sampled = if is_sample { TILE_DEVICES_IN_SAMPLE } else { TILE_DEVICES };
        let board = Dashboard::start(&self.source, engine, sampled)?;
        let spot_checker = SpotChecker {
            source: &self.source,
            engine: engine.filter(|_| self.coverage == Coverage::Everything),
            layers: Layer::ALL.into_iter().filter(|layer| self.asks(*layer)).collect(),
            every: self.settings.status_every,
            timeout: plan.timeout,
        };

        let mut status =
            Status::start(self.clock..until, self.settings.status_every, &self.settings.agents);
        let (latest, spot_checks) =
            (watch::Sender::default(), watch::Sender::<SpotChecks>::default());
        let report = |reached: &Reached| {
            status.update(reached);
            latest.send_replace(reached.clone());
            // Of a sample, only each tile's last answer is checked.
            reached.clock.filter(|_| !is_sample).into_iter().for_each(|clock| board.acked(clock));
            if self.settings.fail_fast && !spot_checks.borrow().wrong.is_empty() {
                return Err(Error::Failed("an answer was wrong".to_owned()));
            }
            let Some((position, why)) = limits.broken(reached) else { return Ok(()) };
            self.seen.broken_limit.get_or_insert(position);
            Err(Error::Failed(why))
        };
        let checking = async {
            tokio::join!(
                spot_checker.run(&latest, &spot_checks),
                journal::follow_layers(&*self.target)
            );
            pending::<()>().await;
        };
        let sending = async {
            let sent = tokio::select! {
                sent = Box::pin(self.workers.send(&plan, &interrupt, report)) => sent?,
                () = Box::pin(checking) => unreachable!("it waits for ever"),
            };
            (self.seen.load, self.seen.until_visible) = (sent.load, sent.until_visible);
            (self.due, self.stages, self.made_through) =
                (Some(sent.due), sent.stages, sent.made_through);
            let noise = sent.noise?;
            self.seen.noise = self.source.scenario().map(|_| noise);
            Ok(())
        };
        let (source, host, target) = (&self.source, self.host.as_mut(), &*self.target);
        let faults =
            FaultSchedule { source, host, target, plan: &plan, reached: latest.subscribe() };
        let sent = faults.beside(sending, &interrupt, &mut self.seen.faults).await;
        drop(status);
        self.seen.spot_checks = spot_checks.send_replace(SpotChecks::default());
        if sent.is_ok() {
            board.acked(until);
            (self.clock, self.rows_acked) =
                (until, self.rows_acked + self.seen.load.delivery.rows_acked);
        }
        let interrupt =
            if sent == Err(Error::Interrupted) { Interrupt::again() } else { interrupt };
        self.viewed = interrupt.guard(board.stop()).await?;
        self.seen.dashboard.clone_from(&self.viewed.record);
        sent
    }

    /// Returns the plan to send as fast as the rows go.
    pub(super) fn plan(&self, until: FleetTime) -> Plan {
        let batch_rows = self.source.settings().load.batch_rows.get();
        Plan { until, pace: None, batch_rows, timeout: self.settings.timeout }
    }

    /// Returns the limits that may stop the load.
    async fn prepare(&mut self, until: FleetTime) -> Result<LimitWatch> {
        let timeout = self.settings.timeout;
        if self.due.is_none() {
            self.prepare_equipment().await?;
            self.workers.join(&self.target, timeout).await?;
            if self.target.describe().pushes_results && !self.settings.agents.is_empty() {
                let here = self.checkers.insert(WorkerPool::connect(&[], timeout).await?);
                here.join(&self.target, timeout).await?;
            }
            self.workers.prepare(&self.source, timeout).await?;
        }
        self.finish_feed().await;
        if let Some(log) = self.feed.take().filter(|_| self.asks(Layer::Feed)) {
            self.subscription = Some(Subscription::start(&self.target, log, until, timeout).await?);
        }
        let mut limits = LimitWatch::default();
        if self.settings.fail_fast {
            limits = LimitWatch::new(&self.source, self.target.visibility().is_some()).await?;
        }
        self.seen.before_load = Snapshot::take(&*self.target, timeout).await?;
        Ok(limits)
    }

    /// Sets the device table, and follows the alerts if the pipeline has any.
    async fn prepare_equipment(&mut self) -> Result<()> {
        let (Some(scenario), timeout) = (self.source.scenario(), self.settings.timeout) else {
            return Ok(());
        };
        let Some(engine) = self.target.engine() else {
            if scenario.first_pipeline().failures.is_empty() || self.seen.scope.asks_nothing() {
                return Ok(());
            }
            return Err(Error::input("only dwellbench's engine can fail as a [[failure]] says"));
        };
        if !scenario.device_table.is_empty() {
            let table = scenario.whole_device_table();
            retrying(timeout, || engine.set_devices(&table)).await?;
        }
        // The stream of alerts cannot be resumed, and would not outlive a fault.
        let is_followed = self.coverage != Coverage::Sample && scenario.faults().is_empty();
        if is_followed && scenario.settings.pipeline.equipment.is_some() {
            self.alerts = Some(AlertSubscription::start(engine, timeout).await?);
        }
        Ok(())
    }
}
