//! Asks for the tiles on a schedule that no answer moves.

use std::ops::Range;
use std::time::Duration;

use dwellbench_checker::TileAnswer;
use dwellbench_proto::{FleetTime, pb};
use dwellbench_record as record;
use dwellbench_target::{EngineNamespace, TargetError, pages};
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use futures::{StreamExt, TryStreamExt};
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, timeout_at};

use super::Viewed;
use super::meter::{Ending, TileMeter};
use crate::scenario::{DashboardSettings, Scenario};
use crate::workers::load::until_due;

/// Of each tile, between half as many answers and this are checked, evenly spread over the load.
const MOST_SAMPLES: u64 = 8;

pub struct Viewers<'a> {
    pub scenario: &'a Scenario,
    pub settings: &'a DashboardSettings,
    pub devices: Range<u32>,
    /// Each answer that is checked is checked for so many devices, and the next for others.
    pub sampled: u32,
    pub engine: EngineNamespace,
    pub calls: Semaphore,
}

/// A query that is due.
#[derive(Clone, Copy)]
struct Query {
    /// Its tile's place in the settings.
    place: usize,
    /// How many refreshes, of any viewer, came before.
    turn: u64,
    due: Instant,
    /// If its answer is to be checked.
    sample: Option<Sample>,
}

#[derive(Clone, Copy)]
struct Sample {
    acked: FleetTime,
    /// It picks the devices.
    number: u32,
}

impl Viewers<'_> {
    /// Goes on until the sender of `acked` is dropped.
    pub async fn view(&self, mut acked: watch::Receiver<Option<FleetTime>>) -> Viewed {
        let DashboardSettings { viewers, refresh, tiles, .. } = self.settings;
        let mut meters: Vec<_> =
            tiles.iter().map(|tile| TileMeter::new(*tile, self.scenario.reads(*tile))).collect();
        // Viewers are spread evenly over the refresh, and each asks for all its tiles at once.
        let (origin, gap) = (Instant::now(), refresh.as_wall().div_f64(viewers.get() as f64));
        let (mut turn, mut stride, mut number, mut viewing) = (0_u64, 1, 0, true);
        let (mut queries, mut samples) = (FuturesUnordered::new(), Vec::new());
        while viewing || !queries.is_empty() {
            let due = origin + gap.mul_f64(turn as f64);
            tokio::select! {
                biased;
                Some((query, ending, answer)) = queries.next() => {
                    let Query { place, turn, due, .. } = query;
                    meters[place].add(due, ending);
                    samples.extend(Option::map(answer, |answer| (turn, answer)));
                }
                () = until_due(due), if viewing => {
                    if turn == stride * MOST_SAMPLES {
                        stride *= 2;
                        samples.retain(|(turn, _)| turn % stride == 0);
                    }
                    let clock = acked.borrow().filter(|_| turn % stride == 0);
                    let sample = clock.map(|acked| Sample { acked, number });
                    number += u32::from(sample.is_some());
                    queries.extend(self.refresh(turn, due, sample));
                    turn += 1;
                }
                changed = acked.changed(), if viewing => viewing = changed.is_ok(),
            }
        }
        let wall = origin.elapsed();
        let mut samples: Vec<_> = samples.into_iter().map(|(_, answer)| answer).collect();
        // However short the load was, each tile has an answer to check. This one is not timed.
        let last = acked.borrow().map(|acked| Sample { acked, number });
        queries.extend(last.iter().flat_map(|_| self.refresh(turn, Instant::now(), last)));
        while let Some((.., answer)) = queries.next().await {
            samples.extend(answer);
        }
        let tiles = meters.into_iter().map(|meter| meter.finish(wall)).collect();
        let record = record::Dashboard { viewers: viewers.get(), refresh: *refresh, tiles };
        Viewed { record: Some(record), samples }
    }

    /// Returns how long one viewer waits for every tile, if each is answered.
    pub async fn time_refresh(&self) -> Option<Duration> {
        let due = Instant::now();
        let endings = join_all(self.refresh(0, due, None)).await;
        let is_whole =
            endings.iter().all(|(_, ending, _)| matches!(ending, Ending::Answered { .. }));
        is_whole.then(|| due.elapsed())
    }

    fn refresh(
        &self,
        turn: u64,
        due: Instant,
        sample: Option<Sample>,
    ) -> impl Iterator<Item = impl Future<Output = (Query, Ending, Option<TileAnswer>)>> {
        let places = 0..self.settings.tiles.len();
        places.map(move |place| self.ask(Query { place, turn, due, sample }))
    }

    async fn ask(&self, query: Query) -> (Query, Ending, Option<TileAnswer>) {
        let deadline = query.due + self.settings.timeout.as_wall();
        let outcome = timeout_at(deadline, self.read(query)).await;
        // A thread that is busy can find an answer before it notices that the time is up.
        let at = Instant::now();
        match outcome.ok().filter(|_| at <= deadline) {
            Some(Ok((rows, source, answer))) => {
                (query, Ending::Answered { at, rows, source }, answer)
            }
            Some(Err(failure)) => (query, Ending::Failed(failure), None),
            None => (query, Ending::TimedOut, None),
        }
    }

    async fn read(
        &self,
        query: Query,
    ) -> Result<(u64, pb::ReadSource, Option<TileAnswer>), TargetError> {
        let _call = self.calls.acquire().await;
        let tile = self.settings.tiles[query.place];
        let reads = self.scenario.reads(tile);
        let request = pb::TileRequest {
            selection: Some(self.engine.selection(&[])),
            tile: tile.into(),
            max_age_us: Some(reads.0.micros()),
            window_us: Some(self.settings.changes_window.micros()),
        };
        let mut pages = pages!(self.engine.views(), read, request);
        let (mut rows, mut kept) = (0, pb::TilePage::default());
        let is_kept = |id: &str| query.sample.is_some_and(|sample| self.is_kept(id, sample));
        while let Some(page) = pages.try_next().await? {
            macro_rules! take {
                ($($tile:ident),*) => {$(
                    rows += page.$tile.len() as u64;
                    kept.$tile.extend(page.$tile.into_iter().filter(|row| is_kept(&row.device_id)));
                )*};
            }
            take!(current, levels, changes, flapping, silent, windows);
            kept.source = page.source;
        }
        let source = kept.source.ok_or(TargetError::Lost("its answer broke off".to_owned()))?;
        let answer = query.sample.map(|sample| {
            let devices = self.devices.clone().filter(|index| self.is_sampled(*index, sample));
            TileAnswer { tile, reads, acked: sample.acked, devices: devices.collect(), page: kept }
        });
        Ok((rows, source, answer))
    }

    /// A row of a device that was never sent is kept too, to be found extra.
    fn is_kept(&self, id: &str, sample: Sample) -> bool {
        let index = self.scenario.fleet.index_of(id).filter(|index| self.devices.contains(index));
        index.is_none_or(|index| self.is_sampled(index, sample))
    }

    fn is_sampled(&self, index: u32, Sample { number, .. }: Sample) -> bool {
        let step = (self.devices.end - self.devices.start).div_ceil(self.sampled);
        index % step == number % step
    }
}
