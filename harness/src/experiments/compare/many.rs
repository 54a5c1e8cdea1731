//! Finds and reads the results of a table or a trend.

use std::fs;
use std::path::{Path, PathBuf};

use dwellbench_record::Command;
use dwellbench_report::overview::Entry;

use super::exact;
use super::stored::NOT_COMPARABLE;
use crate::error::{Error, Result};
use crate::out_dir::{read_result, result_file};

/// Deep enough for a folder of suites, or for a run and a capacity in a folder for each system.
const LEVELS: usize = 2;

/// Returns the result at `path`, or else those in the folders beneath it in order of name. There,
/// the results of other commands than `run` and `capacity` are passed over.
pub fn read(path: &Path) -> Result<Vec<Entry>> {
    if is_result(path) {
        let entry = entry(path)?.ok_or_else(|| Error::file("read", path, NOT_COMPARABLE))?;
        return Ok(vec![entry]);
    }
    let mut entries = Vec::new();
    for found in beneath(path, LEVELS)? {
        entries.extend(entry(&found)?);
    }
    if entries.is_empty() {
        let path = path.display();
        return Err(Error::Input(format!("there is no result of `run` or `capacity` in {path}")));
    }
    Ok(entries)
}

fn is_result(path: &Path) -> bool {
    result_file(path).is_file()
}

fn beneath(folder: &Path, levels: usize) -> Result<Vec<PathBuf>> {
    let listed = fs::read_dir(folder).and_then(|all| all.map(|it| Ok(it?.path())).collect());
    let mut inner: Vec<PathBuf> = listed.map_err(|cause| Error::file("read", folder, cause))?;
    inner.sort();
    let mut found = Vec::new();
    for path in inner.into_iter().filter(|path| path.is_dir()) {
        if is_result(&path) {
            found.push(path);
        } else if levels > 1 {
            found.extend(beneath(&path, levels - 1)?);
        }
    }
    Ok(found)
}

fn entry(path: &Path) -> Result<Option<Entry>> {
    let record = read_result(&result_file(path))?;
    let mut settings = match &record.command {
        Command::Run(run) => exact::settings_of(run),
        Command::Capacity(capacity) => exact::settings_of_capacity(capacity),
        _ => return Ok(None),
    };
    // A pipeline with a watermark needs a later start for each run, and is no slower for it.
    settings.remove("fleet.start");
    Ok(Some(Entry { path: path.to_owned(), record, settings }))
}
