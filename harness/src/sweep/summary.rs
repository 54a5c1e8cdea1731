//! What a sweep prints: the answer and its reason first, then the evidence.

use std::time::Duration;

use anstyle::Style;
use dwellbench_proto::Span;
use dwellbench_record::{Choice, Finding, Grid, Recommendation, Resends, Standing, Sweep};

use super::{file_summary, reason, tables};
use crate::output::{BAD, BOLD, DIM, GOOD, Table, UNSURE, format, harmless, paint};

const WIDTH: usize = 100;
/// So many columns of a front fit on a line.
const FRONT_COLUMNS: usize = 6;
const HOW_TO_STATE_GOALS: &str = "To get a recommendation, say what you can live with:
  --goal \"at most 0.5 false changes per device-day\"   --goal \"at most 15% missed\"
  --goal \"p95 detection within 10m\"                   --goal \"at most 0.1% of resends leaked\"";

pub fn summary(sweep: &Sweep) -> String {
    if let Some(file) = sweep.file {
        return file_summary::summary(sweep, file);
    }
    let mut blocks = match &sweep.recommendation {
        Some(recommendation) => answer(recommendation),
        None => vec![paint(BOLD, "No goals were stated, so here is what each choice costs.")],
    };
    for grid in &sweep.grids {
        blocks.push(prose(BOLD, &title(sweep, grid)));
        blocks.extend(tables::of(sweep, grid));
        blocks.extend(grid.resends.and_then(resends).map(|text| prose(Style::new(), &text)));
    }
    blocks.push(prose(DIM, &footnote(sweep)));
    if sweep.recommendation.is_none() {
        blocks.push(HOW_TO_STATE_GOALS.to_owned());
    }
    blocks.join("\n\n")
}

fn answer(recommendation: &Recommendation) -> Vec<String> {
    let Recommendation { standing, headline, reason, pick, confirmation, front, .. } =
        recommendation;
    let mut blocks =
        vec![format!("{}\n{}", prose(style(*standing), headline), prose(Style::new(), reason))];
    let again = confirmation.as_ref().map_or(&[][..], |again| &again.findings);
    blocks.extend(pick.as_ref().map(|pick| goals(&pick.findings, again)));
    if !front.is_empty() {
        blocks.push(paint(
            BOLD,
            "The Pareto front: no other setting comes closer on every goal (! breaks it)",
        ));
        blocks.extend(front_tables(front));
    }
    blocks
}

/// Each goal, and beneath it how each of its findings stands. `again` is from fresh seeds.
fn goals(findings: &[Finding], again: &[Finding]) -> String {
    let mut lines = Vec::new();
    let is_first =
        |(at, own): &(usize, &Finding)| findings[..*at].iter().all(|f| f.goal != own.goal);
    for (_, Finding { goal, .. }) in findings.iter().enumerate().filter(is_first) {
        lines.push(wrapped(goal, "  "));
        for (at, finding) in findings.iter().enumerate().filter(|(_, own)| own.goal == *goal) {
            let mut text = format!("{}{}", scope(finding), reason::evidence(finding));
            let mut standing = finding.standing;
            if let Some(again) = again.get(at) {
                text = format!("{text}; afresh {}", reason::evidence(again));
                standing = standing.max(again.standing.min(Standing::Inconclusive));
            }
            let label = standing.to_string();
            let line = wrapped(&format!("{label}: {text}"), "      ");
            lines.push(line.replacen(&label, &paint(style(standing), &label), 1));
        }
    }
    lines.join("\n")
}

/// Such as "pump, 2h: ", or nothing.
fn scope(finding: &Finding) -> String {
    let parts: Vec<_> = finding.group.iter().chain(&finding.value).cloned().collect();
    if parts.is_empty() { String::new() } else { parts.join(", ") + ": " }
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
            let seen = columns.iter().map(|(at, _)| marked(&choice.findings[*at]));
            table.row(settings.into_iter().chain(seen));
        }
        let key = columns.iter().enumerate().map(|(place, (_, finding))| {
            let unit = if finding.unit.is_empty() {
                String::new()
            } else {
                format!(" (shown: {})", finding.unit)
            };
            wrapped(&format!("{}: {}{}{unit}", letter(place), scope(finding), finding.goal), "  ")
        });
        format!("{}\n\n{table}", key.collect::<Vec<_>>().join("\n"))
    };
    columns.chunks(FRONT_COLUMNS).map(table).collect()
}

fn marked(finding: &Finding) -> String {
    let seen = finding.estimate.map_or_else(|| "-".to_owned(), |x| reason::amount(finding, x));
    let mark = if finding.standing == Standing::Broken { '!' } else { ' ' };
    paint(style(finding.standing), format_args!("{seen} {mark}"))
}

fn title(sweep: &Sweep, grid: &Grid) -> String {
    let varied = sweep.varied.as_ref().zip(grid.value.as_ref());
    format!(
        "{}{}: {} for {}, {}",
        sweep.name,
        varied.map(|(key, value)| format!(" with {key} = {value}")).unwrap_or_default(),
        format::counted(grid.devices, "device"),
        grid.duration,
        reason::seeds(&sweep.seeds),
    )
}

fn resends(Resends { count, p99, p999, all }: Resends) -> Option<String> {
    let shares = [("99%", p99), ("99.9%", p999), ("all", Some(all?))];
    let needed = shares.into_iter().filter_map(|(share, lookback): (_, Option<Span>)| {
        Some(format!("{} for {share}", tables::rounded_up(lookback?)))
    });
    let (resends, needed) =
        (format::counted(count, "resend"), needed.collect::<Vec<_>>().join(", "));
    Some(format!("Catching the {resends} takes a lookback of {needed}."))
}

fn footnote(sweep: &Sweep) -> String {
    let rows = format::counted(sweep.grids.iter().map(|grid| grid.rows).sum(), "row");
    let settings = format::counted((sweep.lookbacks.len() * sweep.dwells.len()) as u64, "setting");
    let wall = format::wall(Duration::from_secs_f64(sweep.throughput.wall_s));
    let seeds = match sweep.seeds.len() {
        ..2 => "",
        _ => " Counts are of all seeds together, and ± is the 95% interval across them.",
    };
    format!("{rows} went through {settings} in {wall}.{seeds}")
}

fn style(standing: Standing) -> Style {
    match standing {
        Standing::Met => GOOD,
        Standing::Inconclusive => UNSURE,
        Standing::Broken => BAD,
    }
}

fn prose(style: Style, text: &str) -> String {
    paint(style, wrapped(text, ""))
}

fn wrapped(text: &str, indent: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in harmless(text).split(' ') {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < WIDTH => {
                line.extend([" ", word]);
            }
            _ => lines.push(format!("{indent}{word}")),
        }
    }
    lines.join("\n")
}
