//! Finds the hours of the week in which a whole group rests.

use std::ops::Range;

use dwellbench_proto::{FleetTime, Span};

use super::groups::Group;
use crate::analysis::profile::Run;

const SLOT: Span = Span::from_mins(5);
const DAY_SLOTS: usize = 288;
const WEEK_SLOTS: usize = 7 * DAY_SLOTS;
const DAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
/// 1970 began on a Thursday.
const FIRST_DAY: usize = 3;
/// A scenario starts by 2200, and lasts ten years at most.
const LAST_SLOT: usize = 230 * 365 * DAY_SLOTS;
const MOST_SLOTS: usize = 3650 * DAY_SLOTS;
/// A group is quiet while this share of its devices is in runs of at least this length.
const QUIET_SHARE: f64 = 0.8;
const LONG_RUN: Span = Span::from_hours(2);
/// A device's transitions within this time count as one event.
const ONE_EVENT: Span = Span::from_mins(10);
/// Events so near the edge of a quiet stretch belong to the change of shift.
const EDGE_SLOTS: usize = 3;

/// A week of five-minute slots from Monday, in UTC.
#[derive(Debug)]
pub struct Week {
    /// How many slots of rest lie before each slot, and before the end.
    rested: Vec<usize>,
}

/// What a group did in one slot.
#[derive(Clone, Copy, Debug, Default)]
struct Slot {
    is_seen: bool,
    is_quiet: bool,
    events: f64,
}

/// The number of the slot that begins nearest to `time`, counted from 1970.
fn slot_of(time: FleetTime) -> usize {
    usize::try_from((time.0.saturating_add(SLOT.micros() / 2)) / SLOT.micros()).unwrap_or(0)
}

fn in_week(slot: usize) -> usize {
    (slot + FIRST_DAY * DAY_SLOTS) % WEEK_SLOTS
}

impl Week {
    /// Returns `None` unless the periods that are `seen` show both work and rest.
    pub fn of(group: &Group<'_>, seen: &[Range<FleetTime>]) -> Option<Self> {
        let (first, end) = (slot_of(seen.first()?.start), slot_of(seen.last()?.end));
        // A lone device's long runs look like rests, unless they recur.
        let days = if group.devices.len() < 3 { 3 } else { 1 };
        if first == 0
            || first > LAST_SLOT
            || !(days * DAY_SLOTS - 12..=MOST_SLOTS).contains(&(end - first))
        {
            return None;
        }
        let slots = slots(group, seen, first..end);
        let mut votes = vec![[0_u32; 2]; WEEK_SLOTS];
        for (at, rests) in
            rests(&slots)?.into_iter().enumerate().filter(|(at, _)| slots[*at].is_seen)
        {
            votes[in_week(first + at)][usize::from(rests)] += 1;
        }
        let mut rested = vec![0];
        for slot in 0..WEEK_SLOTS {
            // A day that was not seen is like the other weekdays or the rest of the weekend.
            let day = slot / DAY_SLOTS;
            let alike = [day..day + 1, if day < 5 { 0..5 } else { 5..7 }, 0..7];
            let count = |days: Range<usize>| {
                let own = days.map(|day| votes[day * DAY_SLOTS + slot % DAY_SLOTS]);
                own.fold((0, 0), |sum, [works, rests]| (sum.0 + works, sum.1 + rests))
            };
            let vote = alike.into_iter().map(count).find(|vote| *vote != (0, 0));
            rested
                .push(rested[slot] + usize::from(vote.is_some_and(|(works, rests)| rests > works)));
        }
        (1..WEEK_SLOTS).contains(&rested[WEEK_SLOTS]).then_some(Self { rested })
    }

    /// Whether most of a run lies between shifts.
    pub fn is_rest(&self, run: &Run) -> bool {
        let before = |slot: usize| {
            let weeks = (slot + FIRST_DAY * DAY_SLOTS) / WEEK_SLOTS;
            weeks * self.rested[WEEK_SLOTS] + self.rested[in_week(slot)]
        };
        let first = slot_of(run.start - Span::from_micros(SLOT.micros() / 2));
        let end = slot_of(run.start + run.length).max(first + 1);
        2 * (before(end) - before(first)) > end - first
    }

