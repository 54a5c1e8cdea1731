//! The dashboard of a running engine. Each tile is one of the questions of `query`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use dwellbench_files::{ResultRow, csv_line, spreadsheet_text};
use dwellbench_proto::{FleetTime, Span, pb};
use dwellbench_report::status_colour;
use dwellbench_target::{EngineNamespace, TargetError, rows};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Site, exchange};
use crate::error::{Error, Result};
use crate::runtime;

/// Changes and alerts are those of this much time.
const RECENT: Span = Span::from_hours(1);
const MOST_ROWS: usize = 100;

pub struct Dashboard(pub EngineNamespace);

#[derive(Deserialize)]
struct Request {
    /// Only devices with this in their id are shown.
    search: String,
}

/// The first rows of an answer, with the cells that `query` prints, or why there is none.
#[derive(Default, Serialize)]
struct Tile {
    columns: Vec<&'static str>,
    rows: Vec<Vec<String>>,
    total: usize,
    refusal: Option<String>,
}

impl Site for Dashboard {
    const PAGE: &str = include_str!("../../pages/dashboard.html");

    fn answer(&self, question: &str, body: &[u8]) -> Option<Result<Value>> {
        let tiles = |request: Request| {
            runtime::on_this_thread(Box::pin(async { request.tiles(&self.0.reconnect()?).await }))
        };
        (question == "tiles").then(|| exchange(body, tiles))
    }
}

impl Request {
    async fn tiles(&self, engine: &EngineNamespace) -> Result<Value> {
        let reply = engine.engine().stats(engine.request()).await.map_err(TargetError::from)?;
        let now_us = reply.into_inner().now_us;
        let all = || Some(engine.selection(&[]));
        let after_us = now_us.map(|now| (FleetTime(now) - RECENT).0);

        let current = rows!(engine.engine(), current, engine.selection(&[])).await?;
        // A window begins with each device's first state, which is no change. So it begins earlier.
        let window_us = Some(Span::from_hours(24).micros());
        let request = pb::ChangesRequest { selection: all(), now_us, window_us, dwell: None };
        let mut changes = rows!(engine.engine(), changes, request).await?;
        changes.retain(|row| Some(row.changed_at_us) > after_us && !row.previous_status.is_empty());
        let request = pb::WindowRequest { selection: all(), now_us, window_us: None };
        let levels = rows!(engine.equipment(), levels, request).await;
        let request = pb::AlertsRequest { selection: all(), after_us };
        let alerts = rows!(engine.equipment(), alerts, request).await;
        let request = pb::FlappingRequest { selection: all(), now_us, ..Default::default() };
        let flapping = rows!(engine.equipment(), flapping, request).await;
        let request = pb::SilentRequest { selection: all(), now_us, ..Default::default() };
        let silent = rows!(engine.equipment(), silent, request).await;

        let mut counts = BTreeMap::<&str, u64>::new();
        for row in current.iter().filter(|row| self.finds(*row)) {
            *counts.entry(&row.status).or_default() += 1;
        }
        let named = changes.iter().flat_map(|row| [&row.status, &row.previous_status]);
        for status in named.filter(|status| !status.is_empty()) {
            counts.entry(status).or_default();
        }
        let status = |(status, devices): (&&str, &u64)| json!({ "status": status, "devices": devices, "colour": status_colour(status) });
        // The rarest states are those that need a look.
        let rarity = |row: &pb::CurrentState| counts.get(row.status.as_str()).copied();
        Ok(json!({
            "title": format!("{} on {}", engine.name, engine.peer),
            "now": now_us.map(FleetTime),
            "statuses": counts.iter().map(status).collect::<Vec<_>>(),
            "tiles": {
                "current": self.tile(Ok(&current), rarity)?,
                "changes": self.tile(Ok(&changes), |row| Reverse(row.changed_at_us))?,
                "levels": self.tile(levels.as_deref(), |row| Reverse(row.level))?,
                "alerts": self.tile(alerts.as_deref(), |row| Reverse(row.at_us))?,
                "flapping": self.tile(flapping.as_deref(), |row| Reverse(row.transitions))?,
                "silent": self.tile(silent.as_deref(), |row| row.last_seen_us)?,
            },
        }))
    }

    fn finds(&self, row: &impl ResultRow) -> bool {
        let wanted = self.search.trim().to_lowercase();
        wanted.is_empty() || row.device_id().to_lowercase().contains(&wanted)
    }

    fn tile<Row: ResultRow, Rank: Ord>(
        &self,
        answer: Result<&[Row], &TargetError>,
        rank: impl Fn(&Row) -> Rank,
    ) -> Result<Tile> {
        let mut found: Vec<_> = match answer {
            Ok(rows) => rows.iter().filter(|row| self.finds(*row)).collect(),
            Err(TargetError::Refused(why)) => {
                return Ok(Tile { refusal: Some(why.clone()), ..Tile::default() });
            }
            Err(lost) => return Err(lost.clone().into()),
        };
        found.sort_by_cached_key(|row| (rank(row), row.device_id()));
        let text: String = found.iter().take(MOST_ROWS).map(|row| csv_line(*row) + "\n").collect();
        let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
        let cells = |line: csv::StringRecord| line.iter().map(unguarded).collect();
        let rows = reader.records().map(|line| line.map(cells).map_err(Error::inconclusive));
        let columns = Row::HEADER.split(',').collect();
        Ok(Tile { columns, rows: rows.collect::<Result<_>>()?, total: found.len(), refusal: None })
    }
}

/// A page is no spreadsheet, so its text needs no apostrophe before it.
fn unguarded(cell: &str) -> String {
    cell.strip_prefix('\'').filter(|text| spreadsheet_text(text) == cell).unwrap_or(cell).to_owned()
}
