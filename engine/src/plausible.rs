//! Which clocks and arrivals can be meant. One in the wrong unit would expire all that a namespace
//! holds, and raise every later arrival to itself.

use dwellbench_proto::{Batch, FleetTime, Pipeline, Span};

use crate::Error;

/// Where anything expires, no time may lie further than this beyond all before it.
pub const MAX_STEP: Span = Span::from_hours(30 * 24);
/// The start of the year 2400. In nanoseconds, ticks or FILETIME, every recent time is later.
pub const LATEST: FleetTime = FleetTime(13_569_465_600_000_000);
/// The start of the year 10000.
const END_OF_DATES: FleetTime = FleetTime(253_402_300_800_000_000);

/// The times that one pipeline takes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Plausible {
    expires: bool,
}

impl Plausible {
    pub fn of(pipeline: &Pipeline) -> Self {
        let retention = pipeline.retention;
        let spans = [retention.rollup, retention.changes, retention.tables];
        let of_tables = pipeline.tables.values().filter_map(|table| table.retention);
        let mut spans = spans.into_iter().chain(retention.raw).chain(of_tables);
        Self { expires: spans.any(|span| Span::ZERO < span && span < Span::UNLIMITED) }
    }

    /// Where nothing expires, a file's stray dates are let in, and so is the end of time, with which
    /// a producer settles everything.
    pub fn excludes(self, time: FleetTime) -> bool {
        if self.expires { time >= LATEST } else { time >= END_OF_DATES && time != FleetTime::MAX }
    }

    /// Returns the latest time of a batch, or refuses it. `known` is the latest time that is
    /// beyond doubt. A namespace that has none has nothing to lose.
    pub fn check(
        self,
        clock: Option<FleetTime>,
        batch: &Batch,
        known: Option<FleetTime>,
    ) -> Result<FleetTime, Error> {
        let times = || (0..batch.len()).filter_map(|row| batch.arrival(row)).chain(clock);
        let what = |time| if Some(time) == clock { "clock" } else { "arrival" };
        let latest = times().max().unwrap_or(FleetTime::MIN);
        if self.excludes(latest) {
            return Err(Error::WrongUnit { what: what(latest), micros: latest.0 });
        }
        if let Some(known) = known.filter(|known| self.expires && latest.since(*known) > MAX_STEP) {
            // A few slow devices can fill one batch with years.
            let mut later: Vec<_> = times().filter(|time| *time > known).chain([known]).collect();
            later.sort_unstable();
            if let Some(&[last, time]) = later.array_windows().find(|[a, b]| b.since(*a) > MAX_STEP)
            {
                return Err(Error::TimeLeaps { what: what(time), time, last });
            }
        }
        Ok(latest)
    }
}
