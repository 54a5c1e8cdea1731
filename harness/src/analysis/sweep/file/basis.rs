//! Says what the figures of a file rest on, and whether more labels would help.

use dwellbench_proto::Span;
use dwellbench_record::{Bounded, Standing};

use super::verdict::{self, Verdict};
use crate::analysis::evidence::Evidence;
use crate::output::format::{count, counted};

/// More further labels than this are not worth advising.
const MOST_LABELS: u64 = 1500;
/// With just enough labels the next sweep would be a toss-up.
const SPARE: f64 = 1.5;
const ROUNDED_TO: u64 = 50;

/// Returns the strongest evidence in a word.
pub fn word(evidence: &Evidence) -> &'static str {
    match (&evidence.truth, labels(evidence, None), &evidence.log) {
        (Some(_), ..) => "truth",
        (_, 1.., _) => "labels",
        (.., Some(_)) => "incidents",
        _ => "no evidence",
    }
}

pub fn sentences(evidence: &Evidence) -> Vec<String> {
    if let Some(truth) = &evidence.truth {
        let exact = "The figures are scored against the truth, so they are exact for this file.";
        return [exact.to_owned()].into_iter().chain(truth.corrections()).collect();
    }
    let (runs, mut sentences) = (&evidence.runs, Vec::new());
    let labelled = runs.statuses.iter().zip(&evidence.labels).filter(|(_, labels)| **labels > 0);
    let labelled: Vec<_> = labelled.map(|(status, labels)| format!("{labels} {status}")).collect();
    if !labelled.is_empty() {
        sentences.push(format!(
            "The estimates rest on {} ({}), which are taken to be right. Their ranges hold the true \
             figures of this file with 95% confidence.",
            counted(labels(evidence, None), "label"),
            labelled.join(", "),
        ));
    }
    if let Some(log) = &evidence.log {
        let found = count(log.entries - log.unmatched.len() as u64);
        let entries = count(log.entries);
        sentences.push(format!(
            "The export shows {found} of the log's {entries} incidents. {}",
            log.scope(runs)
        ));
    }
    if let Some(that) = evidence.assumption(|_| true) {
        let opening = if sentences.is_empty() {
            "A file does not say what really happened, so false and missed changes are ranges. They assume"
        } else {
            "Where the evidence is silent, the ranges assume"
        };
        sentences.push(format!("{opening} that {that}."));
    }
    if runs.devices.iter().any(|device| device.is_polled) {
        sentences.push(
            "Some devices report only at regular readings, so an episode between two readings is in \
             no row. The missed changes include a rough allowance for those."
                .to_owned(),
        );
    }
    sentences
}

