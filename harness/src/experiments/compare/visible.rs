//! What the gate does for latency until visible, beyond what it does for any timing.

use dwellbench_record::{Percentiles, Run};
use dwellbench_report::figure::ack_means_visible;
use dwellbench_report::gate::{Check, CheckStatus, Kind};

/// Noise does not make the median row take so many times as long,
const STALL_FACTOR: f64 = 3.0;
/// unless that is less than this much longer: a few turns of a poll, or of a busy scheduler.
const STALL_LEAST_US: f64 = 100e3;
/// A load that lasts fewer medians than this may lie between two commits of the pipeline. Its
/// median then depends on when it began.
const LEAST_MEDIANS_IN_LOAD: f64 = 5.0;

/// Returns the percentiles of each repeat. A single run, or an older result, has only its own.
pub fn samples(run: &Run) -> Vec<Percentiles> {
    match run.until_visible.samples.as_slice() {
        [] => run.visible_us().into_iter().collect(),
        samples => samples.to_vec(),
    }
}

/// Decides a check of the median that has too few runs for an interval to tell, if every run of
/// the candidate is far slower than every run of the baseline.
pub fn fail_if_stalled(
    check: Check,
    [baseline, candidate]: [&Run; 2],
    baseline_us: &[f64],
    candidate_us: &[f64],
) -> Check {
    let slowest_before = baseline_us.iter().copied().fold(0.0, f64::max);
    let fastest_after = candidate_us.iter().copied().fold(f64::MAX, f64::min);
    let in_stages = (!baseline.stages.is_empty()).then_some(baseline.load.throughput.events_per_s);
    let (Some(rate), Some(lateness)) =
        (baseline.setup.events_per_s.or(in_stages), &candidate.load.latency.lateness)
    else {
        return check;
    };
    let load_us = baseline.load.delivery.rows_acked as f64 / rate * 1e6;
    // Time that the harness itself lost is not the pipeline's.
    let own = lateness.generator_late_us.percentiles;
    let pipelines_us = fastest_after - own.p99.or(own.max).unwrap_or(0.0);
    let bound_us = (slowest_before * STALL_FACTOR).max(slowest_before + STALL_LEAST_US);
    if pipelines_us < bound_us || load_us < slowest_before * LEAST_MEDIANS_IN_LOAD {
        return check;
    }
    let remark = format!("worse: over {STALL_FACTOR} times as long");
    Check { verdict: CheckStatus::Fail, repeats_needed: None, remark, ..check }
}

/// Returns the check that says so, if a side's latency until visible is unknown. With one side
/// measured it is inconclusive if `gates`: the other's ack must not pass for its pipeline.
pub fn unmeasured(sides: [&Run; 2], gates: bool) -> Option<Check> {
    let (remark, gates) = match sides.map(|run| run.visible_us().is_some()) {
        [true, true] => return None,
        [true, false] => ("measured in the baseline, but not in the candidate", gates),
        [false, true] => ("measured in the candidate, but not in the baseline", gates),
        _ if sides.iter().all(|run| ack_means_visible(&run.setup.target)) => return None,
        _ => ("not measured, so only the ack is compared", false),
    };
    let verdict = if gates { CheckStatus::Inconclusive } else { CheckStatus::Advisory };
    Some(Check::new(Kind::Run, "latency.visible_us", verdict, remark))
}
