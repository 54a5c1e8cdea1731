//! The frame of a report: a verdict, a few headline figures, then sections.

use askama::Template;
use dwellbench_record::{Machine, Record};

use crate::{Chart, Exhibit, Table, Tone, format};

/// One self-contained HTML file. Whatever text it is given stays text.
#[derive(Debug, Default, Template)]
#[template(path = "page.html", whitespace = "minimize")]
pub struct Page {
    title: String,
    tone: Tone,
    badge: String,
    headline: String,
    lines: Vec<String>,
    warnings: Vec<String>,
    tiles: Vec<Tile>,
    sections: Vec<Section>,
    footer: String,
}

#[derive(Debug)]
struct Tile {
    name: String,
    value: String,
    meaning: String,
}

/// A heading, and what stands beneath it in the order in which it was added.
#[derive(Debug)]
pub struct Section {
    title: String,
    blocks: Vec<Block>,
}

#[derive(Debug)]
enum Block {
    Heading(String),
    Text(String),
    Note(String),
    Code(String),
    Table(Table),
    Chart(Chart),
}

impl Page {
    /// `title` says what was done, such as "run factory". `badge` is the verdict in a word, and
    /// `headline` the verdict in a sentence.
    pub fn new(title: &str, tone: Tone, badge: &str, headline: &str) -> Self {
        let [title, badge, headline] = [title, badge, headline].map(str::to_owned);
        Self { title, tone, badge, headline, ..Self::default() }
    }

    /// Adds a sentence beneath the headline.
    pub fn line(&mut self, text: impl Into<String>) {
        self.lines.push(text.into());
    }

    /// Adds something that a reader must know before trusting the figures.
    pub fn warning(&mut self, text: impl Into<String>) {
        self.warnings.push(text.into());
    }

    /// Adds a headline figure. Up to six fit in a row.
    pub fn tile(&mut self, name: &str, value: impl Into<String>, meaning: impl Into<String>) {
        let (name, value, meaning) = (name.to_owned(), value.into(), meaning.into());
        self.tiles.push(Tile { name, value, meaning });
    }

    /// Adds a section, unless there is none or it is empty.
    pub fn section(&mut self, section: impl Into<Option<Section>>) {
        self.sections.extend(section.into().filter(|section| !section.blocks.is_empty()));
    }

    /// Closes the page with the version and the machine that made `record`.
    #[must_use]
    pub fn signed(self, Record { version, machine, .. }: &Record) -> Self {
        let Machine { os, arch, cpu, cores, memory_bytes } = machine;
        let (cores, memory) =
            (format::counted(*cores as u64, "core"), format::bytes(*memory_bytes));
        let footer = format!(
            "Measured by dwellbench {version} on {cores} of {cpu}, with {memory} of memory ({os}, \
             {arch}). Every figure is in result.json."
        );
        Self { footer, ..self }
    }
}

/// A section of just that table.
impl From<Exhibit> for Section {
    fn from(Exhibit { title, aside, table, after }: Exhibit) -> Self {
        let mut section = Self::new(title);
        if !aside.is_empty() {
            section.text(format!("{}.", format::capitalized(&aside)));
        }
        section.table(table);
        section.blocks.extend(after.map(Block::Note));
        section
    }
}

impl Section {
    /// With nothing beneath its heading yet.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), blocks: Vec::new() }
    }

    /// Adds a smaller heading.
    pub fn heading(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Heading(text.into()));
    }

    /// Adds a paragraph.
    pub fn text(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Text(text.into()));
    }

    /// Adds small print.
    pub fn note(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Note(text.into()));
    }

    /// Adds something to copy, such as a command.
    pub fn code(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Code(text.into()));
    }

    /// Adds a table, unless it has no rows.
    pub fn table(&mut self, table: Table) {
        self.blocks.extend((!table.rows.is_empty()).then_some(Block::Table(table)));
    }

    /// Adds a table with its title and its small print, if there is one.
    pub fn exhibit(&mut self, exhibit: impl Into<Option<Exhibit>>) {
        let Some(Exhibit { title, aside, table, after }) = exhibit.into() else { return };
        self.heading(if aside.is_empty() { title } else { format!("{title} ({aside})") });
        self.table(table);
        self.blocks.extend(after.map(Block::Note));
    }

    /// Adds a chart, if there is one. Two that follow each other stand side by side.
    pub fn chart(&mut self, chart: impl Into<Option<Chart>>) {
        self.blocks.extend(chart.into().map(Block::Chart));
    }
}
