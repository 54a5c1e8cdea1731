//! Reads that may be stale, and how far a namespace's rows are visible.

use std::sync::Arc;

use dwellbench_proto::{FleetTime, MaxAge, PipelineError, Span, View, pb};
use futures::future::try_join_all;
use futures::stream::{self, StreamExt};
use prost::Message;

use super::Namespace;
use crate::layers::window_edge;
use crate::shard::pool::Shards;
use crate::shard::{Shard, Slot, paging};
use crate::{Error, Pages};

/// Waits until the shards have done all that is queued.
async fn caught_up(shards: &Shards) -> Result<(), Error> {
    try_join_all(shards.threads.iter().map(|thread| thread.ask(|_| ()))).await.map(drop)
}

/// One read of a tile, on the path that was chosen for it.
struct Reading<'a> {
    shards: &'a Shards,
    devices: Vec<String>,
    fresh: bool,
}

impl Reading<'_> {
    fn pages<Row: Message + 'static>(
        self,
        answer: impl Fn(&Shard, Slot, &mut Vec<Row>) + Send + Sync + 'static,
        page: fn(Vec<Row>) -> pb::TilePage,
    ) -> Pages<pb::TilePage> {
        paging::read(&self.shards.threads, self.devices, self.fresh, answer, page)
    }
}

impl Namespace {
    /// Closes the open batch and materializes, so that every acked row is through every layer.
    pub async fn flush(&self) -> Result<(), Error> {
        self.shards.flush();
        caught_up(&self.shards).await
    }

    /// Streams a tile's rows, and then a page that says which input rows they were made of. The
    /// answer is for the time `at`, or else for the least clock of the producers.
    pub(crate) fn tile(
        &self,
        request: pb::TileRequest,
        at: Option<FleetTime>,
    ) -> Result<Pages<pb::TilePage>, Error> {
        let unknown = PipelineError { key: "tile", problem: "is none that this engine knows" };
        let tile = pb::Tile::try_from(request.tile).map_err(|_| unknown)?;
        let default = self.pipeline().materialization.unwrap_or_default().reads.0.micros();
        let max_age = MaxAge(Span::from_wire("max_age", request.max_age_us.unwrap_or(default))?);
        let window = Span::from_wire("window", request.window_us.unwrap_or(i64::MAX))?;

        let (now, path) = self.shards.path(max_age);
        let now = at.or(now);
        let devices = request.selection.unwrap_or_default().devices;
        let reading = Reading { shards: &self.shards, devices, fresh: path.fresh };
        let pages = self.answer(reading, tile, now.unwrap_or(FleetTime::MIN), window)?;
        let shards = Arc::clone(&self.shards);
        let last = async move {
            let source = pb::ReadSource {
                now_us: now.map(|now| now.0),
                through_us: now.map(|now| path.through.map_or(now, |through| through.min(now)).0),
                greatest_clock_us: shards.producers.lock().greatest().map(|clock| clock.0),
                slow_path: path.slow,
            };
            Ok(pb::TilePage { source: Some(source), ..pb::TilePage::default() })
        };
        Ok(pages.chain(stream::once(last)).boxed())
    }

    fn answer(
        &self,
        reading: Reading<'_>,
        tile: pb::Tile,
        now: FleetTime,
        window: Span,
    ) -> Result<Pages<pb::TilePage>, Error> {
        use pb::{Tile, TilePage};
        let settings = self.defaults();
        Ok(match tile {
            Tile::Current => {
                self.require(View::Current)?;
                reading.pages(Shard::current, |current| TilePage { current, ..Default::default() })
            }
            Tile::Levels => {
                self.require(View::Rollup)?;
                let edge = window_edge(now, settings.level_window);
                reading.pages(
                    move |shard, slot, rows| shard.levels(slot, edge, rows),
                    |levels| TilePage { levels, ..Default::default() },
                )
            }
            Tile::Changes => {
                self.require(View::Changes)?;
                let dwell = self.pipeline().dwell();
                reading.pages(
                    move |shard, slot, rows| shard.changes(slot, now, &dwell, window, rows),
                    |changes| TilePage { changes, ..Default::default() },
                )
            }
            Tile::Flapping => {
                self.require(View::Changes)?;
                let (window, above) = (settings.flapping_window, settings.flapping_above);
                reading.pages(
                    move |shard, slot, rows| shard.transitions(slot, now, window, above, rows),
                    |flapping| TilePage { flapping, ..Default::default() },
                )
            }
            Tile::Silent => {
                self.equipment()?;
                let ages = [settings.silent_after, settings.silent_until];
                reading.pages(
                    move |shard, slot, rows| shard.silent(slot, now, ages, rows),
                    |silent| TilePage { silent, ..Default::default() },
                )
            }
        })
    }

    /// How far fresh reads see a producer's rows, now and whenever a batch has closed.
    pub(crate) fn visible(&self, producer: String) -> Pages<pb::VisibleThrough> {
        // The stream must not keep a dropped namespace's threads alive.
        let (shards, mut closes) = (Arc::downgrade(&self.shards), self.shards.closes.subscribe());
        closes.mark_changed();
        Box::pin(async_stream::try_stream! {
            loop {
                closes.changed().await.map_err(|_| Error::Stopped)?;
                let shards = shards.upgrade().ok_or(Error::Stopped)?;
                let through = shards.visible(&producer);
                caught_up(&shards).await?;
                drop(shards);
                if let Some(clock) = through {
                    yield pb::VisibleThrough { clock_us: clock.0 };
                }
            }
        })
    }
}
