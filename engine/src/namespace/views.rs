//! Reads that may be stale, and how far a namespace's rows are visible.

use std::sync::Arc;

use dwellbench_proto::{FleetTime, MaxAge, PipelineError, Span, View, pb};
use futures::stream::{self, StreamExt};

use super::Namespace;
use super::windows::Kind;
use crate::layers::window_edge;
use crate::shard::Shard;
use crate::shard::paging::Scope;
use crate::{Error, Pages};

impl Namespace {
    /// Closes the open batch and materializes, so that every acked row is through every layer.
    pub async fn flush(&self) -> Result<(), Error> {
        self.shards.flush();
        self.shards.ask_each(|_| ()).await.map(drop)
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
        let default = self.pipeline().materialization.unwrap_or_default().reads.0;
        let max_age = MaxAge(default.or_wire("max_age", request.max_age_us)?);
        let window = Span::UNLIMITED.or_wire("window", request.window_us)?;

        let (now, path) = self.shards.path(max_age);
        let now = at.or(now);
        let scope = Scope { fresh: path.fresh, ..self.scope(request.selection) };
        let pages = self.answer(scope, tile, now.unwrap_or(FleetTime::MIN), window)?;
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
        scope: Scope<'_>,
        tile: pb::Tile,
        now: FleetTime,
        window: Span,
    ) -> Result<Pages<pb::TilePage>, Error> {
        use pb::{Tile, TilePage};
        let settings = self.defaults();
        Ok(match tile {
            Tile::Current => {
                self.require(View::Current)?;
                scope.pages(Shard::current, |current| TilePage { current, ..Default::default() })
            }
            Tile::Levels => {
                self.require(View::Rollup)?;
                let edge = window_edge(now, settings.level_window);
                scope.pages(
                    move |shard, slot, rows| shard.levels(slot, edge, rows),
                    |levels| TilePage { levels, ..Default::default() },
                )
            }
            Tile::Changes => {
                self.require(View::Changes)?;
                let dwell = self.pipeline().dwells();
                scope.pages(
                    move |shard, slot, rows| shard.changes(slot, now, &dwell, window, rows),
                    |changes| TilePage { changes, ..Default::default() },
                )
            }
            Tile::Flapping => {
                self.require(View::Changes)?;
                let (window, above) = (settings.flapping_window, settings.flapping_above);
                scope.pages(
                    move |shard, slot, rows| shard.transitions(slot, now, window, above, rows),
                    |flapping| TilePage { flapping, ..Default::default() },
                )
            }
            Tile::Silent => {
                self.equipment()?;
                let ages = [settings.silent_after, settings.silent_until];
                scope.pages(
                    move |shard, slot, rows| shard.silent(slot, now, ages, rows),
                    |silent| TilePage { silent, ..Default::default() },
                )
            }
            Tile::Hopping | Tile::Sessions => {
                let kind = if tile == Tile::Hopping { Kind::Hopping } else { Kind::Sessions };
                let page = |windows| TilePage { windows, ..Default::default() };
                self.windows(scope, kind, pb::WindowSettings::default(), now, page)?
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
                shards.ask_each(|_| ()).await?;
                drop(shards);
                if let Some(clock) = through {
                    yield pb::VisibleThrough { clock_us: clock.0 };
                }
            }
        })
    }
}
