//! Times that cannot be right.

use std::ops::Range;

use dwellbench_proto::{FleetTime, Pipeline, Span};

use super::{Devices, rows_in};
use crate::cell::excerpt;
use crate::values::COUNTS;
use crate::{TimeOptions, TimeReader};

/// About 25 days, and quick to divide by.
const MONTH_BITS: u32 = 41;
/// Times are told apart from 1900 to 2250.
const MONTHS: Range<i64> = -1000..4000;
/// From 1995 to 2100. Numbers that are read in the wrong unit fall outside.
const PLAUSIBLE: Range<FleetTime> =
    FleetTime(788_918_400_000_000)..FleetTime(4_102_444_800_000_000);
/// Rows are far from the rest if so long a gap parts them, and they are under one in so many.
const FAR: Span = Span::from_hours(2 * 365 * 24);
const STRAYS_UNDER_ONE_IN: u64 = 10;
const COMPACT_PATTERNS: [(usize, &str); 3] =
    [(14, "%Y%m%d%H%M%S"), (12, "%Y%m%d%H%M"), (8, "%Y%m%d")];

#[derive(Clone, Copy, Debug)]
struct Stretch {
    rows: u64,
    first: FleetTime,
    last: FleetTime,
}

const EMPTY: Stretch = Stretch { rows: 0, first: FleetTime::MAX, last: FleetTime::MIN };

impl Stretch {
    #[inline]
    fn and(self, other: Self) -> Self {
        let (first, last) = (self.first.min(other.first), self.last.max(other.last));
        Self { rows: self.rows + other.rows, first, last }
    }

    fn is_plausible(&self) -> bool {
        PLAUSIBLE.contains(&self.first) && PLAUSIBLE.contains(&self.last)
    }
}

/// How the timestamps are spread over the calendar.
#[derive(Debug)]
pub(in crate::events) struct Months(Vec<Stretch>);

impl Default for Months {
    fn default() -> Self {
        Self(MONTHS.map(|_| EMPTY).collect())
    }
}

impl Months {
    #[inline]
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it is clamped")]
    pub(super) fn add(&mut self, time: FleetTime) {
        let month = (time.0 >> MONTH_BITS).clamp(MONTHS.start, MONTHS.end - 1) - MONTHS.start;
        let month = &mut self.0[month as usize];
        *month = month.and(Stretch { rows: 1, first: time, last: time });
    }

    /// Returns the time from the first sound timestamp to the last.
    pub(in crate::events) fn period(&self) -> Option<Range<FleetTime>> {
        self.sound().map(|sound| sound.first..sound.last)
    }

    fn stretches(&self) -> Vec<Stretch> {
        let months: Vec<_> = self.0.iter().copied().filter(|month| month.rows > 0).collect();
        let stretches = months.chunk_by(|a, b| b.first.since(a.last) < FAR);
        stretches.map(|months| months.iter().copied().fold(EMPTY, Stretch::and)).collect()
    }

    fn sound(&self) -> Option<Stretch> {
        let mut stretches = self.stretches();
        let all: u64 = stretches.iter().map(|stretch| stretch.rows).sum();
        let is_large = |stretch: &Stretch| stretch.rows * STRAYS_UNDER_ONE_IN >= all;
        if stretches.iter().any(is_large) {
            stretches.retain(is_large);
        }
        if stretches.iter().any(Stretch::is_plausible) {
            stretches.retain(Stretch::is_plausible);
        }
        stretches.into_iter().reduce(Stretch::and)
    }
}

fn date(time: FleetTime) -> String {
    time.to_string().split('T').next().unwrap_or_default().to_owned()
}

/// `written` is one of the timestamps. A format is offered only if it makes that one plausible.
pub(super) fn absurd(months: &Months, written: Option<&str>) -> Option<String> {
    let (sound, written) = (months.sound().filter(|it| !it.is_plausible())?, written?);
    let compact = COMPACT_PATTERNS.into_iter().filter(|it| it.0 == written.len()).map(|it| it.1);
    let fitting = COUNTS.iter().map(|count| count.name).chain(compact).filter_map(|format| {
        let options = TimeOptions { format: Some(format.to_owned()), ..TimeOptions::default() };
        let time = TimeReader::new(&options, std::iter::empty()).read(written).ok()??;
        PLAUSIBLE.contains(&time).then(|| format!("With --time-format '{format}' it is {time}."))
    });
    let is_all_absurd = !PLAUSIBLE.contains(&sound.first) && !PLAUSIBLE.contains(&sound.last);
    let mut advice: Vec<_> = fitting.filter(|_| is_all_absurd).collect();
    if advice.is_empty() {
        advice.push("Name another --column for the timestamp, or its --time-format.".to_owned());
    }
    let (first, last, written) = (date(sound.first), date(sound.last), excerpt(written));
    Some(format!(
        "the timestamps run from {first} to {last}, which is hardly right. The first is written \
         {written}. {}",
        advice.join(" ")
    ))
}

pub(super) fn strays(months: &Months) -> Option<String> {
    let sound = months.sound().filter(Stretch::is_plausible)?;
    let beyond = |is_beyond: &dyn Fn(&Stretch) -> bool| {
        months.stretches().into_iter().filter(|it| is_beyond(it)).reduce(Stretch::and)
    };
    let (early, late) = (beyond(&|it| it.last < sound.first), beyond(&|it| it.first > sound.last));
    let day = Span::from_hours(24);
    let options = [
        early.map(|_| format!("--where 'timestamp>={}'", date(sound.first - day))),
        late.map(|_| format!("--where 'timestamp<{}'", date(sound.last + day + day))),
    ];
    let options = options.into_iter().flatten().collect::<Vec<_>>().join(" ");
    let (rows, example) =
        (early.into_iter().chain(late).map(|it| it.rows).sum::<u64>(), early.or(late)?.first);
    Some(format!(
        "rows whose timestamp is years from the rest, such as {example}: {rows}. A clock that was \
         not set can make a false change. To leave them out, add {options}"
    ))
}

pub(super) fn ahead_of_arrivals(devices: &Devices<'_>, pipeline: &Pipeline) -> Option<String> {
    let leads = devices.iter().flatten().filter_map(|row| Some(row.timestamp?.since(row.arrival?)));
    let (ahead, rows) =
        (leads.filter(|lead| *lead > pipeline.future_limit).count(), rows_in(devices));
    (2 * ahead > rows).then(|| {
        format!(
            "{ahead} of the first {rows} rows are stamped over {} after their arrival, and are \
             quarantined. If the timestamps are local times, name their --timezone",
            pipeline.future_limit
        )
    })
}
