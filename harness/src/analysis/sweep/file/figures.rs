//! Turns the counts of many accounts, or of the one truth, into figures with their ranges.

use dwellbench_record::Bounded;

use super::counts::{Aim, Counts, Parts, SECONDS_PER_DAY, events_per_unit};

/// A status has these figures, in this order: changes reported, false changes and missed changes
/// per device-day; the miss rate; that of long episodes; the error in its time.
pub const OF_STATUS: usize = 6;
/// A goal has its figure in the whole file, in the part that chooses and in the part that
/// confirms. The last is the number of events that one unit of it stands for in the whole file.
pub const OF_GOAL: usize = 4;

/// The figures of one dwell. A figure is `None` if there is nothing to judge.
#[derive(Clone, Debug)]
pub struct Figures {
    pub by_status: Vec<[Option<Bounded>; OF_STATUS]>,
    pub by_goal: Vec<[Option<Bounded>; OF_GOAL]>,
}

/// Returns every figure of one dwell under one account. One that has no base is not finite.
pub fn values(parts: &Parts, aims: &[Aim<'_>]) -> Vec<f64> {
    let whole = Counts::whole(parts);
    // The last digits of a sum depend on the order in which threads finish.
    let (mut values, days) = (Vec::new(), whole.judged_s.round() / SECONDS_PER_DAY);
    for sums in &whole.by_status {
        values.extend([
            sums.reported / days,
            sums.false_changes / days,
            sums.missed / days,
            sums.missed / (sums.missed + sums.found),
            sums.long_missed / sums.long,
            sums.shown_less_true / whole.judged_s,
        ]);
    }
    for (at, aim) in aims.iter().enumerate() {
        let [all, first, second] = [&whole, &parts[0], &parts[1]].map(|counts| {
            let (events, base) = counts.fraction(at, *aim);
            (events, events_per_unit(aim.0, base, counts.judged_s, whole.judged_s))
        });
        values.extend([all.0 / all.1, first.0 / first.1, second.0 / second.1, all.1]);
    }
    values
}

impl Figures {
    /// Each account has its [`values`]. Those of a sample give the central 95%, and others their
    /// whole range.
    pub fn of(accounts: &[&Vec<f64>], statuses: usize, is_sampled: bool) -> Self {
        let bounded = |at: usize| {
            let own = accounts.iter().map(|values| values[at]);
            let mut own: Vec<_> = own.filter(|value| value.is_finite()).collect();
            own.sort_unstable_by(f64::total_cmp);
            let (last, cut) =
                (own.len().checked_sub(1)?, if is_sampled { own.len() / 40 } else { 0 });
            Some(Bounded::new(own[cut], Some(own[last / 2]), own[last - cut]))
        };
        let all: Vec<_> = (0..accounts[0].len()).map(bounded).collect();
        let (by_status, by_goal) = all.split_at(statuses * OF_STATUS);
        Self {
            by_status: by_status.as_chunks().0.to_vec(),
            by_goal: by_goal.as_chunks().0.to_vec(),
        }
    }
}
