//! What a search among the further rules found: the tables that the terminal and the page share.

use dwellbench_record::{Finding, Recommendation, RuleSearch, RuleStep, Standing, Sweep};

use super::{answer, estimates, words};
use crate::format::{self, count};
use crate::{Exhibit, Page, Section, Table, Tone, timeline};

/// Returns the figures of each step, side by side.
pub fn steps(search: &RuleSearch) -> Exhibit {
    let names = search.steps.iter().enumerate().map(|(at, step)| match at {
        0 => step.adds.clone(),
        _ => format!("+ {}", step.adds),
    });
    let mut table = Table::new("<>", [String::new()].into_iter().chain(names));
    let mut row = |name: &str, cell: &dyn Fn(&RuleStep) -> crate::Cell| {
        table.row([name.into()].into_iter().chain(search.steps.iter().map(cell)));
    };
    row(&search.minimized, &|step| words::figure(&step.minimized).into());
    row("  against the best simpler rule", &|step| match step.gain {
        Some(gain) if step.is_clear => Tone::Good.cell(format!("{:.0}% less", gain * 100.0)),
        Some(_) => Tone::Dim.cell("no clear gain"),
        None => "".into(),
    });
    for (at, finding) in search.steps[0].findings.iter().enumerate() {
        let cell = |step: &RuleStep| {
            Tone::from(step.findings[at].standing).cell(words::figure(&step.findings[at]))
        };
        row(&finding.goal, &cell);
    }
    let number = |value: Option<f64>| value.map_or_else(|| "-".to_owned(), format::number).into();
    row("all false changes per device-day", &|step| number(step.false_changes));
    row("all missed changes per device-day", &|step| number(step.missed_changes));
    row("the goals are", &|step| Tone::from(step.standing).cell(step.standing.to_string()));
    let aside = format!("on {}, which the search did not see", search.confirmed_on);
    Exhibit::new("What each part buys", &aside, table)
}

/// Returns each step's rule, under its name.
pub fn sentences(search: &RuleSearch) -> impl Iterator<Item = String> {
    search.steps.iter().enumerate().map(|(at, RuleStep { adds, sentence, .. })| {
        match search.steps[..at].last() {
            None => format!("{adds}: {sentence}"),
            Some(before) if before.sentence == *sentence => {
                format!("+ {adds}: The rule stays as it is.")
            }
            Some(_) => format!("+ {adds}: {sentence}"),
        }
    })
}

/// Returns what each dedup key leaks and loses, if they were compared.
pub fn keys(search: &RuleSearch) -> Option<Exhibit> {
    let header = ["key", "lookback", "leaked duplicates", "lost readings", "rows without an id"];
    let (mut table, chosen) = (Table::new("<>", header), &search.steps[search.pick].pipeline);
    for cost in &search.dedup_keys {
        let is_chosen = cost.key == chosen.rules.dedup_key.unwrap_or_default();
        let tone = if is_chosen { Tone::Good } else { Tone::Plain };
        let counts = [cost.leaked_duplicates, cost.lost_readings, cost.rows_without_id].map(count);
        let cells = [cost.key.to_string(), cost.lookback.to_string()].into_iter().chain(counts);
        table.row(cells.map(|text| tone.cell(text)));
    }
    (!table.rows.is_empty()).then(|| Exhibit::new("Dedup keys", "", table))
}

/// Returns how a goal's finding is put into words.
pub fn evidence(sweep: &Sweep) -> fn(&Finding) -> String {
    if sweep.file.is_some() { estimates::evidence } else { words::evidence }
}

pub(super) fn page(sweep: &Sweep, advice: &Recommendation, search: &RuleSearch) -> Page {
    let mut page = answer::page(&format!("sweep {} --rules", sweep.name), advice);
    let pick = &search.steps[search.pick];
    let whose =
        if advice.standing == Standing::Met { "this rule" } else { "the most promising rule" };
    let plain = words::figure(&search.steps[0].minimized);
    let meaning = format!("with {whose}; the best plain dwell has {plain}");
    page.tile(&format::capitalized(&search.minimized), words::figure(&pick.minimized), meaning);
    answer::tiles(&mut page, &pick.findings);
    let mut parts = Section::from(steps(search));
    sentences(search).for_each(|sentence| parts.text(sentence));
    page.section(parts);
    page.section(keys(search).map(Section::from));
    page.section(answer::goals(advice, "", evidence(sweep)));
    page.section(timeline::section(&sweep.timelines));
    page
}
