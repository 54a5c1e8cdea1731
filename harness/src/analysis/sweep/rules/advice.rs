//! Puts the outcome of a search into words.

use dwellbench_proto::DedupKey;
use dwellbench_record::{
    Choice, Confirmation, KeyCost, Recommendation, RuleSearch, RuleStep, Standing,
};
use dwellbench_report::rules::same;

use super::aims::likely;
use super::deadband::Threshold;
use crate::output::format;

/// What the advice must mention beside the figures.
pub struct Circumstances<'a> {
    /// The rule was confirmed on these seeds. A file has none.
    pub seeds: Vec<u64>,
    /// This completes "Assuming that".
    pub assumption: Option<String>,
    pub thresholds: &'a [Threshold],
    /// This says how to get the evidence that an inconclusive answer lacks.
    pub remedy: &'a str,
}

pub fn recommendation(search: &RuleSearch, around: Circumstances<'_>) -> Recommendation {
    let pick = &search.steps[search.pick];
    let tried = format!(
        "{} were tried on {}, and the best were measured on {}.",
        format::counted(search.tried, "rule"),
        search.searched_on,
        search.confirmed_on
    );
    let (headline, mut sentences) = match (pick.standing, &around.assumption) {
        (Standing::Met, Some(assumed)) => {
            (format!("Assuming that {assumed}, use this rule. {}", pick.sentence), why(search))
        }
        (Standing::Met, None) => (pick.sentence.clone(), why(search)),
        (Standing::Inconclusive, _) => (
            "Inconclusive: no rule was confirmed to meet the goals.".to_owned(),
            vec![
                format!("The most promising is this one. {}", pick.sentence),
                around.remedy.to_owned(),
            ],
        ),
        (Standing::Broken, _) => (
            "No rule that was tried meets the goals.".to_owned(),
            vec![format!("This one comes closest. {}", pick.sentence), "Loosen a goal.".to_owned()],
        ),
    };
    sentences.extend(about_the_key(search, pick));
    sentences.extend(around.thresholds.iter().filter_map(|it| about_lost_statuses(it, pick)));
    sentences.push(tried);
    let choice = Choice {
        lookback: pick.pipeline.lookback,
        min_dwell: pick.pipeline.min_dwell,
        findings: pick.findings.clone(),
        ..Choice::default()
    };
    Recommendation {
        standing: pick.standing,
        headline,
        reason: sentences.join(" "),
        pick: Some(choice),
        // The findings of the pick are themselves those of the confirmation.
        confirmation: Some(Confirmation { seeds: around.seeds, findings: Vec::new() }),
        needs: None,
        front: Vec::new(),
    }
}

fn why(search: &RuleSearch) -> Vec<String> {
    let (plain, pick) = (&search.steps[0], &search.steps[search.pick]);
    let figure = |step: &RuleStep| {
        let value = likely(&step.minimized).unwrap_or(0.0);
        if step.minimized.is_share { format::exact_percent(value) } else { format::number(value) }
    };
    let name = &search.minimized;
    vec![match (search.pick, plain.standing) {
        (0, _) => format!("It meets the goals, and no further rule clearly lowers {name}."),
        (_, Standing::Met) => format!(
            "It meets the goals, and lowers {name} to {}, from {} with the best plain dwell of {}.",
            figure(pick),
            figure(plain),
            plain.pipeline.min_dwell
        ),
        _ => "It meets the goals, which no plain dwell was shown to do.".to_owned(),
    }]
}

/// Names the key, and the other key that is most worth knowing about.
fn about_the_key(search: &RuleSearch, pick: &RuleStep) -> Option<String> {
    let key = pick.pipeline.rules.dedup_key.unwrap_or_default();
    let own = search.dedup_keys.iter().find(|cost| cost.key == key)?;
    let lost = |cost: &KeyCost| cost.lost_readings + cost.rows_without_id;
    let mistakes = |cost: &KeyCost| lost(cost) + cost.leaked_duplicates;
    let costs = |cost: &KeyCost| {
        let [lost, leaked] = [lost(cost), cost.leaked_duplicates].map(format::count);
        format!("loses {lost} rows and leaks {leaked}")
    };
    let others = || search.dedup_keys.iter().filter(|cost| cost.key != key);
    let better =
        others().filter(|it| 2 * mistakes(it) < mistakes(own)).min_by_key(|it| mistakes(it));
    let rule = format!("Drop rows with {} within {}", same(key), own.lookback);
    Some(match (better, others().find(|cost| cost.key == DedupKey::Id)) {
        (Some(other), _) => format!(
            "{rule}. That {}, where --dedup-key {} {}.",
            costs(own),
            other.key,
            costs(other)
        ),
        (_, Some(by_id)) => {
            format!("{rule}. That {}, where the id alone {}.", costs(own), costs(by_id))
        }
        _ => format!("{rule}."),
    })
}

fn about_lost_statuses(threshold: &Threshold, pick: &RuleStep) -> Option<String> {
    pick.pipeline.row_rules_of(&threshold.prefix).status_from?;
    let others = threshold.others.iter().cloned().collect::<Vec<_>>().join(" or ");
    (!others.is_empty()).then(|| {
        format!("Mind that the devices whose status follows a value no longer report {others}.")
    })
}
