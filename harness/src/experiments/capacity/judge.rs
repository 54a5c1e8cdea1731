//! Whether a trial passed, and if not, what gave way.

use std::time::Duration;

use dwellbench_record::{Distribution, GaveWay, Load, Point, Tile, Trial};

use super::search::Step;
use crate::output::format;

/// A target that is overloaded by 1% gains this much backlog in each second.
const TOLERATED_GROWTH: f64 = 0.01;
/// Less than this is a few steps of the timer, however short the trial.
const TOLERATED_GAIN_S: f64 = 0.005;

/// What a trial must stay within.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub p99: Duration,
    pub node_bytes: Option<u64>,
}

/// What a trial showed.
#[derive(Debug, Default)]
pub struct Seen {
    pub load: Load,
    /// The dashboard's tiles, if the scenario has one and the target serves it.
    pub tiles: Vec<Tile>,
    pub resident_bytes: Option<u64>,
    /// The first thing that went wrong, a wrong answer included.
    pub error: Option<String>,
}

pub fn judge(step: Step, length: Duration, seen: &Seen, limits: Limits) -> Trial {
    let Load { delivery, throughput, series, .. } = &seen.load;
    let through = until_visible(&seen.load);
    let mut trial = Trial {
        events_per_s: step.rate,
        length_s: length.as_secs_f64(),
        long: step.long,
        rows_acked: delivery.rows_acked,
        achieved_per_s: throughput.events_per_s,
        p50_us: through.percentiles.p50,
        p99_us: p99_us(through),
        dashboard_p99_us: slowest_tile(seen).map(|(_, p99_us)| p99_us),
        backlog_growth: backlog_growth(series, length.as_secs_f64()),
        resident_bytes: seen.resident_bytes,
        ..Trial::default()
    };
    (trial.gave_way, trial.reason) = weakest(&trial, seen, limits).unzip();
    trial
}

fn until_visible(load: &Load) -> &Distribution {
    load.latency.visible_us.as_ref().unwrap_or(&load.latency.ack_us)
}

/// With too few samples for a p99, the slowest stands in, which errs on the safe side.
pub fn p99_us(times: &Distribution) -> Option<f64> {
    times.percentiles.p99.or(times.percentiles.max)
}

/// A cause comes before its symptoms: a growing backlog spoils the latency too.
fn weakest(trial: &Trial, seen: &Seen, limits: Limits) -> Option<(GaveWay, String)> {
    if let Some(error) = &seen.error {
        return Some((GaveWay::Errors, error.clone()));
    }
    if let cuts @ 1.. = seen.load.delivery.connections_lost {
        let times = format::counted(cuts, "time");
        return Some((GaveWay::Errors, format!("the connection was lost {times}")));
    }
    if let Some((took, has)) = seen.resident_bytes.zip(limits.node_bytes).filter(|(a, b)| a > b) {
        let [took, has] = [took, has].map(format::bytes);
        return Some((GaveWay::Memory, format!("the target took {took}, and a node has {has}")));
    }
    let Some(p99_us) = trial.p99_us else {
        return Some((GaveWay::Generator, "the fleet sent no row".to_owned()));
    };
    let too_slow = |p99_us: f64| p99_us > limits.p99.as_secs_f64() * 1e6;
    let gain_s = trial.backlog_growth * trial.length_s / 2.0;
    let grows = trial.backlog_growth > TOLERATED_GROWTH && gain_s > TOLERATED_GAIN_S;
    if let Some(late_us) = generators_lateness_us(&seen.load).filter(|_| grows || too_slow(p99_us))
    {
        let late = format::micros(late_us);
        return Some((GaveWay::Generator, format!("the harness sent rows {late} late")));
    }
    if grows {
        let gain = format::micros(trial.backlog_growth * 1e6);
        return Some((GaveWay::Backlog, format!("the backlog grew by {gain} each second")));
    }
    if too_slow(p99_us) {
        return Some((GaveWay::Latency, format!("p99 was {}", format::micros(p99_us))));
    }
    if let Some(tile) = seen.tiles.iter().find(|tile| tile.timeouts + tile.unanswered > 0) {
        let why = tile.first_failure.as_deref().unwrap_or("it timed out");
        return Some((GaveWay::Latency, format!("the tile {} got no answer: {why}", tile.name)));
    }
    let (tile, p99_us) = slowest_tile(seen).filter(|(_, p99_us)| too_slow(*p99_us))?;
    Some((GaveWay::Latency, format!("p99 of the tile {tile} was {}", format::micros(p99_us))))
}

