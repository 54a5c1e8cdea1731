//! Says where a pick is dear in something that no goal names.

use dwellbench_proto::Span;
use dwellbench_record::{Bounded, Figure, LookbackCost, StatusEstimate, Sweep};

use super::goal::{Flaw, Goal};
use crate::output::format::{count, counted, number, percent};

/// Fewer rows are not worth a sentence.
const LEAST_ROWS: u64 = 10;
/// A status is dear if this share of its changes is missed, or false.
const DEAR_SHARE: f64 = 0.15;

/// Returns the sentences for the pick of a scenario, which is in the focus of its `sweep`.
pub fn of_scenario(goals: &[Goal], sweep: &Sweep, has_one_dwell: bool) -> Vec<String> {
    let grid = &sweep.grids[0];
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "they are counts")]
    let costs = sweep.column(grid).filter(|cell| !cell.untested).map(|cell| {
        let [leaked_duplicates, lost_readings] = [Figure::LeakedDuplicates, Figure::LostReadings]
            .map(|figure| cell.fidelity.all.get(figure).unwrap_or(0.0) as u64);
        LookbackCost { lookback: cell.lookback, leaked_duplicates, lost_readings }
    });
    let mut sentences = of_lookback(goals, &costs.collect::<Vec<_>>(), sweep.focus_lookback);
    if has_one_dwell {
        let lines: Vec<_> = sweep.row(grid).flat_map(StatusEstimate::of_cell).collect();
        sentences.extend(of_dwell(goals, &lines, sweep.focus_dwell));
    }
    sentences
}

/// `costs` are in the order of their lookbacks.
pub fn of_lookback(goals: &[Goal], costs: &[LookbackCost], lookback: Span) -> Vec<String> {
    let Some(at) = costs.iter().position(|cost| cost.lookback == lookback) else {
        return Vec::new();
    };
    let (pick, is_unnamed) = (costs[at], |flaw| goals.iter().all(|goal| goal.flaw != flaw));
    let shorter = costs[..at].last().filter(|_| is_unnamed(Flaw::Lost));
    let lost = shorter.and_then(|shorter| {
        let caught = shorter.leaked_duplicates.saturating_sub(pick.leaked_duplicates);
        let further = pick.lost_readings.saturating_sub(shorter.lost_readings);
        (further >= LEAST_ROWS && further > caught).then(|| {
            format!(
                "No goal names lost readings: a lookback of {lookback} loses {} where {} loses {}, \
                 to catch {} more {}.",
                count(pick.lost_readings),
                shorter.lookback,
                count(shorter.lost_readings),
                count(caught),
                if caught == 1 { "copy" } else { "copies" },
            )
        })
    });
    let best = costs[at..].iter().min_by_key(|cost| cost.leaked_duplicates);
    let leaked = best.filter(|_| is_unnamed(Flaw::Leaked)).and_then(|best| {
        (pick.leaked_duplicates >= LEAST_ROWS.max(2 * best.leaked_duplicates)).then(|| {
            format!(
                "No goal names leaked duplicates: a lookback of {lookback} leaks {} where {} leaks \
                 {} and loses {}.",
                count(pick.leaked_duplicates),
                best.lookback,
                count(best.leaked_duplicates),
                counted(best.lost_readings, "reading"),
            )
        })
    });
    lost.into_iter().chain(leaked).collect()
}

/// `lines` are in the order of their dwells. Only the dearest status is named for each figure.
pub fn of_dwell(goals: &[Goal], lines: &[StatusEstimate], dwell: Span) -> Vec<String> {
    let dearest = |flaw: Flaw, share: fn(&StatusEstimate) -> Option<f64>| {
        let names = |goal: &Goal, status: &String| {
            (goal.flaw, goal.at_least) == (flaw, None)
                && goal.status.as_ref().is_none_or(|own| own == status)
        };
        let picked = lines.iter().filter(|line| line.min_dwell == dwell);
        let unnamed = picked.filter(|line| !goals.iter().any(|goal| names(goal, &line.status)));
        let shares = unnamed.filter_map(|line| Some((line, share(line)?)));
        let (line, _) =
            shares.filter(|(_, share)| *share >= DEAR_SHARE).max_by(|a, b| a.1.total_cmp(&b.1))?;
        Some((line, lines.iter().filter(|other| other.status == line.status)))
    };
    let miss_share =
        |line: &StatusEstimate| line.miss_rate.map(|it| it.estimate.unwrap_or(it.high));
    let missed = dearest(Flaw::Missed, miss_share).and_then(|(line, mut all)| {
        let shorter = all.rfind(|other| other.min_dwell < dwell)?;
        let stated = |line: &StatusEstimate| {
            let bound = if line.miss_rate?.estimate.is_some() { "" } else { "up to " };
            Some(format!("{bound}{}", percent(miss_share(line)?)))
        };
        Some(format!(
            "No goal limits the share of all {} changes that is missed: a dwell of {dwell} misses \
             {} where {} misses {}.",
            line.status,
            stated(line)?,
            shorter.min_dwell,
            stated(shorter)?,
        ))
    });
    let false_share = |line: &StatusEstimate| {
        let falses = line.false_per_device_day?;
        Some(falses.estimate.unwrap_or(falses.low) / line.reported_per_device_day?)
    };
    let falses = dearest(Flaw::False, false_share).and_then(|(line, mut all)| {
        let longer = all.find(|other| other.min_dwell > dwell)?;
        Some(format!(
            "No goal names false {} changes: per device-day, a dwell of {dwell} reports {} where {} \
             reports {}.",
            line.status,
            stated(line.false_per_device_day?),
            longer.min_dwell,
            stated(longer.false_per_device_day?),
        ))
    });
    missed.into_iter().chain(falses).collect()
}

fn stated(figure: Bounded) -> String {
    figure.estimate.map_or_else(|| format!("at least {}", number(figure.low)), number)
}
