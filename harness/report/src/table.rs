//! Tables, as both the page and the terminal show them.

use dwellbench_checker::Verdict;
use dwellbench_record::Standing;

/// What some text says about the result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    /// Nothing.
    #[default]
    Plain,
    /// It explains.
    Dim,
    /// All is well.
    Good,
    /// The evidence cannot tell.
    Unsure,
    /// Something is wrong.
    Bad,
}

/// Rows of cells under an optional header.
#[derive(Clone, Debug)]
pub struct Table {
    /// A `<` (left) or a `>` (right) for each column. The last holds for any further ones.
    pub alignment: &'static str,
    /// Empty if there is none. A name may have two lines.
    pub header: Vec<String>,
    /// A row may be shorter than the others.
    pub rows: Vec<Vec<Cell>>,
}

/// A table under a title.
#[derive(Clone, Debug)]
pub struct Exhibit {
    /// Capitalized.
    pub title: String,
    /// How to read it. It may be empty.
    pub aside: String,
    /// The figures.
    pub table: Table,
    /// A line that follows them.
    pub after: Option<String>,
}

/// Some text in a table. Any string is a plain one.
#[derive(Clone, Debug, Default)]
pub struct Cell {
    /// As it is, with nothing escaped.
    pub text: String,
    /// How to colour it.
    pub tone: Tone,
    /// From 0 to 1: how strongly the page shades it.
    pub heat: Option<f64>,
    /// The page draws a frame around it.
    pub framed: bool,
}

impl Tone {
    /// A cell with this tone.
    pub fn cell(self, text: impl Into<String>) -> Cell {
        Cell { text: text.into(), tone: self, ..Cell::default() }
    }

    pub(crate) fn class(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Dim => "dim",
            Self::Good => "good",
            Self::Unsure => "unsure",
            Self::Bad => "bad",
        }
    }
}

impl Table {
    /// With no rows yet.
    pub fn new<T: Into<String>>(
        alignment: &'static str,
        header: impl IntoIterator<Item = T>,
    ) -> Self {
        Self { header: header.into_iter().map(Into::into).collect(), ..Self::bare(alignment) }
    }

    /// Without a header.
    pub fn bare(alignment: &'static str) -> Self {
        Self { alignment, header: Vec::new(), rows: Vec::new() }
    }

    /// Adds a row.
    pub fn row<T: Into<Cell>>(&mut self, cells: impl IntoIterator<Item = T>) {
        self.rows.push(cells.into_iter().map(Into::into).collect());
    }

    pub(crate) fn side(&self, column: usize) -> &'static str {
        let side = self.alignment.chars().take(column + 1).last();
        if side == Some('>') { "right" } else { "left" }
    }
}

impl Exhibit {
    /// With nothing after the table.
    pub fn new(title: &str, aside: &str, table: Table) -> Self {
        Self { title: title.to_owned(), aside: aside.to_owned(), table, after: None }
    }
}

impl From<Verdict> for Tone {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Good,
            Verdict::Inconclusive => Self::Unsure,
            Verdict::Fail => Self::Bad,
        }
    }
}

impl From<Standing> for Tone {
    fn from(standing: Standing) -> Self {
        match standing {
            Standing::Met => Self::Good,
            Standing::Inconclusive => Self::Unsure,
            Standing::Broken => Self::Bad,
        }
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Tone::Plain.cell(text)
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Tone::Plain.cell(text)
    }
}
