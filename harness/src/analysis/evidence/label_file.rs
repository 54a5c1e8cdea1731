//! A file of labels that is being filled in. Whatever else a person has put into it is kept.

use std::path::{Path, PathBuf};

use dwellbench_files::{named_column, spreadsheet_text};
use serde::{Deserialize, Serialize};

use super::labels::{self, Finder, Place};
use super::{Conventions, Runs};
use crate::error::{Error, Result};
use crate::out_dir::write_sheet;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    Yes,
    No,
    Unknown,
}

pub struct LabelFile {
    path: PathBuf,
    header: Vec<String>,
    /// The column of the answers.
    real: usize,
    /// Each has the run that it speaks of, if the export has that, and its cells.
    lines: Vec<(Option<Place>, Vec<String>)>,
}

impl LabelFile {
    /// If there is no such file yet, it will have this `header`.
    pub fn open(
        path: &Path,
        header: &[&str],
        conventions: &Conventions,
        runs: &Runs,
    ) -> Result<Self> {
        let mut header: Vec<_> = header.iter().map(|name| (*name).to_owned()).collect();
        let mut lines = Vec::new();
        if path.exists() {
            let (sheet, mut finder) = (labels::sheet(path, conventions)?, Finder::new(runs));
            header = Some(sheet.header().to_vec()).filter(|own| !own.is_empty()).unwrap_or(header);
            sheet.each(|line| {
                labels::answer(line.text("real"))?;
                lines.push((finder.find(line)?, line.cells().map(str::to_owned).collect()));
                Ok(())
            })?;
        }
        let real = named_column(&header, "real").map_err(|why| Error::file("read", path, why))?;
        Ok(Self { path: path.to_owned(), header, real, lines })
    }

    /// Returns each run with its answer, if it has one.
    pub fn runs(&self) -> impl Iterator<Item = (Place, Option<Answer>)> {
        self.lines.iter().filter_map(|(place, cells)| {
            let answer = match labels::answer(&cells[self.real]) {
                Ok(Some(true)) => Some(Answer::Yes),
                Ok(Some(false)) => Some(Answer::No),
                _ => (!cells[self.real].is_empty()).then_some(Answer::Unknown),
            };
            Some(((*place)?, answer))
        })
    }

    /// Saves the answer on a run, or takes it back.
    pub fn answer(&mut self, run: Place, answer: Option<Answer>) -> Result<()> {
        let word = match answer {
            Some(Answer::Yes) => "yes",
            Some(Answer::No) => "no",
            Some(Answer::Unknown) => "unknown",
            None => "",
        };
        for (_, cells) in self.lines.iter_mut().filter(|(place, _)| *place == Some(run)) {
            word.clone_into(&mut cells[self.real]);
        }
        self.save()
    }

    /// Saves further runs, whose cells have these `names`.
    pub fn add<const N: usize>(
        &mut self,
        names: &[&str; N],
        runs: impl Iterator<Item = (Place, [String; N])>,
    ) -> Result<()> {
        let columns = names.map(|name| named_column(&self.header, name).ok());
        for (place, own) in runs {
            let mut cells = vec![String::new(); self.header.len()];
            for (column, cell) in columns.into_iter().zip(own) {
                if let Some(column) = column {
                    cells[column] = cell;
                }
            }
            self.lines.push((Some(place), cells));
        }
        self.save()
    }

    fn save(&self) -> Result<()> {
        let lines = [&self.header].into_iter().chain(self.lines.iter().map(|(_, cells)| cells));
        let as_text = |(column, cell): (usize, &String)| {
            if column == self.real { cell.clone() } else { spreadsheet_text(cell) }
        };
        write_sheet(&self.path, |csv| {
            lines
                .into_iter()
                .try_for_each(|it| csv.write_record(it.iter().enumerate().map(as_text)))
        })
    }
}
