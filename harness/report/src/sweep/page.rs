//! The page of a sweep.

use dwellbench_record::{Cell, Figure, Grid, Record, Standing, Sweep};

use super::{answer, charts, file, tables, words};
use crate::{Page, Section, Table, Tone, Unit, timeline};

/// Each grid has its own front. Beyond so many, the tables alone give it.
const MOST_FRONTS: usize = 5;

pub fn page(sweep: &Sweep, record: &Record) -> Page {
    if let (Some(advice), Some(search)) = (&sweep.recommendation, &record.rule_search) {
        return super::rule_search::page(sweep, advice, search);
    }
    if let (Some(swept), Some(grid)) = (sweep.file, sweep.grids.first()) {
        return file::page(sweep, grid, swept, record);
    }
    let title = format!("sweep {}", sweep.name);
    let mut page = if let Some(answer) = &sweep.recommendation {
        answer::page(&title, answer)
    } else {
        let mut page =
            Page::new(&title, Tone::Plain, "no goals", "What each lookback and dwell costs");
        page.line("To get a recommendation, say what you can live with, such as --goal \"at most 15% missed\".");
        page
    };
    if let Some(text) = crate::fit::assumption(sweep) {
        page.warning(text);
    }
    let Some(first) = sweep.grids.first() else { return page };
    page.line(format!("{}. {}", words::title(sweep, first), words::footnote(sweep)));
    if let Some(cell) = first.cell(sweep.focus_lookback, sweep.focus_dwell) {
        tiles(&mut page, sweep, cell);
        let goals = |answer| answer::goals(answer, "on fresh seeds", words::evidence);
        page.section(sweep.recommendation.as_ref().map(goals));
        let mut totals = Section::new("Totals");
        each_grid(&mut totals, sweep, |section, grid| {
            for it in tables::totals(sweep, grid, record.plan_devices) {
                section.exhibit(it);
            }
        });
        page.section(totals);
        page.section(dwells(sweep));
        page.section(breakdowns(sweep, cell));
    }
    page.section(lookbacks(sweep));
    page.section(grids(sweep));
    page.section(timeline::section(&sweep.timelines));
    page
}

fn tiles(page: &mut Page, sweep: &Sweep, cell: &Cell) {
    let pick = sweep.recommendation.as_ref().and_then(|answer| answer.pick.as_ref());
    if let Some(pick) = pick.filter(|pick| !pick.min_dwell_by_group.is_empty()) {
        // No cell has a dwell for each group, so the goals' own figures must speak for this pick.
        page.tile("Lookback", pick.lookback.to_string(), "for every device");
        for (group, dwell) in &pick.min_dwell_by_group {
            page.tile("Dwell", dwell.to_string(), format!("for {group}"));
        }
        return answer::tiles(page, &pick.findings);
    }
    let whose = match pick {
        _ if words::is_pick(sweep, cell) => "recommended",
        Some(_) => "the most promising",
        None => "the nearest to the scenario's",
    };
    page.tile("Lookback", cell.lookback.to_string(), whose);
    page.tile("Dwell", cell.min_dwell.to_string(), whose);
    if let Some(pick) = pick {
        return answer::tiles(page, &pick.findings);
    }
    for (figure, name, meaning, unit) in [
        (Figure::FalsePerDeviceDay, "False changes", "per device and day", Unit::Number),
        (Figure::MissRate, "Changes missed", "of the real ones, or never seen", Unit::Share),
        (Figure::DelayP95, "Detection delay", "or less, for 95% of changes", Unit::Seconds),
        (Figure::LeakedDuplicates, "Leaked duplicates", "resends that count twice", Unit::Number),
    ] {
        if let Some(value) = cell.fidelity.all.get(figure) {
            page.tile(name, unit.show(value), meaning);
        }
    }
}

/// Adds a table for each grid, under the grid's name if there are several.
fn each_grid(section: &mut Section, sweep: &Sweep, mut add: impl FnMut(&mut Section, &Grid)) {
    for grid in &sweep.grids {
        if sweep.grids.len() > 1 {
            section.heading(words::title(sweep, grid));
        }
        add(section, grid);
    }
}

