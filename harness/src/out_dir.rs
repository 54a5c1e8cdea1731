//! The folder that a command's files go to.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use dwellbench_files::{read_text, write_whole};
use dwellbench_proto::Pipeline;
use dwellbench_record::{Command, RESULT_FILE, Record};
use dwellbench_report::REPORT_FILE;

use crate::error::{Error, Result};
use crate::machine;
use crate::scenario::Scenario;

/// Where results go that were given no place.
const DEFAULT_PARENT: &str = "results/runs";
const MAX_RESULT_MIB: u64 = 1000;

/// A folder that exists and takes files.
#[derive(Debug)]
pub struct OutDir {
    path: PathBuf,
    /// A result that is written here names these.
    further_rules: Vec<String>,
}

impl OutDir {
    /// Makes the folder and proves that `files` can be written there, so that no work is wasted.
    /// What is there already stays as it is.
    pub fn prepare(path: &Path, files: &[&str]) -> Result<Self> {
        fs::create_dir_all(path).map_err(|cause| Error::file("make the folder", path, cause))?;
        for file in files.iter().map(|name| path.join(name)) {
            let existed = file.symlink_metadata().is_ok();
            let probe = fs::File::options().append(true).create(true).open(&file);
            let tidied = probe.and_then(|_| if existed { Ok(()) } else { fs::remove_file(&file) });
            tidied.map_err(|cause| Error::file("write", &file, cause))?;
        }
        Ok(Self { path: path.to_owned(), further_rules: Vec::new() })
    }

    /// Prepares the folder `given`, or else a new one that is named after `label` and the time.
    pub fn given_or_new(given: Option<&Path>, label: &str, files: &[&str]) -> Result<Self> {
        match given {
            Some(path) => Self::prepare(path, files),
            None => Self::prepare(&new_folder(label)?, files),
        }
    }

    /// Has the result name the further rules of this pipeline.
    #[must_use]
    pub fn under(self, pipeline: &Pipeline) -> Self {
        Self { further_rules: dwellbench_report::rules::further(pipeline), ..self }
    }

    /// Does what [`given_or_new`](Self::given_or_new) does, for the results of a scenario.
    pub fn for_scenario(
        given: Option<&Path>,
        label: &str,
        files: &[&str],
        scenario: &Scenario,
    ) -> Result<Self> {
        let outputs = given.into_iter().flat_map(|out| files.iter().map(|name| out.join(name)));
        keep_all_apart(scenario.inputs(), outputs)?;
        Ok(Self::given_or_new(given, label, files)?.under(&scenario.settings.pipeline))
    }

    /// Returns the record of a command's result.
    pub fn record(&self, command: Command) -> Record {
        let mut record = Record::new(machine::describe(), command);
        // Only timings have a trend. Other results stay the same from one call to the next.
        if matches!(record.command, Command::Run(_) | Command::Capacity(_)) {
            record.written_at = Some(format!("{:.3}", jiff::Timestamp::now()));
        }
        record.further_rules.clone_from(&self.further_rules);
        record
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// Removes what an earlier command left under this name, lest it be taken for this one's.
    pub fn remove_stale(&self, name: &str) -> Result<()> {
        let path = self.file(name);
        match fs::remove_file(&path) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                Err(Error::file("remove", &path, cause))
            }
            _ => Ok(()),
        }
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        write_file(&self.file(name), text)
    }

    /// Writes `result.json`, and hands back what it holds.
    pub fn write_result(&self, command: Command) -> Result<Record> {
        let record = self.record(command);
        self.write(RESULT_FILE, &record.to_json())?;
        Ok(record)
    }

    /// Writes `result.json`, and `report.html` from it.
    pub fn write_result_and_report(&self, command: Command) -> Result<Record> {
        let record = self.record(command);
        self.write_record_and_report(&record).map(|()| record)
    }

    /// Does the same for a record that holds more than its command's result.
    pub fn write_record_and_report(&self, record: &Record) -> Result<()> {
        self.write(RESULT_FILE, &record.to_json())?;
        dwellbench_report::html(record).map_or(Ok(()), |html| self.write(REPORT_FILE, &html))
    }
}

/// Writes a whole file, or leaves what was there.
pub fn write_file(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    write_whole(path, content.as_ref()).map_err(|cause| Error::file("write", path, cause))
}

/// Does the same with the records that `fill` adds.
pub fn write_records(
    path: &Path,
    fill: impl FnOnce(&mut csv::Writer<&mut Vec<u8>>) -> csv::Result<()>,
) -> Result<()> {
    write_file(path, records(path, fill)?)
}

/// Does the same for a file that people fill in. Unless it is ASCII, a byte-order mark keeps a
/// spreadsheet, and `--encoding`, from reading it as anything but UTF-8.
pub fn write_sheet(
    path: &Path,
    fill: impl FnOnce(&mut csv::Writer<&mut Vec<u8>>) -> csv::Result<()>,
) -> Result<()> {
    let text = records(path, fill)?;
    let mark = if text.is_ascii() { "" } else { "\u{feff}" };
    write_file(path, [mark.as_bytes(), &text].concat())
}

fn records(
    path: &Path,
    fill: impl FnOnce(&mut csv::Writer<&mut Vec<u8>>) -> csv::Result<()>,
) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    fill(&mut csv::Writer::from_writer(&mut text))
        .map_err(|cause| Error::file("write", path, cause))?;
    Ok(text)
}

/// The `result.json` that a user means by a file or by its folder.
pub fn result_file(path: &Path) -> PathBuf {
    if path.is_dir() { path.join(RESULT_FILE) } else { path.to_owned() }
}

/// Reads a `result.json`.
pub fn read_result(file: &Path) -> Result<Record> {
    let text = read_text(file, MAX_RESULT_MIB).map_err(|cause| Error::file("read", file, cause))?;
    Record::from_json(&text).map_err(|cause| Error::file("read", file, cause))
}

/// Refuses to write `output` if that would replace `other`.
pub fn keep_apart(other: &Path, output: &Path) -> Result<()> {
    let resolved = |path: &Path| {
        let in_folder = || {
            Some(Path::new(".").join(path).parent()?.canonicalize().ok()?.join(path.file_name()?))
        };
        path.canonicalize().ok().or_else(in_folder)
    };
    if resolved(output).is_some_and(|output| Some(output) == resolved(other)) {
        let cause = format!("it is the same file as {}; choose another name", other.display());
        return Err(Error::file("write", output, cause));
    }
    Ok(())
}

/// Refuses to write any of the `outputs` that would replace one of the `inputs`.
pub fn keep_all_apart<'a>(
    mut inputs: impl Iterator<Item = &'a PathBuf>,
    outputs: impl IntoIterator<Item = PathBuf>,
) -> Result<()> {
    let outputs: Vec<_> = outputs.into_iter().collect();
    inputs.try_for_each(|input| outputs.iter().try_for_each(|output| keep_apart(input, output)))
}

fn new_folder(label: &str) -> Result<PathBuf> {
    let parent = Path::new(DEFAULT_PARENT);
    let refused = |cause| Error::file("make a folder in", parent, format!("{cause}; give --out"));
    fs::create_dir_all(parent).map_err(refused)?;
    let stem = format!("{label}-{}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"));
    let mut path = parent.join(&stem);
    let mut taken = 1;
    while let Err(cause) = fs::create_dir(&path) {
        if cause.kind() != ErrorKind::AlreadyExists {
            return Err(refused(cause));
        }
        taken += 1;
        path = parent.join(format!("{stem}-{taken}"));
    }
    Ok(path)
}
