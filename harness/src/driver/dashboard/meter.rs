//! Counts and times one tile's queries. It is told the time, and reads no clock.

use std::time::Duration;

use dwellbench_proto::histogram::{self, Histogram};
use dwellbench_proto::{FleetTime, MaxAge, pb};
use dwellbench_record::{Throughput, Tile};
use dwellbench_target::TargetError;
use tokio::time::Instant;

use crate::workers::load::nanos;

/// What became of a query.
pub enum Ending {
    Answered { at: Instant, rows: u64, source: pb::ReadSource },
    TimedOut,
    Failed(TargetError),
}

pub struct TileMeter {
    counts: Tile,
    latencies: Histogram,
    staleness: Histogram,
}

impl TileMeter {
    pub fn new(tile: pb::Tile, reads: MaxAge) -> Self {
        let counts = Tile { name: tile.name().to_owned(), reads, ..Tile::default() };
        Self { counts, latencies: histogram::new(), staleness: histogram::new() }
    }

    pub fn add(&mut self, due: Instant, ending: Ending) {
        self.counts.asked += 1;
        match ending {
            Ending::Answered { at, rows, source } => {
                self.counts.rows += rows;
                self.counts.slow_path += u64::from(source.slow_path);
                histogram::record(&mut self.latencies, nanos(at - due), 1);
                let behind = FleetTime(source.now_us()).since(FleetTime(source.through_us()));
                histogram::record(&mut self.staleness, nanos(behind.as_wall()), 1);
            }
            Ending::TimedOut => self.counts.timeouts += 1,
            Ending::Failed(failure) => {
                self.counts.unanswered += 1;
                self.counts.first_failure.get_or_insert_with(|| failure.to_string());
            }
        }
    }

    pub fn finish(self, wall: Duration) -> Tile {
        Tile {
            queries_per_s: Throughput::new(self.latencies.len(), wall).events_per_s,
            latency_us: self.latencies.into(),
            staleness_us: self.staleness.into(),
            ..self.counts
        }
    }
}
