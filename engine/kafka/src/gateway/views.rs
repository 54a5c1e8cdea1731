//! The gRPC methods that a dashboard uses.

use std::future::ready;
use std::sync::Arc;

use dwellbench_engine::Embedded;
use dwellbench_engine::methods::Replies;
use dwellbench_engine::queries::Query;
use dwellbench_proto::{FleetTime, pb};
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tonic::service::Routes;

use super::equipment::ALERT_LOG;
use super::{Gateway, Result, merge};

/// Only a gateway calls this method, and only on a partition.
const TILE_AT: &str = "Partition/TileAt";

/// Asks for a tile at a given time, or else at the partition's own.
#[derive(Clone, prost::Message)]
struct TileAt {
    #[prost(message, required, tag = "1")]
    request: pb::TileRequest,
    #[prost(int64, optional, tag = "2")]
    now_us: Option<i64>,
}

/// Returns the methods that one partition answers. They only read, since a change that is not in
/// the topic would be lost in a rebuild.
pub fn partition_routes(engine: &Embedded, partition: i32) -> Routes {
    let tile_at = |engine: Embedded, TileAt { request, now_us }| {
        ready(engine.tile(request, now_us.map(FleetTime)).map_err(Into::into))
    };
    let alert_log = move |engine: Embedded, request| async move {
        Ok(engine.alert_log(request, partition).await?)
    };
    let methods = engine.read_methods().streaming(TILE_AT, tile_at).streaming(ALERT_LOG, alert_log);
    methods.or_else("a partition takes changes only from its topic")
}

impl Gateway {
    /// The partitions' clocks differ while rows arrive, and an answer must be for one time. So this
    /// first asks for a tile without rows to learn the least clock, and then for the tile at that.
    pub(super) async fn tile(self, request: pb::TileRequest) -> Result<Replies<pb::TilePage>> {
        let namespace = request.namespace().to_owned();
        let partitions = self.fan_out.locate(&namespace).await?;
        // No tile has a row for the empty device id.
        let selection = Some(pb::Selection { namespace, devices: vec![String::new()] });
        let empty = TileAt { request: pb::TileRequest { selection, ..request }, now_us: None };
        let clocks = partitions.unary::<pb::TilePage>(TILE_AT, &empty).await?;
        let least = clocks.iter().filter_map(|part| part.reply.source?.now_us).min();
        // Where no producer announces a clock, the time is that of the wall clock.
        let now_us = least.or(Some(FleetTime::wall_clock().0));
        let parts = partitions.stream(TILE_AT, &TileAt { request, now_us }).await?;
        Ok(with_one_source(merge::by_device(parts)))
    }

    pub(super) async fn visible(
        self,
        request: pb::VisibleRequest,
    ) -> Result<Replies<pb::VisibleThrough>> {
        let parts = self.ask::<pb::VisibleThrough>("Views/Visible", &request).await?;
        let mut told = None;
        let clocks = merge::with_least_clock(parts, |through| Some(through.clock_us))?;
        let moves = clocks.try_filter_map(move |(_, least)| {
            let moved = least.filter(|_| std::mem::replace(&mut told, least) != least);
            ready(Ok(moved.map(|clock_us| pb::VisibleThrough { clock_us })))
        });
        Ok(moves.boxed())
    }
}

/// Takes out the last page of each partition, and ends with one whose source holds for them all.
fn with_one_source(pages: Replies<pb::TilePage>) -> Replies<pb::TilePage> {
    let sources = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&sources);
    let rows = pages.try_filter(move |page| {
        seen.lock().extend(page.source);
        ready(page.source.is_none())
    });
    let last = async move {
        let source = sources.lock().drain(..).reduce(|a: pb::ReadSource, b| pb::ReadSource {
            now_us: a.now_us.min(b.now_us),
            through_us: a.through_us.min(b.through_us),
            greatest_clock_us: a.greatest_clock_us.max(b.greatest_clock_us),
            slow_path: a.slow_path || b.slow_path,
        });
        Ok(pb::TilePage { source, ..Default::default() })
    };
    rows.chain(stream::once(last)).boxed()
}
