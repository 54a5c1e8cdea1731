//! What a fit assumed, and what the file could not tell it.

use dwellbench_proto::Span;

use super::write_behaviour::MOST_PATTERNS;
use super::{Assumption, Estimate};
use crate::output::format;

/// Fewer episodes than this give lengths that may be off by half.
const FEW_EPISODES: f64 = 10.0;
const STATES_NAMED: usize = 6;

pub(super) fn of(estimate: &Estimate<'_>, assumption: &Assumption<'_>) -> Vec<String> {
    let caveats = [
        Some(line(assumption)),
        polling(estimate),
        Some(timing(estimate)),
        ids(estimate),
        thin_states(estimate),
        cut_states(estimate),
        cut_flaps(estimate),
        Some(
            "No file shows what never arrived, so there is no loss, and buffers have their \
             defaults. Clock drift, and how values ramp, are not fitted."
                .to_owned(),
        ),
    ];
    caveats.into_iter().flatten().collect()
}

fn seconds(seconds: f64) -> String {
    format::fleet(Span::from_secs_f64(seconds))
}

fn line(assumption: &Assumption<'_>) -> String {
    let Some(that) = assumption.words() else {
        return "The evidence says how many runs of each length were real. That the same holds for \
                the simulated runs is an assumption. A sweep tries both ends of the evidence's range."
            .to_owned();
    };
    format!(
        "Which runs were flaps is an assumption, since no file says so. The fit assumes that {that}. \
         The scenario's flaps are one guess within that range, and so are the false and missed \
         changes of a run of it. A sweep tries both ends. `dwellbench label` and --labels narrow the \
         range."
    )
}

fn polling(Estimate { groups, .. }: &Estimate<'_>) -> Option<String> {
    groups.iter().any(|group| !group.cadence.on_change).then(|| {
        "Some devices do not report on change. An episode that fell between two of their readings \
         is not in the file, so the scenario lacks it and has too few misses."
            .to_owned()
    })
}

fn timing(Estimate { survey, downtime, .. }: &Estimate<'_>) -> String {
    if !survey.setting.has_arrivals {
        return "The file has no arrivals, so it gives no delay, outage, clock offset or gap \
                between copies. A sweep of this scenario says nothing about your lookback."
            .to_owned();
    }
    format!(
        "An outage shows only if it lasts from about {} and ends within the file's {}. A steady \
         delay of over a second is taken for a slow clock.",
        seconds(downtime.shortest_seen_s),
        format::fleet(survey.duration()),
    )
}

fn ids(Estimate { survey, .. }: &Estimate<'_>) -> Option<String> {
    let said = if !survey.setting.has_ids {
        "The file has no event ids, so resends cannot be seen."
    } else if survey.total(|device| device.copies.count) == 0 {
        "No row came twice. If the file was exported after deduplication, the resends are missing."
    } else {
        return None;
    };
    Some(said.to_owned())
}

fn thin_states(Estimate { groups, lives, .. }: &Estimate<'_>) -> Option<String> {
    let mut thin = Vec::new();
    for (group, life) in groups.iter().zip(lives) {
        let is_thin = |state: &usize| life.states[*state].next.iter().sum::<f64>() < FEW_EPISODES;
        let own = life.by_time().into_iter().filter(is_thin);
        thin.extend(own.map(|state| format!("{} in {}", group.statuses[state], group.name)));
    }
    let more = if thin.len() > STATES_NAMED { " and others" } else { "" };
    thin.truncate(STATES_NAMED);
    (!thin.is_empty()).then(|| {
        format!("Too few episodes ended to tell how long these last: {}{more}.", thin.join(", "))
    })
}

fn cut_states(Estimate { groups, .. }: &Estimate<'_>) -> Option<String> {
    groups.iter().any(|group| group.is_cut).then(|| {
        "Some statuses are left out, since a group has at most 64, of up to 64 bytes each and \
         without control characters. Check \
         that the status column holds states and not measurements."
            .to_owned()
    })
}

fn cut_flaps(Estimate { lives, .. }: &Estimate<'_>) -> Option<String> {
    let is_cut = lives.iter().any(|life| life.flaps.len() > MOST_PATTERNS);
    is_cut.then(|| format!("A group keeps only its {MOST_PATTERNS} most common kinds of flap."))
}
