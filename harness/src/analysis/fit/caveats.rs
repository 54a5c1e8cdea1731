//! What a fit assumed, and what the file could not tell it.

use dwellbench_proto::Span;

use super::Estimate;
use super::lives::State;
use crate::output::format;

/// Fewer episodes than this give lengths that may be off by half.
const FEW_EPISODES: f64 = 10.0;
const STATES_NAMED: usize = 6;

pub(super) fn of(
    estimate: &Estimate<'_>,
    flap_below: Option<Span>,
    tuned_at: &[Span],
) -> Vec<String> {
    let caveats = [
        Some(line(estimate, flap_below)),
        tuned(tuned_at),
        Some(timing(estimate)),
        ids(estimate),
        thin_states(estimate),
        cut_states(estimate),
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

fn line(Estimate { lives, .. }: &Estimate<'_>, flap_below: Option<Span>) -> String {
    let drawn = match (flap_below, lives.line_s) {
        (Some(line), _) => format!("Here a status that came and went within {line} is a flap"),
        (None, Some(line_s)) => {
            format!("Here their lengths overlap, and the line lies at about {}", seconds(line_s))
        }
        (None, None) => "Here no short run stood out as a flap".to_owned(),
    };
    format!(
        "The line between a flap and a real short episode is an assumption, since no file says \
         which a run was. {drawn}. Set it with --flap-below, and see whether the sweep's answer \
         moves."
    )
}

fn tuned(dwells: &[Span]) -> Option<String> {
    let dwells: Vec<_> = dwells.iter().map(Span::to_string).collect();
    (!dwells.is_empty()).then(|| {
        format!(
            "The lengths as measured gave other changes than the file has, so those of states and \
             flaps were tuned to its changes at dwells of {}.",
            dwells.join(", ")
        )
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
    let is_thin = |state: &State| state.next.iter().sum::<f64>() < FEW_EPISODES;
    let mut thin = Vec::new();
    for (group, states) in groups.iter().zip(&lives.states) {
        let own = group.statuses.iter().zip(states).filter(|(_, state)| is_thin(state));
        thin.extend(own.map(|(status, _)| format!("{status} in {}", group.name)));
    }
    let more = if thin.len() > STATES_NAMED { " and others" } else { "" };
    thin.truncate(STATES_NAMED);
    (!thin.is_empty()).then(|| {
        format!("Too few episodes ended to tell how long these last: {}{more}.", thin.join(", "))
    })
}

fn cut_states(Estimate { groups, .. }: &Estimate<'_>) -> Option<String> {
    groups.iter().any(|group| group.is_cut).then(|| {
        "Some statuses are left out, since a group has at most 64, of up to 64 bytes each. Check \
         that the status column holds states and not measurements."
            .to_owned()
    })
}