fn dwells(sweep: &Sweep) -> Section {
    let mut section = Section::new("Choosing the dwell");
    section.text(format!(
        "The dwell is how long a status must last to be reported. A longer one {}.",
        words::longer_dwell(sweep)
    ));
    charts::by_dwell(sweep).for_each(|chart| section.chart(chart));
    for grid in sweep.grids.iter().take(MOST_FRONTS) {
        section.chart(charts::front(sweep, grid));
    }
    each_grid(&mut section, sweep, |section, grid| section.table(tables::dwells(sweep, grid)));
    section.note(tables::FRONT_MARK);
    section
}

fn breakdowns(sweep: &Sweep, cell: &Cell) -> Section {
    let mut section = Section::new("By status and by group");
    if let [first, _, ..] = &sweep.grids[..] {
        section.note(words::title(sweep, first));
    }
    let statuses = cell.fidelity.by_status.keys();
    let mut charts = charts::by_dwell_and(sweep, "status", statuses, |cell, name| {
        cell.fidelity.by_status.get(name)
    });
    if cell.by_group.len() > 1 {
        charts.extend(charts::by_dwell_and(sweep, "group", cell.by_group.keys(), |cell, name| {
            Some(&cell.by_group.get(name)?.all)
        }));
    }
    for chart in charts {
        section.chart(chart);
    }
    section
}

fn lookbacks(sweep: &Sweep) -> Section {
    let mut section = Section::new("Choosing the lookback");
    section.text(format!(
        "The lookback is how long copies of a row are recognised. A longer one {}.",
        words::LONGER_LOOKBACK
    ));
    for chart in charts::by_lookback(sweep) {
        section.chart(chart);
    }
    each_grid(&mut section, sweep, |section, grid| {
        section.table(tables::lookbacks(sweep, grid));
        if let Some(sentence) = grid.resends.and_then(words::resends) {
            section.text(sentence);
        }
    });
    section
}

fn grids(sweep: &Sweep) -> Section {
    let mut section = Section::new("Every setting");
    section.text(
        "Each cell has the false changes per device and day, the share of real changes missed, and \
         the leaked duplicates. The darker it is, the more of the time a device was shown in the \
         wrong state.",
    );
    each_grid(&mut section, sweep, |section, grid| section.table(every_cell(sweep, grid)));
    if sweep.recommendation.is_some() {
        section.note("✓ meets every goal, ✗ breaks one, ? the evidence cannot tell. A frame marks the recommendation.");
    }
    section
}

fn every_cell(sweep: &Sweep, grid: &Grid) -> Table {
    let wrong = |cell: &Cell| cell.fidelity.all.get(Figure::TimeWrong);
    let least = grid.cells.iter().filter_map(wrong).fold(f64::MAX, f64::min);
    let most = grid.cells.iter().filter_map(wrong).fold(0.0, f64::max);
    let show = |cell: &Cell| {
        let figure =
            |figure, unit: Unit| tables::shown(&cell.fidelity.all, figure, |it| unit.show(it));
        let mark = match cell.standing {
            None => "",
            Some(Standing::Met) => "✓ ",
            Some(Standing::Inconclusive) => "? ",
            Some(Standing::Broken) => "✗ ",
        };
        crate::Cell {
            text: format!(
                "{mark}{} false\n{} missed\n{} leaked",
                figure(Figure::FalsePerDeviceDay, Unit::Number),
                figure(Figure::MissRate, Unit::Share),
                figure(Figure::LeakedDuplicates, Unit::Number),
            ),
            tone: Tone::Plain,
            heat: wrong(cell).map(|wrong| (wrong - least) / (most - least).max(f64::MIN_POSITIVE)),
            framed: words::is_pick(sweep, cell),
        }
    };
    let dwells = sweep.dwells.iter().map(|dwell| format!("dwell {dwell}"));
    let mut table = Table::new(">", ["lookback".to_owned()].into_iter().chain(dwells));
    for row in grid.cells.chunk_by(|a, b| a.lookback == b.lookback) {
        let remark = if row[0].untested { "\nuntested" } else { "" };
        let name = format!("{}{remark}", row[0].lookback);
        table.row([name.into()].into_iter().chain(row.iter().map(show)));
    }
    table
}