/// Each of the `dwells` has a verdict on every goal, and the one at index `pick` was picked.
/// Returns the advice, and how many more labels are needed if that can be told.
pub fn next_step(
    evidence: &Evidence,
    dwells: &[Span],
    verdicts: &[Vec<Verdict<'_>>],
    pick: usize,
) -> Option<(String, Option<u64>)> {
    if evidence.truth.is_some() || evidence.runs.statuses.is_empty() {
        return None;
    }
    let (picked, standing) = (&verdicts[pick], verdict::standing(&verdicts[pick]));
    let doubtful =
        picked.iter().filter(|one| standing == Standing::Met || one.standing() != Standing::Met);
    let assumed: Vec<_> = doubtful.filter(|one| one.is_assumed).collect();
    let has_labels = labels(evidence, None) > 0;
    if !assumed.is_empty() || (picked.is_empty() && !has_labels) {
        let effect = match standing {
            _ if picked.is_empty() => "narrows these ranges",
            Standing::Met => "tests the assumption",
            _ => "will settle it",
        };
        let advice = format!(
            "`dwellbench label FILE{} --out labels.csv` {effect}: it draws 200 runs for a person \
             to mark as real or not. Then sweep again with --labels labels.csv.",
            status_flags(assumed.into_iter())
        );
        return Some((advice, None));
    }
    if !has_labels {
        return None;
    }
    if picked.is_empty() {
        return Some(if evidence.runs.all().any(|run| run.is_real.is_none()) {
            let advice =
                "More labels would help: four times as many make the ranges about half as wide.";
            (advice.to_owned(), None)
        } else {
            ("Every run has a label, so more cannot help.".to_owned(), Some(0))
        });
    }
    // Once a dwell is met, only a shorter one is worth more work.
    let candidates = if standing == Standing::Met { 0..pick } else { 0..dwells.len() };
    let needs = candidates.filter_map(|at| Some((needed(evidence, &verdicts[at])?, at)));
    let least = needs.min();
    let is_open = standing == Standing::Inconclusive && picked.iter().any(is_open);
    let labels = least.map(|(more, _)| more).or((!is_open).then_some(0));
    let advice = match (least, standing) {
        (Some((more, at)), _) => format!(
            "More labels would help: about {} more should show whether a dwell of {} meets the \
             goals. Draw them with `dwellbench label FILE{} --count {more} --labels EARLIER.csv \
             --out more.csv`, and give the sweep both files.",
            count(more),
            dwells[at],
            status_flags(verdicts[at].iter().filter(|one| one.standing() != Standing::Met)),
        ),
        (None, Standing::Met) => "More labels are unlikely to change this answer.".to_owned(),
        (None, _) if is_open => {
            "More labels would narrow the ranges, but it may take very many, since a figure seems to \
             lie at or beyond its limit. Loosening that goal is quicker."
                .to_owned()
        }
        (None, _) => "More labels would not help. Loosen a goal, or try other values of \
                      --min-dwell or a longer export."
            .to_owned(),
    };
    Some((advice, labels))
}

/// Returns whether the range of a figure has its limit inside it.
fn is_open(verdict: &Verdict<'_>) -> bool {
    verdict.scopes().any(|figure| verdict.within(Some(figure)) == Standing::Inconclusive)
}

fn labels(evidence: &Evidence, status: Option<usize>) -> u64 {
    status.map_or_else(|| evidence.labels.iter().sum(), |status| evidence.labels[status])
}

/// Returns how many more labels would bring the bounds within the limits, if the estimates stay.
#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it is a small count")]
fn needed(evidence: &Evidence, verdicts: &[Verdict<'_>]) -> Option<u64> {
    let mut most = 0;
    for one in verdicts.iter().filter(|one| one.standing() != Standing::Met) {
        // The width of a bound falls with the square root of the labels.
        let growth = |figure: Bounded| {
            let estimate = figure.estimate.filter(|x| *x < one.goal.allowed())?;
            Some(((figure.high - estimate) / (one.goal.allowed() - estimate)).powi(2))
        };
        let growth =
            one.scopes().try_fold(0.0_f64, |most, figure| Some(most.max(growth(figure)?)))?;
        if one.is_assumed || one.is_too_fine || growth < 1.0 {
            return None;
        }
        most = most.max((labels(evidence, one.status) as f64 * (growth * SPARE - 1.0)) as u64);
    }
    (most <= MOST_LABELS).then(|| most.max(1).next_multiple_of(ROUNDED_TO))
}

/// Returns the flags that make `label` draw the statuses of these goals, if each goal names one.
fn status_flags<'a>(verdicts: impl Iterator<Item = &'a Verdict<'a>>) -> String {
    let statuses: Option<std::collections::BTreeSet<_>> =
        verdicts.map(|one| one.goal.status.as_deref()).collect();
    let flag = |status: &str| {
        let is_plain = status.chars().all(|c| c.is_alphanumeric() || c == '_');
        if is_plain { format!(" --status {status}") } else { format!(" --status {status:?}") }
    };
    statuses.into_iter().flatten().map(flag).collect::<Vec<_>>().concat()
}
