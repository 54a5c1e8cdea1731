//! Sends one part of a load, with the feed, the dashboard and the faults beside it.

use dwellbench_checker::Layer;
use dwellbench_proto::FleetTime;
use dwellbench_target::retrying;

use super::dashboard::Dashboard;
use super::faults::FaultSchedule;
use super::verify::{AlertSubscription, Subscription};
use super::{Coverage, Driver, Snapshot};
use crate::error::{Error, Result};
use crate::output::{Progress, format};
use crate::workers::WorkerPool;
use crate::workers::load::{Plan, Reached, Speed};

/// Each answer of a tile is checked for so many devices, and the next answer for others.
const TILE_DEVICES: u32 = 64;
/// In a sample each device has a long history, which the check generates again.
const TILE_DEVICES_IN_SAMPLE: u32 = 2;

impl Driver {
    /// Sends the rows that arrive up to `until`. Without a speed they go as fast as they can. What
    /// was measured is in [`seen`](Self::seen) even after an error, but nothing more can be sent.
    pub async fn send(&mut self, until: FleetTime, speed: Option<Speed>) -> Result<()> {
        let (interrupt, timeout) = (self.interrupt.clone(), self.settings.timeout);
        interrupt.guard(Box::pin(self.prepare(until))).await?;
        let batch_rows = self.source.settings().load.batch_rows.get();
        let plan = Plan { until, speed, batch_rows, timeout };
        let is_sample = self.coverage == Coverage::Sample;
        // A fill builds up state for the trials, and viewers would only slow it.
        let engine = self.target.engine().filter(|_| !is_sample || speed.is_some());
        let sampled = if is_sample { TILE_DEVICES_IN_SAMPLE } else { TILE_DEVICES };
        let board = Dashboard::start(&self.source, engine, sampled)?;

        let from = self.clock;
        let fleet_us = |until: FleetTime| until.max(from).since(from).micros().unsigned_abs();
        let progress = Progress::new("sending ", fleet_us(until));
        let report = |Reached { clock, rows_acked, elapsed }| {
            let rate = format::rate(rows_acked as f64 / elapsed.as_secs_f64());
            progress.detail(format!("{} at {rate}", format::counted(rows_acked, "row")));
            progress.set(fleet_us(clock));
            // Of a sample, only each tile's last answer is checked.
            if !is_sample {
                board.acked(clock);
            }
        };
        let sending = async {
            let sent = Box::pin(self.workers.send(plan, &interrupt, report)).await?;
            (self.seen.load, self.due) = (sent.load, Some(sent.due));
            self.seen.until_visible = sent.until_visible;
            let noise = sent.noise?;
            self.seen.noise = self.source.scenario().map(|_| noise);
            Ok(())
        };
        let (source, host, target) = (&self.source, self.host.as_mut(), &*self.target);
        let faults = FaultSchedule { source, host, target, plan };
        let sent = faults.beside(sending, &interrupt, &mut self.seen.faults).await;
        if sent.is_ok() {
            board.acked(until);
            (self.clock, self.rows_acked) =
                (until, self.rows_acked + self.seen.load.delivery.rows_acked);
        }
        self.viewed = interrupt.guard(board.stop()).await?;
        self.seen.dashboard.clone_from(&self.viewed.record);
        sent
    }

    async fn prepare(&mut self, until: FleetTime) -> Result<()> {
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
        self.seen.before_load = Snapshot::take(&*self.target, timeout).await?;
        Ok(())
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
