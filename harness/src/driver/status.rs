//! Shows how a load is going: under a bar on a terminal, in lines elsewhere, to Prometheus and in
//! the live view.

use std::ops::Range;
use std::time::Duration;

use dwellbench_engine::client::Peer;
use dwellbench_proto::{FleetTime, Span};

use super::journal::Entry;
use crate::output::{self, Progress, format};
use crate::workers::load::{Latencies, Publisher, Reached};

const REDRAW_EVERY: Duration = Duration::from_secs(1);

pub struct Status {
    period: Range<FleetTime>,
    progress: Progress,
    publisher: Publisher,
    entry: Option<Entry>,
    every: Duration,
    /// Rates and latencies are of the time since this was shown.
    shown: Reached,
}

impl Status {
    /// Unless standard error is a terminal, a line is printed `every` so often.
    pub fn start(period: Range<FleetTime>, every: Duration, agents: &[Peer]) -> Self {
        let progress = Progress::with_status("sending ", micros_into(&period, period.end));
        let every = if progress.is_shown() { REDRAW_EVERY } else { every };
        let (publisher, entry) = (Publisher::start(), Entry::start(agents));
        Self { period, progress, publisher, entry, every, shown: Reached::default() }
    }

    pub fn update(&mut self, reached: &Reached) {
        self.publisher.publish(reached);
        let done = micros_into(&self.period, reached.clock.unwrap_or(self.period.start));
        self.progress.set(done);
        let share = done as f64 / micros_into(&self.period, self.period.end) as f64;
        if let Some(entry) = &mut self.entry {
            entry.update(reached, share);
        }
        if reached.elapsed < self.shown.elapsed + self.every {
            return;
        }
        let line = line(reached, &self.shown);
        self.shown = reached.clone();
        if self.progress.is_shown() {
            return self.progress.detail(line);
        }
        let percent = 100.0 * share;
        let elapsed = format::fleet(Span::from_secs_f64(reached.elapsed.as_secs_f64()));
        output::note(format_args!("[{elapsed}, {percent:.0}%] {line}"));
    }
}

fn micros_into(period: &Range<FleetTime>, time: FleetTime) -> u64 {
    time.max(period.start).since(period.start).micros().unsigned_abs()
}

fn line(now: &Reached, before: &Reached) -> String {
    let seconds = now.elapsed.saturating_sub(before.elapsed).as_secs_f64();
    let rate = format::rate((now.rows_acked - before.rows_acked) as f64 / seconds);
    let p99 = |now: &Latencies, before: &Latencies| {
        now.since(before).p99_s().map_or("-".to_owned(), |p99_s| format::micros(p99_s * 1e6))
    };
    let (ack, seen) = (p99(&now.ack, &before.ack), before.visible.clone().unwrap_or_default());
    let visible = now.visible.as_ref().map(|now| format!(", {} until visible", p99(now, &seen)));
    format!(
        "{rate}; p99 {ack} to the ack{}; backlog {}; {}",
        visible.unwrap_or_default(),
        format::wall(now.backlog),
        format::counted(now.connections_lost, "error")
    )
}
