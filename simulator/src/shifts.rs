//! The hours of the week in which a group works.

use std::ops::Range;

use dwellbench_proto::{FleetTime, Span};
use serde::{Deserialize, Serialize};

use crate::settings::Place;
use crate::{Group, SettingError};

const DAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const DAY_MINUTES: usize = 24 * 60;
const WEEK_MINUTES: usize = 7 * DAY_MINUTES;
const MINUTE_US: i64 = Span::from_mins(1).micros();
const WEEK_US: i64 = Span::from_hours(7 * 24).micros();
/// 1970-01-05T00:00:00Z.
const A_MONDAY: FleetTime = FleetTime(Span::from_hours(4 * 24).micros());

/// When the devices of a group work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Shifts {
    /// In UTC, such as `Mon-Fri 06:00-22:00`. A shift may run past midnight.
    pub hours: Vec<String>,
    /// The state of a device between shifts. Without one, its last episode goes on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// Whether periodic readings stop between shifts, after one last reading.
    #[serde(default)]
    pub silent: bool,
}

/// The times of the week at which work starts or stops.
#[derive(Debug)]
pub struct Week {
    /// In microseconds since Monday began, and rising.
    edges: Vec<i64>,
    works_before_first: bool,
}

impl Shifts {
    pub(crate) fn check(&self, group: &Group, place: &Place) -> Result<(), SettingError> {
        let example = "\"Mon-Fri 06:00-22:00\" or \"Sat 22:00-06:00\"";
        let hours = place.key("hours");
        hours.require(!self.hours.is_empty(), format_args!("write a shift, like {example}"))?;
        for (at, text) in self.hours.iter().enumerate() {
            hours.index(at).require(
                minutes(text).is_some(),
                format_args!("write days and two different times, like {example}"),
            )?;
        }
        self.state.as_ref().map_or(Ok(()), |state| group.check_known(state, &place.key("state")))
    }

    pub(crate) fn week(&self) -> Week {
        let mut works = vec![false; WEEK_MINUTES];
        for minute in self.hours.iter().filter_map(|text| minutes(text)).flatten().flatten() {
            works[minute % WEEK_MINUTES] = true;
        }
        let is_edge =
            |minute: usize| works[minute] != works[(minute + WEEK_MINUTES - 1) % WEEK_MINUTES];
        let edges = (0..WEEK_MINUTES).zip(0..).filter(|(minute, _)| is_edge(*minute));
        Week {
            edges: edges.map(|(_, minute)| minute * MINUTE_US).collect(),
            works_before_first: works[WEEK_MINUTES - 1],
        }
    }
}

/// The minutes since Monday began that a text such as `Mon-Fri 06:00-22:00` covers.
fn minutes(text: &str) -> Option<Vec<Range<usize>>> {
    let day = |name: &str| DAYS.iter().position(|day| day.eq_ignore_ascii_case(name));
    let minute = |time: &str| {
        let (hour, minute) = time.trim().split_once(':')?;
        let [hour, minute] = [hour.parse::<u8>().ok()?, minute.parse().ok()?].map(usize::from);
        Some(60 * hour + minute).filter(|all| minute < 60 && *all <= DAY_MINUTES)
    };
    let (days, times) = text.trim().split_once(' ')?;
    let ((first, last), (from, to)) =
        (days.split_once('-').unwrap_or((days, days)), times.split_once('-')?);
    let (first, last, from, to) = (day(first)?, day(last)?, minute(from)?, minute(to)?);
    let (last, end) =
        (if last < first { last + 7 } else { last }, if to < from { to + DAY_MINUTES } else { to });
    let shift = |day: usize| day * DAY_MINUTES + from..day * DAY_MINUTES + end;
    (from < end).then(|| (first..=last).map(shift).collect())
}

impl Week {
    /// Returns whether devices work at `time`, and until when that stays so.
    pub fn at(&self, time: FleetTime) -> (bool, FleetTime) {
        let offset = time.0.saturating_sub(A_MONDAY.0).rem_euclid(WEEK_US);
        let passed = self.edges.partition_point(|edge| *edge <= offset);
        let next = self.edges.get(passed).copied().or_else(|| Some(self.edges.first()? + WEEK_US));
        let until = next.map_or(FleetTime::MAX, |next| time + Span::from_micros(next - offset));
        (self.works_before_first != (passed % 2 == 1), until)
    }

    /// Returns the start of the next shift, if `time` lies between two.
    pub fn rests_until(&self, time: FleetTime) -> Option<FleetTime> {
        let (works, until) = self.at(time);
        (!works).then_some(until)
    }
}
