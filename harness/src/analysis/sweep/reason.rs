//! Says in plain sentences why a recommendation is what it is.

use dwellbench_record::{Choice, Finding, Needs, Standing};
use dwellbench_report::sweep::words::{evidence, seeds};

use super::judge::Assessment;
use super::recommend::Assessed;
use super::{MAX_SEEDS, Request};
use crate::output::format;

/// "a lookback of 6h and a dwell of 2m"
pub fn settings(choice: &Choice) -> String {
    let by_group = choice.min_dwell_by_group.iter();
    let dwells: Vec<_> = by_group.map(|(group, dwell)| format!("{dwell} for {group}")).collect();
    let dwell = if dwells.is_empty() { choice.min_dwell.to_string() } else { dwells.join(", ") };
    format!("a lookback of {} and a dwell of {dwell}", choice.lookback)
}

pub fn met(
    request: &Request,
    assessed: &[Assessed<'_>],
    pick: &[&Assessment],
    choice: &Choice,
) -> String {
    let axes = &request.axes;
    let mut sentences = vec![format!(
        "Of those tried, this is the shortest dwell, then the shortest lookback, that meets every \
         goal with 95% confidence, and it did so again on {}, which played no part in the choice.",
        seeds(&request.fresh_seeds())
    )];
    let mut shorter_lookback = None;
    for (of, picked) in assessed.iter().zip(pick) {
        if picked.cell % axes.dwells.len() > 0 {
            let (shorter, (_, dwell)) =
                (&of.cells[picked.cell - 1], axes.settings(picked.cell - 1));
            sentences.extend(shortfall(shorter).map(|why| format!("A dwell of {dwell} {why}.")));
        }
        if let Some(cell) = picked.cell.checked_sub(axes.dwells.len()) {
            let sentence = |why| format!("A lookback of {} {why}.", axes.settings(cell).0);
            shorter_lookback = shorter_lookback.or(shortfall(&of.cells[cell]).map(sentence));
        }
    }
    sentences.extend(shorter_lookback);
    if choice.findings.iter().any(|finding| finding.limit == 0.0) {
        let caveat = "A goal of none is met because none was seen, not because none can happen.";
        sentences.push(caveat.to_owned());
    }
    sentences.join(" ")
}

pub fn inconclusive(
    request: &Request,
    choice: &Choice,
    doubtful: &[Assessment],
    unconfirmed: bool,
    needs: Option<Needs>,
) -> String {
    let mut doubts = Vec::from_iter(doubtful.iter().find_map(shortfall));
    if doubtful.iter().any(|assessment| assessment.untested) {
        doubts.push("has a lookback beyond half the run, which is untested".to_owned());
    }
    let (settings, doubts) = (settings(choice), doubts.join(", and "));
    let advice = match (needs, doubtful.iter().find_map(Assessment::on_its_limit)) {
        (Some(needs), _) => advice(request, needs),
        (None, Some(finding)) => format!(
            "The figure sits on the limit of {}, so a larger fleet will hardly settle it: loosen \
             that goal a little, or try settings between those tried.",
            named(finding)
        ),
        (None, None) => {
            "More devices alone will not settle it: loosen that goal, or run for longer.".to_owned()
        }
    };
    if unconfirmed {
        let fresh = seeds(&request.fresh_seeds());
        format!("At first {settings} met every goal, but on fresh {fresh} it {doubts}. {advice}")
    } else {
        format!("The most promising is {settings}, but it {doubts}. {advice}")
    }
}

/// More seeds are advised before more devices, since they leave the fleet as it is.
fn advice(request: &Request, Needs { devices, duration }: Needs) -> String {
    let fleet = &request.scenario().settings.fleet;
    let seeds = devices / u64::from(fleet.devices);
    let mut flags = Vec::new();
    if seeds > MAX_SEEDS as u64 {
        flags.push(format!("--devices {}", devices / request.seeds as u64));
    } else if seeds > request.seeds as u64 {
        flags.push(format!("--seeds {seeds}"));
    }
    if duration > fleet.duration || flags.is_empty() {
        flags.push(format!("--duration {duration}"));
    }
    let (devices, flags) = (format::counted(devices, "device"), flags.join(" "));
    format!("About {devices} for {duration} should settle it: try {flags}.")
}

pub fn broken(hardest: &Assessed<'_>) -> String {
    let findings = hardest.cells[0].findings.iter().enumerate();
    let hopeless = findings.filter(|(at, _)| {
        hardest.cells.iter().all(|one| one.findings[*at].standing == Standing::Broken)
    });
    let hopeless: Vec<_> = hopeless.map(|(_, finding)| named(finding)).collect();
    let cause = if hopeless.is_empty() {
        let scope = hardest.scope.map(|group| format!(" for {group}")).unwrap_or_default();
        format!("The goals conflict{scope}: whatever meets one of them breaks another.")
    } else {
        format!("Every setting breaks {}.", hopeless.join(" and "))
    };
    format!("{cause} Loosen a goal, or try other values of --lookback and --min-dwell.")
}

/// What is worst about a cell, as the rest of a sentence.
fn shortfall(assessment: &Assessment) -> Option<String> {
    let worst = assessment.findings.iter().rev().max_by_key(|finding| finding.standing)?;
    let verb = match worst.standing {
        Standing::Met => return None,
        Standing::Inconclusive => "is not shown to meet",
        Standing::Broken => "breaks",
    };
    Some(format!("{verb} {} ({})", named(worst), evidence(worst)))
}

fn named(finding: &Finding) -> String {
    let group = finding.group.iter().map(|group| format!(" for {group}"));
    let value = finding.value.iter().map(|value| format!(" at {value}"));
    format!("\"{}\"{}", finding.goal, group.chain(value).collect::<String>())
}
