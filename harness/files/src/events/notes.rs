//! What reading has to tell the user.

use std::path::Path;

/// So many of a kind are shown with their lines.
const SHOWN: usize = 5;

/// Rows with the same kind of trouble.
#[derive(Clone, Debug, Default)]
pub struct Troubles {
    /// How many there are.
    pub count: u64,
    /// The first few, each with its file and line.
    pub first: Vec<String>,
}

impl Troubles {
    #[cold]
    pub(super) fn add(&mut self, file: &Path, line: u64, what: impl FnOnce() -> String) {
        self.count += 1;
        if self.first.len() < SHOWN {
            self.first.push(format!("{}: line {line}: {}", file.display(), what()));
        }
    }

    fn warning(&self, what: &str) -> Option<String> {
        let more = if self.count > SHOWN as u64 { "\n  ..." } else { "" };
        (self.count > 0)
            .then(|| format!("{what}: {}\n  {}{more}", self.count, self.first.join("\n  ")))
    }
}

/// How the files were understood, and what was wrong with them.
#[derive(Clone, Debug, Default)]
pub struct Notes {
    /// For each file, its format and where each field came from.
    pub understood: Vec<String>,
    /// Whether some file has event ids. Without them no row is a copy of another.
    pub has_ids: bool,
    /// Rows that `--where` left out.
    pub left_out: u64,
    /// Rows that could not be read. They are delivered without a timestamp, and so are malformed.
    pub unreadable_rows: Troubles,
    /// Values that could not be read. Their rows are delivered without them.
    pub unreadable_values: Troubles,
    pub(super) overflowing: Troubles,
    pub(super) doubts: Vec<String>,
}

impl Notes {
    /// All that the user should look into.
    pub fn warnings(&self) -> Vec<String> {
        let troubles = [
            self.unreadable_rows.warning("rows that could not be read, and count as malformed"),
            self.unreadable_values.warning("values that could not be read, and count as missing"),
            self.overflowing.warning("rows with more cells than the header has names"),
        ];
        troubles.into_iter().flatten().chain(self.doubts.iter().cloned()).collect()
    }
}
