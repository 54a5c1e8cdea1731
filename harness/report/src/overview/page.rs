//! The page of an overview.

use super::table::{FIGURES, Figure};
use super::{Group, Kind, Overview};
use crate::{Axis, Bars, Chart, Page, Plot, Section, Table, Tone, format};

pub fn render(overview: &Overview) -> String {
    let headline = match overview.scenarios.as_slice() {
        [only] => only.title(),
        all => format::counted(all.len() as u64, "table"),
    };
    let mut page = Page::new("compare", Tone::Plain, overview.kind.name(), &headline);
    page.line(
        "The highest rate is from capacity. Latency and CPU are from a run, at the rate shown. \
         Answers that are excused differ from the rules only in permitted ways.",
    );
    for group in &overview.scenarios {
        for warning in &group.warnings {
            page.warning(format!("{}: {warning}", group.name));
        }
        page.section(section(group, overview.kind));
    }
    page.to_string()
}

fn section(group: &Group, kind: Kind) -> Section {
    let (mut section, mut table) = (Section::new(group.title()), group.table(kind));
    if kind == Kind::Trend {
        // The charts know a result by its number.
        for (number, row) in (1..).zip(&mut table.rows) {
            row[0].text = format!("{number}. {}", row[0].text);
        }
        section.text(group.changes().join(" "));
    }
    section.table(table);
    group.legend().into_iter().for_each(|text| section.note(text));
    for figure in &FIGURES {
        section.chart(match kind {
            Kind::SideBySide => bars(group, figure),
            Kind::Trend => over_time(group, figure),
        });
    }
    for (title, named) in group.details() {
        let mut table = Table::bare("<");
        for (name, texts) in named {
            table.row([name, texts.join("\n")]);
        }
        section.heading(title);
        section.table(table);
    }
    section
}

fn bars(group: &Group, figure: &Figure) -> Option<Chart> {
    let mut bars = Bars::new(figure.name, figure.unit);
    for line in &group.lines {
        (figure.of)(line).inspect(|value| bars.bar(&line.name, *value));
    }
    bars.finish()
}

fn over_time(group: &Group, figure: &Figure) -> Option<Chart> {
    let results = Axis::steps("result, oldest first", 1..=group.lines.len());
    let mut plot = Plot::new(figure.name, results, Axis::linear("", figure.unit));
    let steps = (0..).map(f64::from).zip(&group.lines);
    plot.line("", steps.filter_map(|(step, line)| Some((step, (figure.of)(line)?))));
    plot.finish()
}
