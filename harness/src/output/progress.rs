//! A progress bar on standard error. It shows only on a terminal, and leaves nothing behind.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

#[derive(Clone, Debug)]
pub struct Progress(ProgressBar);

/// Counts, and shows nothing.
impl Default for Progress {
    fn default() -> Self {
        Self(ProgressBar::hidden())
    }
}

impl Progress {
    /// `total` is in any unit: only the share that is done is shown.
    pub fn new(activity: &str, total: u64) -> Self {
        Self::styled(activity, total, "{prefix} {bar:30} {percent:>3}%  {wide_msg}")
    }

    /// Its detail has a line of its own.
    pub fn with_status(activity: &str, total: u64) -> Self {
        Self::styled(activity, total, "{prefix} {bar:30} {percent:>3}%\n{wide_msg}")
    }

    fn styled(activity: &str, total: u64, template: &str) -> Self {
        let style = ProgressStyle::with_template(template)
            .expect("the template is valid")
            .progress_chars("━╸ ");
        let bar = ProgressBar::new(total).with_style(style).with_prefix(activity.to_owned());
        Self(bar.with_finish(ProgressFinish::AndClear))
    }

    pub fn is_shown(&self) -> bool {
        !self.0.is_hidden()
    }

    pub fn set(&self, done: u64) {
        self.0.set_position(done);
    }

    pub fn done(&self) -> u64 {
        self.0.position()
    }

    pub fn advance(&self, more: u64) {
        self.0.inc(more);
    }

    /// Shown after the bar.
    pub fn detail(&self, text: String) {
        self.0.set_message(text);
    }
}