/// Returns its name and its p99.
fn slowest_tile(seen: &Seen) -> Option<(&str, f64)> {
    let timed = seen.tiles.iter().filter_map(|tile| Some((&*tile.name, p99_us(&tile.latency_us)?)));
    timed.max_by(|a, b| a.1.total_cmp(&b.1))
}

/// Returns its p99, if it is the larger part of the latency.
fn generators_lateness_us(load: &Load) -> Option<f64> {
    let late_us = p99_us(&load.latency.lateness.as_ref()?.generator_late_us)?;
    (2.0 * late_us > p99_us(until_visible(load))?).then_some(late_us)
}

/// Compares the least backlog of the last quarter with that of the second. The first is left for
/// the target to get going, and the least is blind to a pause that was made up for and to the
/// saw-tooth of micro-batches.
fn backlog_growth(series: &[Point], length_s: f64) -> f64 {
    let least = |quarter: f64| {
        let within = (quarter - 1.0) * length_s / 4.0..quarter * length_s / 4.0;
        let points = series.iter().filter(|point| within.contains(&point.until_s));
        points.map(|point| point.backlog_s).reduce(f64::min)
    };
    least(2.0).zip(least(4.0)).map_or(0.0, |(early, late)| (late - early) / (length_s / 2.0))
}

#[cfg(test)]
mod tests {
    use dwellbench_proto::histogram;
    use dwellbench_record::Lateness;

    use super::*;

    const LIMITS: Limits = Limits { p99: Duration::from_millis(100), node_bytes: Some(1000) };

    fn millis(millis: u64) -> Distribution {
        let mut times = histogram::new();
        histogram::record(&mut times, millis * 1_000_000, 1000);
        times.into()
    }

    /// Four seconds with this p99, and this backlog at each moment.
    fn seen(p99_ms: u64, backlog_s: fn(f64) -> f64) -> Seen {
        let point = |until_s| Point { until_s, backlog_s: backlog_s(until_s), ..Point::default() };
        let mut seen = Seen::default();
        seen.load.series = (1..=200).map(|nth| point(f64::from(nth) / 50.0)).collect();
        seen.load.latency.ack_us = millis(p99_ms);
        seen
    }

    fn gave_way(seen: &Seen) -> Option<GaveWay> {
        judge(Step { rate: 1.0, long: false }, Duration::from_secs(4), seen, LIMITS).gave_way
    }

    #[test]
    fn a_trial_fails_on_a_lasting_growth_of_the_backlog_or_else_on_slow_rows() {
        // The backlog grows slowly, while the latency is still good.
        assert_eq!(gave_way(&seen(80, |at| 0.02 * at)), Some(GaveWay::Backlog));
        assert_eq!(gave_way(&seen(120, |_| 0.1)), Some(GaveWay::Latency));
    }

    #[test]
    fn a_slow_start_a_saw_tooth_and_a_late_pause_are_no_growth() {
        assert_eq!(gave_way(&seen(80, |at| at.min(0.5))), None);
        assert_eq!(gave_way(&seen(80, |at| at % 0.4)), None);
        assert_eq!(gave_way(&seen(80, |at| (at - 3.9).max(0.0))), None);
    }

    #[test]
    fn the_generator_is_blamed_only_for_the_larger_part_of_the_lateness() {
        for (late_ms, blamed) in [(350, GaveWay::Generator), (50, GaveWay::Backlog)] {
            let mut seen = seen(400, |at| 0.1 * at);
            let (held_back_us, generator_late_us) = (millis(400 - late_ms), millis(late_ms));
            seen.load.latency.lateness = Some(Lateness { held_back_us, generator_late_us });
            assert_eq!(gave_way(&seen), Some(blamed));
        }
    }

    #[test]
    fn a_quick_trial_still_fails_on_errors_or_memory() {
        let quick = || seen(1, |_| 0.0);
        let (error, resident_bytes) = (Some("no".into()), Some(1001));
        assert_eq!(gave_way(&Seen { error, ..quick() }), Some(GaveWay::Errors));
        assert_eq!(gave_way(&Seen { resident_bytes, ..quick() }), Some(GaveWay::Memory));
    }
}
