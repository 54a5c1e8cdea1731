//! Files as real systems export them, from `tests/data/exports` and from the tests themselves.

mod containers;
mod doubts;
mod lost_rows;
mod names;
mod numbers;
mod records;
mod saved;
mod times;

use std::fs;
use std::path::Path;

use crate::support::{Finished, Sandbox};

/// The changes of most of the files.
const USUAL: &str = "08:00:00 RUN, 08:04:00 STOP, 08:08:00 RUN";

/// A sandbox with a copy of every export.
fn sandbox() -> Sandbox {
    fn copy(from: &Path, to: &Path) {
        fs::create_dir_all(to).unwrap();
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            let (from, to) = (entry.path(), to.join(entry.file_name()));
            if from.is_dir() {
                copy(&from, &to);
            } else {
                fs::copy(from, to).unwrap();
            }
        }
    }
    let sandbox = Sandbox::new();
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/exports"), &sandbox.path(""));
    sandbox
}

/// What `shape` made of a file.
struct Shaped<'a> {
    sandbox: &'a Sandbox,
    said: Finished,
}

/// The arguments are split as a shell would.
#[track_caller]
fn run(sandbox: &Sandbox, status: i32, arguments: &str) -> Finished {
    Finished::of(sandbox.command("").args(shlex::split(arguments).unwrap())).with(status)
}

#[track_caller]
fn shape<'a>(sandbox: &'a Sandbox, arguments: &str) -> Shaped<'a> {
    Shaped { sandbox, said: run(sandbox, 0, &format!("shape {arguments} --out o")) }
}

/// Insists that `shape` refuses, with each of these texts, and returns all that it said.
#[track_caller]
fn refused(sandbox: &Sandbox, arguments: &str, texts: &[&str]) -> String {
    let said = run(sandbox, 2, &format!("shape {arguments} --out o"));
    said.complains(texts);
    said.stderr
}

impl Shaped<'_> {
    fn table(&self, name: &str) -> Vec<Vec<String>> {
        let text = self.sandbox.read(&format!("o/{name}.csv"));
        text.lines().skip(1).map(|line| line.split(',').map(str::to_owned).collect()).collect()
    }

    /// The times leave out the usual day.
    fn changes_of(&self, device: &str) -> String {
        let own = self.table("changes").into_iter().filter(|row| row[0] == device);
        let shown = own.map(|row| {
            format!("{} {}", row[1].replace("2026-03-16T", "").replace('Z', ""), row[3])
        });
        shown.collect::<Vec<_>>().join(", ")
    }

    fn count(&self, fate: &str) -> u64 {
        self.sandbox.json("o/result.json")["counts"][fate].as_u64().unwrap()
    }

    #[track_caller]
    fn quiet(self) -> Self {
        assert!(!self.said.stderr.contains("warning"), "{}", self.said.stderr);
        self
    }

    #[track_caller]
    fn warns(self, texts: &[&str]) -> Self {
        let warnings = self.said.stderr.split_once("warning").unwrap_or_default().1;
        let warnings = warnings.split_whitespace().collect::<Vec<_>>().join(" ");
        for text in texts {
            assert!(warnings.contains(text), "{text:?} is not in:\n{}", self.said.stderr);
        }
        self
    }

    /// Insists on the usual changes, without a warning.
    #[track_caller]
    fn gives_the_usual(self, device: &str) -> Self {
        assert_eq!(self.changes_of(device), USUAL, "{}", self.said.stderr);
        self.quiet()
    }
}

/// Returns the usual twelve rows, each made of its minute and its status.
fn usual_lines(line: impl Fn(u32, &str) -> String) -> String {
    (0..12)
        .map(|minute| line(minute, if (4..8).contains(&minute) { "STOP" } else { "RUN" }) + "\n")
        .collect()
}

fn at(minute: u32) -> String {
    format!("2026-03-16T08:{minute:02}:00Z")
}
