//! Why a file cannot be read or written.

use std::fmt::Display;
use std::io;
use std::path::Path;

/// Names the file, the cause and, where there is one, the option that settles it.
#[derive(Debug, thiserror::Error)]
#[error("{file}: {problem}")]
pub struct FileError {
    file: String,
    problem: String,
    is_closed_pipe: bool,
}

impl FileError {
    pub(crate) fn new(path: &Path, problem: impl Display) -> Self {
        let (file, problem) = (path.display().to_string(), problem.to_string());
        Self { file, problem, is_closed_pipe: false }
    }

    pub(crate) fn of_writing(path: &Path, problem: &Problem) -> Self {
        let kind = problem.downcast_ref().map(io::Error::kind);
        Self { is_closed_pipe: kind == Some(io::ErrorKind::BrokenPipe), ..Self::new(path, problem) }
    }

    pub(crate) fn problem(&self) -> &str {
        &self.problem
    }

    /// Whether the file is a pipe whose reader has gone.
    pub fn is_closed_pipe(&self) -> bool {
        self.is_closed_pipe
    }
}

/// A [`FileError`] that does not know its file yet.
pub(crate) type Problem = Box<dyn std::error::Error + Send + Sync>;
