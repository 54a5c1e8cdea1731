//! The top of a sweep's page: the answer, the figures of the goals, and the evidence for each.

use dwellbench_record::{Finding, Recommendation, Standing};

use super::words;
use crate::{Page, Section, Table, Tone, format};

/// So many goals fit beside the settings in a row of tiles.
const MOST_TILES: usize = 4;

/// Returns a page that starts with the answer.
pub fn page(title: &str, answer: &Recommendation) -> Page {
    let badge = match answer.standing {
        Standing::Met => "recommended",
        Standing::Inconclusive => "inconclusive",
        Standing::Broken => "goals not met",
    };
    let headline = format::capitalized(answer.headline.trim_start_matches("Inconclusive: "));
    let mut page = Page::new(title, answer.standing.into(), badge, &headline);
    page.line(&answer.reason);
    page
}

/// Adds a tile for each goal. Of several findings on one goal, the worst is shown.
pub fn tiles(page: &mut Page, findings: &[Finding]) {
    let is_first =
        |(at, own): &(usize, &Finding)| findings[..*at].iter().all(|f| f.goal != own.goal);
    for (_, first) in findings.iter().enumerate().filter(is_first).take(MOST_TILES) {
        let size = |finding: &Finding| finding.estimate.or(finding.upper).unwrap_or(0.0);
        let own = findings.iter().filter(|finding| finding.goal == first.goal);
        let worst = own.max_by(|a, b| size(a).total_cmp(&size(b))).unwrap_or(first);
        let meaning = format!("{} ({}{})", worst.unit, words::scope(worst), worst.standing);
        page.tile(&format::capitalized(&worst.goal), words::figure(worst), meaning.trim_start());
    }
}

/// `afresh` heads the column of the confirmation, and `evidence` says what was found of a goal.
pub fn goals(answer: &Recommendation, afresh: &str, evidence: fn(&Finding) -> String) -> Section {
    let mut section = Section::new("Goals");
    if let Some(pick) = &answer.pick {
        let again = answer.confirmation.as_ref().map_or(&[][..], |again| &again.findings);
        let mut table =
            Table::new("<", ["goal", "", "evidence", if again.is_empty() { "" } else { afresh }]);
        for (at, finding) in pick.findings.iter().enumerate() {
            let standing = words::standing(finding, again.get(at));
            table.row([
                format!("{}{}", words::scope(finding), finding.goal).into(),
                Tone::from(standing).cell(standing.to_string()),
                evidence(finding).into(),
                again.get(at).map(evidence).unwrap_or_default().into(),
            ]);
        }
        section.table(table);
        section.note("A goal is met only if its upper bound is within the limit, and broken only if its lower bound is beyond it.");
    }
    if let Some(first) = answer.front.first() {
        section.text("No other setting comes closer on every goal than these. Each figure marked ! breaks its goal.");
        let goals = first.findings.iter().map(words::column);
        let mut table =
            Table::new(">", ["lookback".into(), "dwell".into()].into_iter().chain(goals));
        for choice in &answer.front {
            let settings = [choice.lookback, choice.min_dwell].map(|span| span.to_string().into());
            table.row(settings.into_iter().chain(choice.findings.iter().map(words::marked)));
        }
        section.table(table);
    }
    section
}
