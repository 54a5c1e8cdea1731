//! What a sweep prints: the answer and its reason first, then the evidence.

use crate::sweep::tables::{self, FRONT_MARK};
use crate::sweep::words::{self, evidence, footnote, marked, resends, scope, title};
use crate::sweep::{estimates, file, rule_search};
use anstyle::Style;
use dwellbench_record::{Choice, Finding, Grid, Recommendation, Record, Sweep, SweptFile};

use super::exhibit;
use super::{BOLD, DIM, Table, paint, painted, prose, style, wrapped};
use crate::profile::NO_ARRIVALS;

/// So many groups fit side by side.
const GROUPS_ABREAST: usize = 3;
/// So many columns of a front fit on a line.
const FRONT_COLUMNS: usize = 6;
const HOW_TO_STATE_FILE_GOALS: &str = "To get a recommendation, say what you can live with:
  --goal \"at most 1 false change per device-day\"   --goal \"at most 15% missed\"";
const HOW_TO_STATE_GOALS: &str = "To get a recommendation, say what you can live with:
  --goal \"at most 0.5 false changes per device-day\"   --goal \"at most 15% missed\"
  --goal \"p95 detection within 10m\"                   --goal \"at most 0.1% of resends leaked\"";

/// The `record` is the one that holds the `sweep`.
pub fn summary(sweep: &Sweep, record: &Record) -> String {
    if let (Some(advice), Some(search)) = (&sweep.recommendation, &record.rule_search) {
        let mut blocks = answer(advice, "", rule_search::evidence(sweep));
        let rules = rule_search::sentences(search)
            .map(|sentence| wrapped(&sentence, "    ").replacen("    ", "  ", 1));
        blocks.extend([exhibit(rule_search::steps(search)), rules.collect::<Vec<_>>().join("\n")]);
        blocks.extend(rule_search::keys(search).map(exhibit));
        return blocks.join("\n\n");
    }
    if let Some(file) = sweep.file {
        return of_file(sweep, file, record);
    }
    let mut blocks = match &sweep.recommendation {
        Some(recommendation) => answer(recommendation, "afresh", evidence),
        None => vec![paint(BOLD, "No goals were stated, so here is what each choice costs.")],
    };
    blocks.extend(crate::fit::assumption(sweep).map(|text| prose(Style::new(), &text)));
    for grid in &sweep.grids {
        blocks.push(prose(BOLD, &title(sweep, grid)));
        blocks.extend(costs(sweep, grid));
        blocks.extend(grid.resends.and_then(resends).map(|text| prose(Style::new(), &text)));
        blocks.extend(tables::totals(sweep, grid, record.plan_devices).into_iter().map(exhibit));
    }
    blocks.push(prose(DIM, &footnote(sweep)));
    if sweep.recommendation.is_none() {
        blocks.push(HOW_TO_STATE_GOALS.to_owned());
    }
    blocks.join("\n\n")
}

fn of_file(sweep: &Sweep, swept: SweptFile, record: &Record) -> String {
    let (grid, found) = (&sweep.grids[0], record.estimates.clone().unwrap_or_default());
    let (plain, devices) =
        (|text: &str| prose(Style::new(), text), record.plan_devices.unwrap_or(grid.devices));
    let (mut blocks, next_step) = (Vec::new(), found.next_step.as_deref().map(plain));
    if let Some(recommendation) = &sweep.recommendation {
        let afresh = format!("on {}", found.held_back.as_deref().unwrap_or_default());
        blocks.extend(answer(recommendation, &afresh, estimates::evidence));
        blocks.extend(next_step.clone());
    }
    blocks.push(format!(
        "{}\n{}",
        prose(BOLD, &file::title(sweep, grid)),
        plain(&found.basis.join(" "))
    ));
    let of_status = |status| exhibit(estimates::of_status(sweep, &found, status, devices));
    blocks.extend(estimates::statuses(sweep, &found).into_iter().map(of_status));
    blocks.extend(file::totals(sweep, &found, devices).into_iter().map(exhibit));
    blocks.push(exhibit(file::dwells(sweep, grid, swept)));
    blocks.extend(file::fidelity(sweep, grid).map(exhibit));
    let untested = |why: Option<_>| why.map_or_else(|| NO_ARRIVALS.to_owned(), plain);
    blocks.push(file::copies(sweep, grid, swept, record).map_or_else(untested, exhibit));
    if sweep.recommendation.is_none() {
        blocks.extend(next_step);
        blocks.push(HOW_TO_STATE_FILE_GOALS.to_owned());
    }
    blocks.iter().map(|block| block.trim_end()).collect::<Vec<_>>().join("\n\n")
}

