//! The `[dashboard]` table: queries that run beside the load.

use std::collections::BTreeMap;

use dwellbench_proto::pb::Tile;
use dwellbench_proto::{MaxAge, Span, View};
use dwellbench_simulator::SettingError;
use serde::{Deserialize, Serialize};

use super::policies::{key, refuse};
use super::{Count, Scenario};

/// With the longest timeout, this bounds the queries that can be waiting.
const MAX_QUERIES_PER_S: f64 = 10_000.0;
const MAX_TIMEOUT: Span = Span::from_mins(1);
const MAX_REFRESH: Span = Span::from_hours(24);

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DashboardSettings {
    /// How many people have the dashboard open.
    pub viewers: Count<1_000_000>,
    /// Wall time, since viewers do not get faster with the fleet.
    pub refresh: Span,
    /// Wall time, from when a query is due.
    pub timeout: Span,
    /// The queries that each refresh makes.
    pub tiles: Vec<Tile>,
    /// How far the tile `changes` looks back.
    pub changes_window: Span,
    /// For tiles that read otherwise than the pipeline says.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    reads: BTreeMap<Tile, MaxAge>,
}

impl Default for DashboardSettings {
    fn default() -> Self {
        Self {
            viewers: 10.try_into().expect("it is in range"),
            refresh: Span::from_secs(5),
            timeout: Span::from_secs(10),
            tiles: vec![Tile::Current, Tile::Levels, Tile::Changes, Tile::Flapping],
            changes_window: Span::from_hours(1),
            reads: BTreeMap::new(),
        }
    }
}

impl Scenario {
    /// How stale a view a tile accepts.
    pub fn reads(&self, tile: Tile) -> MaxAge {
        let own = self.settings.dashboard.as_ref().and_then(|board| board.reads.get(&tile));
        own.copied().unwrap_or(self.settings.pipeline.materialization.unwrap_or_default().reads)
    }

    pub(super) fn validate_dashboard(&self) -> Result<(), SettingError> {
        let Some(board) = &self.settings.dashboard else { return Ok(()) };
        let (pipeline, tiles) = (&self.settings.pipeline, &board.tiles);
        let per_s = (board.viewers.get() * tiles.len()) as f64 / board.refresh.as_secs_f64();
        let is_absent = |tile: &Tile| {
            let view = match tile {
                Tile::Current => View::Current,
                Tile::Levels | Tile::Hopping | Tile::Sessions => View::Rollup,
                _ => return false,
            };
            self.settings.replay.backfill.contains(&view)
        };
        let faults = [
            (tiles.is_empty(), "tiles", "needs a tile, such as \"current\""),
            (
                (1..tiles.len()).any(|place| tiles[..place].contains(&tiles[place])),
                "tiles",
                "names a tile twice; for more queries, raise viewers",
            ),
            (
                tiles.contains(&Tile::Silent) && pipeline.equipment.is_none(),
                "tiles",
                "can have \"silent\" only if the pipeline watches equipment; add the table \
                 [pipeline.equipment]",
            ),
            (
                tiles.iter().any(|tile| matches!(tile, Tile::Hopping | Tile::Sessions))
                    && pipeline.windows.is_none(),
                "tiles",
                "can have windows only if the pipeline has them; add the table [pipeline.windows]",
            ),
            (
                tiles.iter().any(is_absent),
                "tiles",
                "cannot read a view that is backfilled only after the load",
            ),
            (
                per_s > MAX_QUERIES_PER_S,
                "refresh",
                "is too short: viewers times tiles over refresh must be at most 10,000 a second",
            ),
            (board.refresh > MAX_REFRESH, "refresh", "must be at most 1d"),
            (
                board.timeout == Span::ZERO || board.timeout > MAX_TIMEOUT,
                "timeout",
                "must be longer than 0, and at most 1m",
            ),
            (
                board.reads.keys().any(|tile| !tiles.contains(tile)),
                "reads",
                "names a tile that is not among tiles",
            ),
            (
                pipeline.materialization.is_none()
                    && board.reads.values().any(|reads| *reads != MaxAge::FRESH),
                "reads",
                "can be other than \"fresh\" only with the table [pipeline.materialization]",
            ),
        ];
        match faults.into_iter().find(|(holds, ..)| *holds) {
            Some((_, name, message)) => refuse(vec![key("dashboard"), key(name)], message),
            None => Ok(()),
        }
    }
}
