//! A check as the terminal shows it.

use crate::remarks::{causes, table_name as name};
use crate::run::{fidelity, verdict};
use crate::{Exhibit, Table, Tone, format};
use dwellbench_checker::{Layer, Results, Tally, Verdict};
use dwellbench_record::Check;

use super::{BAD, BOLD, exhibit, harmless, list, paint, style};

const EXAMPLES: usize = 5;

pub fn summary(check: &Check) -> String {
    summary_with_notes(check, &[])
}

pub fn summary_with_notes(check: &Check, notes: &[String]) -> String {
    let Check { lookback, min_dwell, now, layers, .. } = check;
    let wrong = layers.iter().filter(|(_, tally)| tally.differences > 0);
    let wrong: Vec<_> = wrong.map(|(layer, _)| name(*layer)).collect();
    let finding = match check.verdict {
        Verdict::Pass => "every table that was handed in is right".to_owned(),
        Verdict::Fail => format!("wrong rows in {}", wrong.join(", ")),
        Verdict::Inconclusive => "there was nothing to check".to_owned(),
    };
    let mut sections = vec![format!(
        "{}  {}: {finding}\n  {} with a lookback of {lookback} and a dwell of {min_dwell}, as of {now}",
        paint(style(check.verdict), check.verdict.name().to_uppercase()),
        paint(BOLD, harmless(&check.name)),
        format::counted(check.counts.rows(), "row"),
    )];
    sections.push(exhibit(tables(check)));
    if check.verdict == Verdict::Pass && !layers.contains_key(&Layer::Dedup) {
        let caveat =
            "A wrong lookback seldom shows in these tables. To check it, hand in --kept too.";
        sections.push(caveat.to_owned());
    }
    sections.extend(list(&paint(BOLD, "Notes"), notes));
    let excused = layers.iter().flat_map(|(layer, tally)| verdict::excused(name(*layer), tally));
    sections.extend(list(&paint(BOLD, "Counted apart"), &excused.collect::<Vec<_>>()));
    sections.extend(list(&paint(BOLD, "The likely cause"), &causes(&check.causes)));
    let examples = layers.iter().flat_map(|(layer, tally)| {
        let shown = tally.first_differences.iter().take(EXAMPLES);
        shown.map(|difference| format!("{}: {difference}", name(*layer)))
    });
    sections.extend(list(&paint(BAD, "First differences"), &examples.collect::<Vec<_>>()));
    if let Some(scores) = &check.fidelity {
        let table = fidelity::of_changes(&scores.fleet.figures);
        let aside = "against what really happened, in fleet time";
        sections.push(exhibit(Exhibit::new("Your changes", aside, table)));
    }
    sections.join("\n\n")
}

fn tables(check: &Check) -> Exhibit {
    let mut table = Table::new("<>>>><", ["", "rows", "missing", "extra", "different", ""]);
    for layer in Results::LAYERS {
        let (counts, verdict) = match check.layers.get(&layer) {
            Some(tally @ &Tally { rows, differences, missing, extra, .. }) => (
                [rows, missing, extra, differences - missing - extra].map(format::count),
                Tone::from(tally.verdict()).cell(match tally.verdict() {
                    Verdict::Pass => "right",
                    Verdict::Inconclusive => "not checked",
                    Verdict::Fail => "wrong",
                }),
            ),
            None => (Default::default(), Tone::Dim.cell("not checked")),
        };
        table.row([name(layer).into()].into_iter().chain(counts.map(Into::into)).chain([verdict]));
    }
    Exhibit::new("Tables", "", table)
}
