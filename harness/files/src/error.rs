//! Why a file cannot be read or written.

use std::fmt::Display;
use std::path::Path;

/// Names the file, the cause and, where there is one, the option that settles it.
#[derive(Debug, thiserror::Error)]
#[error("{file}: {problem}")]
pub struct FileError {
    file: String,
    problem: String,
}

impl FileError {
    pub(crate) fn new(path: &Path, problem: impl Display) -> Self {
        Self { file: path.display().to_string(), problem: problem.to_string() }
    }
}

/// A [`FileError`] that does not know its file yet.
pub(crate) type Problem = Box<dyn std::error::Error + Send + Sync>;
