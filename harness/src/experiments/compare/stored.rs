//! Results in folders: reading, comparing, and accepting them as a baseline.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use dwellbench_checker::Verdict;
use dwellbench_record::RESULT_FILE;
use dwellbench_report::gate::Report;

use super::cases::{self, Side};
use super::timing::Rules;
use crate::error::{Error, Result};
use crate::out_dir::{OutDir, read_result};
use crate::output::{self, format};

pub(super) const NOT_COMPARABLE: &str = "it is not the result of `run` or `capacity`";

/// What a folder holds.
#[derive(Debug)]
pub enum Results {
    /// Of one run, or of one search for the capacity.
    One(Box<Side>),
    /// Of a suite, by the name of each one's folder.
    Suite(BTreeMap<String, Side>),
}

impl Results {
    /// `path` may also be a `result.json` itself.
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_if_any(path)?.ok_or_else(|| {
            let advice = "give a folder that `run`, `suite` or `capacity` wrote, or two \
                          binaries or targets and then `-- SCENARIO`";
            Error::Input(format!("there is no {RESULT_FILE} in {}; {advice}", path.display()))
        })
    }

    /// A baseline that is about to be replaced need not exist.
    pub fn read_baseline(path: &Path, accept: bool) -> Result<Option<Self>> {
        if accept { Self::read_if_any(path) } else { Self::read(path).map(Some) }
    }

    fn read_if_any(path: &Path) -> Result<Option<Self>> {
        let file = result_file(path);
        if file.exists() {
            return Ok(Some(Self::One(Box::new(read_side(&file)?))));
        }
        if !path.exists() {
            return Ok(None);
        }
        let unreadable = |cause| Error::file("read", path, cause);
        let mut suite = BTreeMap::new();
        for entry in fs::read_dir(path).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let file = entry.path().join(RESULT_FILE);
            if file.exists() {
                suite.insert(entry.file_name().to_string_lossy().into_owned(), read_side(&file)?);
            }
        }
        Ok((!suite.is_empty()).then_some(Self::Suite(suite)))
    }

    /// These results as the candidate.
    pub fn against(&self, baseline: Option<&Self>, rules: &Rules) -> Result<Report> {
        let (after, before) = match (self, baseline) {
            (Self::One(after), Some(Self::One(before))) => {
                let case = cases::stored(after.scenario(), [before, after], rules)?;
                return Ok(Report::new(vec![case]));
            }
            (_, None) => (self.by_name(), BTreeMap::new()),
            (Self::Suite(_), Some(before @ Self::Suite(_))) => (self.by_name(), before.by_name()),
            _ => return Err(Error::input("one folder holds a single run, and the other a suite")),
        };
        let names: BTreeSet<_> = before.keys().chain(after.keys()).collect();
        let case = |name: &&str| match (before.get(name), after.get(name)) {
            (Some(before), Some(after)) => cases::stored(name, [before, after], rules),
            (_, after) => Ok(cases::unmatched(name, after.copied())),
        };
        Ok(Report::new(names.into_iter().map(case).collect::<Result<_>>()?))
    }

    /// Copies these results, which lie in `from`, over the baseline. All must have passed.
    pub fn accept(&self, from: &Path, baseline: &Path) -> Result<Verdict> {
        let sides = self.by_name();
        let unfit = sides.iter().filter(|(_, side)| side.verdict() != Verdict::Pass);
        if let Some((name, side)) = unfit.max_by_key(|(_, side)| side.verdict()) {
            output::error(format_args!("nothing was accepted, since {name} did not pass"));
            return Ok(side.verdict());
        }
        let places = match self {
            Self::One(_) => vec![[from, baseline].map(result_file)],
            Self::Suite(suite) => {
                let places = |name| [from, baseline].map(|it| it.join(name).join(RESULT_FILE));
                suite.keys().map(places).collect()
            }
        };
        for [from, to] in &places {
            replace(from, to)?;
        }
        let results = format::counted(places.len() as u64, "result");
        output::note(format_args!("accepted {results} as the baseline in {}", baseline.display()));
        Ok(Verdict::Pass)
    }

    fn by_name(&self) -> BTreeMap<&str, &Side> {
        match self {
            Self::One(side) => [(side.scenario(), &**side)].into(),
            Self::Suite(suite) => suite.iter().map(|(name, side)| (name.as_str(), side)).collect(),
        }
    }
}

fn read_side(file: &Path) -> Result<Side> {
    let advice = |error| Error::Input(format!("{error}; binaries are compared with `-- SCENARIO`"));
    let record = read_result(file)
        .map_err(|error| if file.ends_with(RESULT_FILE) { error } else { advice(error) })?;
    Side::of(record).ok_or_else(|| Error::file("read", file, NOT_COMPARABLE))
}

fn result_file(path: &Path) -> PathBuf {
    if path.is_file() { path.to_owned() } else { path.join(RESULT_FILE) }
}

/// The old baseline stays whole until the new one is.
fn replace(from: &Path, to: &Path) -> Result<()> {
    let folder = OutDir::prepare(to.parent().unwrap_or(Path::new(".")), &[])?;
    let draft = folder.file(".accepted.json");
    let copied = fs::copy(from, &draft).and_then(|_| fs::rename(&draft, to));
    copied.map_err(|cause| Error::file("write", to, cause))
}
