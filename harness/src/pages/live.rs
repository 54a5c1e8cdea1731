//! The live view of `run`, `play` and `capacity`.

use std::io::{IsTerminal, stdout};
use std::time::{Duration, Instant};

use dwellbench_record::Record;
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{Site, exchange};
use crate::driver::journal;
use crate::error::Result;
use crate::interrupt::Interrupt;
use crate::output;

/// A page asks every second. One that has been silent for so long is taken for closed.
const PAGE_TIMEOUT: Duration = Duration::from_secs(4);
const PAUSE: Duration = Duration::from_millis(100);

pub struct LiveView {
    title: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    asked_at: Option<Instant>,
    report: Option<String>,
    has_shown_report: bool,
}

impl LiveView {
    /// From now on, loads are noted in the journal.
    pub fn start(title: String) -> Self {
        journal::open();
        Self { title, state: Mutex::default() }
    }

    /// Shows the verdict. In a terminal it waits until a page has fetched that, and elsewhere only
    /// for a page that is open, so that it never holds up a script.
    pub async fn conclude(&self, record: &Record) {
        self.state.lock().report = dwellbench_report::html(record);
        let until = async |is_over: fn(&State) -> bool| {
            while !is_over(&self.state.lock()) {
                sleep(PAUSE).await;
            }
            sleep(PAUSE).await;
            Ok(())
        };
        let is_closed = |state: &State| {
            state.has_shown_report || state.asked_at.is_none_or(|at| at.elapsed() > PAGE_TIMEOUT)
        };
        until(is_closed).await.ok();
        if stdout().is_terminal() && !self.state.lock().has_shown_report {
            output::note("Waiting until the live view has shown this; Ctrl-C ends it now.");
            Interrupt::listen().guard(until(|state| state.has_shown_report)).await.ok();
        }
    }

    fn snapshot(&self) -> Value {
        let mut state = self.state.lock();
        (state.asked_at, state.has_shown_report) = (Some(Instant::now()), state.report.is_some());
        json!({ "title": self.title, "journal": journal::read(), "report": state.report })
    }
}

impl Site for LiveView {
    const PAGE: &str = include_str!("../../pages/live.html");

    fn answer(&self, question: &str, body: &[u8]) -> Option<Result<Value>> {
        (question == "live").then(|| exchange(body, |_: IgnoredAny| Ok(self.snapshot())))
    }
}