/// What each dwell and each lookback costs.
fn costs(sweep: &Sweep, grid: &Grid) -> Vec<String> {
    let block = |title, rest: &str, table| {
        format!("{}{rest}:\n{}", paint(BOLD, title), Table::from(&table))
    };
    let dwells = block("A longer dwell ", &words::longer_dwell(sweep), tables::dwells(sweep, grid));
    let mut blocks = vec![format!("{dwells}\n  {FRONT_MARK}")];
    let groups: Vec<_> = grid.cells[0].by_group.keys().collect();
    if groups.len() > 1 && sweep.grids.len() == 1 {
        let shown = ", false changes per device-day and real changes missed";
        let table = |groups| block("By group", shown, tables::by_group(sweep, grid, groups));
        blocks.extend(groups.chunks(GROUPS_ABREAST).map(table));
    }
    blocks.push(block(
        "A longer lookback ",
        words::LONGER_LOOKBACK,
        tables::lookbacks(sweep, grid),
    ));
    blocks
}

/// `afresh` introduces the confirmation, and `evidence` says what was found of a goal.
fn answer(
    recommendation: &Recommendation,
    afresh: &str,
    evidence: fn(&Finding) -> String,
) -> Vec<String> {
    let Recommendation { standing, headline, reason, pick, confirmation, front, .. } =
        recommendation;
    let mut blocks =
        vec![format!("{}\n{}", prose(style(*standing), headline), prose(Style::new(), reason))];
    let again = confirmation.as_ref().map_or(&[][..], |again| &again.findings);
    blocks.extend(pick.as_ref().map(|pick| goals(&pick.findings, (afresh, again), evidence)));
    if !front.is_empty() {
        blocks.push(paint(
            BOLD,
            "The Pareto front: no other setting comes closer on every goal (! breaks it)",
        ));
        blocks.extend(front_tables(front));
    }
    blocks
}

/// Each goal, and beneath it how each of its findings stands. `again` is from the confirmation.
fn goals(
    findings: &[Finding],
    (afresh, again): (&str, &[Finding]),
    evidence: fn(&Finding) -> String,
) -> String {
    let mut lines = Vec::new();
    let is_first =
        |(at, own): &(usize, &Finding)| findings[..*at].iter().all(|f| f.goal != own.goal);
    for (_, Finding { goal, .. }) in findings.iter().enumerate().filter(is_first) {
        lines.push(wrapped(goal, "  "));
        for (at, finding) in findings.iter().enumerate().filter(|(_, own)| own.goal == *goal) {
            let mut text = format!("{}{}", scope(finding), evidence(finding));
            let standing = words::standing(finding, again.get(at));
            if let Some(again) = again.get(at) {
                text = format!("{text}; {afresh} {}", evidence(again));
            }
            let label = standing.to_string();
            let line = wrapped(&format!("{label}: {text}"), "      ");
            lines.push(line.replacen(&label, &paint(style(standing), &label), 1));
        }
    }
    lines.join("\n")
}

fn front_tables(front: &[Choice]) -> Vec<String> {
    let columns: Vec<_> = front[0].findings.iter().enumerate().collect();
    let letter = |place: usize| char::from(b"ABCDEF"[place]);
    let table = |columns: &[(usize, &Finding)]| {
        let mut table = Table::new(">>>>>>>>");
        let letters = (0..columns.len()).map(|place| format!("{}  ", letter(place)));
        table.header(["lookback", "dwell"].map(String::from).into_iter().chain(letters));
        for choice in front {
            let settings = [choice.lookback, choice.min_dwell].map(|span| span.to_string());
            let seen = columns.iter().map(|(at, _)| painted(&marked(&choice.findings[*at])));
            table.row(settings.into_iter().chain(seen));
        }
        let key = columns.iter().enumerate().map(|(place, (_, finding))| {
            wrapped(&format!("{}: {}", letter(place), words::column(finding)), "  ")
        });
        format!("{}\n\n{table}", key.collect::<Vec<_>>().join("\n"))
    };
    columns.chunks(FRONT_COLUMNS).map(table).collect()
}
