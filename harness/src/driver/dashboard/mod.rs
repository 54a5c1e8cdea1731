//! A scenario's dashboard: start it beside a load, stop it, and get a histogram for each tile.
//!
//! It has a thread and a connection of its own, so that reading answers delays no batch or ack.

mod meter;
mod viewers;

use std::thread;
use std::time::Duration;

use dwellbench_checker::{Tally, TileAnswer, TileChecker};
use dwellbench_proto::FleetTime;
use dwellbench_record as record;
use dwellbench_target::EngineNamespace;
use rayon::prelude::*;
use tokio::sync::{Semaphore, oneshot, watch};

use super::Driver;
use crate::error::{Error, Result};
use crate::runtime;
use crate::scenario::Scenario;
use crate::source::LoadSource;
use viewers::Viewers;

/// A quarter of the calls that an engine takes at once, so that viewers never lock ingest out.
/// Further queries wait their turn, on the clock.
const MAX_CALLS: usize = 256;
/// A refresh is timed so often, unless that takes longer than this.
const MOST_REFRESHES: usize = 21;
const TIME_FOR_REFRESHES: Duration = Duration::from_secs(1);

/// Viewers at work. Dropping it stops them.
pub struct Dashboard {
    /// The viewers stop when this is dropped.
    acked: watch::Sender<Option<FleetTime>>,
    done: Option<oneshot::Receiver<Result<Viewed>>>,
}

/// What the viewers saw.
#[derive(Debug, Default)]
pub struct Viewed {
    /// None if the scenario has no dashboard, or the target cannot serve one.
    pub record: Option<record::Dashboard>,
    samples: Vec<TileAnswer>,
}

impl Dashboard {
    /// The first viewer is due at once. An answer that is checked is checked for `sampled` devices.
    pub fn start(
        source: &LoadSource,
        engine: Option<&EngineNamespace>,
        sampled: u32,
    ) -> Result<Self> {
        let (acked, heard) = watch::channel(None);
        let (Some(scenario), Some(settings), Some(engine)) =
            (source.scenario().cloned(), source.settings().dashboard.clone(), engine.cloned())
        else {
            return Ok(Self { acked, done: None });
        };
        let (devices, (hand_back, done)) = (source.devices(), oneshot::channel());
        let view = move || {
            let viewed = runtime::on_this_thread(async {
                let (scenario, settings, engine) = (&scenario, &settings, engine.reconnect()?);
                let calls = Semaphore::new(MAX_CALLS);
                let viewers = Viewers { scenario, settings, devices, sampled, engine, calls };
                Ok(viewers.view(heard).await)
            });
            hand_back.send(viewed).ok();
        };
        let thread = thread::Builder::new().name("dashboard".to_owned());
        thread.spawn(view).map_err(Error::inconclusive)?;
        Ok(Self { acked, done: Some(done) })
    }

    /// Every arrival up to this time has been acked. Answers are kept for the check only once this
    /// has been said, since they must not be staler than the settings allow.
    pub fn acked(&self, clock: FleetTime) {
        self.acked.send_replace(Some(clock));
    }

    /// No further query comes due. It waits for those under way, each until its timeout.
    pub async fn stop(self) -> Result<Viewed> {
        drop(self.acked);
        let Some(done) = self.done else { return Ok(Viewed::default()) };
        done.await.map_err(|_| Error::inconclusive("the dashboard stopped early"))?
    }
}

impl Driver {
    /// Returns the median time until one viewer has every tile, while nothing else is asked or sent.
    /// It is `None` without a dashboard, or if a tile is not answered.
    pub async fn time_refresh(&self) -> Result<Option<Duration>> {
        let (Some(scenario), Some(settings), Some(engine)) = (
            self.source.scenario(),
            &self.source.settings().dashboard,
            self.target.engine().cloned(),
        ) else {
            return Ok(None);
        };
        let (devices, calls) = (self.source.devices(), Semaphore::new(MAX_CALLS));
        let viewers = Viewers { scenario, settings, devices, sampled: 1, engine, calls };
        let timing = async {
            let mut times = Vec::new();
            while times.len() < MOST_REFRESHES
                && times.iter().sum::<Duration>() < TIME_FOR_REFRESHES
            {
                let Some(time) = viewers.time_refresh().await else { return Ok(None) };
                times.push(time);
            }
            times.sort();
            Ok(Some(times[times.len() / 2]))
        };
        self.interrupt.guard(timing).await
    }
}

impl Viewed {
    /// Has the checker judge the answers that were kept, on every core.
    pub async fn judge(self, scenario: &Scenario) -> Result<Option<record::Dashboard>> {
        let (Some(mut record), Some(settings)) = (self.record, &scenario.settings.dashboard) else {
            return Ok(None);
        };
        let (scenario, changes_window) = (scenario.failing(), settings.changes_window);
        let judge = move |_| {
            let Scenario { fleet, settings, device_table: table, .. } = &scenario;
            let checker =
                TileChecker { fleet, pipeline: &settings.pipeline, table, changes_window };
            for tile in &mut record.tiles {
                let own = self.samples.par_iter().filter(|answer| answer.tile.name() == tile.name);
                let tallies: Vec<_> = own.map(|answer| checker.check(answer)).collect();
                tile.check = Tally::of_all(tallies.into_iter());
            }
            Some(record)
        };
        runtime::blocking(judge).await
    }
}
