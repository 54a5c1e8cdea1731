//! Hopping and session windows over the bins of one sensor.

use dwellbench_proto::{FleetTime, Span};

use super::BinStats;

/// The values of the bins that start from `start` on, and before `end`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    pub start: FleetTime,
    pub end: FleetTime,
    pub stats: BinStats,
}

/// Returns the windows of `size` that start at a multiple of `hop` and hold any of these bins.
///
/// A least value cannot be taken out of a sum again. So the earlier bins of a window are summed
/// backwards once, and serve each window until it has left them behind.
pub(crate) fn hopping(bins: &[(FleetTime, BinStats)], size: Span, hop: Span) -> Vec<Window> {
    let (size, hop) = (i128::from(size.micros()), i128::from(hop.micros()));
    let start_of = |place: usize| i128::from(bins[place].0.0);
    // A window holds the bins `first..end`. `earlier` has the sums up to a place between the two,
    // the last of them from `first`, and `later` the sum from that place on.
    let (mut first, mut end, mut start) = (0, 0, i128::MIN);
    let (mut earlier, mut later) = (Vec::<BinStats>::new(), BinStats::default());
    let mut windows = Vec::new();
    while first < bins.len() {
        start = start.max(((start_of(first) - size).div_euclid(hop) + 1) * hop);
        if start_of(first) < start {
            first += 1;
            end = end.max(first);
            earlier.pop();
            continue;
        }
        while end < bins.len() && start_of(end) < start + size {
            later.merge(&bins[end].1);
            end += 1;
        }
        if earlier.is_empty() {
            later = BinStats::default();
            earlier.extend(bins[first..end].iter().rev().scan(later, |sum, (_, bin)| {
                sum.merge(bin);
                Some(*sum)
            }));
        }
        let stats = earlier.last().into_iter().chain([&later]).sum();
        windows.push(Window { start: saturated(start), end: saturated(start + size), stats });
        start += hop;
    }
    windows
}

/// Returns the longest series of these bins in which each starts at most `gap` after the last.
pub(crate) fn sessions(bins: &[(FleetTime, BinStats)], width: Span, gap: Span) -> Vec<Window> {
    let session = |bins: &[(FleetTime, BinStats)]| Window {
        start: bins[0].0,
        end: bins[bins.len() - 1].0 + width,
        stats: bins.iter().map(|(_, bin)| bin).sum(),
    };
    bins.chunk_by(|a, b| b.0.since(a.0 + width) <= gap).map(session).collect()
}

fn saturated(micros: i128) -> FleetTime {
    FleetTime(micros.try_into().unwrap_or(if micros < 0 { i64::MIN } else { i64::MAX }))
}
