//! Hopping and session windows, from the bins of the rollup.

use std::collections::BTreeMap;

use dwellbench_proto::{FleetTime, Windows, pb};

use super::equipment::{is_within, weighted_mean};
use super::{Bin, Watched, elapsed, length};

impl Watched<'_> {
    /// The hopping windows that start within `windows.window`, by sensor and then by time.
    pub fn hopping(&self, Windows { size, hop, window, .. }: Windows) -> Vec<pb::WindowStats> {
        let (size, hop) = (length(size), length(hop));
        let mut windows = BTreeMap::<_, Vec<_>>::new();
        for bin in self.model.rollup() {
            let at = i128::from(bin.start.0);
            let starts = (0..).map(|back| (at.div_euclid(hop) - back) * hop);
            for start in starts.take_while(|start| at < start + size) {
                if is_within(time(start), self.now, window) {
                    windows.entry((bin.sensor, start)).or_default().push(bin);
                }
            }
        }
        let rows = windows.into_iter();
        rows.map(|((_, start), bins)| self.window(time(start), time(start + size), &bins)).collect()
    }

    /// The sessions of the bins that start within `windows.window`, in the same order.
    pub fn sessions(&self, Windows { gap, window, .. }: Windows) -> Vec<pb::WindowStats> {
        let (mut bins, end) = (self.model.rollup(), |bin: &Bin<'_>| bin.start + self.model.bin());
        bins.retain(|bin| is_within(bin.start, self.now, window));
        let sessions =
            bins.chunk_by(|a, b| a.sensor == b.sensor && elapsed(end(a), b.start) <= length(gap));
        sessions.map(|bins| self.window(bins[0].start, end(&bins[bins.len() - 1]), bins)).collect()
    }

    fn window(&self, start: FleetTime, end: FleetTime, bins: &[Bin<'_>]) -> pb::WindowStats {
        let (count, mean) = weighted_mean(bins);
        pb::WindowStats {
            device_id: self.id.to_owned(),
            sensor: bins[0].sensor.to_owned(),
            start_us: start.0,
            end_us: end.0,
            count,
            mean,
            min: bins.iter().map(|bin| bin.min).fold(f64::INFINITY, f64::min),
            max: bins.iter().map(|bin| bin.max).fold(f64::NEG_INFINITY, f64::max),
        }
    }
}

fn time(micros: i128) -> FleetTime {
    FleetTime(micros.clamp(i64::MIN.into(), i64::MAX.into()).try_into().unwrap_or_default())
}