    /// The shifts as a scenario has them, such as `Mon-Fri 06:00-22:00`.
    pub fn hours(&self) -> Vec<String> {
        let works: Vec<_> = self.rested.array_windows().map(|[from, to]| from == to).collect();
        let days: Vec<_> = DAYS.into_iter().zip(works.chunks(DAY_SLOTS)).collect();
        let time = |slot: usize| format!("{:02}:{:02}", slot / 12, slot % 12 * 5);
        let mut hours = Vec::new();
        for alike in days.chunk_by(|a, b| a.1 == b.1) {
            let ((first, slots), (last, _)) = (alike[0], alike[alike.len() - 1]);
            let days = if first == last { first.to_owned() } else { format!("{first}-{last}") };
            let mut from = 0;
            for stretch in slots.chunk_by(|a, b| a == b) {
                let to = from + stretch.len();
                hours.extend(stretch[0].then(|| format!("{days} {}-{}", time(from), time(to))));
                from = to;
            }
        }
        hours
    }
}

fn slots(group: &Group<'_>, seen: &[Range<FleetTime>], all: Range<usize>) -> Vec<Slot> {
    let place = |time| slot_of(time).clamp(all.start, all.end) - all.start;
    let mut slots = vec![Slot::default(); all.len() + 1];
    // By how much the devices that have a status rise at each slot, and those in a long run.
    let mut steps = vec![(0.0, 0.0); all.len() + 1];
    for runs in group.devices.iter().map(|device| &device.readings.runs) {
        let Some(mut counted) = runs.first().map(|first| first.start) else { continue };
        steps[place(counted)].0 += 1.0;
        for run in runs {
            if run.length >= LONG_RUN {
                steps[place(run.start)].1 += 1.0;
                steps[place(run.start + run.length)].1 -= 1.0;
            }
            if run.start.since(counted) >= ONE_EVENT {
                counted = run.start;
                slots[place(run.start)].events += 1.0;
            }
        }
    }
    let (mut present, mut quiet) = (0.0, 0.0);
    for (slot, step) in slots.iter_mut().zip(steps) {
        (present, quiet) = (present + step.0, quiet + step.1);
        slot.is_quiet = quiet >= QUIET_SHARE * present;
    }
    for period in seen {
        for slot in &mut slots[place(period.start)..place(period.end)] {
            slot.is_seen = true;
        }
    }
    // Near either end of the file, a rest may be cut too short to be known as one.
    let (margin, count) = (slot_of(FleetTime(LONG_RUN.micros())) + EDGE_SLOTS, slots.len());
    for at in (0..margin).chain(count - margin..count) {
        slots[at].is_seen &= slots[at].is_quiet;
    }
    slots
}

/// Says for each slot whether the group rests. It does in a quiet stretch that has almost none of
/// the events that so much working time would have. One such stretch must be beyond doubt.
fn rests(slots: &[Slot]) -> Option<Vec<bool>> {
    let events = |slots: &[Slot]| slots.iter().map(|slot| slot.events).sum::<f64>();
    let busy: Vec<_> =
        slots.iter().copied().filter(|slot| slot.is_seen && !slot.is_quiet).collect();
    let rate = events(&busy) / busy.len().max(1) as f64;
    let is_rest = |stretch: &[Slot], hours: usize, least_events: f64| {
        stretch[0].is_seen && stretch[0].is_quiet && stretch.len() >= 12 * hours && {
            let inner = &stretch[EDGE_SLOTS..stretch.len() - EDGE_SLOTS];
            let expected = rate * inner.len() as f64;
            expected >= least_events && events(inner) <= 0.06 * expected
        }
    };
    let stretches = || slots.chunk_by(|a, b| (a.is_seen, a.is_quiet) == (b.is_seen, b.is_quiet));
    stretches().any(|stretch| is_rest(stretch, 3, 30.0)).then(|| {
        stretches().flat_map(|stretch| vec![is_rest(stretch, 1, 4.0); stretch.len()]).collect()
    })
}
