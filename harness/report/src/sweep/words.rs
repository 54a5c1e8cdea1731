//! What is said of a sweep, in the terminal and on the page.

use std::time::Duration;

use dwellbench_proto::Span;
use dwellbench_record::{Cell, Finding, Grid, Resends, Standing, Sweep};

use crate::Tone;
use crate::format::{self, exact_percent as percent, number};

/// What a longer lookback does, as the rest of a sentence.
pub const LONGER_LOOKBACK: &str =
    "leaks fewer copies, but takes more memory and loses readings that reuse an id";

/// What a longer dwell does, as the rest of a sentence.
pub fn longer_dwell(sweep: &Sweep) -> String {
    let lookback = sweep.focus_lookback;
    format!(
        "hides more flaps, but misses more real changes and reports later (lookback {lookback})"
    )
}

/// Whether this cell is the one that is recommended for every device.
pub(super) fn is_pick(sweep: &Sweep, cell: &Cell) -> bool {
    let met = sweep.recommendation.iter().filter(|answer| answer.standing == Standing::Met);
    met.filter_map(|answer| answer.pick.as_ref()).any(|pick| {
        pick.min_dwell_by_group.is_empty()
            && (pick.lookback, pick.min_dwell) == (cell.lookback, cell.min_dwell)
    })
}

/// How a goal stands, given how it did `again` on fresh seeds. Those can only cast doubt on it.
pub fn standing(finding: &Finding, again: Option<&Finding>) -> Standing {
    let doubt = again.map_or(Standing::Met, |again| again.standing.min(Standing::Inconclusive));
    finding.standing.max(doubt)
}

/// The name of a finding's column in a Pareto front.
pub fn column(finding: &Finding) -> String {
    let unit =
        if finding.unit.is_empty() { String::new() } else { format!(" (shown: {})", finding.unit) };
    format!("{}{}{unit}", scope(finding), finding.goal)
}

/// Such as "pump, 2h: ", or nothing.
pub fn scope(finding: &Finding) -> String {
    let parts: Vec<_> = finding.group.iter().chain(&finding.value).cloned().collect();
    if parts.is_empty() { String::new() } else { parts.join(", ") + ": " }
}

/// Returns what was seen of a goal, or else the most that it can be.
pub(super) fn figure(finding: &Finding) -> String {
    let at_most = || finding.upper.map(|upper| format!("up to {}", amount(finding, upper)));
    finding.estimate.map(|x| amount(finding, x)).or_else(at_most).unwrap_or_else(|| "-".to_owned())
}

/// What was seen, marked if it breaks the goal.
pub fn marked(finding: &Finding) -> crate::Cell {
    let seen = figure(finding);
    let mark = if finding.standing == Standing::Broken { '!' } else { ' ' };
    Tone::from(finding.standing).cell(format!("{seen} {mark}"))
}

/// The fleet of a grid.
pub fn title(sweep: &Sweep, grid: &Grid) -> String {
    let varied = sweep.varied.as_ref().zip(grid.value.as_ref());
    format!(
        "{}{}: {} for {}, {}",
        sweep.name,
        varied.map(|(key, value)| format!(" with {key} = {value}")).unwrap_or_default(),
        format::counted(grid.devices, "device"),
        grid.duration,
        seeds(&sweep.seeds),
    )
}

/// The lookbacks that catch most resends, and all of them.
pub fn resends(Resends { count, p99, p999, all }: Resends) -> Option<String> {
    let shares = [("99%", p99), ("99.9%", p999), ("all", Some(all?))];
    let needed = shares.into_iter().filter_map(|(share, lookback): (_, Option<Span>)| {
        Some(format!("{} for {share}", rounded_up(lookback?)))
    });
    let (resends, needed) =
        (format::counted(count, "resend"), needed.collect::<Vec<_>>().join(", "));
    Some(format!("Catching the {resends} takes a lookback of {needed}."))
}

/// How much work it was, and how seeds add up.
pub fn footnote(sweep: &Sweep) -> String {
    let rows = format::counted(sweep.grids.iter().map(|grid| grid.rows).sum(), "row");
    let settings = format::counted((sweep.lookbacks.len() * sweep.dwells.len()) as u64, "setting");
    let wall = format::wall(Duration::from_secs_f64(sweep.throughput.wall_s));
    let seeds = match sweep.seeds.len() {
        ..2 => "",
        _ => " Counts are of all seeds together, and ± is the 95% interval across them.",
    };
    format!("{rows} went through {settings} in {wall}.{seeds}")
}

/// What was seen, and the bound that matters.
pub fn evidence(finding: &Finding) -> String {
    let Some(estimate) = finding.estimate else { return "nothing to judge it by".to_owned() };
    let bound = match (finding.standing, finding.lower, finding.upper) {
        (Standing::Broken, ..) if finding.limit == 0.0 => String::new(),
        (Standing::Broken, Some(lower), _) => format!(", at least {}", amount(finding, lower)),
        (_, _, Some(upper)) => format!(", at most {}", amount(finding, upper)),
        _ => ", from too few independent devices or gateways".to_owned(),
    };
    let seen = format!("{} {}", amount(finding, estimate), finding.unit);
    format!("seen {}{bound}", seen.trim_end())
}

/// A number in the unit of a finding.
fn amount(finding: &Finding, value: f64) -> String {
    if finding.is_share { percent(value) } else { number(value) }
}

/// "seed 2", "seeds 4 to 6"
pub fn seeds(seeds: &[u64]) -> String {
    match seeds {
        [first, .., last] => format!("seeds {first} to {last}"),
        _ => seeds.iter().map(|seed| format!("seed {seed}")).collect::<Vec<_>>().concat(),
    }
}

/// To whole seconds, or from an hour on to whole minutes.
pub(super) fn rounded_up(span: Span) -> Span {
    let unit = if span < Span::from_hours(1) { Span::from_secs(1) } else { Span::from_mins(1) };
    let units = span.micros().saturating_add(unit.micros() - 1) / unit.micros();
    Span::from_micros(units * unit.micros())
}
