//! Runs the binary in a folder of its own.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

/// A temporary folder that commands run in, so that tests can use short relative paths.
pub struct Sandbox(TempDir);

/// What a command left on its way out.
#[derive(Debug)]
pub struct Finished {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().expect("a temporary folder"))
    }

    /// Makes a sandbox that has one file.
    pub fn with(name: &str, content: impl AsRef<[u8]>) -> Self {
        let sandbox = Self::new();
        sandbox.write(name, content);
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and makes its folder if need be.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().expect("a folder")).expect("the folder is made");
        fs::write(path, content).expect("the file is written");
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|cause| panic!("{name}: {cause}"))
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).expect("the file is JSON")
    }

    /// `dwellbench` with these arguments, which are split at white space.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_dwellbench"));
        command.current_dir(self.0.path()).args(arguments.split_whitespace());
        command.env_remove("CLICOLOR_FORCE").env("DWELLBENCH_LOG", "error");
        command
    }

    /// Runs the command to its end, and insists on this exit status.
    #[track_caller]
    pub fn exits(&self, status: i32, arguments: &str) -> Finished {
        Finished::of(&mut self.command(arguments)).with(status)
    }

    /// Does the same with `--out r`, and returns the result.
    #[track_caller]
    pub fn result(&self, status: i32, arguments: &str) -> Value {
        self.exits(status, &format!("{arguments} --out r"));
        self.json("r/result.json")
    }

    /// Starts the command with its output piped.
    pub fn start(&self, arguments: &str) -> Child {
        let mut command = self.command(arguments);
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().expect("the binary starts")
    }
}

/// Returns the entry of a JSON list that has this name.
pub fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array().expect("a list").iter().find(|entry| entry["name"] == name).expect(name)
}

/// Waits until the process has ended, and so has any child that shares its standard error.
impl From<Child> for Finished {
    fn from(process: Child) -> Self {
        process.wait_with_output().expect("it ends").into()
    }
}

impl From<Output> for Finished {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).expect("the output is UTF-8");
        Self { status: status.code(), stdout: text(stdout), stderr: text(stderr) }
    }
}

impl Finished {
    /// Runs the command to its end.
    pub fn of(command: &mut Command) -> Self {
        command.output().expect("the binary starts").into()
    }

    /// Insists that standard output has each of these texts.
    #[track_caller]
    pub fn says(&self, texts: &[&str]) {
        for text in texts {
            assert!(self.stdout.contains(text), "{text:?} is not in:\n{}", self.stdout);
        }
    }

    /// Insists on this exit status.
    #[track_caller]
    pub fn with(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Insists that standard error has each of these texts.
    #[track_caller]
    pub fn complains(&self, texts: &[&str]) {
        for text in texts {
            assert!(self.stderr.contains(text), "{text:?} is not in:\n{}", self.stderr);
        }
    }
}
